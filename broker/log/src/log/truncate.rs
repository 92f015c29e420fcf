//! Removing the end of a log.
//!
//! Each step is durable before the next, so that a power cut never brings removed batches back among
//! newer ones.

use std::sync::Arc;

use klamm_host::disk::Open;
use klamm_protocol::Offset;

use super::Log;
use crate::error::{LogError, Result};
use crate::folder::Kind;
use crate::recovery::replay;
use crate::scan::Scanner;
use crate::segment::Unwritten;
use crate::state::State;
use crate::{checkpoint, shape, snapshot};

impl Log {
    /// Removes every batch that reaches `offset`, so the log may end below it. An offset below the
    /// log's start restarts it there. Waits for the device if there is anything to remove.
    pub fn truncate_to(&mut self, offset: Offset) -> Result<()> {
        self.folder.check_online()?;
        if offset >= self.end_offset() {
            self.epochs_changed |= self.state.epochs.truncate(self.end_offset());
            return Ok(());
        }
        self.stop_jobs()?;
        let start = self.start_offset();
        if offset < start {
            return self.restart_at(offset);
        }
        self.rewrite(|log| log.cut(offset))?;
        if self.end_offset() < start { self.restart_at(start) } else { Ok(()) }
    }

    /// Removes all batches, epochs and producers. The next offset is `offset`. Waits for the device.
    pub fn restart_at(&mut self, offset: Offset) -> Result<()> {
        self.folder.check_online()?;
        let (start, end) = (self.start_offset(), self.end_offset());
        offset.known().ok_or(LogError::OutOfRange { offset, start, end })?;
        self.reset(offset, offset)
    }

    /// Leaves one empty segment at `base`, whose records will count from `start` on.
    pub(super) fn reset(&mut self, base: Offset, start: Offset) -> Result<()> {
        self.stop_jobs()?;
        self.rewrite(|log| {
            let first = log.state.start();
            log.cut(first)?;
            shape::store_start(&log.folder, start)?;
            log.folder.remove(Kind::Log, first)?;
            log.folder.remove_indexes(first)?;
            log.remove_snapshots_after(Offset::NONE)?;
            log.folder.sync()?;
            log.folder.open(Kind::Log, base, Open::OrCreate)?;
            (log.state, log.start, log.folder.shape.lock().first_segment) = (State::empty(base), start, base);
            log.untimed.clear();
            log.next_checkpoint = None;
            (log.synced, log.checkpointed, *log.folder.checkpoint.lock()) = (None, None, None);
            log.checkpoint_now()
        })
    }

    /// Ends all jobs, and durably completes what they have committed.
    fn stop_jobs(&mut self) -> Result<()> {
        self.folder.end_leases();
        drop(self.folder.checkpoint.lock());
        self.reshape()?;
        shape::sweep(&self.folder)?;
        self.folder.sync()
    }

    /// If `change` stops halfway, memory and disk disagree until the log is opened again.
    fn rewrite(&mut self, change: impl FnOnce(&mut Log) -> Result<()>) -> Result<()> {
        (self.tail, self.next_checkpoint, self.epochs_changed) = (None, None, true);
        let folder = Arc::clone(&self.folder);
        folder.cutting(|| change(self)).inspect_err(|_| folder.take_offline())?;
        self.publish_epochs();
        Ok(())
    }

    fn cut(&mut self, offset: Offset) -> Result<()> {
        let folder = Arc::clone(&self.folder);
        let segment = self.state.segments().rfind(|segment| segment.base <= offset);
        let view = self.view(segment.unwrap_or(&self.state.active));
        let (base, file) = (view.segment.base, view.open(&folder)?);
        let size = view.locate(&folder, &file, offset)?.map_or(view.segment.size(), |(position, _)| position);

        let mut state = self.state_before(base, size)?;
        for later in self.state.segments().rev().take_while(|segment| segment.base > base) {
            folder.remove(Kind::Log, later.base)?;
            folder.remove_indexes(later.base)?;
        }
        replay(&folder, Scanner::new(&file, state.active.size(), size), &mut state, &self.config)?;
        self.remove_snapshots_after(state.active.end)?;
        folder.sync()?;
        file.resize(size)?;
        folder.sync_file(&file)?;

        (self.state, self.unwritten) = (state, Unwritten::default());
        self.synced = self.synced.min(Some(self.state.mark()));
        if self.checkpointed.is_some_and(|mark| mark.segment < base) {
            self.next_checkpoint = Some(self.capture());
        }
        Ok(())
    }

    /// A state from which a replay of the segment at `base` reaches `size`. Moves the checkpoint
    /// back to it, if it stands any later.
    fn state_before(&mut self, base: Offset, size: u64) -> Result<State> {
        let mut stored_mark = self.folder.checkpoint.lock();
        let stored = checkpoint::load(&*self.folder.disk, &self.folder.path)?.map(|stored| stored.state);
        let is_later =
            stored.as_ref().is_some_and(|state| (state.active.base, state.active.size()) > (base, size));
        *stored_mark = stored.as_ref().map(State::mark);
        let state = match stored {
            // The segments before it are taken from memory, which knows if the oldest are gone.
            Some(state) if state.active.base == base && !is_later => {
                let rolled = self.state.segments().take_while(|segment| segment.base < base);
                State { rolled: rolled.cloned().collect(), ..state }
            }
            _ => self.state.rewound(&self.folder, base, &self.config)?,
        };
        if is_later {
            checkpoint::store(&self.folder, &state)?;
            *stored_mark = Some(state.mark());
        }
        self.checkpointed = *stored_mark;
        Ok(state)
    }

    fn remove_snapshots_after(&self, end: Offset) -> Result<()> {
        snapshot::remove_after(&self.folder, &self.folder.list()?, end)
    }
}
