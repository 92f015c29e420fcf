//! A producer at `acks=all` that numbers its records, and the audit of what the topic then holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};

use crate::install::BOOTSTRAP;
use crate::shell::{KCAT, eventually, run};

pub const TOPIC: &str = "ledger";
pub const PARTITIONS: usize = 3;

#[derive(Default)]
struct Progress {
    acknowledged: [AtomicUsize; PARTITIONS],
    stop: AtomicBool,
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
    progress: Arc<Progress>,
    producer: JoinHandle<Result<usize>>,
}

impl Load {
    pub fn start() -> Result<Load> {
        let progress = Arc::new(Progress::default());
        let producer: BaseProducer<Receipts> = ClientConfig::new()
            .set("bootstrap.servers", BOOTSTRAP)
            .set("acks", "all")
            .set("enable.idempotence", "true")
            .set("linger.ms", "1")
            // A removed pod's address answers nothing, not even with a reset.
            .set("socket.connection.setup.timeout.ms", "3000")
            .set("socket.timeout.ms", "10000")
            .create_with_context(Receipts(Arc::clone(&progress)))?;
        let producer = std::thread::spawn(move || {
            let mut sent = 0;
            while !producer.context().0.stop.load(Relaxed) {
                let number = sent.to_string();
                let record =
                    BaseRecord::<(), _>::to(TOPIC).partition((sent % PARTITIONS) as i32).payload(&number);
                producer.send(record).map_err(|(error, _)| error)?;
                sent += 1;
                producer.poll(Duration::from_millis(3));
            }
            producer.flush(Duration::from_secs(120))?;
            Ok(sent)
        });
        Ok(Load { progress, producer })
    }

    /// Waits until every partition has acknowledged further records.
    pub fn await_progress(&self) -> Result<()> {
        let before = self.progress.counts();
        eventually("acknowledgements from every partition", || {
            let now = self.progress.counts();
            ensure!(
                now.iter().zip(before).all(|(now, before)| *now >= before + 100),
                "from {before:?} to {now:?}"
            );
            Ok(())
        })
    }

    /// Returns how many records were sent. Every one must have been acknowledged.
    pub fn finish(self) -> Result<usize> {
        self.progress.stop.store(true, Relaxed);
        let sent = self.producer.join().map_err(|_| anyhow!("the producer panicked"))??;
        let acknowledged: usize = self.progress.counts().iter().sum();
        ensure!(acknowledged == sent, "{acknowledged} of {sent} records were acknowledged");
        Ok(sent)
    }
}

impl Progress {
    fn counts(&self) -> [usize; PARTITIONS] {
        self.acknowledged.each_ref().map(|count| count.load(Relaxed))
    }
}

/// The topic holds exactly the records numbered below `sent`, once each and in order.
pub fn audit(sent: usize) -> Result<()> {
    let output = run(&format!(r"{KCAT} -C -b {BOOTSTRAP} -t {TOPIC} -o beginning -e -q -f %p:%s\n"))?;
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
