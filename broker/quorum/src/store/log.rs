//! The store as openraft's log.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogState, RaftLogReader};

use super::file::{Change, QuorumFile};
use super::{Job, Store};
use crate::types::{Entry, LogId, Types, Vote};

/// An append request ends with the entry that reaches this size.
const REQUEST_BYTES: usize = 1 << 20;

impl Store {
    async fn entries(&self, indexes: Range<u64>, byte_limit: usize) -> io::Result<Vec<Entry>> {
        // Memory comes first: an entry leaves it only once the file has it.
        let (on_disk, in_memory) = {
            let ahead = self.shared.ahead.lock();
            let start = indexes.start.max(ahead.first_unpurged);
            let end = indexes.end.max(start);
            let in_memory: Vec<Entry> =
                ahead.entries.range(start..end).map(|(_, entry)| entry.clone()).collect();
            (start..ahead.entries.keys().next().map_or(end, |first| end.min(*first)), in_memory)
        };
        let mut entries = Vec::new();
        if !on_disk.is_empty() {
            let wanted = on_disk.clone();
            entries = self.shared.with_file(move |file| file.entries(wanted.clone(), byte_limit)).await?;
            if entries.last().is_some_and(|last| last.log_id.index + 1 < on_disk.end) {
                return Ok(entries);
            }
        }
        let mut bytes: usize = entries.iter().map(size).sum();
        entries.extend(in_memory.into_iter().take_while(|entry| {
            let has_room = bytes < byte_limit;
            bytes += size(entry);
            has_room
        }));
        Ok(entries)
    }
}

fn size(entry: &Entry) -> usize {
    match &entry.payload {
        EntryPayload::Normal(data) => data.0.len(),
        EntryPayload::Blank | EntryPayload::Membership(_) => 0,
    }
}

impl RaftLogReader<Types> for Store {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let start = match range.start_bound() {
            Bound::Included(index) => *index,
            Bound::Excluded(index) => index.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(index) => index.saturating_add(1),
            Bound::Excluded(index) => *index,
            Bound::Unbounded => u64::MAX,
        };
        self.entries(start..end, usize::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.entries(start..end, REQUEST_BYTES).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        self.shared.with_file(QuorumFile::vote).await
    }
}

impl RaftLogStorage<Types> for Store {
    type LogReader = Store;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        self.finish(Job::Barrier).await?;
        let (purged, last) = self.shared.with_file(|file| Ok((file.purged()?, file.last_entry()?))).await?;
        Ok(LogState { last_purged_log_id: purged, last_log_id: last.map(|entry| entry.log_id).or(purged) })
    }

    async fn get_log_reader(&mut self) -> Store {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.write(Change::Vote(*vote)).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let entries: Vec<Entry> = entries.into_iter().collect();
        self.shared
            .ahead
            .lock()
            .entries
            .extend(entries.iter().map(|entry| (entry.log_id.index, entry.clone())));
        self.enqueue(Job::Write(Change::Append(entries), Box::new(|result| flushed.io_completed(result))))
            .await
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        // This waits for every earlier append, which leaves none of them in memory.
        self.write(Change::Truncate(last.map_or(0, |last| last.index + 1))).await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.shared.ahead.lock().first_unpurged = last.index + 1;
        // Nothing depends on a purge being durable. If it fails, the next write reports that.
        self.enqueue(Job::Write(Change::Purge(last), Box::new(drop))).await
    }
}
