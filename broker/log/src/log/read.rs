//! Planning reads.

use std::ops::Range;

use klamm_protocol::{Offset, Timestamp};

use super::Log;
use crate::error::{LogError, Result};
use crate::search::View;
use crate::segment::{Segment, Unwritten};
use crate::slice::{Boundary, Extent};
use crate::{FileSlice, ReadRange, SliceSearch, TimestampSearch};

#[must_use]
pub enum Read {
    /// No batch lies in the range, or the first one is too large.
    Nothing,
    Slice(FileSlice),
    /// The range starts before the batches that the log remembers.
    Search(SliceSearch),
}

impl Log {
    /// Plans a slice of one segment, without any call to the disk.
    pub fn read(&self, mut range: ReadRange) -> Result<Read> {
        let (start, end) = (self.start_offset(), self.end_offset());
        if range.from < start || range.from > end {
            return Err(LogError::OutOfRange { offset: range.from, start, end });
        }
        range.bound = range.bound.min(end);
        let wanted = range.from < range.bound && (range.max_bytes > 0 || range.first_batch_whole);
        let Some(segment) = wanted.then(|| self.state.segment_from(range.from)).flatten() else {
            return Ok(Read::Nothing);
        };
        let tail = self.tail.as_ref().filter(|_| segment.base == self.state.active.base);
        let bound = if range.bound >= segment.end {
            Some(Boundary::end_of(segment))
        } else {
            tail.and_then(|tail| tail.locate(range.bound)).map(|(start, _)| start)
        };
        let lease = self.folder.lease();
        if let Some((tail, end)) = tail.zip(bound)
            && let Some((start, first_batch_end)) = tail.locate(range.from)
        {
            let extent =
                Extent { start: start.position, first_batch_end, end, continues_in_next_segment: false };
            let slice = FileSlice::plan(&tail.file, lease, extent, range, |limit| Ok(tail.boundary(limit)))?;
            let Some(mut slice) = slice else { return Ok(Read::Nothing) };
            if range.with_aborted {
                slice.aborted = tail.aborted(range.from..slice.end_offset);
            }
            return Ok(Read::Slice(slice));
        }
        let (view, file) = (Box::new(self.view(segment)), tail.map(|tail| tail.file.clone()));
        let aborting =
            if range.with_aborted { self.views_aborting(range.from..segment.end) } else { Vec::new() };
        Ok(Read::Search(SliceSearch { lease, view, file, range, bound, aborting }))
    }

    /// Looks for the first record with `target` or a later timestamp, if it lies below `bound`.
    pub fn find_timestamp(&self, target: Timestamp, bound: Offset) -> TimestampSearch {
        let may_hold = |segment: &&Segment| segment.max_timestamp >= target && segment.base < bound;
        let live = self.state.segments().filter(|segment| segment.end > self.start_offset());
        let views = live.filter(may_hold).map(|segment| self.view(segment)).collect();
        TimestampSearch {
            lease: self.folder.lease(),
            views,
            target,
            seeks_largest: false,
            start: self.start_offset(),
            bound,
        }
    }

    /// Looks for the first record with the log's largest timestamp, if it lies below `bound`.
    pub fn find_max_timestamp(&self, bound: Offset) -> TimestampSearch {
        let start = self.start_offset();
        let whole = self.state.segments().filter(|segment| segment.base >= start);
        let largest = whole.map(|segment| segment.max_timestamp).fold(Timestamp(0), Timestamp::max);
        let search = self.find_timestamp(largest, bound);
        let seeks_largest = search.views.first().is_some_and(|view| view.segment.base < start);
        TimestampSearch { seeks_largest, ..search }
    }

    pub(super) fn views_aborting(&self, offsets: Range<Offset>) -> Vec<View> {
        self.state
            .segments()
            .filter(|segment| segment.may_abort(&offsets))
            .map(|segment| self.view(segment))
            .collect()
    }

    pub(super) fn view(&self, segment: &Segment) -> View {
        let is_active = segment.base == self.state.active.base;
        let unwritten = if is_active { self.unwritten.clone() } else { Unwritten::default() };
        View { segment: segment.clone(), unwritten }
    }
}
