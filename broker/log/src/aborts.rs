//! A segment's aborted transactions, in Kafka's `.txnindex` format. They are ordered by their markers.

use std::ops::Range;

use bytes::{Buf, BufMut};
use klamm_host::disk::Open;
use klamm_protocol::{Offset, ProducerId};

use crate::error::Result;
use crate::folder::{Folder, Handle, Kind};
use crate::search::View;

pub(crate) const ABORT_ENTRY: usize = 34;
const VERSION: i16 = 0;
const ENTRIES_PER_READ: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abort {
    pub producer: ProducerId,
    pub first_offset: Offset,
    pub marker_offset: Offset,
    /// No transaction that is aborted later starts below this.
    pub stable_offset: Offset,
}

impl Abort {
    pub(crate) fn overlaps(&self, offsets: &Range<Offset>) -> bool {
        self.marker_offset >= offsets.start && self.first_offset < offsets.end
    }

    pub(crate) fn encode(&self, entries: &mut Vec<u8>) {
        entries.put_i16(VERSION);
        entries.put_i64(self.producer.0);
        for offset in [self.first_offset, self.marker_offset, self.stable_offset] {
            entries.put_i64(offset.0);
        }
    }

    /// Reads one entry of an index.
    pub fn decode(entry: &[u8; ABORT_ENTRY]) -> Abort {
        let mut fields = &entry[size_of_val(&VERSION)..];
        let producer = ProducerId(fields.get_i64());
        let [first_offset, marker_offset, stable_offset] = std::array::from_fn(|_| Offset(fields.get_i64()));
        Abort { producer, first_offset, marker_offset, stable_offset }
    }
}

/// The transactions in these segments' indexes that reach into `offsets`.
pub(crate) fn overlapping(folder: &Folder, views: &[View], offsets: Range<Offset>) -> Result<Vec<Abort>> {
    let mut found = Vec::new();
    for view in views.iter().filter(|view| view.segment.may_abort(&offsets)) {
        let entries = Entries::open(folder, view)?;
        let mut next = entries.first_reaching(offsets.start)?;
        while next < entries.len() {
            for abort in entries.read(next, ENTRIES_PER_READ)? {
                found.extend(abort.overlaps(&offsets).then_some(abort));
                if abort.stable_offset >= offsets.end {
                    return Ok(found);
                }
                next += 1;
            }
        }
    }
    Ok(found)
}

/// One index: its file, and the entries that are still in memory.
struct Entries<'a> {
    /// A missing file is an error, since aborted records would pass for committed ones.
    file: Option<Handle>,
    written: usize,
    unwritten: &'a [[u8; ABORT_ENTRY]],
}

impl<'a> Entries<'a> {
    fn open(folder: &Folder, view: &'a View) -> Result<Entries<'a>> {
        let written = view.segment.aborts.written() as usize / ABORT_ENTRY;
        let file = (written > 0).then(|| folder.open(Kind::AbortIndex, view.segment.base, Open::Existing));
        Ok(Entries { file: file.transpose()?, written, unwritten: view.unwritten.aborts.as_chunks().0 })
    }

    fn len(&self) -> usize {
        self.written + self.unwritten.len()
    }

    /// At least one entry and at most `count`, from the one numbered `first`, which must exist.
    fn read(&self, first: usize, count: usize) -> Result<Vec<Abort>> {
        let Some(file) = self.file.as_ref().filter(|_| first < self.written) else {
            return Ok(self.unwritten[first - self.written..]
                .iter()
                .take(count)
                .map(Abort::decode)
                .collect());
        };
        let mut page = vec![0; count.min(self.written - first) * ABORT_ENTRY];
        file.read(&mut page, (first * ABORT_ENTRY) as u64)?;
        Ok(page.as_chunks().0.iter().map(Abort::decode).collect())
    }

    /// A number up to which every marker lies below `offset`, within one read of the first that does not.
    fn first_reaching(&self, offset: Offset) -> Result<usize> {
        let (mut low, mut high) = (0, self.len());
        while high - low > ENTRIES_PER_READ {
            let middle = low.midpoint(high);
            let is_below = self.read(middle, 1)?.iter().all(|abort| abort.marker_offset < offset);
            *(if is_below { &mut low } else { &mut high }) = middle;
        }
        Ok(low)
    }
}
