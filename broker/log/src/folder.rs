//! A log's folder: its files' names, and what the log shares with its jobs.

use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use klamm_host::disk::{Disk, Entry, File, Open};
use klamm_protocol::record::BatchError;
use klamm_protocol::{Offset, TopicId};
use parking_lot::Mutex;

use crate::error::{At, LogError, Result};
use crate::segment::Segment;
use crate::shape::Shape;
use crate::state::Mark;

/// Exists while bytes are being removed from the log and the removal is not yet durable.
const CUTTING: &str = "klamm-cutting";

/// Ends the names of the files that compaction is writing.
pub(crate) const STAGED: &str = ".cleaned";

pub(crate) fn was_left_cutting(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| entry.name == CUTTING)
}

/// The files that are named after an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Log,
    OffsetIndex,
    TimeIndex,
    AbortIndex,
    Snapshot,
    Start,
}

impl Kind {
    /// The files of a compacted segment, which holds no aborted transaction.
    pub const OF_SEGMENT: [Kind; 3] = [Kind::Log, Kind::OffsetIndex, Kind::TimeIndex];

    fn extension(self) -> &'static str {
        match self {
            Kind::Log => ".log",
            Kind::OffsetIndex => ".index",
            Kind::TimeIndex => ".timeindex",
            Kind::AbortIndex => ".txnindex",
            Kind::Snapshot => ".snapshot",
            Kind::Start => ".start",
        }
    }

    /// The offset and size of each file of this kind, in order.
    pub fn among(self, entries: &[Entry]) -> Vec<(Offset, u64)> {
        let parse = |entry: &Entry| {
            let digits = entry.name.strip_suffix(self.extension())?;
            let well_formed = digits.len() == 20 && digits.bytes().all(|byte| byte.is_ascii_digit());
            Some((Offset(digits.parse().ok().filter(|_| well_formed)?), entry.len))
        };
        entries.iter().filter_map(parse).collect()
    }
}

pub(crate) struct Folder {
    pub disk: Arc<dyn Disk>,
    pub path: PathBuf,
    pub topic: TopicId,
    /// Where the checkpoint on disk stands. Held while that file is replaced.
    pub checkpoint: Mutex<Option<Mark>>,
    /// Rises before stored bytes are removed, so that jobs and slices can tell that they are stale.
    generation: AtomicU64,
    /// Rises before a segment's name stops meaning the same file. Open files are not affected.
    layout: AtomicU64,
    pub shape: Mutex<Shape>,
    /// Held while a segment's files are deleted.
    pub sweeping: Mutex<()>,
    offline: AtomicBool,
}

/// A job's or a slice's hold on a folder as it was when they were planned.
#[derive(Clone)]
pub(crate) struct Lease {
    pub folder: Arc<Folder>,
    generation: u64,
    layout: u64,
}

impl Lease {
    pub fn is_current(&self) -> bool {
        self.folder.generation.load(Ordering::SeqCst) == self.generation
    }

    pub fn has_same_layout(&self) -> bool {
        self.folder.layout.load(Ordering::SeqCst) == self.layout
    }

    /// Like [`Lease::vouch`], for work that opened files by name.
    pub fn vouch_search<T>(&self, outcome: Result<T>) -> Result<T> {
        if self.has_same_layout() { self.vouch(outcome) } else { Err(LogError::Superseded) }
    }

    /// What was read from a log that has since been cut means nothing, be it a value or an error.
    pub fn vouch<T>(&self, outcome: Result<T>) -> Result<T> {
        if self.is_current() { outcome } else { Err(LogError::Superseded) }
    }
}

/// An open file that knows its name.
#[derive(Clone)]
pub(crate) struct Handle {
    pub file: Arc<dyn File>,
    pub path: Arc<Path>,
}

impl Handle {
    pub fn read(&self, buffer: &mut [u8], position: u64) -> Result<()> {
        self.file.read_exact_at(buffer, position).at(&self.path)
    }

    pub fn write(&self, bytes: &[u8], position: u64) -> Result<()> {
        self.file.write_all_at(&mut [IoSlice::new(bytes)], position).at(&self.path)
    }

    pub fn damaged(&self, position: u64, source: BatchError) -> LogError {
        LogError::Damaged { path: self.path.to_path_buf(), position, source }
    }

    pub fn size(&self) -> Result<u64> {
        self.file.size().at(&self.path)
    }

    pub fn resize(&self, size: u64) -> Result<()> {
        if self.size()? == size { Ok(()) } else { self.file.resize(size).at(&self.path) }
    }
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, path: PathBuf, topic: TopicId) -> Arc<Folder> {
        let (checkpoint, generation, layout, shape, sweeping, offline) = Default::default();
        Arc::new(Folder { disk, path, topic, checkpoint, generation, layout, shape, sweeping, offline })
    }

    pub fn lease(self: &Arc<Folder>) -> Lease {
        let [generation, layout] = [&self.generation, &self.layout].map(|count| count.load(Ordering::SeqCst));
        Lease { folder: Arc::clone(self), generation, layout }
    }

    pub fn change_layout(&self) {
        self.layout.fetch_add(1, Ordering::SeqCst);
    }

    pub fn end_leases(&self) {
        self.generation.fetch_add(1, Ordering::SeqCst);
    }

    pub fn take_offline(&self) {
        self.offline.store(true, Ordering::SeqCst);
    }

    pub fn check_online(&self) -> Result<()> {
        if self.offline.load(Ordering::SeqCst) { Err(LogError::Offline) } else { Ok(()) }
    }

    pub fn file(&self, kind: Kind, offset: Offset) -> PathBuf {
        self.path.join(format!("{:020}{}", offset.0, kind.extension()))
    }

    /// Where compaction writes a file of `segment`.
    pub fn staged(&self, kind: Kind, segment: &Segment) -> PathBuf {
        self.file(kind, segment.base).with_added_extension(format!("{}{STAGED}", segment.compacted.times))
    }

    pub fn list(&self) -> Result<Vec<Entry>> {
        self.disk.list(&self.path).at(&self.path)
    }

    pub fn open(&self, kind: Kind, offset: Offset, mode: Open) -> Result<Handle> {
        self.open_path(self.file(kind, offset), mode)
    }

    pub fn open_path(&self, path: PathBuf, mode: Open) -> Result<Handle> {
        Ok(Handle { file: self.disk.open(&path, mode).at(&path)?, path: path.into() })
    }

    /// Writes a whole file, without a sync.
    pub fn write(&self, path: PathBuf, content: &[u8]) -> Result<Handle> {
        let handle = self.open_path(path, Open::OrCreate)?;
        handle.write(content, 0)?;
        handle.resize(content.len() as u64)?;
        Ok(handle)
    }

    pub fn remove(&self, kind: Kind, offset: Offset) -> Result<()> {
        let path = self.file(kind, offset);
        match self.disk.remove_file(&path).at(&path) {
            Err(error) if error.is_not_found() => Ok(()),
            removed => removed,
        }
    }

    pub fn remove_indexes(&self, base: Offset) -> Result<()> {
        self.remove(Kind::OffsetIndex, base)?;
        self.remove(Kind::TimeIndex, base)?;
        self.remove(Kind::AbortIndex, base)
    }

    /// Runs `cut`, which removes bytes and syncs. If the process dies in between, the next one learns
    /// that it must sync first: a power cut could otherwise bring old batches back among newer ones.
    pub fn cutting<T>(&self, cut: impl FnOnce() -> Result<T>) -> Result<T> {
        let marker = self.open_path(self.path.join(CUTTING), Open::OrCreate)?.path;
        let outcome = cut()?;
        self.disk.remove_file(&marker).at(&marker)?;
        Ok(outcome)
    }

    pub fn sync_file(&self, handle: &Handle) -> Result<()> {
        self.synced(handle.file.sync(), &handle.path)
    }

    pub fn sync(&self) -> Result<()> {
        self.synced(self.disk.sync_folder(&self.path), &self.path)
    }

    /// Makes the folder's own entry durable.
    pub fn sync_parent(&self) -> Result<()> {
        let parent = self.path.parent().filter(|parent| !parent.as_os_str().is_empty());
        let parent = parent.unwrap_or(Path::new("."));
        self.synced(self.disk.sync_folder(parent), parent)
    }

    /// A second sync may report success for bytes that the first one lost, so there is none.
    fn synced(&self, outcome: io::Result<()>, path: &Path) -> Result<()> {
        outcome.map_err(|source| {
            self.take_offline();
            LogError::SyncFailed { path: path.into(), source }
        })
    }
}
