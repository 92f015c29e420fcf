//! kafka-reassign-partitions, kafka-leader-election, kafka-log-dirs and kafka-metadata-quorum.

use std::fs;

use klamm_protocol::NodeId;
use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, topic_on};
use serde_json::{Value, json};

use crate::tool::{field, finish, run, start};

const A: NodeId = NodeId(0);
const B: NodeId = NodeId(1);

fn last_json(output: &str) -> Value {
    serde_json::from_str(output.lines().rfind(|line| line.starts_with('{')).unwrap()).unwrap()
}

#[test]
#[ignore = "needs Java"]
fn kafka_reassign_partitions_generates_executes_verifies_and_cancels() {
    let cluster = Cluster::with_controllers(1, 2).set("replica.fetch.max.bytes", 1).start();
    let partition = cluster.create_one(topic_on("orders", &[A]));
    let values = vec!["x".repeat(1000); 10];
    values.iter().for_each(|value| _ = cluster.append(&partition, Batch::of(&[value]).bytes()).unwrap());
    let save = |name: &str, value: Value| fs::write(cluster.scratch().join(name), value.to_string()).unwrap();
    let reassign = |options: &str| {
        run(&cluster, &format!("reassign-partitions --reassignment-json-file plan.json {options}"))
    };

    save("topics.json", json!({"version": 1, "topics": [{"topic": "orders"}]}));
    let generate = "reassign-partitions --generate --topics-to-move-json-file topics.json --broker-list 1";
    let proposed = last_json(&run(&cluster, generate));
    assert_eq!(proposed["partitions"][0]["replicas"], json!([1]));
    save("plan.json", proposed);

    assert!(
        reassign("--execute --throttle 1")
            .contains("Successfully started partition reassignment for orders-0")
    );
    assert!(reassign("--verify").contains("Reassignment of partition orders-0 is still in progress"));
    assert!(reassign("--cancel").contains("Successfully cancelled partition reassignment for: orders-0"));
    assert_eq!(cluster.wait_for_isr(&partition, &[A]).replica_nodes, [A]);

    reassign("--execute --throttle 10000000");
    cluster.wait_for_isr(&partition, &[B]);
    let verified = reassign("--verify");
    assert!(
        verified.contains("orders-0 is completed") && verified.contains("Clearing topic-level throttles"),
        "{verified}"
    );
    assert_eq!(cluster.values(&partition), values);
}

#[test]
#[ignore = "needs Java"]
fn kafka_leader_election_log_dirs_and_metadata_quorum_work() {
    let mut cluster = Cluster::with_controllers(1, 2).start();
    let partition = cluster.create_one(topic_on("orders", &[A, B]));
    cluster.append(&partition, Batch::of(&["a"]).bytes()).unwrap();
    cluster.stop(A);
    cluster.start(A);
    assert_eq!(cluster.wait_for_isr(&partition, &[A, B]).leader_id, B);
    let elected = run(&cluster, "leader-election --election-type preferred --all-topic-partitions");
    assert!(
        elected.contains("Successfully completed leader election (PREFERRED) for partitions orders-0"),
        "{elected}"
    );
    assert_eq!(cluster.leader(&partition), A);

    let folders = last_json(&run(&cluster, "log-dirs --describe --broker-list 1"));
    let replica = &folders["brokers"][0]["logDirs"][0]["partitions"][0];
    let size = cluster.node(B).stored(&partition).unwrap().len();
    assert_eq!((&replica["partition"], &replica["size"]), (&json!("orders-0"), &json!(size)));

    let quorum = |view: &str| {
        let line = format!("metadata-quorum --bootstrap-server {} describe --{view}", cluster.bootstrap());
        finish(start(&cluster, &line, ""))
    };
    let (leader, status) = (cluster.active_controller().to_string(), quorum("status"));
    assert_eq!((field(&status, "LeaderId"), field(&status, "MaxFollowerLag")), (&*leader, "0"));
    let replication = quorum("replication");
    let rows = replication.lines().skip(1).map(|line| line.split_whitespace().collect::<Vec<_>>());
    let rows: Vec<_> = rows.map(|row| [row[0], row[3], row[6]]).collect();
    assert_eq!(
        rows,
        [[&*leader, "0", "Leader"], ["0", "0", "Observer"], ["1", "0", "Observer"]],
        "{replication}"
    );
}
