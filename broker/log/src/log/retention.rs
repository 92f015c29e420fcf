//! Removing the beginning of a log.

use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::{Offset, Timestamp};

use super::Log;
use crate::error::{At, LogError, Result};
use crate::folder::Kind;
use crate::segment::Segment;
use crate::shape::{StartJob, Swap, SweepJob};
use crate::state::State;

/// `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    /// `retention.ms`
    pub age: Option<Duration>,
    /// `retention.bytes`
    pub bytes: Option<u64>,
}

impl Log {
    /// Where the log should start. Whole segments go, oldest first, and none that passes `committed`.
    pub fn retained_from(&mut self, retention: Retention, committed: Offset, now: Timestamp) -> Offset {
        // Records without timestamps age from when they were first seen here.
        let untimed = self.state.segments().filter(|segment| segment.max_timestamp.known().is_none());
        let seen = |segment: &Segment| (segment.end, self.untimed.get(&segment.end).copied().unwrap_or(now));
        self.untimed = untimed.map(seen).collect();

        let (mut start, mut size) = (self.start_offset(), self.size());
        let ends = self.state.segments().skip(1).map(|next| next.base).chain([self.end_offset()]);
        for (segment, end) in self.state.segments().zip(ends) {
            size -= segment.size();
            let timed = segment.max_timestamp.known().or(segment.first_timestamp.known());
            let newest = timed.or(self.untimed.get(&segment.end).copied());
            let expired = retention.age.zip(newest).is_some_and(|(age, newest)| now.since(newest) > age)
                || retention.bytes.is_some_and(|limit| size >= limit);
            if end > committed || !(expired || end <= start || segment.size() == 0) {
                break;
            }
            start = start.max(end);
        }
        start
    }

    /// Plans to raise the start offset, at most to the log's end. May wait for the device.
    pub fn start_job(&mut self, start: Offset) -> Result<Option<StartJob>> {
        self.folder.check_online()?;
        let start = start.min(self.end_offset());
        if start == self.end_offset() {
            match self.finish_segment() {
                // Deleting the older segments makes the room for it.
                Err(LogError::DiskFull { .. }) => {}
                rolled => rolled?,
            }
        }
        Ok((start > self.start_offset()).then(|| StartJob { lease: self.folder.lease(), start }))
    }

    /// Whether the start offset has passed a segment that is still part of the log.
    pub fn holds_dead_segment(&self) -> bool {
        let start = self.start_offset();
        match self.state.segments().nth(1) {
            Some(second) => second.base <= start,
            None => self.state.active.size() > 0 && start == self.end_offset(),
        }
    }

    /// Puts in force what jobs have made durable: a start offset, or a compacted segment. May rename files.
    pub fn reshape(&mut self) -> Result<()> {
        self.folder.check_online()?;
        let folder = Arc::clone(&self.folder);
        let swap = folder.shape.lock().swap.clone();
        if let Swap::Committed(segment) = swap {
            self.swap_in(&segment).inspect_err(|_| folder.take_offline())?;
        }
        let mut shape = folder.shape.lock();
        self.start = shape.start;
        let first = self.state.segments().rfind(|segment| segment.base <= self.start).map(|first| first.base);
        // A segment that is being replaced stays until it has been.
        if let Some(first) = first.filter(|first| *first > self.state.start() && shape.swap == Swap::None) {
            folder.change_layout();
            shape.first_segment = first;
            shape.doomed.extend(self.state.segments().map(|gone| gone.base).take_while(|base| *base < first));
            self.edit_states(|state| state.forget_before(first));
            self.epochs_changed = true;
        }
        Ok(())
    }

    /// Whether a [`SweepJob`] has files to delete.
    pub fn wants_sweep(&self) -> bool {
        !self.folder.shape.lock().doomed.is_empty()
    }

    pub fn sweep_job(&self) -> SweepJob {
        SweepJob(self.folder.lease())
    }

    fn swap_in(&mut self, segment: &Segment) -> Result<()> {
        self.folder.change_layout();
        for kind in Kind::OF_SEGMENT {
            let (staged, path) = (self.folder.staged(kind, segment), self.folder.file(kind, segment.base));
            self.folder.disk.rename(&staged, &path).at(&staged)?;
        }
        self.folder.remove(Kind::AbortIndex, segment.base)?;
        let merged = self.state.segments().map(|old| old.base).filter(|base| segment.has_absorbed(*base));
        let mut shape = self.folder.shape.lock();
        shape.doomed.extend(merged);
        shape.swap = Swap::None;
        drop(shape);
        self.edit_states(|state| state.replace(segment));
        Ok(())
    }

    fn edit_states(&mut self, edit: impl Fn(&mut State)) {
        edit(&mut self.state);
        if let Some(planned) = &mut self.next_checkpoint {
            edit(Arc::make_mut(planned));
        }
    }
}
