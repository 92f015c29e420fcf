//! Producer state as of an offset, in Kafka's `.snapshot` format.
//!
//! Kafka writes one entry for each producer. We write one for each remembered batch, oldest first:
//! Kafka lets the last entry win, and we get all five back.

use bytes::{Buf, BufMut};
use klamm_host::disk::Entry;
use klamm_protocol::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, Timestamp};

use crate::error::{At, Result};
use crate::folder::{Folder, Kind};
use crate::producers::{Producers, Written};

const VERSION: [u8; 2] = [0, 1];
const ENTRY_LEN: usize = 46;
const MAX_LEN: u64 = 256 << 20;

pub(crate) fn write(folder: &Folder, offset: Offset, producers: &Producers) -> Result<()> {
    folder.write(folder.file(Kind::Snapshot, offset), &encode(producers)).map(drop)
}

/// The newest readable snapshot at or below `offset`, or no producers as of offset 0.
pub(crate) fn newest(folder: &Folder, offset: Offset) -> Result<(Offset, Producers)> {
    let usable = |(at, len): &(Offset, u64)| *at <= offset && *len <= MAX_LEN;
    for (at, _) in Kind::Snapshot.among(&folder.list()?).into_iter().rev().filter(usable) {
        let path = folder.file(Kind::Snapshot, at);
        match folder.disk.read(&path, MAX_LEN as usize).at(&path)?.as_deref().and_then(decode) {
            Some(producers) => return Ok((at, producers)),
            None => tracing::warn!(?path, "ignoring a damaged producer snapshot"),
        }
    }
    Ok((Offset(0), Producers::default()))
}

/// Removes the snapshots that tell of batches past `end`.
pub(crate) fn remove_after(folder: &Folder, entries: &[Entry], end: Offset) -> Result<()> {
    let mut stale = Kind::Snapshot.among(entries).into_iter().filter(|(at, _)| *at > end);
    stale.try_for_each(|(at, _)| folder.remove(Kind::Snapshot, at))
}

fn encode(producers: &Producers) -> Vec<u8> {
    let mut entries = Vec::new();
    for (id, producer) in producers.iter() {
        let none = [Written { last_sequence: -1, last_offset: Offset::NONE, ..Written::default() }];
        let batches = if producer.batches.is_empty() { &none } else { &producer.batches[..] };
        for (index, batch) in batches.iter().enumerate() {
            let timestamp = if index + 1 == batches.len() { producer.timestamp } else { batch.timestamp };
            entries.put_i64(id.0);
            entries.put_i16(producer.epoch.0);
            entries.put_i32(batch.last_sequence);
            entries.put_i64(batch.last_offset.0);
            entries.put_i32(batch.offset_delta);
            entries.put_i64(timestamp.0);
            entries.put_i32(producer.coordinator_epoch.0);
            entries.put_i64(producer.open_since.0);
        }
    }
    let count = ((entries.len() / ENTRY_LEN) as u32).to_be_bytes();
    let crc = crc32c::crc32c_append(crc32c::crc32c(&count), &entries);
    [&VERSION[..], &crc.to_be_bytes(), &count, &entries].concat()
}

fn decode(bytes: &[u8]) -> Option<Producers> {
    let (crc, checked) = bytes.strip_prefix(&VERSION)?.split_first_chunk()?;
    let (count, entries) = checked.split_first_chunk()?;
    let whole = entries.len() as u64 == u64::from(u32::from_be_bytes(*count)) * ENTRY_LEN as u64;
    if !whole || crc32c::crc32c(checked) != u32::from_be_bytes(*crc) {
        return None;
    }
    let mut producers = Producers::default();
    for mut entry in entries.chunks_exact(ENTRY_LEN) {
        let (id, epoch) = (ProducerId(entry.get_i64()), ProducerEpoch(entry.get_i16()));
        let batch = Written {
            last_sequence: entry.get_i32(),
            last_offset: Offset(entry.get_i64()),
            offset_delta: entry.get_i32(),
            timestamp: Timestamp(entry.get_i64()),
        };
        let written = batch.last_offset.known().map(|_| batch);
        producers.remember(id.known()?, epoch, batch.timestamp, written).coordinator_epoch =
            LeaderEpoch(entry.get_i32());
        if let Some(first) = Offset(entry.get_i64()).known() {
            producers.open_transaction(id, first);
        }
    }
    Some(producers)
}
