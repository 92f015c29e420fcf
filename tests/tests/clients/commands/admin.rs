use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, Partition, topic_on};
use serde_json::json;

use super::{column, json, klamm};
use crate::{A, B, C};

#[test]
fn a_topic_is_created_altered_described_and_deleted() {
    let cluster = Cluster::of(3).start();
    let create =
        "topics --create --topic orders --partitions 2 --replication-factor 1 --config retention.ms=9000000";
    assert_eq!(klamm(&cluster, create).ok(), "Created topic orders.\n");
    klamm(&cluster, create).fails(1, &["cannot create \"orders\"", "--if-not-exists"]);
    assert_eq!(json(&cluster, &format!("{create} --if-not-exists"))["changed"], false);
    let first = Partition::listed_in(&cluster.connect().describe("orders").unwrap()).remove(0);
    cluster.append(&first, Batch::of(&["kept"]).bytes()).unwrap();

    klamm(&cluster, "topics --alter --topic orders --partitions 9 --config retention.mss=1")
        .fails(1, &["retention.ms"]);
    klamm(&cluster, "topics --alter --topic orders --partitions 1").fails(1, &["cannot be taken away"]);
    let raise =
        "--partitions 3 --replication-factor 3 --config min.insync.replicas=2 --delete-config retention.ms";
    klamm(&cluster, "topics --alter --topic orders --delete-config retension.ms").fails(1, &["retention.ms"]);
    klamm(&cluster, &format!("topics --alter --topic orders {raise} --no-wait")).fails(1, &["--no-wait"]);
    klamm(&cluster, &format!("topics --alter --topic orders {raise}")).ok();
    cluster.wait_for_equal_replicas(&first);
    let described = &json(&cluster, "topics --describe --topic orders")[0];
    assert_eq!(
        (&described["config"], &described["replication_factor"]),
        (&json!({"min.insync.replicas": "2"}), &json!(3))
    );
    assert_eq!(column(&described["partitions"], "partition"), json!([0, 1, 2]));

    klamm(&cluster, "topics --alter --topic orders --replication-factor 1")
        .fails(1, &["min.insync.replicas"]);
    klamm(&cluster, "topics --alter --topic orders --replication-factor 1 --config min.insync.replicas=1")
        .ok();
    cluster.eventually("every broker has heard", || {
        let listed = klamm(&cluster, "topics --list").ok();
        anyhow::ensure!(
            listed == "TOPIC   PARTITIONS  REPLICATION-FACTOR\norders  3           1\n",
            "{listed}"
        );
        Ok(())
    });
    assert_eq!(cluster.values(&first), ["kept"]);

    klamm(&cluster, "topics --delete --topic orders").ok();
    klamm(&cluster, "topics --delete --topic orders --if-exists").ok();
    klamm(&cluster, "topics --describe --topic orders").fails(1, &["\"orders\"", "klamm topics --list"]);
    assert_eq!(json(&cluster, "topics --list"), json!([]));
}

#[test]
fn the_cluster_is_drained_and_rebalanced_and_says_what_is_wrong() {
    let mut cluster = Cluster::with_controllers(1, 3).start();
    let partitions = ["a", "b", "c"].map(|name| cluster.create_one(topic_on(name, &[A, B])));
    let await_brokers = |cluster: &Cluster, field, want: serde_json::Value| {
        cluster.eventually("the report has caught up", || {
            let report = serde_json::from_str::<serde_json::Value>(&klamm(cluster, "cluster -o json").out)?;
            anyhow::ensure!(column(&report["brokers"], field) == want, "{report}");
            Ok(())
        })
    };
    assert_eq!(json(&cluster, "cluster")["health"], "healthy");

    klamm(&cluster, "cluster drain 0,1").fails(1, &["replication factor"]);
    assert_eq!(klamm(&cluster, "cluster drain 0 --throttle 1000000").ok(), "Nothing is left to move.\n");
    await_brokers(&cluster, "replicas", json!([0, 3, 3]));
    await_brokers(&cluster, "state", json!(["drained", "up", "up"]));
    klamm(&cluster, "cluster undrain 0").ok();
    assert_eq!(json(&cluster, "cluster rebalance")["finished"], true);
    await_brokers(&cluster, "replicas", json!([2, 2, 2]));

    cluster.wait_until_whole();
    assert_eq!(json(&cluster, "cluster may-stop 2")["verdict"], "yes");
    cluster.stop(C);
    await_brokers(&cluster, "state", json!(["up", "up", "down"]));
    let state = |partition| cluster.eventually("the brokers agree", || cluster.state(partition));
    let hurt = partitions.iter().find(|partition| state(partition).replica_nodes.contains(&C));
    let report =
        klamm(&cluster, "cluster").fails(4, &["broker 2 is down", "out of sync", &hurt.unwrap().to_string()]);
    assert!(report.contains("unhealthy"), "{report}");
    klamm(&cluster, "cluster may-stop 0").fails(4, &["2"]);
    klamm(&cluster, "cluster raise-metadata-version 99").fails(1, &["99"]);
}
