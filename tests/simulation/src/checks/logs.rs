//! Reads replicas' logs straight from their disks.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use klamm_host::disk::Disk;
use klamm_metadata::Image;
use klamm_protocol::record::{Batch, Batches, InflateBuffer};
use klamm_protocol::{Offset, ProducerId};

use super::{Account, Ledger, RecordId, Source, Violation, partition_of};
use crate::disk::DATA_FOLDER;
use crate::machine::Machine;

#[derive(Clone, Copy)]
pub struct Entry {
    pub offset: Offset,
    pub id: RecordId,
    pub producer: ProducerId,
}

/// A replica that may be elected must hold the last committed record. Logs that agree there agree before it.
pub fn audit(machine: &Machine, image: &Image, ledger: &Ledger) -> Result<(), Violation> {
    // Reading would burn a doomed node's fuse.
    if !machine.is_registered() || machine.life.as_ref().is_some_and(|life| life.doom.is_some()) {
        return Ok(());
    }
    ledger.accounts.iter().try_for_each(|account| audit_topic(machine, image, account))
}

/// With `flush.messages=1`, such a replica must hold that record even after a power cut.
pub fn audit_after_power_cut(machine: &Machine, image: &Image, ledger: &Ledger) -> Result<(), Violation> {
    let mut flushed = ledger.accounts.iter().filter(|account| account.topic.flushes);
    let outcome = flushed.try_for_each(|account| audit_topic(machine, image, account));
    outcome.map_err(|Violation(symptom)| Violation(format!("after a power cut, {symptom}")))
}

fn audit_topic(machine: &Machine, image: &Image, account: &Account) -> Result<(), Violation> {
    let (node, topic) = (machine.id(), &account.topic.name);
    if let Some(partition) = partition_of(image, topic).filter(|_| !account.is_beyond_promise)
        && (partition.isr.contains(&node) || partition.elr.contains(&node))
        && let Some((&offset, &id)) = account.committed.last_key_value()
    {
        let found = record_at(&machine.disk, topic, offset);
        if found.as_ref().ok() != Some(&Some(id)) {
            return Err(Violation(format!(
                "{topic}: node {node} may be elected, but has {found:?} for the committed {id:?} \
                 at offset {offset}; {partition:?}"
            )));
        }
    }
    Ok(())
}

/// The log's segments, end to end. `None` if the disk has no such log.
pub fn whole_log(disk: &dyn Disk, topic: &str) -> io::Result<Option<Vec<u8>>> {
    let segments = match segments(disk, topic) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        listed => listed?,
    };
    let contents = segments.iter().map(|(_, path)| read(disk, path));
    Ok(Some(contents.collect::<io::Result<Vec<_>>>()?.concat()))
}

pub fn records_in(batches: &[u8]) -> io::Result<Vec<Entry>> {
    let mut records = Vec::new();
    for batch in Batches::new(batches) {
        records.extend(records_of(batch.map_err(io::Error::other)?)?);
    }
    Ok(records)
}

fn records_of(batch: Batch<'_>) -> io::Result<Vec<Entry>> {
    batch.verify_crc().map_err(io::Error::other)?;
    let (is_control, producer) = (batch.header().is_control(), batch.header().producer_id());
    let mut buffer = InflateBuffer::default();
    let records = batch.records(&mut buffer).map_err(io::Error::other)?.map(|record| {
        let record = record.map_err(io::Error::other)?;
        let marker = |source| Some(RecordId { source, serial: record.offset.0 as u32 });
        let id = match (is_control, record.key) {
            (true, Some([0, 0, 0, 0])) => marker(Source::AbortMarker),
            (true, Some([0, 0, 0, 1])) => marker(Source::CommitMarker),
            _ => record.value.and_then(RecordId::from_bytes),
        };
        Ok(Entry { offset: record.offset, id: id.ok_or(ErrorKind::InvalidData)?, producer })
    });
    records.collect()
}

fn record_at(disk: &dyn Disk, topic: &str, offset: Offset) -> io::Result<Option<RecordId>> {
    let segments = segments(disk, topic)?;
    let Some((_, path)) = segments.iter().rfind(|(base, _)| *base <= offset) else { return Ok(None) };
    let bytes = read(disk, path)?;
    let mut batches = Batches::new(&bytes).map_while(Result::ok);
    let Some(batch) = batches.find(|batch| batch.header().last_offset() >= offset) else { return Ok(None) };
    Ok(records_of(batch)?.into_iter().find(|entry| entry.offset == offset).map(|entry| entry.id))
}

fn segments(disk: &dyn Disk, topic: &str) -> io::Result<Vec<(Offset, PathBuf)>> {
    let folder = Path::new(DATA_FOLDER).join(format!("{topic}-0"));
    let segment = |name: &str| Some((Offset(name.strip_suffix(".log")?.parse().ok()?), folder.join(name)));
    Ok(disk.list(&folder)?.iter().filter_map(|entry| segment(&entry.name)).collect())
}

fn read(disk: &dyn Disk, path: &Path) -> io::Result<Vec<u8>> {
    disk.read(path, usize::MAX)?.ok_or(ErrorKind::NotFound.into())
}
