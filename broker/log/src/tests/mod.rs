mod appending;
mod cleaning;
mod isolation;
mod large;
mod lifetime;
mod model;
mod reading;
mod recovery;
mod transactions;

use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use klamm_host::disk::{Disk, MemoryDisk, Open};
use klamm_protocol::record::{BatchBuilder, Batches, Codec, ValidBatch};
use klamm_protocol::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, Timestamp, TopicId};

use crate::error::Result;
use crate::*;

const FOLDER: &str = "/data/orders-0";
const TOPIC: TopicId = TopicId([7; 16]);
const NOW: Timestamp = Timestamp(1000);
const EPOCH: LeaderEpoch = LeaderEpoch(3);
/// The size of a [`plain`] batch.
const BATCH: u64 = 100;

/// Ten [`plain`] batches fill a segment, and every third is indexed.
fn small() -> LogConfig {
    LogConfig { segment_bytes: 10 * BATCH, index_interval_bytes: 2 * BATCH, ..LogConfig::default() }
}

fn blank_disk() -> MemoryDisk {
    let disk = MemoryDisk::new();
    disk.create_folder(Path::new("/data")).unwrap();
    disk.sync_folder(Path::new("/")).unwrap();
    disk
}

fn try_open(disk: &MemoryDisk, config: LogConfig) -> Result<(Log, Recovery)> {
    Log::open(Arc::new(disk.clone()), FOLDER.into(), TOPIC, config, NOW)
}

fn open(disk: &MemoryDisk) -> (Log, Recovery) {
    try_open(disk, small()).unwrap()
}

/// A log of `batches` [`plain`] batches, each with its offset as its timestamp.
fn filled(batches: i64) -> (MemoryDisk, Log) {
    let disk = blank_disk();
    let (mut log, _) = open(&disk);
    for offset in 0..batches {
        log.append(&plain(offset), EPOCH).unwrap();
    }
    (disk, log)
}

fn plain(timestamp: i64) -> ValidBatch {
    let mut builder = BatchBuilder::new(Codec::None);
    builder.push(Timestamp(timestamp), None, Some(&[b'v'; 32]));
    builder.finish().unwrap()
}

fn sequenced(producer: i64, epoch: i16, sequence: i32, records: usize) -> ValidBatch {
    let mut builder =
        BatchBuilder::new(Codec::None).producer(ProducerId(producer), ProducerEpoch(epoch), sequence);
    (0..records).for_each(|_| builder.push(NOW, None, Some(&[b'v'; 32])));
    builder.finish().unwrap()
}

/// The batch as a leader would have stored it.
fn stored(batch: &ValidBatch, offset: i64, epoch: LeaderEpoch) -> Vec<u8> {
    let mut header = *batch.header();
    header.stamp(Offset(offset), epoch);
    [header.as_bytes(), &batch.body()[..]].concat()
}

fn slice(log: &Log, range: ReadRange) -> Option<FileSlice> {
    match log.read(range).unwrap() {
        Read::Nothing => None,
        Read::Slice(slice) => Some(slice),
        Read::Search(search) => search.run().unwrap(),
    }
}

fn from(offset: i64) -> ReadRange {
    ReadRange {
        from: Offset(offset),
        bound: Offset(i64::MAX),
        max_bytes: usize::MAX,
        first_batch_whole: true,
        with_aborted: true,
    }
}

fn read_all(log: &Log) -> Vec<u8> {
    let (mut all, mut next) = (Vec::new(), log.start_offset());
    while let Some(slice) = slice(log, from(next.0)) {
        let bytes = slice.read().unwrap();
        next = Batches::new(&bytes).last().unwrap().unwrap().header().next_offset();
        all.extend(bytes);
    }
    all
}

fn flush(log: &mut Log, flush: Flush) -> Result<()> {
    if let Some(job) = log.flush_job(flush)? {
        log.note_flushed(job.run()?);
    }
    Ok(())
}

fn path(name: &str) -> PathBuf {
    Path::new(FOLDER).join(name)
}

fn named(offset: i64, extension: &str) -> String {
    format!("{offset:020}.{extension}")
}

fn get(disk: &dyn Disk, name: &str) -> Vec<u8> {
    disk.read(&path(name), usize::MAX).unwrap().unwrap()
}

fn put(disk: &MemoryDisk, name: &str, content: &[u8]) {
    disk.create_folder(Path::new(FOLDER)).unwrap();
    let file = disk.open(&path(name), Open::OrCreate).unwrap();
    file.resize(0).unwrap();
    file.write_all_at(&mut [IoSlice::new(content)], 0).unwrap();
}

fn names(disk: &MemoryDisk, suffix: &str) -> Vec<String> {
    let entries = disk.list(Path::new(FOLDER)).unwrap().into_iter();
    entries.map(|entry| entry.name).filter(|name| name.ends_with(suffix)).collect()
}
