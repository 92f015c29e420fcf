//! A compacted segment, written beside the ones that it will replace.
//!
//! The swap happens when the checkpoint names the new segment. Recovery finishes the swap if it does,
//! and deletes the staged files if it does not.

use klamm_host::disk::Open;
use klamm_protocol::record::BatchHeader;

use crate::checkpoint;
use crate::error::{At, LogError, Result};
use crate::folder::{Handle, Kind, Lease};
use crate::segment::{Segment, Unwritten};
use crate::shape::Swap;

const WRITE_BYTES: usize = 256 << 10;
/// Syncing as it grows keeps any one sync short.
const SYNC_BYTES: u64 = 32 << 20;

pub(super) struct Staged {
    lease: Lease,
    pub segment: Segment,
    pending: Vec<u8>,
    unwritten: Unwritten,
    synced: u64,
    /// Whether the checkpoint may name these files.
    committed: bool,
}

impl Staged {
    pub fn create(lease: Lease, first: &Segment) -> Result<Staged> {
        let mut segment = Segment::empty(first.base);
        segment.compacted.times = first.compacted.times.wrapping_add(1);
        let (pending, unwritten) = Default::default();
        let staged = Staged { lease, segment, pending, unwritten, synced: 0, committed: false };
        staged.lease.folder.open_path(staged.path(Kind::Log), Open::OrCreate)?.resize(0)?;
        staged.lease.folder.open_path(staged.path(Kind::OffsetIndex), Open::OrCreate)?;
        staged.lease.folder.open_path(staged.path(Kind::TimeIndex), Open::OrCreate)?;
        Ok(staged)
    }

    pub fn push(&mut self, header: &BatchHeader, body: &[u8], index_interval: u64) -> Result<()> {
        if !self.segment.can_continue_with(header) {
            return Err(LogError::MisplacedBatch { offset: header.base_offset(), end: self.segment.end });
        }
        self.pending.extend_from_slice(header.as_bytes());
        self.pending.extend_from_slice(body);
        self.segment.note(header, &mut self.unwritten, index_interval);
        if self.pending.len() >= WRITE_BYTES {
            let [log, ..] = self.write()?;
            if self.segment.size() - self.synced >= SYNC_BYTES {
                log.file.sync().at(&log.path)?;
                self.synced = self.segment.size();
            }
        }
        Ok(())
    }

    pub fn commit(mut self) -> Result<()> {
        self.segment.index_max_timestamp(&mut self.unwritten);
        // A failed sync here loses nothing of the log, so it does not take the log offline.
        self.write()?.iter().try_for_each(|staged| staged.file.sync().at(&staged.path))?;
        let folder = &*self.lease.folder;
        let _turn = folder.checkpoint.lock();
        self.lease.vouch(folder.check_online())?;
        folder.sync()?;
        let stored = checkpoint::load(&*folder.disk, &folder.path)?.map(|stored| stored.state);
        let mut state =
            stored.filter(|state| state.active.base >= self.segment.end).ok_or(LogError::Superseded)?;
        {
            let mut shape = folder.shape.lock();
            if shape.first_segment > self.segment.base || shape.swap != Swap::None {
                return Err(LogError::Superseded);
            }
            shape.swap = Swap::Claimed;
        }
        state.replace(&self.segment);
        let outcome = checkpoint::store(folder, &state);
        self.committed = !matches!(outcome, Err(LogError::DiskFull { .. }));
        if self.committed && outcome.is_err() {
            // Only recovery can tell which checkpoint is on the disk.
            folder.take_offline();
        }
        folder.shape.lock().swap =
            if outcome.is_ok() { Swap::Committed(self.segment.clone()) } else { Swap::None };
        outcome
    }

    fn write(&mut self) -> Result<[Handle; 3]> {
        let open = |kind| self.lease.folder.open_path(self.path(kind), Open::Existing);
        let (log, offsets, times) = (open(Kind::Log)?, open(Kind::OffsetIndex)?, open(Kind::TimeIndex)?);
        log.write(&self.pending, self.segment.size() - self.pending.len() as u64)?;
        self.pending.clear();
        self.segment.offsets.write(&offsets, &mut self.unwritten.offsets)?;
        self.segment.times.write(&times, &mut self.unwritten.times)?;
        Ok([log, offsets, times])
    }

    fn path(&self, kind: Kind) -> std::path::PathBuf {
        self.lease.folder.staged(kind, &self.segment)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if !self.committed {
            // What cannot be removed now is removed by recovery.
            Kind::OF_SEGMENT
                .into_iter()
                .for_each(|kind| _ = self.lease.folder.disk.remove_file(&self.path(kind)));
        }
    }
}
