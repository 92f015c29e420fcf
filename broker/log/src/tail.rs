//! The open end of a log.

use std::collections::VecDeque;
use std::ops::Range;

use klamm_protocol::Offset;
use klamm_protocol::record::BatchHeader;

use crate::aborts::Abort;
use crate::folder::Handle;
use crate::segment::Segment;
use crate::slice::Boundary;

const REMEMBERED_BATCHES: usize = 256;

/// The active segment's file, and where its latest batches lie. An idle log has none.
pub(crate) struct Tail {
    pub file: Handle,
    /// Where the remembered batches start.
    known_from: Boundary,
    /// Where each of them ends.
    recent: VecDeque<Boundary>,
    /// The transactions that they abort.
    aborts: VecDeque<Abort>,
}

impl Tail {
    pub fn new(file: Handle, segment: &Segment) -> Tail {
        Tail { file, known_from: Boundary::end_of(segment), recent: VecDeque::new(), aborts: VecDeque::new() }
    }

    pub fn note(&mut self, header: &BatchHeader, abort: Option<Abort>) {
        let start = self.start_of(self.recent.len());
        if self.recent.len() == REMEMBERED_BATCHES
            && let Some(end) = self.recent.pop_front()
        {
            self.known_from = end;
            self.aborts.pop_front_if(|abort| abort.marker_offset < end.offset);
        }
        self.recent.push_back(Boundary::after(start.position, header));
        self.aborts.extend(abort);
    }

    /// The end of the last remembered batch that ends at `limit` or before.
    pub fn boundary(&self, limit: u64) -> Boundary {
        self.start_of(self.recent.partition_point(|end| end.position <= limit))
    }

    fn start_of(&self, index: usize) -> Boundary {
        index.checked_sub(1).map_or(self.known_from, |before| self.recent[before])
    }

    /// Where the batch that holds or follows `offset` starts and ends, if it is remembered.
    pub fn locate(&self, offset: Offset) -> Option<(Boundary, Boundary)> {
        let index = self.recent.partition_point(|end| end.offset <= offset);
        let end = self.recent.get(index).filter(|_| offset >= self.known_from.offset)?;
        Some((self.start_of(index), *end))
    }

    /// The aborted transactions that reach into `offsets`, whose start must be remembered.
    pub fn aborted(&self, offsets: Range<Offset>) -> Vec<Abort> {
        self.aborts.iter().filter(|abort| abort.overlaps(&offsets)).copied().collect()
    }
}
