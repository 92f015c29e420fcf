//! How the commands get into a cluster, and what they say when they cannot.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use klamm_protocol::messages::metadata::MetadataRequest;
use klamm_tests::{Authority, Cluster, Port};

use super::{bare, finish};
use crate::{A, B};

fn guarded(authority: &Authority) -> Cluster {
    Cluster::of(2)
        .listener("LOGIN", "SASL_SSL")
        .listener("MUTUAL", "SSL")
        .protocol("REPLICATION", "SSL")
        .protocol("CONTROLLER", "SSL")
        .set("listener.name.mutual.ssl.client.auth", "required")
        .set("listener.name.replication.ssl.client.auth", "required")
        .set("ssl.keystore.location", authority.issue("node"))
        .set("ssl.truststore.location", authority.trust())
        .set("sasl.enabled.mechanisms", "SCRAM-SHA-256,SCRAM-SHA-512,PLAIN")
        .set(
            "sasl.scram.initial.credentials",
            "SCRAM-SHA-256=[name=admin,password=secret],SCRAM-SHA-512=[name=admin,password=secret]",
        )
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("super.users", "User:admin;User:CN=robot")
        .start()
}

#[test]
fn a_client_file_opens_each_kind_of_listener_and_a_wrong_one_is_explained() {
    let (authority, stranger) = (Authority::named("ca"), Authority::named("other"));
    let cluster = guarded(&authority);
    let create = |listener, name: &str, settings: &str| {
        let file = cluster.scratch().join("client.properties");
        fs::write(&file, settings).unwrap();
        let target =
            format!("-b {} --command-config {}", cluster.node(A).address_of(listener), file.display());
        finish(bare(&format!("topics --create --topic {name} {target}")), "")
    };
    let trust = format!("ssl.truststore.location={}\n", authority.trust());
    let login = |mechanism, password| {
        let module = "org.apache.kafka.common.security.scram.ScramLoginModule";
        let entry = format!("{module} required username=\"admin\" password=\"{password}\";");
        format!("security.protocol=SASL_SSL\n{trust}sasl.mechanism={mechanism}\nsasl.jaas.config={entry}\n")
    };
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"] {
        create("LOGIN", mechanism, &login(mechanism, "secret")).ok();
        create("LOGIN", "refused", &login(mechanism, "guess")).fails(1, &["cannot log in", "password"]);
    }
    let identity =
        |name| format!("security.protocol=SSL\n{trust}ssl.keystore.location={}\n", authority.issue(name));
    create("MUTUAL", "by-robot", &identity("robot")).ok();
    create("MUTUAL", "refused", &identity("visitor")).fails(1, &["no ACL allows"]);
    create("MUTUAL", "refused", "").fails(3, &["--command-config"]);
    let wary = format!("security.protocol=SSL\nssl.ca.location={}", stranger.trust());
    create("MUTUAL", "refused", &wary).fails(3, &["not signed by an authority"]);
}

#[test]
fn the_file_in_a_data_folder_is_enough_to_reach_every_broker() {
    let authority = Authority::named("ca");
    let cluster = guarded(&authority);
    let file = cluster.node(A).data().join(".client.properties");
    let as_node = |arguments: &str, input| {
        finish(bare(&format!("{arguments} --command-config {}", file.display())), input).ok()
    };
    as_node("topics --create --topic both --partitions 2 --replication-factor 1", "");
    ["0", "1"].iter().for_each(|index| drop(as_node(&format!("produce -t both -p {index}"), "here")));
    assert_eq!(as_node("consume -t both --from-beginning --until-end", ""), "here\nhere\n");

    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let told = cluster.node(B).connect().call(13, &MetadataRequest::default()).unwrap().brokers;
    assert_eq!(told.iter().map(|broker| broker.broker_pass.known()).collect::<Vec<_>>(), [None, None]);
}

#[test]
fn a_wrong_address_and_wrong_arguments_have_exit_codes_of_their_own() {
    let closed = Port::reserve();
    finish(bare(&format!("topics --list -b {}", closed.address())), "")
        .fails(3, &["cannot connect", "--bootstrap-server"]);
    for arguments in [
        "topics",
        "topics --create",
        "topics --alter -t a",
        "topics --list --partitions 2",
        "groups --reset-offsets -g a --to-latest",
        "groups --reset-offsets --all-groups --all-topics --to-latest --execute",
        "groups --delete --all-groups",
        "groups --delete -g a --topic orders",
        "groups --delete -g a --dry-run",
        "topics --list --under-replicated-partitions",
        "topics --delete -t a --unavailable-partitions",
        "topics --create -t a --under-min-isr-partitions",
        "topics --alter -t a --partitions 2 --at-min-isr-partitions",
        "topics --list --topics-with-overrides",
        "topics --describe --topics-with-overrides --unavailable-partitions",
        "topics --delete -t a --exclude-internal",
        "topics --create -t a --throttle 1",
        "topics --describe --no-wait",
        "groups --list --state",
        "groups --delete -g a --members",
        "groups --delete -g a --execute",
        "groups --reset-offsets -g a --all-topics --to-latest --offsets",
        "groups --describe --members --state",
        "groups --describe --by-duration PT1H",
        "groups --reset-offsets -g a --all-topics --by-duration PT1H --to-latest",
        "groups --reset-offsets -g a --all-topics --by-duration 1h",
        "groups --reset-offsets -g a --all-topics --by-duration P1M",
        "groups --reset-offsets -g a --all-topics --by-duration=-PT1H",
        "produce -t a --property key.separator=",
        "consume -t a --property print.keys=true",
        "topics --list -b kafka",
    ] {
        assert_eq!(finish(bare(arguments), "").code, 2, "{arguments}");
    }
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            finish(bare(&format!("completions {shell}")), "").ok().contains("replication-factor"),
            "{shell}"
        );
    }
}
