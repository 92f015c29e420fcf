//! A producer at `acks=all` that numbers its records, a consumer group that reads them, and the audit of both.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rdkafka::consumer::BaseConsumer;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};

use crate::shell::{KCAT, eventually, run};
use crate::subscriber::Subscriber;

pub const TOPIC: &str = "ledger";
pub const PARTITIONS: usize = 3;

#[derive(Default)]
struct Progress {
    acknowledged: [AtomicUsize; PARTITIONS],
    /// A group may read a record twice, but must miss none.
    consumed: Mutex<BTreeSet<usize>>,
    stop_producing: AtomicBool,
    stop_consuming: AtomicBool,
}

struct Receipts(Arc<Progress>);

impl ClientContext for Receipts {}

impl ProducerContext for Receipts {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        match result {
            Ok(message) => drop(self.0.acknowledged[message.partition() as usize].fetch_add(1, Relaxed)),
            Err((error, _)) => eprintln!("a record was not delivered: {error}"),
        }
    }
}

pub struct Load {
    bootstrap: String,
    topic: String,
    progress: Arc<Progress>,
    threads: Option<(JoinHandle<Result<usize>>, JoinHandle<()>)>,
}

impl Load {
    /// The topic must be empty, and have at least [`PARTITIONS`]. Returns once records flow from end to end.
    pub fn start(bootstrap: &str, topic: &str) -> Result<Load> {
        let progress = Arc::new(Progress::default());
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", bootstrap)
            // A removed pod's address answers nothing, not even with a reset.
            .set("socket.connection.setup.timeout.ms", "3000")
            .set("socket.timeout.ms", "10000")
            .set("reconnect.backoff.max.ms", "1000");
        let producer: BaseProducer<Receipts> = (config.clone())
            .set("acks", "all")
            .set("enable.idempotence", "true")
            .set("message.timeout.ms", "0")
            .create_with_context(Receipts(Arc::clone(&progress)))?;
        let consumer: BaseConsumer = (config.set("group.id", format!("auditors-{topic}")))
            .set("auto.offset.reset", "earliest")
            .set("auto.commit.interval.ms", "1000")
            .set("session.timeout.ms", "10000")
            .create()?;
        let consumer = Subscriber::new(consumer, &[topic]);

        let (name, shared) = (topic.to_owned(), Arc::clone(&progress));
        let producer = std::thread::spawn(move || produce(&producer, &name));
        let consumer = std::thread::spawn(move || consume(&consumer, &shared));
        let load = Load {
            bootstrap: bootstrap.into(),
            topic: topic.into(),
            progress,
            threads: Some((producer, consumer)),
        };
        load.await_progress().map(|()| load)
    }

    /// Waits until every partition has acknowledged further records, and the group has read on.
    pub fn await_progress(&self) -> Result<()> {
        let before = self.progress.counts();
        let now = eventually("acknowledgements from every partition", || {
            let now = self.progress.counts();
            ensure!(
                now.iter().zip(before).all(|(now, before)| *now >= before + 10),
                "from {before:?} to {now:?}"
            );
            Ok(now)
        })?;
        self.await_consumed(now.iter().min().unwrap_or(&0) * PARTITIONS)
    }

    /// Returns how many records were sent. Each must have been acknowledged, read by the group, and stored once.
    pub fn finish(mut self) -> Result<usize> {
        self.await_progress()?;
        let (producer, consumer) = self.threads.take().context("the load has ended")?;
        self.progress.stop_producing.store(true, Relaxed);
        let sent = producer.join().map_err(|_| anyhow!("the producer panicked"))??;
        let acknowledged: usize = self.progress.counts().iter().sum();
        ensure!(acknowledged == sent, "{acknowledged} of {sent} records were acknowledged");
        self.await_consumed(sent)?;
        self.progress.stop_consuming.store(true, Relaxed);
        consumer.join().map_err(|_| anyhow!("the consumer panicked"))?;
        audit(&self.bootstrap, &self.topic, sent)?;
        println!("{sent} records were acknowledged, consumed and stored once");
        Ok(sent)
    }

    fn await_consumed(&self, count: usize) -> Result<()> {
        eventually("the group to read every record", || {
            let consumed = self.progress.consumed.lock().map_err(|_| anyhow!("the consumer panicked"))?;
            let missing = (0..count).find(|number| !consumed.contains(number));
            ensure!(missing.is_none(), "it lacks record {missing:?} of {count}");
            Ok(())
        })
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.progress.stop_producing.store(true, Relaxed);
        self.progress.stop_consuming.store(true, Relaxed);
    }
}

impl Progress {
    fn counts(&self) -> [usize; PARTITIONS] {
        self.acknowledged.each_ref().map(|count| count.load(Relaxed))
    }
}

fn produce(producer: &BaseProducer<Receipts>, topic: &str) -> Result<usize> {
    let mut sent = 0;
    while !producer.context().0.stop_producing.load(Relaxed) {
        let number = sent.to_string();
        let record = BaseRecord::<(), _>::to(topic).partition((sent % PARTITIONS) as i32).payload(&number);
        producer.send(record).map_err(|(error, _)| error)?;
        sent += 1;
        std::thread::sleep(Duration::from_millis(25));
        producer.poll(Duration::ZERO);
    }
    producer.flush(Duration::from_secs(120))?;
    Ok(sent)
}

fn consume(consumer: &BaseConsumer, progress: &Progress) {
    while !progress.stop_consuming.load(Relaxed) {
        // Errors tell of lost connections, which the client makes again by itself.
        if let Some(Ok(message)) = consumer.poll(Duration::from_millis(100))
            && let Some(Ok(Ok(number))) = message.payload_view::<str>().map(|text| text.map(str::parse))
            && let Ok(mut consumed) = progress.consumed.lock()
        {
            consumed.insert(number);
        }
    }
}

/// The topic holds exactly the records numbered below `sent`, once each and in order.
pub fn audit(bootstrap: &str, topic: &str, sent: usize) -> Result<()> {
    let output = run(&format!(r"{KCAT} -C -b {bootstrap} -t {topic} -o beginning -e -q -f %p:%s\n"))?;
    let (mut seen, mut latest) = (BTreeSet::new(), BTreeMap::new());
    for line in output.lines() {
        let (partition, number) = line.split_once(':').with_context(|| format!("kcat printed {line:?}"))?;
        let number: usize = number.parse()?;
        ensure!(seen.insert(number), "record {number} is duplicated");
        ensure!(latest.insert(partition, number) < Some(number), "record {number} is out of order");
    }
    let lost: Vec<_> = (0..sent).filter(|number| !seen.contains(number)).collect();
    ensure!(lost.is_empty(), "{} of {sent} records are lost, from {:?}", lost.len(), lost.first());
    ensure!(seen.len() == sent, "the topic holds records that were never sent");
    Ok(())
}
