//! Packs a decision's records into batches.

use bytes::Bytes;
use klamm_coordinator::{RecordError, Stored};
use klamm_protocol::Timestamp;
use klamm_protocol::record::{BatchBuilder, Codec, ValidBatch};

use super::Transaction;

/// The most that a record's lengths and deltas take.
const RECORD_OVERHEAD: usize = 24;

#[derive(Debug, thiserror::Error)]
pub(super) enum Unfit {
    #[error("they exceed the topic's max.message.bytes of {0}")]
    TooLarge(usize),
    #[error(transparent)]
    Record(#[from] RecordError),
}

/// The next batch, and how many of `records` it holds: all of them, unless they are divisible.
pub(super) fn pack(
    records: &[impl Stored],
    divisible: bool,
    transaction: Option<Transaction>,
    max_bytes: usize,
    now: Timestamp,
) -> Result<(ValidBatch, usize), Unfit> {
    let mut batch = BatchBuilder::new(Codec::None);
    if let Some(Transaction { producer_id, producer_epoch, .. }) = transaction {
        let no_sequence = -1;
        batch = batch.producer(producer_id, producer_epoch, no_sequence).transactional();
    }
    let mut count = 0;
    for record in records {
        let (key, value) = record.encode()?;
        if batch.size() + RECORD_OVERHEAD + key.len() + value.as_ref().map_or(0, Bytes::len) > max_bytes {
            break;
        }
        batch.push(now, Some(&key), value.as_deref());
        count += 1;
    }
    let batch = batch.finish().filter(|_| divisible || count == records.len());
    Ok((batch.ok_or(Unfit::TooLarge(max_bytes))?, count))
}
