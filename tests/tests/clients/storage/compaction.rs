//! Compaction, as librdkafka reads its results.

use anyhow::{Result, ensure};
use klamm_protocol::messages::create_topics::TopicRequest;
use klamm_protocol::record::Codec;
use klamm_protocol::{NodeId, Offset};
use klamm_tests::raw::{NewTopic, Partition, StoredBatch, keyed, topic_on};
use klamm_tests::{Cluster, ClusterBuilder, PATIENCE};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::{Message, TopicPartitionList};

use crate::librdkafka::{consumer, text};
use crate::{A, B, C};

pub fn eager(brokers: i32) -> ClusterBuilder {
    Cluster::with_controllers(1, brokers).set("log.cleaner.backoff.ms", 20)
}

/// Even the newest segment is soon compacted.
fn compacted(name: &str, replicas: &[NodeId]) -> TopicRequest {
    topic_on(name, replicas).with("cleanup.policy", "compact").with("max.compaction.lag.ms", 1)
}

pub fn write(cluster: &Cluster, partition: &Partition, records: &[&str]) {
    cluster.append(partition, keyed(records, Codec::None)).unwrap();
}

/// Each record as `offset:key=value`, or `offset:key` for a tombstone.
pub fn read_to_end(cluster: &Cluster, partition: &Partition) -> Vec<String> {
    let consumer = consumer(&cluster.bootstrap(), "reader", &[("enable.partition.eof", "true")]);
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&partition.topic, partition.index.0, rdkafka::Offset::Beginning).unwrap();
    consumer.assign(&list).unwrap();
    let mut records = Vec::new();
    loop {
        let record = match consumer.poll(PATIENCE).expect("a record, or the partition's end") {
            Err(KafkaError::PartitionEOF(_)) => return records,
            record => record.unwrap(),
        };
        let value = record.payload().map(|_| format!("={}", text(&record))).unwrap_or_default();
        records.push(format!(
            "{}:{}{value}",
            record.offset(),
            String::from_utf8_lossy(record.key().unwrap())
        ));
    }
}

fn stored_records(cluster: &Cluster, node: NodeId, partition: &Partition) -> Result<i32> {
    Ok(StoredBatch::split(&cluster.node(node).stored(partition)?).iter().map(|batch| batch.count).sum())
}

pub fn wait_for_records(cluster: &Cluster, partition: &Partition, nodes: &[NodeId], count: i32) {
    cluster.eventually(&format!("{partition} is down to {count} records"), || {
        nodes.iter().try_for_each(|&node| {
            let stored = stored_records(cluster, node, partition)?;
            ensure!(stored == count, "node {node} has {stored}");
            Ok(())
        })
    });
}

#[test]
fn every_replica_keeps_the_last_record_of_each_key_in_every_codec() {
    let mut cluster = eager(2).start();
    let partitions = Codec::ALL.map(|codec| {
        let partition = cluster.create_one(compacted(&codec.to_string(), &[A, B]));
        for records in [["a=1", "b=1", "c=1"], ["b=2", "d=1", "b=3"], ["a=2", "d", "a=3"]] {
            cluster.append(&partition, keyed(&records, codec)).unwrap();
        }
        partition
    });
    partitions.iter().for_each(|partition| wait_for_records(&cluster, partition, &[A, B], 4));
    cluster.kill(A);
    for (partition, codec) in partitions.iter().zip(Codec::ALL) {
        assert_eq!(cluster.leader(partition), B);
        assert_eq!(read_to_end(&cluster, partition), ["2:c=1", "5:b=3", "7:d", "8:a=3"]);
        let batches = StoredBatch::split(&cluster.node(B).stored(partition).unwrap());
        assert!(batches.iter().all(|batch| batch.codec == codec as i16), "{batches:?}");
    }
}

#[test]
fn a_topic_that_becomes_compacted_loses_its_tombstones_and_a_new_disk_copies_the_gaps() {
    let mut cluster = eager(2).start();
    let partition = cluster.create_one(topic_on("changed", &[A, B]).with("max.compaction.lag.ms", 1));
    ["a=1", "b=1", "a=2", "b"].iter().for_each(|record| write(&cluster, &partition, &[record]));
    cluster.configure(&partition, "delete.retention.ms", 0);
    cluster.configure(&partition, "cleanup.policy", "compact");
    wait_for_records(&cluster, &partition, &[A, B], 1);

    cluster.stop(B);
    cluster.wipe(B);
    cluster.start(B);
    cluster.wait_for_isr(&partition, &[A, B]);
    cluster.stop(A);
    assert_eq!(cluster.end(&partition), Offset(4));
    assert_eq!(read_to_end(&cluster, &partition), ["2:a=2"]);
}

#[test]
fn a_replica_that_was_away_past_the_horizon_does_not_revive_a_deleted_key() {
    let mut cluster = eager(3).start();
    let lazy = topic_on("away", &[A, B, C]).with("cleanup.policy", "compact").with("delete.retention.ms", 0);
    let partition = cluster.create_one(lazy);
    write(&cluster, &partition, &["gone=1", "kept=0"]);
    cluster.stop(C);
    cluster.configure(&partition, "max.compaction.lag.ms", 1);
    write(&cluster, &partition, &["gone"]);
    // Each of these passes comes after the horizon that the first one set.
    for round in 1..=3 {
        write(&cluster, &partition, &[&format!("kept={round}")]);
        wait_for_records(&cluster, &partition, &[A, B], 2);
    }
    assert_eq!(read_to_end(&cluster, &partition), ["2:gone", "5:kept=3"]);

    // Left to itself, the returning replica would neither roll nor compact.
    cluster.configure(&partition, "max.compaction.lag.ms", i64::MAX);
    cluster.start(C);
    wait_for_records(&cluster, &partition, &[A, B, C], 1);
    cluster.wait_for_isr(&partition, &[A, B, C]);
    [A, B].into_iter().for_each(|node| cluster.stop(node));
    assert_eq!(cluster.leader(&partition), C);
    assert_eq!(read_to_end(&cluster, &partition), ["5:kept=3"]);
}

#[test]
fn the_offsets_topic_is_compacted_and_loads_again() {
    let mut cluster = eager(2).set("offsets.topic.num.partitions", 1).start();
    let partition = cluster.create_one(topic_on("read", &[A]));
    cluster.commit("idle", &partition, 7);
    let offsets = &Partition::listed_in(&cluster.connect().describe("__consumer_offsets").unwrap())[0];
    cluster.configure(offsets, "max.compaction.lag.ms", 1);
    (1..=30).for_each(|offset| cluster.commit("busy", &partition, offset));
    wait_for_records(&cluster, offsets, &[A, B], 2);

    cluster.kill(cluster.coordinator("busy"));
    assert_eq!(["idle", "busy"].map(|group| cluster.committed(group, &partition)), [Offset(7), Offset(30)]);
}
