//! Transactions that have their marker, which a new leader could still take back.

use klamm_protocol::{Offset, Wire};

/// A scan of a whole log would otherwise remember every transaction in it.
const MAX_ENTRIES: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Wire)]
struct Span {
    first: Offset,
    marker: Offset,
}

/// Both offsets rise: a transaction that lies within a later one holds nothing back by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub(crate) struct Unsettled {
    spans: Vec<Span>,
}

impl Unsettled {
    pub fn note(&mut self, first: Offset, marker: Offset) {
        self.spans.truncate(self.spans.partition_point(|span| span.first < first));
        if self.spans.len() >= MAX_ENTRIES {
            // Taking the two oldest for one only holds readers back for longer.
            self.spans[0].marker = self.spans.remove(1).marker;
        }
        self.spans.push(Span { first, marker });
    }

    /// The first offset of any transaction whose marker is not below `high_watermark`.
    pub fn earliest(&self, high_watermark: Offset) -> Option<Offset> {
        self.spans.get(self.count_below(high_watermark)).map(|span| span.first)
    }

    pub fn forget_below(&mut self, high_watermark: Offset) {
        self.spans.drain(..self.count_below(high_watermark));
    }

    pub fn truncate(&mut self, end: Offset) {
        self.spans.truncate(self.count_below(end));
    }

    fn count_below(&self, offset: Offset) -> usize {
        self.spans.partition_point(|span| span.marker < offset)
    }
}
