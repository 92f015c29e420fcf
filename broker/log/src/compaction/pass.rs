//! Which records one pass of compaction keeps.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_protocol::record::{Batch, BatchError, InflateBuffer, ValidBatch};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use super::keys::KeyMap;
use crate::segment::Compacted;

#[derive(Clone, Copy, Debug)]
pub struct CompactionRules {
    pub now: Timestamp,
    /// The high watermark. Nothing is touched past it, or past the last stable offset that it gives.
    pub committed: Offset,
    /// Tombstones and markers go only below this offset, up to which every replica has compacted its log.
    pub compacted_everywhere: Offset,
    /// Another replica waits for this log to be compacted that far.
    pub wanted_below: Offset,
    /// `min.cleanable.dirty.ratio`
    pub dirty_ratio: f64,
    /// `min.compaction.lag.ms`
    pub min_lag: Duration,
    /// `max.compaction.lag.ms`
    pub max_lag: Duration,
    /// `delete.retention.ms`
    pub tombstone_life: Duration,
    /// A pass ends at the key after this many, and leaves the rest to the next.
    pub max_keys: usize,
}

pub(crate) struct Pass {
    rules: CompactionRules,
    keys: KeyMap,
    /// The map covers the records from where the last pass ended up to here.
    pub mapped_end: Offset,
    /// The last offset of each producer's last batch.
    last_batches: BTreeSet<Offset>,
    /// The leader epoch of the batch before.
    epoch: LeaderEpoch,
    buffer: InflateBuffer,
    /// The bytes of records read, after decompression.
    pub work: usize,
}

pub(super) enum Verdict {
    Keep,
    /// Keep its records, outside their transaction.
    Settle,
    Drop,
    Replace(ValidBatch),
}

impl Pass {
    pub fn new(
        rules: CompactionRules,
        from: Offset,
        last_batches: BTreeSet<Offset>,
        secret: [u8; 16],
    ) -> Pass {
        let (keys, buffer) = (KeyMap::new(secret, rules.max_keys), InflateBuffer::default());
        Pass { rules, keys, mapped_end: from, last_batches, epoch: LeaderEpoch(0), buffer, work: 0 }
    }

    /// Takes a batch's keys into the map. False once that is full.
    pub(super) fn map(&mut self, batch: &Batch, is_aborted: bool) -> Result<bool, BatchError> {
        if !is_aborted && !batch.header().is_control() {
            for record in batch.records(&mut self.buffer)? {
                let record = record?;
                self.work += record.size;
                let key = record.key.filter(|_| record.offset >= self.mapped_end);
                if key.is_some_and(|key| !self.keys.note(key, record.offset)) {
                    self.mapped_end = record.offset;
                    return Ok(false);
                }
            }
        }
        self.mapped_end = self.mapped_end.max(batch.header().next_offset());
        Ok(true)
    }

    /// Takes the batches in order. A segment's last one stays, if only empty, so that readers reach its end.
    /// So does an epoch's first, from which a replica that copies this log learns where the epoch starts.
    pub(super) fn judge(
        &mut self,
        batch: &Batch,
        is_aborted: bool,
        ends_segment: bool,
        compacted: &mut Compacted,
    ) -> Result<Verdict, BatchError> {
        let (header, rules) = (batch.header(), &self.rules);
        let starts_epoch = std::mem::replace(&mut self.epoch, header.leader_epoch()) != header.leader_epoch();
        let is_landmark = ends_segment || starts_epoch || self.last_batches.contains(&header.last_offset());
        let unchanged =
            if header.is_transactional() && !header.is_control() { Verdict::Settle } else { Verdict::Keep };
        if !is_aborted && header.base_offset() >= self.mapped_end || header.is_control() && is_landmark {
            return Ok(unchanged);
        }
        let tombstones_age = header.next_offset() <= self.mapped_end;
        let is_overdue = tombstones_age && header.delete_horizon().is_some_and(|at| at <= rules.now);
        let (mut kept, mut last_tombstone) = (Vec::new(), None);
        for record in batch.records(&mut self.buffer)? {
            let record = record?;
            self.work += record.size;
            let is_tombstone = record.value.is_none() || header.is_control();
            let is_spent = is_tombstone && is_overdue && record.offset < rules.compacted_everywhere;
            let is_latest = |key| header.is_control() || !self.keys.has_later(key, record.offset);
            let stays = !is_aborted && !is_spent && record.key.is_some_and(is_latest);
            if stays && is_tombstone && tombstones_age {
                last_tombstone = Some(record.offset);
            }
            kept.push(stays);
        }
        let horizon = last_tombstone.map(|offset| {
            let horizon = header.delete_horizon().unwrap_or(rules.now + rules.tombstone_life);
            compacted.note_tombstone(offset, horizon);
            horizon
        });
        if !kept.contains(&true) && !is_landmark {
            return Ok(Verdict::Drop);
        }
        if !kept.contains(&false) && (horizon.is_none() || header.delete_horizon().is_some()) {
            return Ok(unchanged);
        }
        let mut kept = kept.into_iter();
        batch.retain(&mut self.buffer, horizon, |_| kept.next() == Some(true)).map(Verdict::Replace)
    }
}
