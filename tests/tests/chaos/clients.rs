//! The load: librdkafka's idempotent producers, a consumer group, lone consumers, and transactions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write as _;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::ensure;
use klamm_protocol::record::Outcome;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::DeliveryResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, TopicPartitionList};

use crate::history::{History, Place, Step, Transactions, Write};
use crate::nodes::{ALL, Nodes, client_address};
use crate::subscriber::Subscriber;
use crate::{LEDGER, PARTITIONS, TOPIC, bookmark, transactors};

const PRODUCERS: u8 = 2;
const MEMBERS: usize = 2;
/// The second reads from a follower whenever its rack has one.
const TAIL_RACKS: [&str; 2] = ["", "rack-1"];
const BOOKMARKS: usize = 3;
/// Between a producer's records for one partition.
const PACE: Duration = Duration::from_millis(25);
/// What each producer must get acknowledged in each partition between two rounds of faults.
const WRITES_BETWEEN_FAULTS: u32 = 20;
const TRANSACTIONS_BETWEEN_FAULTS: usize = 6;

pub struct Shared {
    history: Mutex<History>,
    /// By producer and partition.
    sent: Mutex<BTreeMap<(u8, i32), u32>>,
    writing: AtomicBool,
    reading: AtomicBool,
    log: File,
}

impl Shared {
    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap()
    }

    pub fn is_reading(&self) -> bool {
        self.reading.load(Ordering::Relaxed)
    }

    pub fn is_writing(&self) -> bool {
        self.writing.load(Ordering::Relaxed)
    }

    pub fn log(&self, facility: &str, message: &str) {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        (&self.log).write_all(format!("{now:.3} {facility} {message}\n").as_bytes()).unwrap();
    }

    pub fn complain(&self, complaint: String) {
        self.history().complaints.push(complaint);
    }
}

pub struct Clients {
    shared: Arc<Shared>,
    producers: Vec<JoinHandle<()>>,
    readers: Vec<JoinHandle<()>>,
}

impl Clients {
    pub fn start(folder: &Path) -> Clients {
        let (tails, bookmarks) = (vec![vec![]; TAIL_RACKS.len()], vec![vec![]; BOOKMARKS]);
        let transactions = Transactions { reads: tails.clone(), ..Transactions::default() };
        let streams = (0..PRODUCERS).flat_map(|producer| (0..PARTITIONS).map(move |index| (producer, index)));
        let shared = Arc::new(Shared {
            history: Mutex::new(History { tails, bookmarks, transactions, ..History::default() }),
            sent: Mutex::new(streams.map(|stream| (stream, 0)).collect()),
            writing: true.into(),
            reading: true.into(),
            log: File::options().create(true).append(true).open(folder.join("clients")).unwrap(),
        });
        let spawn = |count: usize, client: fn(usize, &Arc<Shared>)| -> Vec<_> {
            let start = |index| {
                let shared = Arc::clone(&shared);
                thread::spawn(move || client(index, &shared))
            };
            (0..count).map(start).collect()
        };
        let mut producers = spawn(PRODUCERS.into(), produce);
        producers.extend(spawn(1, |_, shared| transactors::run_librdkafka(shared)));
        producers.extend(spawn(1, |_, shared| transactors::run_raw(shared)));
        let mut readers = spawn(TAIL_RACKS.len(), |index, shared| {
            read(&tail(TOPIC, index, shared), shared, |history| &mut history.tails[index]);
        });
        readers.extend(spawn(TAIL_RACKS.len(), |index, shared| {
            read(&tail(LEDGER, index, shared), shared, |history| &mut history.transactions.reads[index]);
        }));
        readers.extend(spawn(MEMBERS, take_part_in_group));
        readers.extend(spawn(BOOKMARKS, |index, shared| bookmark::keep(index, shared)));
        Clients { shared, producers, readers }
    }

    /// Waits until records and offsets that are sent from now on have been acknowledged, and
    /// transactions that begin from now on have been read.
    pub fn wait_for_progress(&self, nodes: &Nodes) {
        let mut awaited = self.shared.sent.lock().unwrap().clone();
        let mut checked = self.shared.history().acknowledged.len();
        let steps: Vec<_> = self.shared.history().bookmarks.iter().map(Vec::len).collect();
        let begun = self.shared.history().transactions.told.each_ref().map(Vec::len);
        let begun = begun.map(|count| count + TRANSACTIONS_BETWEEN_FAULTS);
        nodes.eventually("writes and commits are acknowledged again", || {
            let history = self.shared.history();
            assert_eq!(history.complaints.first(), None, "a client has failed");
            for (write, _) in &history.acknowledged[checked..] {
                let stream = (write.producer, write.partition);
                if awaited.get(&stream).is_some_and(|sent| write.number >= sent + WRITES_BETWEEN_FAULTS) {
                    awaited.remove(&stream);
                }
            }
            checked = history.acknowledged.len();
            ensure!(awaited.is_empty(), "these (producer, partition) are stuck: {:?}", awaited.keys());
            for (index, (all, old)) in history.bookmarks.iter().zip(&steps).enumerate() {
                let committed = all[*old..].iter().any(|step| matches!(step, Step::Committed(_)));
                ensure!(committed, "bookmark {index} is stuck");
            }
            for (index, reads) in history.transactions.reads.iter().enumerate() {
                let fresh =
                    reads.iter().filter(|(_, it)| it.number as usize >= begun[usize::from(it.producer)]);
                let streams: BTreeSet<_> =
                    fresh.map(|(_, write)| (write.producer, write.partition)).collect();
                let is_whole = streams.len() == begun.len() * PARTITIONS as usize;
                ensure!(
                    is_whole,
                    "reader {index} sees new transactions only of (producer, partition) {streams:?}"
                );
            }
            Ok(())
        });
    }

    /// Returns once every record has its answer.
    pub fn stop_writing(&mut self, nodes: &Nodes) {
        self.shared.writing.store(false, Ordering::Relaxed);
        nodes.eventually("every record is answered", || {
            ensure!(self.producers.iter().all(JoinHandle::is_finished));
            Ok(())
        });
        self.producers.drain(..).for_each(|producer| producer.join().unwrap());
    }

    /// Lets the consumers reach the ends of the logs.
    pub fn finish(
        self,
        nodes: &Nodes,
        logs: BTreeMap<Place, Write>,
        ledger: BTreeMap<Place, (Write, Option<Outcome>)>,
    ) -> History {
        let ends: BTreeMap<_, _> = logs.keys().map(|place| (place.partition, place.offset)).collect();
        let committed = ledger.iter().filter(|(_, (_, marker))| *marker == Some(Outcome::Commit));
        let ledger_ends = committed.map(|(place, _)| (place.partition, place.offset)).collect();
        nodes.eventually("the consumers reach the end", || {
            let history = self.shared.history();
            let plain = history.tails.iter().chain([&history.group]).map(|reads| (reads, &ends));
            let isolated = history.transactions.reads.iter().map(|reads| (reads, &ledger_ends));
            for (index, (reads, ends)) in plain.chain(isolated).enumerate() {
                let last =
                    reads.iter().filter(|(place, _)| ends.get(&place.partition) == Some(&place.offset));
                let done: BTreeSet<_> = last.map(|(place, _)| place.partition).collect();
                ensure!(done.len() == ends.len(), "consumer {index} has finished only {done:?}");
            }
            Ok(())
        });
        self.shared.reading.store(false, Ordering::Relaxed);
        self.readers.into_iter().for_each(|reader| reader.join().unwrap());
        let mut history = History { logs, ..std::mem::take(&mut self.shared.history()) };
        history.transactions.logs = ledger;
        history.transactions.offset = nodes.eventually("the offset is stable", transactors::committed_offset);
        history
    }
}

/// Takes down what one librdkafka client reports.
struct Witness(Arc<Shared>);

impl ClientContext for Witness {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        self.0.log(facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.log(RDKafkaLogLevel::Error, &error.to_string(), reason);
    }
}

impl ConsumerContext for Witness {}

impl ProducerContext for Witness {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        match result {
            Ok(sent) => {
                let offset = Some(sent.offset()).filter(|offset| *offset >= 0);
                self.0.history().acknowledged.push((write_in(sent), offset));
            }
            Err((error, unsent)) => self.0.complain(format!("{:?} failed: {error}", write_in(unsent))),
        }
    }
}

fn write_in(record: &impl Message) -> Write {
    let text = String::from_utf8_lossy(record.payload().unwrap_or_default());
    Write::parse(&text).unwrap_or_else(|| panic!("nobody wrote {text:?}"))
}

/// Clients give up on a silent broker soon, so that they meet its successor while the fault lasts.
pub fn config(name: String) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", ALL.map(|id| client_address(id).to_string()).join(","))
        .set("client.id", name)
        .set("reconnect.backoff.max.ms", "500")
        .set("retry.backoff.max.ms", "300")
        .set("socket.timeout.ms", "2500")
        .set("socket.connection.setup.timeout.ms", "2000")
        .set("topic.metadata.refresh.interval.ms", "1000")
        .set("metadata.max.age.ms", "300000")
        .set_log_level(RDKafkaLogLevel::Info);
    config
}

fn produce(index: usize, shared: &Arc<Shared>) {
    let producer: BaseProducer<_> = config(format!("producer-{index}"))
        .set("enable.idempotence", "true")
        .set("acks", "all")
        .set("request.timeout.ms", "2000")
        .set("message.timeout.ms", "0")
        .create_with_context(Witness(Arc::clone(shared)))
        .unwrap();
    while shared.is_writing() {
        for partition in 0..PARTITIONS {
            let mut sent = shared.sent.lock().unwrap();
            let number = sent.get_mut(&(index as u8, partition)).unwrap();
            let value = Write { producer: index as u8, partition, number: *number }.to_string();
            if let Err((error, _)) =
                producer.send(BaseRecord::<(), _>::to(TOPIC).partition(partition).payload(&value))
            {
                return shared.complain(format!("{error}: {:?}", producer.client().fatal_error()));
            }
            *number += 1;
        }
        producer.poll(PACE);
    }
    while producer.in_flight_count() > 0 {
        producer.poll(PACE);
    }
}

fn consumer(config: &mut ClientConfig, shared: &Arc<Shared>) -> BaseConsumer<Witness> {
    config
        .set("check.crcs", "true")
        .set("fetch.wait.max.ms", "200")
        .set("fetch.error.backoff.ms", "100")
        .create_with_context(Witness(Arc::clone(shared)))
        .unwrap()
}

fn tail(topic: &str, index: usize, shared: &Arc<Shared>) -> BaseConsumer<Witness> {
    let mut config = config(format!("{topic}-tail-{index}"));
    config.set("isolation.level", "read_committed");
    config.set("group.id", "unused").set("enable.auto.commit", "false");
    config.set("auto.offset.reset", "error").set("client.rack", TAIL_RACKS[index]);
    let consumer = consumer(&mut config, shared);
    let mut assignment = TopicPartitionList::new();
    for partition in 0..PARTITIONS {
        assignment.add_partition_offset(topic, partition, rdkafka::Offset::Offset(0)).unwrap();
    }
    consumer.assign(&assignment).unwrap();
    consumer
}

fn take_part_in_group(index: usize, shared: &Arc<Shared>) {
    let mut config = config(format!("member-{index}"));
    config.set("group.id", "readers").set("auto.offset.reset", "earliest");
    config.set("session.timeout.ms", "6000").set("heartbeat.interval.ms", "500");
    config.set("max.poll.interval.ms", "20000").set("auto.commit.interval.ms", "500");
    let consumer = Subscriber::new(consumer(&mut config, shared), &[TOPIC]);
    read(&consumer, shared, |history| &mut history.group);
}

fn read(
    consumer: &BaseConsumer<Witness>,
    shared: &Shared,
    reads: impl Fn(&mut History) -> &mut Vec<(Place, Write)>,
) {
    use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure, OperationTimedOut};
    while shared.is_reading() {
        match consumer.poll(Duration::from_millis(200)) {
            Some(Ok(record)) => {
                let place = Place { partition: record.partition(), offset: record.offset() };
                let write = write_in(&record);
                reads(&mut shared.history()).push((place, write));
            }
            // These only say that a fault is in force.
            None
            | Some(Err(KafkaError::MessageConsumption(
                AllBrokersDown | BrokerTransportFailure | OperationTimedOut,
            ))) => {}
            Some(Err(error)) => shared.complain(format!("a consumer was told: {error}")),
        }
    }
}
