//! The log itself. Its methods are grouped by job in the files beside this one.

mod append;
mod compacting;
mod flushing;
mod read;
mod retention;
mod sizes;
mod transactions;
mod truncate;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_host::disk::Disk;
use klamm_protocol::{LeaderEpoch, Offset, ProducerId, Timestamp, TopicId};

pub use self::append::Appended;
pub use self::read::Read;
pub use self::retention::Retention;
pub use self::transactions::{Applicant, Question};
use crate::error::Result;
use crate::folder::Folder;
use crate::recovery::{Recovered, Recovery, recover};
use crate::segment::{Segment, Unwritten};
use crate::state::{Mark, State};
use crate::tail::Tail;
use crate::{Flush, LogConfig};

/// One partition's batches. A method waits for the device only if it says so.
pub struct Log {
    folder: Arc<Folder>,
    config: LogConfig,
    state: State,
    /// Records below this have been deleted, though their segment may remain.
    start: Offset,
    /// When each segment without timestamps was first seen, by its end.
    untimed: BTreeMap<Offset, Timestamp>,
    /// Unknown producers that have asked to open a transaction.
    awaited: BTreeMap<ProducerId, Applicant>,
    unwritten: Unwritten,
    tail: Option<Tail>,
    /// Whether `leader-epoch-checkpoint` lags behind.
    epochs_changed: bool,
    /// How far the batches are known to be durable.
    synced: Option<Mark>,
    /// How far the checkpoint is known to stand.
    checkpointed: Option<Mark>,
    /// The state at the last roll, until a flush has stored it.
    next_checkpoint: Option<Arc<State>>,
}

impl Log {
    /// Opens the log in `folder`, repairing it if need be, or creates it. Waits for the device.
    pub fn open(
        disk: Arc<dyn Disk>,
        folder: PathBuf,
        topic: TopicId,
        config: LogConfig,
        now: Timestamp,
    ) -> Result<(Log, Recovery)> {
        let folder = Folder::new(disk, folder, topic);
        let Recovered { state, checkpointed, must_flush, report } = recover(&folder, &config, now)?;
        *folder.checkpoint.lock() = checkpointed;
        let start = folder.shape.lock().start;
        let mut log = Log {
            folder,
            config,
            state,
            start,
            untimed: BTreeMap::new(),
            awaited: BTreeMap::new(),
            unwritten: Unwritten::default(),
            tail: None,
            epochs_changed: false,
            synced: checkpointed,
            checkpointed,
            next_checkpoint: None,
        };
        log.expire_producers(now);
        if must_flush {
            log.checkpoint_now()?;
        } else if checkpointed.is_some_and(|mark| mark.segment < log.state.active.base) {
            log.next_checkpoint = Some(log.capture());
        }
        if start > log.end_offset() {
            // A power cut took records that had been deleted anyway.
            log.restart_at(start)?;
        }
        Ok((log, report))
    }

    pub fn set_config(&mut self, config: LogConfig) {
        self.config = config;
    }

    pub fn start_offset(&self) -> Offset {
        self.start.clamp(self.state.start(), self.end_offset())
    }

    /// The next offset to be written.
    pub fn end_offset(&self) -> Offset {
        self.state.active.end
    }

    /// The bytes in all segments.
    pub fn size(&self) -> u64 {
        self.state.segments().map(Segment::size).sum()
    }

    /// Starts `epoch` at the log's end, as a new leader must before it serves.
    pub fn start_epoch(&mut self, epoch: LeaderEpoch) {
        self.awaited.clear();
        self.epochs_changed |= self.state.epochs.assign(epoch, self.end_offset());
    }

    /// Counts an epoch that has been started and has no batch yet.
    pub fn latest_epoch(&self) -> Option<LeaderEpoch> {
        self.state.epochs.latest()
    }

    /// Outlasts the batch, if retention deletes it.
    pub fn last_batch_epoch(&self) -> Option<LeaderEpoch> {
        let last = self.state.segments().rfind(|segment| segment.size() > 0);
        self.epoch_at(last.map_or(self.state.start(), |segment| segment.end) + -1)
    }

    pub fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.state.epochs.at(offset)
    }

    /// The largest known epoch up to `epoch`, and where it ends. `None` if `epoch` is above all known.
    pub fn end_of_epoch(&self, epoch: LeaderEpoch) -> Option<(LeaderEpoch, Offset)> {
        self.state.epochs.end_of(epoch, self.end_offset())
    }

    pub fn expire_producers(&mut self, now: Timestamp) {
        self.state.producers.expire(now, self.config.producer_expiry);
    }

    /// Whether it takes no more writes until it is opened again.
    pub fn is_offline(&self) -> bool {
        self.folder.check_online().is_err()
    }

    /// Whether [`Log::release`] has a file to close.
    pub fn is_open(&self) -> bool {
        self.tail.is_some()
    }

    /// Closes the log's file and frees its buffers until the next append. Waits for the device.
    pub fn release(&mut self) -> Result<()> {
        self.tail = None;
        if self.folder.check_online().is_ok() { self.write_indexes() } else { Ok(()) }
    }

    /// Makes everything durable and retires the log. Waits for the device, if anything is unflushed.
    pub fn close(&mut self) -> Result<()> {
        if self.is_dirty() {
            self.state.active.index_max_timestamp(&mut self.unwritten);
        }
        let flushed = self.flush_now(Flush::All);
        self.retire();
        flushed
    }

    /// Ends all writing, so that the folder can be moved or deleted. Waits for a job that is storing
    /// a checkpoint or deleting a segment.
    pub fn retire(&mut self) {
        self.folder.end_leases();
        self.folder.take_offline();
        self.tail = None;
        drop(self.folder.checkpoint.lock());
        drop(self.folder.sweeping.lock());
    }

    fn write_indexes(&mut self) -> Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        self.state.active.write_indexes(&self.folder, &mut self.unwritten)
    }

    fn publish_epochs(&mut self) {
        if std::mem::take(&mut self.epochs_changed) {
            self.state.epochs.publish(&self.folder);
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.folder.end_leases();
    }
}
