//! Making a log durable, without its lock.

use std::sync::Arc;

use klamm_host::disk::Open;
use klamm_protocol::Offset;

use crate::error::Result;
use crate::folder::{Kind, Lease};
use crate::shape::Swap;
use crate::state::{Mark, State};
use crate::{checkpoint, identity};

/// How much to make durable. Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// The finished segments, so that recovery need not scan them.
    Rolled,
    /// Every record, as `flush.messages` asks.
    Records,
    /// Indexes and producer state too, so that recovery has nothing to scan.
    All,
}

#[must_use]
pub struct FlushJob {
    pub(crate) lease: Lease,
    /// Whether the folder and its topic id have yet to become durable.
    pub(crate) is_first: bool,
    /// Whether a segment may be newer than the folder's last sync.
    pub(crate) has_new_segment: bool,
    pub(crate) files: Vec<(Kind, Offset)>,
    pub(crate) synced: Mark,
    pub(crate) checkpoint: Option<Arc<State>>,
}

/// For [`crate::Log::note_flushed`].
#[must_use]
pub struct Flushed {
    pub(crate) lease: Lease,
    pub(crate) synced: Mark,
    pub(crate) checkpoint: Option<Mark>,
}

impl FlushJob {
    /// If the log was truncated meanwhile, this succeeds and counts for nothing.
    pub fn run(self) -> Result<Flushed> {
        let stored = match self.sync() {
            Err(error) if error.is_not_found() && !self.lease.is_current() => false,
            outcome => outcome?,
        };
        let checkpoint = self.checkpoint.filter(|_| stored).map(|state| state.mark());
        Ok(Flushed { lease: self.lease, synced: self.synced, checkpoint })
    }

    /// Tells if the checkpoint still described the log, and was stored.
    fn sync(&self) -> Result<bool> {
        let folder = &self.lease.folder;
        for &(kind, offset) in &self.files {
            match folder.open(kind, offset, Open::Existing) {
                // Recovery can do without any of these, and a log's first segment has no snapshot.
                Err(error) if kind != Kind::Log && error.is_not_found() => {}
                Err(error) if error.is_not_found() && !self.lease.has_same_layout() => {}
                file => folder.sync_file(&file?)?,
            }
        }
        if self.is_first {
            identity::sync(folder)?;
        }
        if self.has_new_segment {
            folder.sync()?;
        }
        let mut stored = folder.checkpoint.lock();
        // Read before the layout, which changes before a swap is cleared.
        let swap = folder.shape.lock().swap.clone();
        if !self.lease.is_current() || !self.lease.has_same_layout() {
            return Ok(false);
        }
        folder.check_online()?;
        if let Some(state) = self.checkpoint.as_ref().filter(|state| Some(state.mark()) > *stored) {
            let mut state = Arc::clone(state);
            if let Swap::Committed(segment) = &swap {
                Arc::make_mut(&mut state).replace(segment);
            }
            checkpoint::store(folder, &state)?;
            *stored = Some(state.mark());
        }
        Ok(true)
    }
}
