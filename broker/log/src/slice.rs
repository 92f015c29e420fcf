//! Ranges of a segment file to send, planned without reading the records.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use klamm_host::disk::File;
use klamm_protocol::Offset;

use crate::error::{At, Result};
use crate::folder::{Handle, Lease};
use crate::search::View;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadRange {
    /// The slice starts with the batch that holds this offset, or else the first one after it.
    pub from: Offset,
    /// Only batches that lie wholly below it are returned: the high watermark, or the log's end.
    pub bound: Offset,
    pub max_bytes: usize,
    /// Returns the first batch even if it is larger than `max_bytes`.
    pub first_batch_whole: bool,
}

/// One or more whole batches.
#[derive(Clone)]
pub struct FileSlice {
    pub file: Arc<dyn File>,
    pub position: u64,
    pub len: usize,
    /// Whether records remain between this slice and the bound.
    pub more: bool,
    lease: Lease,
}

/// The batches between a range's two offsets, within one segment.
pub(crate) struct Extent {
    pub start: u64,
    pub first_batch_end: u64,
    pub end: u64,
    pub continues_in_next_segment: bool,
}

impl FileSlice {
    /// `boundary` moves a position back to where a batch ends.
    pub(crate) fn plan(
        file: &Handle,
        lease: Lease,
        extent: Extent,
        range: ReadRange,
        boundary: impl FnOnce(u64) -> Result<u64>,
    ) -> Result<Option<FileSlice>> {
        let Extent { start, first_batch_end, end, continues_in_next_segment } = extent;
        let limit = start.saturating_add(range.max_bytes as u64);
        if first_batch_end > end || (first_batch_end > limit && !range.first_batch_whole) {
            return Ok(None);
        }
        let stop = match limit {
            _ if limit >= end => end,
            _ if limit <= first_batch_end => first_batch_end,
            _ => boundary(limit)?.clamp(first_batch_end, end),
        };
        let (len, more) = ((stop - start) as usize, stop < end || continues_in_next_segment);
        Ok(Some(FileSlice { file: Arc::clone(&file.file), position: start, len, more, lease }))
    }

    /// False once the log has been truncated or closed: the file may then hold other bytes here.
    /// Ask after reading or sending them.
    pub fn is_current(&self) -> bool {
        self.lease.is_current()
    }

    /// May wait for the device.
    pub fn read(&self) -> Result<Bytes> {
        let mut bytes = vec![0; self.len];
        self.lease.vouch(self.file.read_exact_at(&mut bytes, self.position).at(&self.lease.folder.path))?;
        Ok(bytes.into())
    }
}

impl fmt::Debug for FileSlice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileSlice").field("position", &self.position).field("len", &self.len).finish()
    }
}

/// Plans a slice from the index. Run it without the log's lock.
#[must_use]
pub struct SliceSearch {
    pub(crate) lease: Lease,
    pub(crate) view: Box<View>,
    pub(crate) file: Option<Handle>,
    pub(crate) range: ReadRange,
    /// Where the bound lies in the segment, if the log knew.
    pub(crate) bound_position: Option<u64>,
}

impl SliceSearch {
    pub fn run(self) -> Result<Option<FileSlice>> {
        self.lease.vouch_search(self.search())
    }

    fn search(&self) -> Result<Option<FileSlice>> {
        let (folder, view, range) = (&self.lease.folder, &self.view, self.range);
        let file = self.file.clone().map_or_else(|| view.open(folder), Ok)?;
        let Some((start, first)) = view.locate(folder, &file, range.from)? else { return Ok(None) };
        let end = match self.bound_position {
            Some(position) => position,
            None => view.locate(folder, &file, range.bound)?.map_or(view.segment.size(), |(at, _)| at),
        };
        let first_batch_end = start + first.size() as u64;
        let continues_in_next_segment = view.segment.end < range.bound;
        let extent = Extent { start, first_batch_end, end, continues_in_next_segment };
        FileSlice::plan(&file, self.lease.clone(), extent, range, |limit| view.boundary(folder, &file, limit))
    }
}
