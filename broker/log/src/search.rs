//! Finding an offset or a timestamp in a segment's files.

use klamm_host::disk::Open;
use klamm_protocol::record::{Batch, BatchHeader, InflateBuffer, Record};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use crate::error::Result;
use crate::folder::{Folder, Handle, Kind, Lease};
use crate::index::Lookup;
use crate::scan::Scanner;
use crate::segment::{OFFSET_ENTRY, Segment, TIME_ENTRY, Unwritten};
use crate::slice::Boundary;

/// A segment as it was at one moment, to search without the log's lock.
pub(crate) struct View {
    pub segment: Segment,
    pub unwritten: Unwritten,
}

impl View {
    pub fn open(&self, folder: &Folder) -> Result<Handle> {
        folder.open(Kind::Log, self.segment.base, Open::Existing)
    }

    /// The batch that holds `offset`, or else the first one after it.
    pub fn locate(
        &self,
        folder: &Folder,
        file: &Handle,
        offset: Offset,
    ) -> Result<Option<(u64, BatchHeader)>> {
        self.seek(
            folder,
            file,
            |last_offset, _| last_offset <= offset,
            |_, header| header.last_offset() < offset,
        )
    }

    /// The end of the last batch that ends at `limit` or before.
    pub fn boundary(&self, folder: &Folder, file: &Handle, limit: u64) -> Result<Boundary> {
        let fits = |position, header: &BatchHeader| position + header.size() as u64 <= limit;
        let first_beyond = self.seek(folder, file, |_, position| position <= limit, fits)?;
        Ok(self.boundary_before(first_beyond))
    }

    /// The start of a batch that was looked for, or the segment's end if there was none.
    pub fn boundary_before(&self, batch: Option<(u64, BatchHeader)>) -> Boundary {
        batch
            .map_or(Boundary::end_of(&self.segment), |(position, header)| Boundary::before(position, &header))
    }

    /// Starts at the last index entry that `may_start` accepts, and gives the first batch not to `skip`.
    fn seek(
        &self,
        folder: &Folder,
        file: &Handle,
        may_start: impl Fn(Offset, u64) -> bool,
        skip: impl Fn(u64, &BatchHeader) -> bool,
    ) -> Result<Option<(u64, BatchHeader)>> {
        let entry = self.lookup(folder, Kind::OffsetIndex).floor::<OFFSET_ENTRY>(|entry| {
            let (relative, position) = split_offset_entry(entry);
            may_start(self.segment.base + relative.into(), position.into())
        })?;
        let (indexed, position) = entry.as_ref().map_or((0, 0), split_offset_entry);
        let mut scanner = Scanner::new(file, position.into(), self.segment.size());
        let mut batch = scanner.next();
        let is_indexed = |header: &BatchHeader| header.last_offset() == self.segment.base + indexed.into();
        if position > 0 && !matches!(&batch, Ok(Some((_, header))) if is_indexed(header)) {
            self.distrust(folder, Kind::OffsetIndex);
            scanner = Scanner::new(file, 0, self.segment.size());
            batch = scanner.next();
        }
        while matches!(&batch, Ok(Some((position, header))) if skip(*position, header)) {
            batch = scanner.next();
        }
        batch
    }

    /// A position before which no record is as late as `target`.
    fn position_before(&self, folder: &Folder, file: &Handle, target: Timestamp) -> Result<u64> {
        let lookup = self.lookup(folder, Kind::TimeIndex);
        let entry = lookup.floor::<TIME_ENTRY>(|entry| split_time_entry(entry).0 < target)?;
        let Some((timestamp, relative)) = entry.as_ref().map(split_time_entry) else { return Ok(0) };
        match self.locate(folder, file, self.segment.base + relative.into())? {
            Some((position, header)) if header.max_timestamp() == timestamp => Ok(position),
            _ => {
                self.distrust(folder, Kind::TimeIndex);
                Ok(0)
            }
        }
    }

    fn lookup<'a>(&'a self, folder: &'a Folder, kind: Kind) -> Lookup<'a> {
        let (index, unwritten) = match kind {
            Kind::TimeIndex => (&self.segment.times, &self.unwritten.times),
            _ => (&self.segment.offsets, &self.unwritten.offsets),
        };
        Lookup { folder, kind, base: self.segment.base, index, unwritten }
    }

    fn distrust(&self, folder: &Folder, kind: Kind) {
        let path = folder.file(kind, self.segment.base);
        tracing::warn!(?path, "an index does not match its segment; delete it and restart to rebuild it");
    }
}

/// A relative offset, and the position of the batch that ends with it.
pub fn split_offset_entry(entry: &[u8; OFFSET_ENTRY]) -> (u32, u32) {
    let both = u64::from_be_bytes(*entry);
    ((both >> 32) as u32, both as u32)
}

/// A timestamp, and the relative offset at which the batch that holds it ends.
pub fn split_time_entry(entry: &[u8; TIME_ENTRY]) -> (Timestamp, u32) {
    let [timestamp @ .., a, b, c, d] = *entry;
    (Timestamp(i64::from_be_bytes(timestamp)), u32::from_be_bytes([a, b, c, d]))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub offset: Offset,
    pub timestamp: Timestamp,
    pub epoch: LeaderEpoch,
}

/// Finds the first record that is at least as late as a timestamp. Run it without the log's lock.
#[must_use]
pub struct TimestampSearch {
    pub(crate) lease: Lease,
    /// The segments that claim so late a record, in order.
    pub(crate) views: Vec<View>,
    pub(crate) target: Timestamp,
    /// Whether the first segment's records may raise the target. Its own largest may have been deleted.
    pub(crate) seeks_largest: bool,
    pub(crate) start: Offset,
    pub(crate) bound: Offset,
}

impl TimestampSearch {
    pub fn run(self) -> Result<Option<Found>> {
        Ok(self.lease.vouch_search(self.first())?.filter(|found| found.offset < self.bound))
    }

    fn first(&self) -> Result<Option<Found>> {
        let mut best = None;
        if let Some(view) = self.views.first().filter(|_| self.seeks_largest) {
            self.search(view, |found| {
                best = Some(found);
                Some(found.timestamp.next()).filter(|later| *later > found.timestamp)
            })?;
        }
        for view in self.views.iter().skip(self.seeks_largest.into()) {
            if best.is_some() {
                break;
            }
            self.search(view, |found| {
                best = Some(found);
                None
            })?;
        }
        Ok(best)
    }

    /// Hands `take` each record that reaches the target. It answers with the next target, if any.
    fn search(&self, view: &View, mut take: impl FnMut(Found) -> Option<Timestamp>) -> Result<()> {
        let (folder, mut target) = (&self.lease.folder, self.target);
        let file = view.open(folder)?;
        let mut from = view.position_before(folder, &file, target)?;
        if self.start > view.segment.base {
            from =
                from.max(view.locate(folder, &file, self.start)?.map_or(view.segment.size(), |(at, _)| at));
        }
        let (mut scanner, mut buffer) =
            (Scanner::new(&file, from, view.segment.size()), InflateBuffer::default());
        while let Some((position, header)) = scanner.next()? {
            if header.max_timestamp() < target {
                continue;
            }
            let mut bytes = vec![0; header.size()];
            file.read(&mut bytes, position)?;
            let damaged = |source| file.damaged(position, source);
            let batch = Batch::parse(&bytes).map_err(damaged)?;
            batch.verify_crc().map_err(damaged)?;
            for record in batch.records(&mut buffer).map_err(damaged)? {
                let Record { offset, timestamp, .. } = record.map_err(damaged)?;
                if timestamp >= target && offset >= self.start {
                    let Some(next) = take(Found { offset, timestamp, epoch: header.leader_epoch() }) else {
                        return Ok(());
                    };
                    target = next;
                }
            }
        }
        Ok(())
    }
}
