//! Ranges of a segment file to send, planned without reading the records.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use klamm_host::disk::File;
use klamm_protocol::Offset;
use klamm_protocol::record::BatchHeader;

use crate::aborts::{Abort, overlapping};
use crate::error::{At, Result};
use crate::folder::{Handle, Lease};
use crate::search::View;
use crate::segment::Segment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadRange {
    /// The slice starts with the batch that holds this offset, or else the first one after it.
    pub from: Offset,
    /// Only batches that lie wholly below it are returned: the high watermark, or the log's end.
    pub bound: Offset,
    pub max_bytes: usize,
    /// Returns the first batch even if it is larger than `max_bytes`.
    pub first_batch_whole: bool,
    /// Whether to fill in [`FileSlice::aborted`].
    pub with_aborted: bool,
}

/// One or more whole batches.
#[derive(Clone)]
pub struct FileSlice {
    pub file: Arc<dyn File>,
    pub position: u64,
    pub len: usize,
    /// Whether records remain between this slice and the bound.
    pub more: bool,
    /// The aborted transactions that may have records in it.
    pub aborted: Vec<Abort>,
    /// Every offset in it lies below this.
    pub(crate) end_offset: Offset,
    lease: Lease,
}

/// A place between two batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Boundary {
    pub position: u64,
    /// The batches before it lie below this, and the others do not.
    pub offset: Offset,
}

impl Boundary {
    pub fn before(position: u64, header: &BatchHeader) -> Boundary {
        Boundary { position, offset: header.base_offset() }
    }

    /// The end of the batch that starts at `position`.
    pub fn after(position: u64, header: &BatchHeader) -> Boundary {
        Boundary { position: position + header.size() as u64, offset: header.next_offset() }
    }

    pub fn end_of(segment: &Segment) -> Boundary {
        Boundary { position: segment.size(), offset: segment.end }
    }
}

/// The batches between a range's two offsets, within one segment.
pub(crate) struct Extent {
    pub start: u64,
    pub first_batch_end: Boundary,
    pub end: Boundary,
    pub continues_in_next_segment: bool,
}

impl FileSlice {
    /// `boundary` moves a position back to where a batch ends.
    pub(crate) fn plan(
        file: &Handle,
        lease: Lease,
        extent: Extent,
        range: ReadRange,
        boundary: impl FnOnce(u64) -> Result<Boundary>,
    ) -> Result<Option<FileSlice>> {
        let Extent { start, first_batch_end, end, continues_in_next_segment } = extent;
        let limit = start.saturating_add(range.max_bytes as u64);
        if first_batch_end.position > end.position
            || (first_batch_end.position > limit && !range.first_batch_whole)
        {
            return Ok(None);
        }
        let stop = match limit {
            _ if limit >= end.position => end,
            _ if limit <= first_batch_end.position => first_batch_end,
            _ => boundary(limit)?.min(end).max(first_batch_end),
        };
        Ok(Some(FileSlice {
            file: Arc::clone(&file.file),
            position: start,
            len: (stop.position - start) as usize,
            more: stop.position < end.position || continues_in_next_segment,
            aborted: Vec::new(),
            end_offset: stop.offset,
            lease,
        }))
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
    pub(crate) bound: Option<Boundary>,
    /// The segments whose aborts may concern the reader.
    pub(crate) aborting: Vec<View>,
}

impl SliceSearch {
    pub fn run(self) -> Result<Option<FileSlice>> {
        self.lease.vouch_search(self.search())
    }

    fn search(&self) -> Result<Option<FileSlice>> {
        let (folder, view, range) = (&self.lease.folder, &self.view, self.range);
        let file = self.file.clone().map_or_else(|| view.open(folder), Ok)?;
        let Some((start, first)) = view.locate(folder, &file, range.from)? else { return Ok(None) };
        let end = match self.bound {
            Some(bound) => bound,
            None => view.boundary_before(view.locate(folder, &file, range.bound)?),
        };
        let first_batch_end = Boundary::after(start, &first);
        let continues_in_next_segment = view.segment.end < range.bound;
        let extent = Extent { start, first_batch_end, end, continues_in_next_segment };
        let boundary = |limit| view.boundary(folder, &file, limit);
        let Some(slice) = FileSlice::plan(&file, self.lease.clone(), extent, range, boundary)? else {
            return Ok(None);
        };
        let aborted = overlapping(folder, &self.aborting, range.from..slice.end_offset)?;
        Ok(Some(FileSlice { aborted, ..slice }))
    }
}
