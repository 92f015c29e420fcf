use anyhow::ensure;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_configs::{DescribeConfigsRequest, ResourceRequest};
use klamm_protocol::messages::metadata::MetadataRequest;
use klamm_protocol::messages::sasl_handshake::SaslHandshakeRequest;
use klamm_security::ScramHash::{Sha256, Sha512};
use klamm_tests::access::{LOGIN, PASSWORD};
use klamm_tests::raw::{Acks, Batch, plain_message, topic};
use klamm_tests::{Authority, Cluster, kcat};

use super::sasl;
use crate::{A, B, C};

#[test]
fn librdkafka_logs_in_by_each_mechanism_and_handshake_and_is_refused_with_a_wrong_password() {
    let cluster = Cluster::of(1).logins(["filed"]).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    // The name needs SCRAM's escapes.
    let (stored, address) = ("a=b,ü", cluster.node(A).address_of(LOGIN));
    for hash in [Sha256, Sha512] {
        cluster.connect().set_password(stored, hash, Some(PASSWORD)).unwrap();
    }
    let logins =
        [("PLAIN", "filed"), ("PLAIN", stored), ("SCRAM-SHA-256", stored), ("SCRAM-SHA-512", stored)];
    for (mechanism, user) in logins {
        kcat(address, &sasl(mechanism, user, PASSWORD), "-P -t orders", mechanism).unwrap();
        for (user, password) in [(user, "hunter2-wrong"), ("hunter2-misplaced", PASSWORD)] {
            let refusal = kcat(address, &sasl(mechanism, user, password), "-P -t orders", "x").unwrap_err();
            assert!(refusal.to_string().contains("Authentication failed"), "{mechanism}: {refusal}");
        }
        // Taking the broker for one of 2016, it uses the handshake of version 0.
        let old = "-X api.version.request=false -X broker.version.fallback=0.10.0.1 -L";
        assert!(kcat(address, &sasl(mechanism, user, PASSWORD), old, "").unwrap().contains("orders"));
        assert!(kcat(address, &sasl(mechanism, user, "hunter2-wrong"), old, "").is_err());
    }
    assert!(kcat(address, &sasl("SCRAM-SHA-256", "filed", PASSWORD), "-L", "").is_err());
    assert!(kcat(address, &[], "-L", "").is_err());
    assert_eq!(cluster.values(&partition), logins.map(|(mechanism, _)| mechanism));

    cluster.wait_for_log(A, "the password of \"filed\" is wrong");
    let resources =
        vec![ResourceRequest { resource_type: 4, resource_name: "0".into(), configuration_keys: None }];
    let request = DescribeConfigsRequest { resources, include_synonyms: true, include_documentation: true };
    let described = format!("{:?}", cluster.connect().call(4, &request).unwrap());
    assert!(described.contains("sasl.jaas.config"));
    assert!(!described.contains("hunter2") && !cluster.node(A).output().contains("hunter2"));
}

#[test]
fn a_listener_offers_only_its_own_mechanisms_and_serves_nothing_before_a_login() {
    let builder =
        Cluster::of(1).logins(["alice"]).set("listener.name.login.sasl.enabled.mechanisms", "SCRAM-SHA-512");
    let cluster = builder.start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    let handshake = |mechanism: &str| SaslHandshakeRequest { mechanism: mechanism.to_owned() };

    let mut connection = cluster.knock();
    let offer = connection.call(1, &handshake("PLAIN")).unwrap();
    assert_eq!(offer.error_code, ErrorCode::UNSUPPORTED_SASL_MECHANISM);
    assert_eq!(offer.mechanisms, ["SCRAM-SHA-512"]);
    connection.expect_close().unwrap();

    let mut connection = cluster.knock();
    let early = connection.call(2, &plain_message("alice", PASSWORD)).unwrap();
    assert_eq!(early.error_code, ErrorCode::ILLEGAL_SASL_STATE);
    connection.expect_close().unwrap();

    for after_handshake in [false, true] {
        let mut connection = cluster.knock();
        if after_handshake {
            connection.call(1, &handshake("SCRAM-SHA-512")).unwrap();
        }
        connection.send(13, &partition.produce(Acks::All, Batch::of(&["early"]).bytes())).unwrap();
        connection.expect_close().unwrap();
    }
    assert!(cluster.values(&partition).is_empty());
}

#[test]
fn a_new_password_keeps_connections_and_a_deletion_ends_them() {
    let cluster = Cluster::of(1).logins([]).start();
    let set = |password| cluster.connect().set_password("alice", Sha512, password).unwrap();
    set(Some(PASSWORD));
    let (mut busy, mut quiet) = (cluster.connect_as("alice"), cluster.connect_as("alice"));
    set(Some("new"));
    assert!(cluster.knock().log_in("alice", PASSWORD).is_err());
    busy.metadata(&[]).unwrap();

    set(None);
    assert!(busy.metadata(&[]).is_err());
    set(Some(PASSWORD));
    assert!(quiet.metadata(&[]).is_err());
    cluster.connect_as("alice").metadata(&[]).unwrap();
    cluster.wait_for_log(A, "its user has been deleted");
}

#[test]
fn a_login_expires_unless_the_same_user_repeats_it() {
    let cluster = Cluster::of(1).logins(["alice", "bob"]).set("connections.max.reauth.ms", 1500).start();
    let (mut renewing, mut swapping) = (cluster.connect_as("alice"), cluster.connect_as("alice"));
    let mut lapsing = cluster.connect_as("alice");
    assert!(swapping.log_in("bob", PASSWORD).is_err());
    swapping.expect_close().unwrap();
    cluster.eventually("the login expires", || {
        ensure!(lapsing.metadata(&[]).is_err(), "it holds");
        Ok(())
    });
    cluster.wait_for_log(A, "connections.max.reauth.ms");
    renewing.call(1, &SaslHandshakeRequest { mechanism: "PLAIN".to_owned() }).unwrap();
    // Sent together, so that the new login cannot expire between the two.
    let renewal = renewing.send(2, &plain_message("alice", PASSWORD)).unwrap();
    let request = renewing.send(13, &MetadataRequest::default()).unwrap();
    assert_eq!(renewing.receive(renewal).unwrap().session_lifetime_ms, 1500);
    assert_eq!(renewing.receive(request).unwrap().brokers.len(), 1);
}

#[test]
fn a_closed_cluster_starts_with_its_first_administrator_replicates_and_keeps_its_users() {
    let authority = Authority::named("ca");
    let mut cluster = Cluster::of(3)
        .listener(LOGIN, "SASL_SSL")
        .protocol("REPLICATION", "SASL_PLAINTEXT")
        .set("ssl.keystore.location", authority.issue("node"))
        .set("sasl.enabled.mechanisms", "SCRAM-SHA-512")
        .set("sasl.scram.initial.credentials", format!("SCRAM-SHA-512=[name=admin,password={PASSWORD}]"))
        .authorizer()
        .set("super.users", "User:ANONYMOUS;User:admin")
        .start();
    let partition = cluster.create_one(topic("orders", 1, 3));
    let write = |cluster: &Cluster, node, user: &str, password: &str| {
        let mut settings = sasl("SCRAM-SHA-512", user, password);
        settings
            .extend(["security.protocol=sasl_ssl".into(), format!("ssl.ca.location={}", authority.trust())]);
        kcat(cluster.node(node).address_of(LOGIN), &settings, "-P -t orders", user)
    };
    write(&cluster, B, "admin", PASSWORD).unwrap();
    cluster.connect().set_password("admin", Sha512, Some("changed")).unwrap();
    cluster.connect().set_password("shop", Sha512, Some(PASSWORD)).unwrap();
    assert!(write(&cluster, C, "shop", PASSWORD).unwrap_err().to_string().contains("authorization failed"));
    cluster.connect().add_acls("shop", &["allow Write Topic orders"]).unwrap();

    cluster.kill_all();
    cluster.start_all();
    cluster.wait_until_whole();
    assert!(write(&cluster, A, "admin", PASSWORD).is_err());
    write(&cluster, C, "shop", PASSWORD).unwrap();
    cluster.wait_for_equal_replicas(&partition);
    assert_eq!(cluster.values(&partition), ["admin", "shop"]);
    assert!([A, B, C].into_iter().all(|node| !cluster.node(node).output().contains("hunter2")));
}
