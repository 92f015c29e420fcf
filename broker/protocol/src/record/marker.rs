//! The control batch that ends a transaction in a partition.

use super::{BatchBuilder, BatchHeader, Codec, Records, ValidBatch};
use crate::{LeaderEpoch, ProducerEpoch, ProducerId, Timestamp};

const VERSION: [u8; 2] = [0, 0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Abort,
    Commit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub outcome: Outcome,
    /// The leader epoch of the coordinator's partition of `__transaction_state`.
    pub coordinator_epoch: LeaderEpoch,
}

impl Marker {
    /// No marker's batch is larger, whatever its timestamps.
    pub const MAX_BATCH_LEN: usize = 256;

    /// `None` for any other batch, and for a marker that compaction has emptied.
    pub fn read(header: &BatchHeader, body: &[u8]) -> Option<Marker> {
        if !header.is_control() || header.size() > Self::MAX_BATCH_LEN || header.codec() != Ok(Codec::None) {
            return None;
        }
        let record = Records::new(header, body).next()?.ok()?;
        // A later version of the key or the value only adds to its end.
        let outcome = match record.key? {
            [_, _, 0, 0, ..] => Outcome::Abort,
            [_, _, 0, 1, ..] => Outcome::Commit,
            _ => return None,
        };
        let epoch = record.value?.get(VERSION.len()..)?.first_chunk()?;
        Some(Marker {
            producer_id: header.producer_id().known()?,
            producer_epoch: header.producer_epoch(),
            outcome,
            coordinator_epoch: LeaderEpoch(i32::from_be_bytes(*epoch)),
        })
    }

    pub fn to_batch(&self, now: Timestamp) -> ValidBatch {
        let key = [VERSION, i16::from(self.outcome == Outcome::Commit).to_be_bytes()].concat();
        let value = [&VERSION[..], &self.coordinator_epoch.0.to_be_bytes()].concat();
        let batch = BatchBuilder::new(Codec::None).producer(self.producer_id, self.producer_epoch, -1);
        let mut batch = batch.transactional().control();
        batch.push(now, Some(&key), Some(&value));
        batch.finish().expect("it holds a record")
    }
}
