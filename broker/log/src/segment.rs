//! What is known about one segment without reading it.

use std::ops::Range;

use klamm_host::disk::Open;
use klamm_protocol::record::BatchHeader;
use klamm_protocol::{Offset, Timestamp, Wire};

use crate::LogConfig;
use crate::aborts::{ABORT_ENTRY, Abort};
use crate::error::Result;
use crate::folder::{Folder, Kind};
use crate::index::Index;

/// Indexes hold positions and relative offsets as `i32`.
pub(crate) const MAX_SPAN: i64 = i32::MAX as i64;
pub(crate) const OFFSET_ENTRY: usize = 8;
pub(crate) const TIME_ENTRY: usize = 12;
/// Checking an index reads it whole.
const MAX_ABORT_INDEX_BYTES: u64 = 10 << 20;
const BUFFERED_ENTRIES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub(crate) struct Segment {
    pub base: Offset,
    /// Past its last batch. Compaction may leave the next segment's base higher.
    pub end: Offset,
    size: u32,
    last_batch_position: u32,
    pub first_timestamp: Timestamp,
    pub max_timestamp: Timestamp,
    /// The last offset of the first batch that has `max_timestamp`.
    max_timestamp_offset: Offset,
    indexed_position: u32,
    indexed_timestamp: Timestamp,
    pub offsets: Index,
    pub times: Index,
    pub compacted: Compacted,
    #[wire(versions = 1..)]
    pub aborts: Index,
    /// The lowest first offset among the transactions that are aborted here.
    #[wire(versions = 1.., default = Offset(i64::MAX))]
    earliest_aborted: Offset,
}

/// What compaction knows of a segment that it wrote. A scan forgets it, which only costs another pass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub(crate) struct Compacted {
    /// How often the segment has been rewritten. It tells a committed swap's files from a later one's.
    pub times: u32,
    /// Up to this offset, no record in the log has an older one with its key.
    pub below: Offset,
    /// Past the last tombstone that has a horizon, or 0.
    tombstones_end: Offset,
    earliest_horizon: Timestamp,
}

impl Compacted {
    pub fn note_tombstone(&mut self, offset: Offset, horizon: Timestamp) {
        if self.tombstones_end == Offset(0) || horizon < self.earliest_horizon {
            self.earliest_horizon = horizon;
        }
        self.tombstones_end = offset.next();
    }

    /// Where the tombstones end, if any has outlived its horizon.
    pub fn overdue_end(&self, now: Timestamp) -> Option<Offset> {
        (self.tombstones_end > Offset(0) && self.earliest_horizon <= now).then_some(self.tombstones_end)
    }
}

/// The newest segment's index entries that are still in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Unwritten {
    pub offsets: Vec<u8>,
    pub times: Vec<u8>,
    pub aborts: Vec<u8>,
}

impl Unwritten {
    pub fn is_due(&self) -> bool {
        self.offsets.len().max(self.aborts.len()) >= BUFFERED_ENTRIES * OFFSET_ENTRY
    }

    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty() && self.times.is_empty() && self.aborts.is_empty()
    }
}

/// One write's batches, taken together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Incoming {
    pub bytes: u64,
    pub last_offset: Offset,
    pub max_timestamp: Timestamp,
}

impl Segment {
    pub fn empty(base: Offset) -> Segment {
        Segment {
            base,
            end: base,
            first_timestamp: Timestamp::NONE,
            max_timestamp: Timestamp::NONE,
            indexed_timestamp: Timestamp::NONE,
            ..Segment::default()
        }
    }

    pub fn size(&self) -> u64 {
        self.size.into()
    }

    pub fn last_batch_position(&self) -> u64 {
        self.last_batch_position.into()
    }

    /// Whether a segment at `base` has been merged into this one.
    pub fn has_absorbed(&self, base: Offset) -> bool {
        self.base < base && base < self.end
    }

    pub fn can_index(&self, last_offset: Offset) -> bool {
        last_offset - self.base <= MAX_SPAN
    }

    /// Whether a batch with this header could be the next one here.
    pub fn can_continue_with(&self, header: &BatchHeader) -> bool {
        header.base_offset() >= self.end
            && header.last_offset_delta() >= 0
            && self.can_index(header.last_offset())
            && self.size() + header.size() as u64 <= MAX_SPAN as u64
    }

    pub fn must_roll(&self, unwritten: &Unwritten, incoming: Incoming, config: &LogConfig) -> bool {
        let offsets = self.offsets.written() + (unwritten.offsets.len() + OFFSET_ENTRY) as u64;
        // One time entry is kept free for the seal.
        let times = self.times.written() + (unwritten.times.len() + 2 * TIME_ENTRY) as u64;
        let aborts = self.aborts.written() + (unwritten.aborts.len() + ABORT_ENTRY) as u64;
        let age = self.first_timestamp.known().map(|first| incoming.max_timestamp.since(first));
        self.size > 0
            && (self.size() + incoming.bytes > config.segment_bytes.min(MAX_SPAN as u64)
                || offsets.max(times) > config.index_max_bytes
                || aborts > MAX_ABORT_INDEX_BYTES
                || age.is_some_and(|age| age > config.segment_age)
                || !self.can_index(incoming.last_offset))
    }

    /// Takes in a batch that now lies at the end of the file.
    pub fn note(&mut self, header: &BatchHeader, unwritten: &mut Unwritten, index_interval: u64) {
        if self.first_timestamp.known().is_none() {
            self.first_timestamp = header.max_timestamp();
        }
        // A batch that compaction has emptied keeps its timestamp, which no record has any more.
        if header.max_timestamp() > self.max_timestamp && header.record_count() > 0 {
            (self.max_timestamp, self.max_timestamp_offset) = (header.max_timestamp(), header.last_offset());
        }
        if u64::from(self.size.saturating_sub(self.indexed_position)) > index_interval {
            unwritten.offsets.extend(self.relative(header.last_offset()).to_be_bytes());
            unwritten.offsets.extend(self.size.to_be_bytes());
            self.indexed_position = self.size;
            self.index_max_timestamp(unwritten);
        }
        self.last_batch_position = self.size;
        self.size += header.size() as u32;
        self.end = header.next_offset();
    }

    /// Takes in the transaction that the last batch has aborted.
    pub fn note_abort(&mut self, abort: &Abort, unwritten: &mut Unwritten) {
        abort.encode(&mut unwritten.aborts);
        self.earliest_aborted = self.earliest_aborted.min(abort.first_offset);
    }

    /// Whether a transaction that is aborted here may reach into `offsets`.
    pub fn may_abort(&self, offsets: &Range<Offset>) -> bool {
        self.end > offsets.start && self.earliest_aborted < offsets.end
    }

    /// Kafka takes a finished segment's largest timestamp from its last time entry.
    pub fn index_max_timestamp(&mut self, unwritten: &mut Unwritten) {
        if self.max_timestamp > self.indexed_timestamp {
            unwritten.times.extend(self.max_timestamp.0.to_be_bytes());
            unwritten.times.extend(self.relative(self.max_timestamp_offset).to_be_bytes());
            self.indexed_timestamp = self.max_timestamp;
        }
    }

    /// Leaves the index files holding exactly the entries so far. That of aborts comes with its first.
    pub fn write_indexes(&mut self, folder: &Folder, unwritten: &mut Unwritten) -> Result<()> {
        self.offsets
            .write(&folder.open(Kind::OffsetIndex, self.base, Open::OrCreate)?, &mut unwritten.offsets)?;
        self.times.write(&folder.open(Kind::TimeIndex, self.base, Open::OrCreate)?, &mut unwritten.times)?;
        if self.aborts.written() == 0 && unwritten.aborts.is_empty() {
            return Ok(());
        }
        self.aborts.write(&folder.open(Kind::AbortIndex, self.base, Open::OrCreate)?, &mut unwritten.aborts)
    }

    pub fn indexes(&self) -> [(Kind, &Index); 3] {
        [(Kind::OffsetIndex, &self.offsets), (Kind::TimeIndex, &self.times), (Kind::AbortIndex, &self.aborts)]
    }

    pub fn relative(&self, offset: Offset) -> u32 {
        (offset - self.base).clamp(0, MAX_SPAN) as u32
    }
}
