//! Blocking wrappers around librdkafka's producer and consumer.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, bail};
use klamm_tests::raw::Partition;
use klamm_tests::{Cluster, PATIENCE};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{DeliveryResult, OwnedMessage};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext, Message, TopicPartitionList};

pub fn config(bootstrap: &str, settings: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", bootstrap);
    config.set("reconnect.backoff.ms", "20").set("reconnect.backoff.max.ms", "200");
    config.set("retry.backoff.ms", "20").set("retry.backoff.max.ms", "200");
    for (key, value) in settings {
        config.set(*key, *value);
    }
    config
}

pub fn consumer(bootstrap: &str, group: &str, settings: &[(&str, &str)]) -> BaseConsumer {
    config(bootstrap, settings)
        .set("group.id", group)
        .set("enable.auto.commit", "false")
        .set("auto.offset.reset", "earliest")
        .set("check.crcs", "true")
        .set("fetch.wait.max.ms", "50")
        .set("fetch.error.backoff.ms", "20")
        .create()
        .unwrap()
}

/// What became of a record: its partition and offset, or why it failed.
#[derive(Debug)]
pub struct Delivery {
    pub value: String,
    pub place: Result<(i32, i64), KafkaError>,
}

#[derive(Default)]
struct Deliveries(Mutex<Vec<Delivery>>);

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let delivery = match result {
            Ok(sent) => Delivery { value: text(sent), place: Ok((sent.partition(), sent.offset())) },
            Err((error, unsent)) => Delivery { value: text(unsent), place: Err(error.clone()) },
        };
        self.0.lock().unwrap().push(delivery);
    }
}

pub struct Writer(ThreadedProducer<Deliveries>);

impl Writer {
    pub fn new(bootstrap: &str, settings: &[(&str, &str)]) -> Self {
        Self(config(bootstrap, settings).create_with_context(Deliveries::default()).unwrap())
    }

    pub fn send(&self, record: BaseRecord<'_, [u8], [u8]>) {
        self.0.send(record).map_err(|(error, _)| error).unwrap();
    }

    pub fn send_text(&self, partition: &Partition, value: &str) {
        self.send(BaseRecord::to(&partition.topic).partition(partition.index.0).payload(value.as_bytes()));
    }

    /// How many records have been answered since the last flush.
    pub fn answered(&self) -> usize {
        self.0.context().0.lock().unwrap().len()
    }

    /// Waits for every answer, and panics if a record failed.
    #[track_caller]
    pub fn flush(&self) -> Vec<Delivery> {
        self.0.flush(PATIENCE).unwrap();
        let deliveries = std::mem::take(&mut *self.0.context().0.lock().unwrap());
        let failed = deliveries.iter().find(|delivery| delivery.place.is_err());
        assert!(failed.is_none(), "{failed:?}");
        deliveries
    }
}

/// Writes the values to one partition, and waits for them.
#[track_caller]
pub fn write(cluster: &Cluster, partition: &Partition, values: &[String], settings: &[(&str, &str)]) {
    let writer = Writer::new(&cluster.bootstrap(), settings);
    values.iter().for_each(|value| writer.send_text(partition, value));
    assert_eq!(writer.flush().len(), values.len());
}

/// Reads a partition from its start to its present end.
#[track_caller]
pub fn read(cluster: &Cluster, partition: &Partition) -> Vec<OwnedMessage> {
    let end = cluster.end(partition).0 as usize;
    let consumer = consumer(&cluster.bootstrap(), "reader", &[]);
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_offset(&partition.topic, partition.index.0, rdkafka::Offset::Beginning).unwrap();
    consumer.assign(&assignment).unwrap();
    let records = take(cluster, &consumer, end);
    assert!(records.iter().map(Message::offset).eq(0..end as i64), "offsets must count up from 0");
    records
}

/// Polls until the consumer has given so many records.
#[track_caller]
pub fn take(cluster: &Cluster, consumer: &BaseConsumer, count: usize) -> Vec<OwnedMessage> {
    let mut records = Vec::new();
    cluster.eventually(&format!("the consumer has {count} records"), || {
        while records.len() < count {
            match consumer.poll(Duration::from_millis(50)) {
                Some(record) => records.push(record?.detach()),
                None => bail!("it has {}", records.len()),
            }
        }
        Ok(())
    });
    records
}

pub fn text(record: &impl Message) -> String {
    String::from_utf8_lossy(record.payload().unwrap_or_default()).into_owned()
}

pub fn texts(records: &[OwnedMessage]) -> Vec<String> {
    records.iter().map(text).collect()
}

/// `prefix-0`, `prefix-1` and so on.
pub fn numbered(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}-{number}")).collect()
}
