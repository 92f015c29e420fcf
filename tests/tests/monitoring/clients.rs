//! The producers and consumers that give metrics something to tell.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, Partition};
use rdkafka::ClientConfig;
use rdkafka::consumer::BaseConsumer;
use rdkafka::producer::{BaseProducer, BaseRecord};

use crate::subscriber::Subscriber;

pub fn config(cluster: &Cluster) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", cluster.bootstrap()).set("reconnect.backoff.max.ms", "200");
    config
}

/// Writes to a topic, which group `readers` reads and commits, until it is dropped.
pub struct Load {
    flags: Arc<Flags>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Flags {
    stalled: AtomicBool,
    over: AtomicBool,
}

impl Load {
    pub fn start(cluster: &Cluster, topic: &'static str) -> Load {
        let producer: BaseProducer = config(cluster).create().unwrap();
        let consumer: BaseConsumer = config(cluster)
            .set("group.id", "readers")
            .set("auto.offset.reset", "earliest")
            .set("auto.commit.interval.ms", "200")
            .create()
            .unwrap();
        let consumer = Subscriber::new(consumer, &[topic]);
        let flags = Arc::new(Flags::default());
        let shared = Arc::clone(&flags);
        let thread = thread::spawn(move || {
            for number in (0_u64..).take_while(|_| !shared.over.load(Relaxed)) {
                _ = producer.send(BaseRecord::to(topic).key(&number.to_be_bytes()).payload(&[7; 500]));
                producer.poll(Duration::ZERO);
                let is_reading = || !shared.stalled.load(Relaxed);
                while is_reading() && consumer.poll(Duration::ZERO).is_some() {}
                thread::sleep(Duration::from_millis(20));
            }
        });
        Load { flags, thread: Some(thread) }
    }

    /// A stalled consumer stays in its group, and takes no records.
    pub fn stall(&self, stalled: bool) {
        self.flags.stalled.store(stalled, Relaxed);
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.flags.over.store(true, Relaxed);
        // A consumer that cannot reach its coordinator takes long to close.
        if let Some(thread) = self.thread.take().filter(|_| !thread::panicking()) {
            thread.join().unwrap();
        }
    }
}

pub fn write(cluster: &Cluster, partition: &Partition, records: usize) {
    cluster.append(partition, Batch::of(&vec!["x"; records]).bytes()).unwrap();
}

/// Commits for a group without members.
#[track_caller]
pub fn commit(cluster: &Cluster, group: &str, offsets: &[(&Partition, i64)]) {
    offsets.iter().for_each(|(partition, offset)| cluster.commit(group, partition, *offset));
}
