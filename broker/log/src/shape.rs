//! Changes to a log's older segments, which jobs make on disk without the log's lock.

use klamm_host::disk::{Entry, Open};
use klamm_protocol::Offset;

use crate::error::Result;
use crate::folder::{Folder, Kind, Lease};
use crate::segment::Segment;

/// What the log and its jobs tell each other. Its lock is never held over a call to the disk.
#[derive(Default)]
pub(crate) struct Shape {
    /// The durable start offset.
    pub start: Offset,
    /// The segments before this one have left the log.
    pub first_segment: Offset,
    pub swap: Swap,
    /// Segments that have left the log, and whose files remain.
    pub doomed: Vec<Offset>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Swap {
    #[default]
    None,
    /// A compaction is writing its segment into the checkpoint.
    Claimed,
    /// The checkpoint holds this segment, and its files have yet to be moved into place.
    Committed(Segment),
}

/// The start offset is the name of an empty file, so that a full disk can still take it.
pub(crate) fn stored_start(entries: &[Entry]) -> Option<Offset> {
    Kind::Start.among(entries).last().map(|(start, _)| *start)
}

/// The caller holds [`Folder::checkpoint`], or has ended all leases.
pub(crate) fn store_start(folder: &Folder, start: Offset) -> Result<()> {
    let previous = folder.shape.lock().start;
    if start != previous {
        folder.open(Kind::Start, start, Open::OrCreate)?;
        folder.sync()?;
        folder.shape.lock().start = start;
        folder.remove(Kind::Start, previous)?;
    }
    Ok(())
}

/// Makes a higher start offset durable. [`crate::Log::reshape`] then puts it in force.
#[must_use]
pub struct StartJob {
    pub(crate) lease: Lease,
    pub(crate) start: Offset,
}

impl StartJob {
    pub fn run(self) -> Result<()> {
        let folder = &self.lease.folder;
        let _turn = folder.checkpoint.lock();
        self.lease.vouch(folder.check_online())?;
        let start = self.start.max(folder.shape.lock().start);
        store_start(folder, start)
    }
}

/// Deletes the files of segments that have left the log. Readers that hold one open read on.
#[must_use]
pub struct SweepJob(pub(crate) Lease);

impl SweepJob {
    pub fn run(self) -> Result<()> {
        sweep(&self.0.folder)
    }
}

pub(crate) fn sweep(folder: &Folder) -> Result<()> {
    loop {
        let _turn = folder.sweeping.lock();
        folder.check_online()?;
        let Some(base) = folder.shape.lock().doomed.first().copied() else { return Ok(()) };
        folder.remove(Kind::Log, base)?;
        folder.remove_indexes(base)?;
        folder.remove(Kind::Snapshot, base)?;
        folder.shape.lock().doomed.remove(0);
    }
}
