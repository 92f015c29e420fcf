//! kafka-consumer-groups on a group of the consumer protocol, and the formatters of
//! `__consumer_offsets`.

use anyhow::ensure;
use klamm_protocol::Offset;
use klamm_protocol::record::Outcome;
use klamm_tests::raw::{Batch, Partition, succeeded, topic};
use klamm_tests::{Cluster, PATIENCE, Process};
use serde_json::json;

use crate::tool::{formatted, row, run, start};

/// Starts a member of "readers", and waits until it has committed the partition's end.
fn member(cluster: &Cluster, partition: &Partition, protocol: &str) -> Process {
    let settings = [&format!("group.protocol={protocol}"), "client.id=reader", "auto.commit.interval.ms=100"];
    let line = format!(
        "console-consumer --bootstrap-server {} --topic {} --group readers --from-beginning --command-property {}",
        cluster.bootstrap(),
        partition.topic,
        settings.join(" --command-property ")
    );
    let member = start(cluster, &line, "");
    cluster.eventually("the member has committed", || {
        ensure!(cluster.committed("readers", partition) == cluster.end(partition));
        Ok(())
    });
    member
}

fn leave(mut member: Process) {
    member.terminate();
    member.wait();
}

#[test]
#[ignore = "needs Java"]
fn kafka_consumer_groups_describes_resets_and_deletes_a_group_of_the_consumer_protocol() {
    let cluster = Cluster::of(3).start();
    let partition = cluster.create_one(topic("lines", 1, 3));
    cluster.append(&partition, Batch::of(&["a", "b", "c"]).at(&[1000, 2000, 3000]).bytes()).unwrap();
    let groups = |options: &str| run(&cluster, &format!("consumer-groups {options}"));
    let member = member(&cluster, &partition, "consumer");

    assert_eq!(row(&groups("--list --type --state"), "readers"), ["readers", "Consumer", "Stable"]);
    let offsets = groups("--describe --group readers");
    assert_eq!(row(&offsets, "readers")[..6], ["readers", "lines", "0", "3", "3", "0"]);
    assert_eq!(row(&offsets, "readers")[7..], ["/127.0.0.1", "reader"]);
    let members = groups("--describe --group readers --members --verbose");
    assert_eq!(row(&members, "readers").iter().filter(|word| **word == "lines:0").count(), 2, "{members}");
    let state = groups("--describe --group readers --state");
    assert!(row(&state, "readers").ends_with(&["uniform", "Stable", "1"]), "{state}");

    let line = format!("consumer-groups --delete --group readers --bootstrap-server {}", cluster.bootstrap());
    start(&cluster, &line, "").wait_for_output("GroupNotEmptyException");
    leave(member);

    groups("--group readers --all-topics --reset-offsets --to-datetime 1970-01-01T00:00:01.500Z --execute");
    assert_eq!(cluster.committed("readers", &partition), Offset(1));
    groups("--group readers --topic lines --delete-offsets");
    assert_eq!(cluster.committed("readers", &partition), Offset::NONE);
    groups("--group readers --topic lines --reset-offsets --to-latest --execute");
    assert_eq!(cluster.committed("readers", &partition), Offset(3));
    assert!(groups("--delete --group readers").contains("was successful"));
    assert_eq!(cluster.committed("readers", &partition), Offset::NONE);
    assert_eq!(groups("--list").trim(), "");
}

#[test]
#[ignore = "needs Java"]
fn kafkas_formatters_print_our_offsets_and_groups() {
    let cluster = Cluster::of(1).set("offsets.topic.num.partitions", 1).start();
    let partition = cluster.create_one(topic("lines", 1, 1));
    for protocol in ["classic", "consumer"] {
        cluster.append(&partition, Batch::of(&["a", "b"]).bytes()).unwrap();
        leave(member(&cluster, &partition, protocol));
    }
    let producer = cluster.transactor("copier", 10 * PATIENCE);
    cluster.eventually("the transaction takes an offset", || {
        succeeded(cluster.connect().call(3, &producer.add_offsets("copiers"))?.error_code)?;
        let answer = cluster.connect().call(3, &producer.commit_offset("copiers", &partition, 77))?;
        succeeded(answer.topics[0].partitions[0].error_code)
    });
    cluster.end_as(&producer, 4, Outcome::Commit);
    cluster.wait_for_transaction(&producer, "CompleteCommit");

    let offsets = formatted(&cluster, "__consumer_offsets", "OffsetsMessageFormatter");
    for (group, offset) in [("readers", 2), ("readers", 4), ("copiers", 77)] {
        let key = json!({"group": group, "topic": "lines", "partition": 0});
        let found =
            offsets.iter().any(|it| it["key"]["data"] == key && it["value"]["data"]["offset"] == offset);
        assert!(found, "{group} at {offset} is not in {offsets:?}");
    }
    let groups = formatted(&cluster, "__consumer_offsets", "GroupMetadataMessageFormatter");
    let stable = groups.iter().find(|it| it["value"]["data"]["members"][0]["clientId"] == "reader");
    assert_eq!(stable.map(|it| &it["value"]["data"]["protocol"]), Some(&json!("range")), "{groups:?}");
}
