//! Planning flushes, and keeping track of what they achieved.

use std::sync::Arc;

use super::Log;
use crate::error::Result;
use crate::folder::Kind;
use crate::state::{Mark, State};
use crate::{Flush, FlushJob, Flushed};

/// A newest segment up to this size is cheaper to scan, should power fail, than its indexes are to sync.
const QUICK_TO_SCAN: u64 = 4 << 20;

impl Log {
    /// Whether [`Flush::Rolled`] has work to do.
    pub fn wants_flush(&self) -> bool {
        self.next_checkpoint.is_some()
    }

    /// How many offsets a power cut could take away.
    pub fn unflushed_records(&self) -> i64 {
        self.end_offset() - self.synced.map_or(self.state.start(), |mark| mark.end)
    }

    /// `None` if that much is durable already. [`Flush::All`] may wait for the device.
    pub fn flush_job(&mut self, flush: Flush) -> Result<Option<FlushJob>> {
        self.folder.check_online()?;
        let checkpoint = if flush == Flush::All && self.is_dirty() {
            self.write_indexes()?;
            Some(self.capture())
        } else {
            self.next_checkpoint.clone()
        };
        let synced = match &checkpoint {
            _ if flush != Flush::Rolled && self.unflushed_records() > 0 => self.state.mark(),
            Some(state) => state.mark(),
            None => return Ok(None),
        };
        Ok(Some(self.plan_flush(synced, checkpoint)))
    }

    pub fn note_flushed(&mut self, flushed: Flushed) {
        if flushed.lease.is_current() && Arc::ptr_eq(&flushed.lease.folder, &self.folder) {
            self.synced = self.synced.max(Some(flushed.synced));
            self.checkpointed = self.checkpointed.max(flushed.checkpoint);
            self.next_checkpoint.take_if(|state| Some(state.mark()) <= self.checkpointed);
        }
    }

    pub(super) fn flush_now(&mut self, flush: Flush) -> Result<()> {
        if let Some(job) = self.flush_job(flush)? {
            self.note_flushed(job.run()?);
        }
        Ok(())
    }

    /// Like [`Flush::All`], but also for a log that is empty.
    pub(super) fn checkpoint_now(&mut self) -> Result<()> {
        self.write_indexes()?;
        let flushed = self.plan_flush(self.state.mark(), Some(self.capture())).run()?;
        self.note_flushed(flushed);
        Ok(())
    }

    /// Whether a reopened log would have anything to scan.
    pub(super) fn is_dirty(&self) -> bool {
        self.checkpointed.map_or(self.state.active.size() > 0, |mark| mark < self.state.mark())
    }

    /// The state to store as a checkpoint. No index entry may be unwritten.
    pub(super) fn capture(&self) -> Arc<State> {
        let mut state = self.state.clone();
        state.epochs.truncate(self.end_offset());
        Arc::new(state)
    }

    fn plan_flush(&self, synced: Mark, checkpoint: Option<Arc<State>>) -> FlushJob {
        let mut files = Vec::new();
        let is_past = |mark: Option<Mark>, end| mark.is_none_or(|mark| end > mark.end);
        for segment in self.state.segments() {
            if segment.size() > 0 && segment.base < synced.end && is_past(self.synced, segment.end) {
                files.push((Kind::Log, segment.base));
            }
        }
        let stored_segment = self.checkpointed.map(|mark| mark.segment);
        let newest = checkpoint.as_ref().map(|state| state.active.base);
        for segment in checkpoint.iter().flat_map(|state| state.segments()) {
            let can_wait = Some(segment.base) == newest && segment.size() <= QUICK_TO_SCAN;
            if Some(segment.base) >= stored_segment && !can_wait {
                let indexes = segment.indexes().into_iter().filter(|(_, index)| index.written() > 0);
                files.extend(indexes.map(|(kind, _)| (kind, segment.base)));
            }
            if Some(segment.base) > stored_segment {
                files.push((Kind::Snapshot, segment.base));
            }
        }
        FlushJob {
            lease: self.folder.lease(),
            is_first: self.synced.is_none(),
            has_new_segment: newest > stored_segment
                || self.synced.is_none_or(|mark| mark.segment < synced.segment),
            files,
            synced,
            checkpoint,
        }
    }
}
