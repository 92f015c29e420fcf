//! Following a topic from its start.

use std::time::Duration;

use klamm_tests::Cluster;
use klamm_tests::raw::Partition;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

pub struct Tail {
    consumer: BaseConsumer,
    records: Vec<(String, u64)>,
}

impl Tail {
    pub fn new(cluster: &Cluster, partitions: &[Partition], isolation: &str) -> Self {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", cluster.bootstrap()).set("reconnect.backoff.max.ms", "500");
        config.set("group.id", "tail").set("enable.auto.commit", "false").set("auto.offset.reset", "error");
        let consumer: BaseConsumer = config.set("isolation.level", isolation).create().unwrap();
        let mut assignment = TopicPartitionList::new();
        for Partition { topic, index, .. } in partitions {
            assignment.add_partition_offset(topic, index.0, Offset::Offset(0)).unwrap();
        }
        consumer.assign(&assignment).unwrap();
        Self { consumer, records: Vec::new() }
    }

    /// Each key, and the number in its value, of what has been read so far. A call may stop short
    /// of what has arrived, since the client's own events also end a poll.
    pub fn records(&mut self) -> &[(String, u64)] {
        let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
        // The errors are those of lost connections, which the client mends by itself.
        while let Some(polled) = self.consumer.poll(Duration::ZERO) {
            if let Ok(record) = polled {
                self.records.push((text(record.key()), text(record.payload()).parse().unwrap()));
            }
        }
        &self.records
    }
}
