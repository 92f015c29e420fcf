//! kafka-topics, kafka-configs, kafka-cluster and kafka-get-offsets.

use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, NewTopic, topic};

use crate::tool::{field, run};

#[test]
#[ignore = "needs Java"]
fn kafka_topics_creates_grows_describes_lists_and_deletes() {
    let cluster = Cluster::of(3).start();
    cluster.create(topic("other", 1, 1));
    let create =
        "topics --create --topic orders --partitions 2 --replication-factor 3 --config min.insync.replicas=2";
    assert_eq!(run(&cluster, create).trim(), "Created topic orders.");
    assert_eq!(run(&cluster, "topics --alter --topic orders --partitions 3").trim(), "");

    let described = run(&cluster, "topics --describe --topic orders");
    let lines: Vec<_> = described.lines().collect();
    let id = cluster.connect().describe("orders").unwrap().topic_id;
    assert_eq!(lines.len(), 4, "{described}");
    assert_eq!(
        ["TopicId", "PartitionCount", "ReplicationFactor"].map(|label| field(lines[0], label)),
        [&id.to_string(), "3", "3"]
    );
    assert!(field(lines[0], "Configs").contains("min.insync.replicas=2"), "{described}");
    for line in &lines[1..] {
        let mut in_sync: Vec<_> = field(line, "Isr").split(',').collect();
        in_sync.sort();
        assert_eq!(in_sync, ["0", "1", "2"], "{line}");
        assert!(field(line, "Replicas").starts_with(field(line, "Leader")), "{line}");
    }

    assert_eq!(run(&cluster, "topics --delete --topic orders").trim(), "");
    assert_eq!(run(&cluster, "topics --list").trim(), "other");
}

#[test]
#[ignore = "needs Java"]
fn kafka_configs_and_kafka_cluster_describe() {
    let cluster = Cluster::of(1).set("message.max.bytes", 2_000_000).start();
    cluster.create(topic("tuned", 1, 1).with("segment.ms", 60_000));

    let own = run(&cluster, "configs --describe --entity-type topics --entity-name tuned");
    let expected = "segment.ms=60000 sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:segment.ms=60000";
    assert!(own.contains(expected) && own.lines().count() == 2, "{own}");

    let all = run(&cluster, "configs --describe --all --entity-type topics --entity-name tuned");
    let inherited =
        "max.message.bytes=2000000 sensitive=false synonyms={STATIC_BROKER_CONFIG:message.max.bytes=2000000";
    assert!(all.contains(inherited) && all.contains(" cleanup.policy=delete "), "{all}");

    let broker = run(&cluster, "configs --describe --all --entity-type brokers --entity-name 0");
    assert!(broker.contains(" node.id=0 ") && broker.contains(" message.max.bytes=2000000 "), "{broker}");

    let id = cluster.connect().metadata(&[]).unwrap().cluster_id.unwrap();
    assert_eq!(run(&cluster, "cluster cluster-id").trim(), format!("Cluster ID: {id}"));
}

#[test]
#[ignore = "needs Java"]
fn kafka_configs_alters_a_topic_a_broker_and_the_cluster_default() {
    let cluster = Cluster::of(1).start();
    cluster.create(topic("tuned", 1, 1));
    for (entity, setting) in [
        ("brokers --entity-default", "message.max.bytes=3000"),
        ("brokers --entity-name 0", "message.max.bytes=2000"),
        ("topics --entity-name tuned", "max.message.bytes=1000"),
    ] {
        let altered =
            run(&cluster, &format!("configs --alter --entity-type {entity} --add-config {setting}"));
        assert!(altered.starts_with("Completed updating"), "{altered}");
        let described = run(&cluster, &format!("configs --describe --entity-type {entity}"));
        assert!(described.contains(&format!(" {setting} sensitive=false")), "{described}");
    }
}

#[test]
#[ignore = "needs Java"]
fn kafka_get_offsets_finds_ends_and_times() {
    let cluster = Cluster::of(1).start();
    let partitions = cluster.create(topic("timed", 2, 1).with("retention.ms", -1));
    cluster.append(&partitions[0], Batch::of(&["a", "b", "c"]).at(&[1000, 3000, 2000]).bytes()).unwrap();
    cluster.append(&partitions[1], Batch::of(&["d"]).at(&[5000]).bytes()).unwrap();

    for (time, expected) in [
        ("latest", "timed:0:3\ntimed:1:1\n"),
        ("earliest", "timed:0:0\ntimed:1:0\n"),
        ("earliest-local", "timed:0:0\ntimed:1:0\n"),
        ("max-timestamp", "timed:0:1\ntimed:1:0\n"),
        ("latest-tiered", ""),
        ("earliest-pending-upload", ""),
        ("1500", "timed:0:1\ntimed:1:0\n"),
    ] {
        assert_eq!(run(&cluster, &format!("get-offsets --topic timed --time {time}")), expected);
    }
}
