//! librdkafka's driver, which runs in the test's own process.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use klamm_tests::PATIENCE;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use crate::driver::Driver;
use crate::subscriber::Subscriber;

type Events = Arc<Mutex<Vec<String>>>;

pub struct Librdkafka {
    bootstrap: String,
    producers: BTreeMap<String, FutureProducer>,
    members: BTreeMap<String, Member>,
    events: Events,
}

impl Librdkafka {
    pub fn new(bootstrap: String) -> Self {
        Self { bootstrap, producers: BTreeMap::new(), members: BTreeMap::new(), events: Events::default() }
    }

    fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.bootstrap).set("reconnect.backoff.max.ms", "500");
        config
    }

    fn consumer_config(&self, group: &str, assignor: &str) -> ClientConfig {
        let mut config = self.config();
        config.set("group.id", group).set("auto.offset.reset", "earliest");
        config.set("isolation.level", "read_committed").set("auto.commit.interval.ms", "100");
        config.set("fetch.wait.max.ms", "100").set("topic.metadata.refresh.interval.ms", "300");
        // It would follow the refresh interval down, and a busy machine would then empty the cache.
        config.set("metadata.max.age.ms", "900000");
        match assignor.strip_prefix("broker-") {
            Some(remote) => config.set("group.protocol", "consumer").set("group.remote.assignor", remote),
            None => config.set("partition.assignment.strategy", assignor).set("heartbeat.interval.ms", "100"),
        };
        config
    }
}

impl Driver for Librdkafka {
    fn try_order(&mut self, order: &str) -> Result<()> {
        match order.split(' ').collect::<Vec<_>>()[..] {
            ["producer", name] => {
                self.producers.insert(name.into(), self.config().set("enable.idempotence", "true").create()?);
            }
            ["producer", name, id] => {
                self.producers.insert(name.into(), self.config().set("transactional.id", id).create()?);
                self.producers[name].init_transactions(PATIENCE)?;
            }
            ["send", name, topic, partition, value] => {
                let record = FutureRecord::<(), _>::to(topic).partition(partition.parse()?).payload(value);
                let delivery = self.producers[name].send_result(record).map_err(|(error, _)| error)?;
                let runtime = tokio::runtime::Builder::new_current_thread().build()?;
                runtime.block_on(delivery)?.map_err(|(error, _)| error)?;
            }
            ["begin", name] => self.producers[name].begin_transaction()?,
            ["commit", name] => self.producers[name].commit_transaction(PATIENCE)?,
            ["abort", name] => self.producers[name].abort_transaction(PATIENCE)?,
            ["offset", name, member, topic, partition, offset] => {
                let mut offsets = TopicPartitionList::new();
                offsets.add_partition_offset(topic, partition.parse()?, Offset::Offset(offset.parse()?))?;
                let identity = self.members[member].consumer.group_metadata().context("no group")?;
                self.producers[name].send_offsets_to_transaction(&offsets, &identity, PATIENCE)?;
            }
            ["consumer", name, group, topic, assignor, ref instance @ ..] => {
                let mut config = self.consumer_config(group, assignor);
                if let [instance] = instance {
                    config.set("group.instance.id", *instance);
                }
                let reporter = Reporter { name: name.into(), events: self.events.clone() };
                let consumer: BaseConsumer<_> =
                    config.set("client.id", name).create_with_context(reporter)?;
                self.members.insert(name.into(), Member::start(Subscriber::new(consumer, &[topic])));
            }
            ["close", name] => drop(self.members.remove(name)),
            _ => bail!("unknown order"),
        }
        Ok(())
    }

    fn events(&self) -> Vec<String> {
        self.events.lock().unwrap().clone()
    }
}

impl Drop for Librdkafka {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- librdkafka's events\n{}", self.events().join("\n"));
        }
    }
}

/// A consumer that polls on a thread of its own.
struct Member {
    consumer: Arc<Subscriber<Reporter>>,
    closing: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Member {
    fn start(consumer: Subscriber<Reporter>) -> Self {
        let (consumer, closing) = (Arc::new(consumer), Arc::new(AtomicBool::new(false)));
        let (polled, told_to_close) = (consumer.clone(), closing.clone());
        let thread = thread::spawn(move || {
            while !told_to_close.load(Ordering::Relaxed) {
                match polled.poll(Duration::from_millis(50)) {
                    Some(Ok(record)) => {
                        polled.context().report("record", &String::from_utf8_lossy(record.payload().unwrap()))
                    }
                    Some(Err(error)) => polled.context().report("error", &error.to_string()),
                    None => {}
                }
            }
        });
        Self { consumer, closing, thread: Some(thread) }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.closing.store(true, Ordering::Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}

struct Reporter {
    name: String,
    events: Events,
}

impl Reporter {
    fn report(&self, what: &str, detail: &str) {
        self.events.lock().unwrap().push(format!("{what} {} {detail}", self.name));
    }
}

impl ClientContext for Reporter {}

impl ConsumerContext for Reporter {
    fn pre_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let (what, partitions) = match rebalance {
            Rebalance::Assign(partitions) => ("assigned", partitions),
            Rebalance::Revoke(partitions) => ("revoked", partitions),
            Rebalance::Error(error) => return self.report("error", &error.to_string()),
        };
        for partition in partitions.elements() {
            self.report(what, &format!("{}-{}", partition.topic(), partition.partition()));
        }
    }
}
