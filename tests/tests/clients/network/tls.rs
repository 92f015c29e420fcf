//! TLS towards clients and between nodes, with kcat as the client.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use anyhow::{Result, ensure};
use klamm_protocol::messages::add_partitions_to_txn::AddPartitionsToTxnRequest;
use klamm_protocol::messages::api_versions::ApiVersionsRequest;
use klamm_protocol::messages::write_txn_markers::{MarkerRequest, TopicRequest, WriteTxnMarkersRequest};
use klamm_protocol::{ErrorCode, IncarnationId, NodeId, Offset};
use klamm_tests::raw::{Batch, Connection, topic, topic_on};
use klamm_tests::{Authority, Cluster, ClusterBuilder, Process, kcat};

use crate::{A, B, C};

const SECURE: &str = "SECURE";

fn secured(builder: ClusterBuilder, authority: &Authority) -> ClusterBuilder {
    builder
        .listener(SECURE, "SSL")
        .set("ssl.keystore.location", authority.issue("node"))
        .set("ssl.truststore.location", authority.trust())
}

fn between_nodes_too(builder: ClusterBuilder, authority: &Authority) -> ClusterBuilder {
    secured(builder, authority)
        .protocol("REPLICATION", "SSL")
        .protocol("CONTROLLER", "SSL")
        .set("listener.name.replication.ssl.client.auth", "required")
}

fn client(trust: &str, store: Option<&str>) -> Vec<String> {
    let identity = store
        .into_iter()
        .flat_map(|store| ["certificate", "key"].map(|part| format!("ssl.{part}.location={store}")));
    ["security.protocol=ssl".to_owned(), format!("ssl.ca.location={trust}")]
        .into_iter()
        .chain(identity)
        .collect()
}

fn list(cluster: &Cluster, settings: &[String]) -> Result<String> {
    kcat(cluster.node(A).address_of(SECURE), settings, "-L", "")
}

#[test]
fn records_cross_tls_to_clients_and_replicas_and_outlive_a_node() {
    let authority = Authority::named("ca");
    let mut cluster = between_nodes_too(Cluster::of(3), &authority).start();
    let partition = cluster.create_one(topic("orders", 1, 3));
    let settings = client(&authority.trust(), None);
    // Large enough for sendfile, which must not be used, and to fill a socket's buffer.
    let lines: String = (0..40).map(|line| format!("{line}{}\n", "x".repeat(200_000))).collect();
    kcat(cluster.node(A).address_of(SECURE), &settings, "-P -t orders", &lines).unwrap();
    cluster.wait_for_equal_replicas(&partition);
    let read = kcat(cluster.node(A).address_of(SECURE), &settings, "-C -t orders -e -q", "").unwrap();
    assert!(read == lines, "{} of {} bytes were read", read.len(), lines.len());

    let lost = cluster.active_controller();
    cluster.kill(lost);
    cluster.create_one(topic("later", 1, 2));
    cluster.start(lost);
    cluster.append(&partition, Batch::of(&["after"]).bytes()).unwrap();
    cluster.wait_for_equal_replicas(&partition);
}

#[test]
fn a_certificate_names_its_principal_and_every_refusal_is_explained() {
    let (authority, stranger) = (Authority::named("ca"), Authority::named("stranger"));
    let cluster = secured(Cluster::of(1), &authority)
        .set("ssl.client.auth", "required")
        .set("ssl.principal.mapping.rules", "RULE:CN=app-(.*)/$1/L")
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("super.users", "User:shop;User:ANONYMOUS")
        .start();
    cluster.create_one(topic("orders", 1, 1));
    let trust = authority.trust();
    let sees_orders =
        |name| list(&cluster, &client(&trust, Some(&authority.issue(name)))).unwrap().contains("orders");
    assert!(sees_orders("app-Shop") && !sees_orders("app-other"));

    for (settings, words) in [
        (client(&trust, None), "showed no certificate"),
        (client(&trust, Some(&stranger.issue("app-shop"))), "not signed by an authority in the trust store"),
        (
            client(&trust, Some(&authority.issue("unmapped"))),
            "no rule of ssl.principal.mapping.rules matches",
        ),
        (client(&stranger.trust(), None), "does not trust this certificate"),
        (Vec::new(), "does not speak TLS"),
    ] {
        let mut command = std::process::Command::new("kcat");
        command.args(["-L", "-m", "60", "-b", &cluster.node(A).address_of(SECURE).to_string()]);
        command.args(settings.iter().flat_map(|setting| ["-X", setting]));
        let refused = Process::start(&mut command, &cluster.scratch().join(words));
        cluster.wait_for_log(A, words);
        assert!(!refused.output().contains("Metadata for"), "{words}");
    }
    assert!(kcat(cluster.node(A).address(), &client(&trust, None), "-L", "").is_err());
    cluster.wait_for_log(A, "the client speaks TLS, and this listener does not");
}

#[test]
fn a_cluster_moves_to_another_authority_and_ignores_a_half_written_file() {
    let (old, new) = (Authority::named("old"), Authority::named("new"));
    let mut cluster = between_nodes_too(Cluster::with_controllers(1, 2), &old).start();
    let partition = cluster.create_one(topic_on("orders", &[A, B]));
    // An ordinary renewal comes first.
    let (store, trust) = (old.issue("node"), old.trust());
    let [old_trust, new_trust, new_store] =
        [old.trust(), new.trust(), new.issue("node")].map(|path| fs::read(path).unwrap());
    let trusting_old = cluster.scratch().join("old.pem").display().to_string();
    fs::write(&trusting_old, &old_trust).unwrap();
    let every_node_logs = |words: &str, times: usize| {
        cluster.eventually(&format!("every node logs {words:?} {times} times"), || {
            for id in [A, B, NodeId(100)] {
                let output = cluster.node(id).output();
                let count =
                    output.lines().filter(|line| line.contains(words) && line.contains("CONTROLLER")).count();
                ensure!(count >= times, "node {id} has done so {count} times");
            }
            Ok(())
        });
    };
    every_node_logs("reloaded", 1);

    fs::write(&store, &new_store[..new_store.len() - 100]).unwrap();
    every_node_logs("is cut short", 1);
    list(&cluster, &client(&trusting_old, None)).unwrap();
    fs::write(&store, &new_store).unwrap();
    every_node_logs("would be refused by other nodes", 1);
    fs::write(&trust, [&old_trust[..], &new_trust].concat()).unwrap();
    every_node_logs("reloaded", 2);
    cluster.eventually("the new certificate is served", || list(&cluster, &client(&new.trust(), None)));
    assert!(list(&cluster, &client(&trusting_old, None)).is_err());

    fs::write(&trust, new_trust).unwrap();
    every_node_logs("reloaded", 3);
    cluster.stop(B);
    cluster.start(B);
    cluster.append(&partition, Batch::of(&["kept"]).bytes()).unwrap();
    cluster.wait_for_equal_replicas(&partition);
}

#[test]
fn a_node_with_a_clients_certificate_cannot_join_unless_it_is_a_super_user() {
    let authority = Authority::named("ca");
    let controller = NodeId(100);
    let mut cluster = between_nodes_too(Cluster::with_controllers(1, 2), &authority)
        .set("super.users", "User:CN=node;User:CN=listed")
        .prepare();
    cluster.node(A).set("ssl.keystore.location", authority.issue("listed"));
    cluster.node(B).set("ssl.keystore.location", authority.issue("client"));
    cluster.launch(controller);
    cluster.start(A);
    cluster.launch(B);
    cluster.wait_for_log(controller, "the certificate of \"CN=client\" is not a node's");
    let brokers = cluster.node(A).connect().metadata(&[]).unwrap().brokers;
    assert_eq!(brokers.iter().map(|broker| broker.node_id).collect::<Vec<_>>(), [A]);
}

#[test]
fn no_client_may_send_what_only_brokers_send() {
    const REFUSED: ErrorCode = ErrorCode::CLUSTER_AUTHORIZATION_FAILED;
    let authority = Authority::named("ca");
    let cluster = secured(Cluster::with_controllers(1, 2), &authority).start();
    let partition = cluster.create_one(topic_on("orders", &[A, B]));
    cluster.append(&partition, Batch::of(&["replicated"]).bytes()).unwrap();
    for address in [cluster.node(A).address(), cluster.node(A).address_of("REPLICATION")] {
        let mut connection = Connection::open(address).unwrap();
        let mut fetch = partition.fetch(Offset(0));
        (fetch.replica_id, fetch.replica_state.replica_id) = (B, B);
        for version in [12, 16] {
            assert_eq!(connection.call(version, &fetch).unwrap().error_code, REFUSED);
        }
        assert_eq!(connection.call(4, &AddPartitionsToTxnRequest::default()).unwrap().error_code, REFUSED);
        let topics = vec![TopicRequest {
            name: "orders".to_owned(),
            partition_indexes: vec![partition.index],
            ..Default::default()
        }];
        let markers = vec![MarkerRequest { transaction_result: true, topics, ..Default::default() }];
        let answer = connection.call(1, &WriteTxnMarkersRequest { markers }).unwrap();
        assert_eq!(answer.markers[0].topics[0].partitions[0].error_code, REFUSED);

        let guess = ApiVersionsRequest { broker_pass: IncarnationId([1; 16]), ..Default::default() };
        connection.send(5, &guess).unwrap();
        connection.expect_close().unwrap();
    }
    assert_eq!(cluster.values(&partition), ["replicated"]);
}

#[test]
fn a_brokers_pass_opens_only_the_listener_that_brokers_use() {
    let cluster = Cluster::of(1)
        .listener("LOGIN", "SASL_PLAINTEXT")
        .set("sasl.enabled.mechanisms", "SCRAM-SHA-512")
        .start();
    let own = fs::read_to_string(cluster.node(A).data().join(".client.properties")).unwrap();
    let pass = own.lines().find_map(|line| line.strip_prefix("klamm.broker.pass=")).unwrap();
    let greeting = ApiVersionsRequest {
        client_software_name: "test".to_owned(),
        client_software_version: "1".to_owned(),
        node_id: NodeId::NONE,
        broker_pass: pass.parse().unwrap(),
        ..Default::default()
    };
    let open = |listener| Connection::open(cluster.node(A).address_of(listener)).unwrap();
    assert_eq!(open("REPLICATION").call(5, &greeting).unwrap().error_code, ErrorCode::NONE);
    for mut connection in [cluster.node(A).connect(), open("LOGIN")] {
        assert!(connection.call(5, &greeting).is_err());
    }
    cluster.wait_for_log(A, "no broker calls others on this listener");
}

#[test]
fn strangers_on_the_controller_port_cannot_flood_the_log() {
    const REFUSAL: &str = "refused a controller connection";
    let authority = Authority::named("ca");
    let cluster = between_nodes_too(Cluster::of(1), &authority).start();
    let began = Instant::now();
    for _ in 0..300 {
        let mut stream = TcpStream::connect(cluster.node(A).controller_address()).unwrap();
        stream.write_all(b"not a handshake").unwrap();
        _ = stream.read_to_end(&mut Vec::new());
    }
    cluster.wait_for_log(A, REFUSAL);
    let logged = cluster.node(A).output().matches(REFUSAL).count() as u64;
    assert!(logged <= 50 * (began.elapsed().as_secs() / 10 + 1), "{logged} lines");
}

#[test]
fn a_rolling_restart_moves_replication_to_a_listener_with_tls() {
    let authority = Authority::named("ca");
    let mut cluster = secured(Cluster::with_controllers(1, 2), &authority).start();
    let partition = cluster.create_one(topic_on("orders", &[A, B]));
    // Whoever restarts follows: first a moved broker, then one that has not moved yet.
    for (id, listener) in [(B, SECURE), (A, "REPLICATION"), (A, SECURE)] {
        cluster.stop(id);
        cluster.node(id).set("inter.broker.listener.name", listener);
        cluster.start(id);
        cluster.append(&partition, Batch::of(&["copied"]).bytes()).unwrap();
        cluster.wait_for_isr(&partition, &[A, B]);
        cluster.wait_for_equal_replicas(&partition);
    }
}

#[test]
fn a_rolling_restart_turns_encryption_of_replication_off_and_brings_sendfile_back() {
    let authority = Authority::named("ca");
    let mut cluster = between_nodes_too(Cluster::with_controllers(1, 3), &authority)
        .set("listener.name.replication.ssl.truststore.location", authority.trust())
        .set("listener.name.replication.sasl.enabled.mechanisms", "")
        .start();
    let partition = cluster.create_one(topic_on("orders", &[A, B, C]));
    let large = "x".repeat(100_000);
    let sent_files = |cluster: &Cluster| -> f64 {
        cluster.append(&partition, Batch::of(&[&*large]).bytes()).unwrap();
        cluster.wait_for_equal_replicas(&partition);
        cluster.live_brokers().map(|node| node.metric("klamm_sendfile_bytes_total").unwrap()).sum()
    };
    assert_eq!(sent_files(&cluster), 0.0);
    for id in [A, B, C] {
        cluster.stop(id);
        let protocols = "CLIENT:PLAINTEXT,SECURE:SSL,CONTROLLER:SSL,REPLICATION:SASL_PLAINTEXT";
        cluster.node(id).set("listener.security.protocol.map", protocols);
        cluster.start(id);
        sent_files(&cluster);
    }
    assert!(sent_files(&cluster) > 0.0);
    assert!(Connection::open(cluster.node(A).address_of("REPLICATION")).unwrap().metadata(&[]).is_err());
}

#[test]
fn a_key_store_of_javas_stops_the_start_and_says_how_to_convert_it() {
    let authority = Authority::named("ca");
    let cluster = secured(Cluster::of(1), &authority).prepare();
    let (pem, output) = (authority.issue("node"), cluster.scratch().join("start"));
    let store = cluster.scratch().join("store.p12");
    let mut export = std::process::Command::new("openssl");
    export.args(["pkcs12", "-export", "-passout", "pass:secret", "-in", &pem, "-out"]).arg(&store);
    assert!(export.status().unwrap().success());
    cluster.node(A).set("ssl.keystore.location", store.display());
    let mut node = Process::start(&mut cluster.node(A).command(), &output);
    assert!(!node.wait().success());
    let output = node.output();
    assert!(
        ["SECURE", "store.p12", "is PKCS12", "openssl pkcs12"].iter().all(|words| output.contains(words))
    );
}

#[test]
fn files_from_openssl_are_served_or_their_fault_is_named() {
    const FILES: &str = "
        new='openssl req -newkey rsa:2048 -nodes'
        $new -x509 -subj /CN=root -keyout root.key -out root.crt
        $new -x509 -subj /CN=middle -keyout middle.key -out middle.crt -CA root.crt -CAkey root.key
        $new -x509 -subj /CN=node -keyout pkcs8.key -out node.crt -CA middle.crt -CAkey middle.key \
          -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
        openssl rsa -in pkcs8.key -traditional -out tls.key
        openssl rsa -in pkcs8.key -traditional -aes128 -passout pass:secret -out locked.key
        cat node.crt middle.crt >tls.crt";
    let cluster = Cluster::of(1).listener(SECURE, "SSL").protocol("CONTROLLER", "SSL").prepare();
    let made = std::process::Command::new("sh")
        .args(["-ec", FILES])
        .current_dir(cluster.scratch())
        .output()
        .unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    let path = |name: &str| cluster.scratch().join(name).display().to_string();
    cluster.node(A).set("ssl.truststore.location", path("root.crt"));
    let start = |chain: &str, key: &str| {
        cluster.node(A).set("ssl.keystore.location", path(chain));
        cluster.node(A).set("ssl.key.location", path(key));
        Process::start(&mut cluster.node(A).command(), &cluster.scratch().join(format!("{chain}-{key}")))
    };
    start("tls.crt", "locked.key").wait_for_output("holds an encrypted key");
    start("tls.crt", "absent.key").wait_for_output("absent.key\" does not exist");
    start("root.crt", "root.key").wait_for_output("issue one with basicConstraints=CA:FALSE");
    start("node.crt", "tls.key").wait_for_output("not signed by an authority in the trust store");
    let node = start("tls.crt", "tls.key");
    node.wait_for_output("ready");
    list(&cluster, &client(&path("root.crt"), None)).unwrap();
}
