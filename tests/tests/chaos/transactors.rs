//! Two transactional producers, each of whose transactions has one record in every partition of a
//! topic of their own. librdkafka keeps its epoch, and also commits an offset. The other speaks the raw
//! protocol as Java does, with an epoch for each transaction.

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use klamm_protocol::messages::find_coordinator::FindCoordinatorRequest;
use klamm_protocol::record::Outcome;
use klamm_protocol::{ErrorCode, NodeId};
use klamm_tests::raw::{Connection, Partition, Transactor, succeeded};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::DeliveryResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use crate::clients::{Shared, config};
use crate::history::{Told, Write};
use crate::nodes::{ALL, client_address};
use crate::{LEDGER, PARTITIONS};

pub const LIBRDKAFKA: u8 = 0;
pub const RAW: u8 = 1;
const GROUP: &str = "ledger";
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(8);
const CALL_TIMEOUT: Duration = Duration::from_secs(20);
const PACE: Duration = Duration::from_millis(50);

/// Gives the transaction's number, and the outcome that is planned for it.
fn begin(producer: u8, shared: &Shared) -> (u32, Outcome) {
    let told = &mut shared.history().transactions.told[usize::from(producer)];
    told.push(Told::NeverCommitted);
    (told.len() as u32 - 1, if told.len().is_multiple_of(3) { Outcome::Abort } else { Outcome::Commit })
}

fn tell(producer: u8, number: u32, told: Told, shared: &Shared) {
    shared.history().transactions.told[usize::from(producer)][number as usize] = told;
}

/// Only a transaction's outcome counts, so its deliveries are not taken down.
struct Bystander(Arc<Shared>);

impl ClientContext for Bystander {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        self.0.log(facility, message);
    }
}

impl ProducerContext for Bystander {
    type DeliveryOpaque = ();

    fn delivery(&self, _: &DeliveryResult<'_>, (): ()) {}
}

fn group_consumer() -> BaseConsumer {
    config("ledger".to_owned()).set("group.id", GROUP).create().unwrap()
}

fn offset_list(offset: Offset) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(LEDGER, 0, offset).unwrap();
    list
}

/// What librdkafka's transactions have left as their group's offset.
pub fn committed_offset() -> Result<i64> {
    let list = group_consumer().committed_offsets(offset_list(Offset::Invalid), CALL_TIMEOUT)?;
    list.elements()[0].error()?;
    list.elements()[0].offset().to_raw().context("the offset is no number")
}

/// After any failure, a new producer takes the place of the old.
pub fn run_librdkafka(shared: &Arc<Shared>) {
    let consumer = group_consumer();
    while shared.is_writing() {
        let producer: BaseProducer<_> = config("transactor".to_owned())
            .set("transactional.id", "librdkafka")
            .set("transaction.timeout.ms", TRANSACTION_TIMEOUT.as_millis().to_string())
            .set("request.timeout.ms", "2000")
            // librdkafka 2.16 waits, past any timeout, for a cached group coordinator that it has dropped
            // for missing from the metadata. It looks again only when some connection opens or closes.
            .set("connections.max.idle.ms", "3000")
            .create_with_context(Bystander(Arc::clone(shared)))
            .unwrap();
        if let Err(error) = transact(&producer, &consumer, shared) {
            shared.log("transactor", &error.to_string());
        }
        // A fault may outlast a transaction's timeout, and that fences its producer.
        if let Some(fatal) = producer.client().fatal_error().filter(|it| it.0 != RDKafkaErrorCode::Fenced) {
            shared.complain(format!("librdkafka's transactions ended with {fatal:?}"));
        }
    }
}

fn transact(producer: &BaseProducer<Bystander>, consumer: &BaseConsumer, shared: &Shared) -> KafkaResult<()> {
    producer.init_transactions(CALL_TIMEOUT)?;
    while shared.is_writing() {
        let (number, outcome) = begin(LIBRDKAFKA, shared);
        producer.begin_transaction()?;
        for partition in 0..PARTITIONS {
            let value = Write { producer: LIBRDKAFKA, partition, number }.to_string();
            let record = BaseRecord::<(), _>::to(LEDGER).partition(partition).payload(&value);
            producer.send(record).map_err(|(error, _): (KafkaError, _)| error)?;
        }
        let (offsets, group) =
            (offset_list(Offset::Offset(number.into())), consumer.group_metadata().unwrap());
        producer.send_offsets_to_transaction(&offsets, &group, CALL_TIMEOUT)?;
        // An abort would drop what has not left yet.
        producer.flush(CALL_TIMEOUT)?;
        if outcome == Outcome::Commit {
            tell(LIBRDKAFKA, number, Told::InDoubt, shared);
            producer.commit_transaction(CALL_TIMEOUT)?;
            tell(LIBRDKAFKA, number, Told::Committed, shared);
        } else {
            producer.abort_transaction(CALL_TIMEOUT)?;
        }
        sleep(PACE);
    }
    Ok(())
}

/// It retries nothing. What it leaves open is ended by its next life, or under a new name by the timeout.
pub fn run_raw(shared: &Shared) {
    for (life, guide) in ALL.into_iter().cycle().enumerate().take_while(|_| shared.is_writing()) {
        if let Err(error) = live(&format!("raw-{}", life / 50), guide, shared) {
            shared.log("raw", &format!("{error:#}"));
        }
        sleep(PACE * 2);
    }
}

fn live(name: &str, guide: NodeId, shared: &Shared) -> Result<()> {
    let mut guide = Connection::open(client_address(guide))?;
    let found =
        guide.call(3, &FindCoordinatorRequest { key: name.into(), key_type: 1, ..Default::default() })?;
    succeeded(found.error_code)?;
    let mut coordinator = Connection::open(client_address(found.node_id))?;
    let mut producer = Transactor::named(name);
    let granted = coordinator.call(4, &producer.init(TRANSACTION_TIMEOUT))?;
    succeeded(granted.error_code)?;
    (producer.id, producer.epoch) = (granted.producer_id, granted.producer_epoch);

    let topic = guide.describe(LEDGER)?;
    let connect = |leader: NodeId| Connection::open(client_address(leader.known().context("no leader")?));
    let mut leaders = topic.partitions.iter().map(|it| connect(it.leader_id)).collect::<Result<Vec<_>>>()?;
    let check = |code| {
        use ErrorCode as E;
        if let E::INVALID_TXN_STATE | E::TRANSACTION_ABORTABLE | E::INVALID_PRODUCER_ID_MAPPING = code {
            shared.complain(format!("a sound transaction was refused with {code}"));
        }
        succeeded(code)
    };
    while shared.is_writing() {
        let (number, outcome) = begin(RAW, shared);
        for (partition, leader) in Partition::listed_in(&topic).iter().zip(&mut leaders) {
            let value = Write { producer: RAW, partition: partition.index.0, number }.to_string();
            let mut request = producer.write(partition, 0, &[&value]);
            request.timeout_ms = 2000;
            check(leader.write(12, &request)?)?;
        }
        if outcome == Outcome::Commit {
            tell(RAW, number, Told::InDoubt, shared);
        }
        let ended = coordinator.call(5, &producer.end(outcome))?;
        check(ended.error_code)?;
        if outcome == Outcome::Commit {
            tell(RAW, number, Told::Committed, shared);
        }
        (producer.id, producer.epoch) = (ended.producer_id, ended.producer_epoch);
        sleep(PACE);
    }
    Ok(())
}
