//! The records of `__transaction_state`, in Kafka's format.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::{PartitionIndex, ProducerEpoch, ProducerId, Timestamp, Wire, from_stored};

use super::state::{Producer, Status, Transaction, TransactionVersion};
use crate::stored::{read, split, write};
use crate::{RecordError, Stored};

const TYPE: i16 = 0;
const VERSION: i16 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub(super) id: Arc<str>,
    pub(super) value: Option<Transaction>,
}

impl Record {
    /// Deletes an id that nobody can have. A deposed coordinator cannot commit it, so a reply that waits
    /// for it never tells a producer of a state that has since moved on.
    pub(super) fn proof_of_office() -> Record {
        Record { id: "".into(), value: None }
    }
}

#[derive(Wire)]
#[wire(flexible = 1..)]
struct Value {
    producer_id: ProducerId,
    producer_epoch: ProducerEpoch,
    timeout_ms: i32,
    status: i8,
    partitions: Option<Vec<Topic>>,
    updated: Timestamp,
    started: Timestamp,
    #[wire(versions = 1.., tag = 0, default = ProducerId::NONE)]
    previous_producer_id: ProducerId,
    #[wire(versions = 1.., tag = 1, default = ProducerId::NONE)]
    next_producer_id: ProducerId,
    #[wire(versions = 1.., tag = 2)]
    transaction_version: i16,
    /// Klamm's own. Kafka keeps it in memory, and so fences a retry that crosses a failover.
    #[wire(versions = 1.., tag = 10000, default = ProducerEpoch::NONE)]
    previous_producer_epoch: ProducerEpoch,
}

#[derive(Wire)]
struct Topic {
    name: String,
    partitions: Vec<PartitionIndex>,
}

impl From<&Transaction> for Value {
    fn from(transaction: &Transaction) -> Value {
        let Transaction { producer, previous, status, .. } = *transaction;
        let topics = transaction.partitions.by_topic().map(|(name, partitions)| Topic { name, partitions });
        Value {
            producer_id: producer.id,
            producer_epoch: producer.epoch,
            timeout_ms: transaction.timeout_ms(),
            status: Status::ALL.iter().take_while(|other| **other != status).count() as i8,
            partitions: (status != Status::Empty).then(|| topics.collect()),
            updated: transaction.updated,
            started: transaction.started,
            previous_producer_id: previous
                .filter(|previous| previous.id != producer.id)
                .map_or(ProducerId::NONE, |previous| previous.id),
            next_producer_id: transaction.next_id.unwrap_or(ProducerId::NONE),
            transaction_version: transaction.version.level().into(),
            previous_producer_epoch: previous.map_or(ProducerEpoch::NONE, |previous| previous.epoch),
        }
    }
}

impl TryFrom<Value> for Transaction {
    type Error = RecordError;

    fn try_from(value: Value) -> Result<Transaction, RecordError> {
        let status = usize::try_from(value.status).ok().and_then(|number| Status::ALL.get(number));
        let previous_id = value.previous_producer_id.known().unwrap_or(value.producer_id);
        let topics = value.partitions.iter().flatten();
        let own_epoch = value.transaction_version >= TransactionVersion::OwnEpoch.level().into();
        Ok(Transaction {
            producer: Producer { id: value.producer_id, epoch: value.producer_epoch },
            next_id: value.next_producer_id.known(),
            previous: value.previous_producer_epoch.known().map(|epoch| Producer { id: previous_id, epoch }),
            timeout: Duration::from_millis(value.timeout_ms.unsigned_abs().into()),
            status: *status.ok_or(RecordError::UnknownState(value.status))?,
            partitions: topics.flat_map(|it| it.partitions.iter().map(|index| (&*it.name, *index))).collect(),
            started: value.started,
            updated: value.updated,
            version: if own_epoch { TransactionVersion::OwnEpoch } else { TransactionVersion::SharedEpoch },
        })
    }
}

impl Stored for Record {
    fn encode(&self) -> Result<(Bytes, Option<Bytes>), RecordError> {
        let value = self.value.as_ref().map(|transaction| write(VERSION, &Value::from(transaction)));
        Ok((write(TYPE, &self.id.to_string())?, value.transpose()?))
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Record, RecordError> {
        let (kind, key) = split(key)?;
        if kind != TYPE {
            return Err(RecordError::UnknownType(kind));
        }
        let id = from_stored::<String>(key, 0)?.into();
        let value = value.map(|value| read::<Value>(kind, value, VERSION)?.try_into());
        Ok(Record { id, value: value.transpose()? })
    }
}
