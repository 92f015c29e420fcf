//! Checking what a leader sent, before the log's lock is taken.

use bytes::Bytes;
use klamm_protocol::record::{BatchHeader, Batches, Marker};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use crate::error::{LogError, Result};
use crate::segment::{Incoming, MAX_SPAN};

/// Whole batches with sound CRCs and rising offsets, which fit in one segment.
#[derive(Clone, Debug)]
pub struct ReplicaBatches {
    pub(crate) bytes: Bytes,
    /// The first offset and the totals, unless there are no batches.
    pub(crate) span: Option<(Offset, Incoming)>,
}

impl ReplicaBatches {
    /// Drops a partial last batch, and all from the first one above the epoch that was fetched under.
    pub fn verify(mut bytes: Bytes, fetched_epoch: LeaderEpoch) -> Result<ReplicaBatches> {
        let mut first = None;
        let mut total = Incoming { bytes: 0, last_offset: Offset::NONE, max_timestamp: Timestamp::NONE };
        for batch in Batches::new(&bytes) {
            let batch = batch.map_err(LogError::DamagedReplica)?;
            let header = batch.header();
            if header.leader_epoch() > fetched_epoch {
                break;
            }
            batch.verify_crc().map_err(LogError::DamagedReplica)?;
            let (offset, last_offset) = (header.base_offset(), header.last_offset());
            if offset <= total.last_offset || last_offset < offset || last_offset.0 == i64::MAX {
                return Err(LogError::MisplacedBatch { offset, end: total.last_offset.next() });
            }
            let size = total.bytes + header.size() as u64;
            if last_offset - *first.get_or_insert(offset) > MAX_SPAN || size > MAX_SPAN as u64 {
                break;
            }
            let max_timestamp = total.max_timestamp.max(header.max_timestamp());
            total = Incoming { bytes: size, last_offset, max_timestamp };
        }
        bytes.truncate(total.bytes as usize);
        Ok(ReplicaBatches { bytes, span: first.map(|first| (first, total)) })
    }

    /// The bytes that an append would write.
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub(crate) fn headers(&self) -> impl Iterator<Item = (BatchHeader, Option<Marker>)> {
        let batches = Batches::new(&self.bytes).flatten();
        batches.map(|batch| (*batch.header(), Marker::read(batch.header(), batch.body())))
    }
}
