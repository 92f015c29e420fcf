//! The open end of a log.

use std::collections::VecDeque;

use klamm_protocol::Offset;
use klamm_protocol::record::BatchHeader;

use crate::folder::Handle;
use crate::segment::Segment;

const REMEMBERED_BATCHES: usize = 256;

/// The active segment's file, and where its latest batches lie. An idle log has none.
pub(crate) struct Tail {
    pub file: Handle,
    /// The offset before which batches are no longer remembered.
    known_from: Offset,
    /// The position of the first remembered batch.
    known_position: u64,
    /// Each batch's last offset and the position past it.
    recent: VecDeque<(Offset, u64)>,
}

impl Tail {
    pub fn new(file: Handle, segment: &Segment) -> Tail {
        Tail { file, known_from: segment.end, known_position: segment.size(), recent: VecDeque::new() }
    }

    pub fn note(&mut self, header: &BatchHeader) {
        let start = self.start_of(self.recent.len());
        if self.recent.len() == REMEMBERED_BATCHES
            && let Some((last_offset, end)) = self.recent.pop_front()
        {
            (self.known_from, self.known_position) = (last_offset.next(), end);
        }
        self.recent.push_back((header.last_offset(), start + header.size() as u64));
    }

    /// The end of the last remembered batch that ends at `limit` or before.
    pub fn boundary(&self, limit: u64) -> u64 {
        self.start_of(self.recent.partition_point(|(_, end)| *end <= limit))
    }

    fn start_of(&self, index: usize) -> u64 {
        index.checked_sub(1).map_or(self.known_position, |before| self.recent[before].1)
    }

    /// Where the batch that holds or follows `offset` starts and ends, if it is remembered.
    pub fn locate(&self, offset: Offset) -> Option<(u64, u64)> {
        let index = self.recent.partition_point(|(last_offset, _)| *last_offset < offset);
        let (_, end) = self.recent.get(index).filter(|_| offset >= self.known_from)?;
        Some((self.start_of(index), *end))
    }
}
