//! The quorum's one file: a redb database of protobuf messages. Every call here blocks.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use klamm_host::disk::{Disk, Open};
use klamm_rpc::raft as proto;
use prost::Message;
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

use super::backend::{Backend, Faults};
use crate::membership::roster::Lineage;
use crate::transport::wire::{self, Malformed, Wire};
use crate::types::{Entry, LogId, MemberId, Snapshot, Vote};

const FILE_NAME: &str = "quorum.redb";
const FORMAT_VERSION: u32 = 1;
const CACHE_BYTES: usize = 256 << 10;
/// Fits one of redb's 64 KiB pages, whose sizes are powers of two.
const CHUNK_BYTES: usize = 63 << 10;

const STATE: TableDefinition<&str, &[u8]> = TableDefinition::new("state");
/// Entries by index.
const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("log");
/// The snapshot's content, by chunk number.
const SNAPSHOT: TableDefinition<u64, &[u8]> = TableDefinition::new("snapshot");

const FORMAT: &str = "format";
const MEMBER: &str = "member";
const CLUSTER: &str = "cluster";
const GENERATION: &str = "generation";
const VOTE: &str = "vote";
const PURGED: &str = "purged";
const SNAPSHOT_HEAD: &str = "snapshot";

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{FILE_NAME} has format {0}, and this version reads only format {FORMAT_VERSION}")]
    Format(u32),
    #[error("{FILE_NAME} is damaged: {0}")]
    Damaged(#[from] Malformed),
    #[error("{FILE_NAME}: {0}")]
    Database(Box<redb::Error>),
}

macro_rules! database_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for FileError {
            fn from(error: $error) -> FileError {
                FileError::Database(Box::new(error.into()))
            }
        }
    )*};
}

database_errors!(
    io::Error,
    redb::CommitError,
    redb::DatabaseError,
    redb::StorageError,
    redb::TableError,
    redb::TransactionError
);

pub enum Change {
    Vote(Vote),
    Append(Vec<Entry>),
    /// Removes the entries from this index on.
    Truncate(u64),
    /// Removes the entries up to and including this one.
    Purge(LogId),
    /// Has no effect unless it is newer than the stored one.
    Snapshot(Box<Snapshot>),
}

pub struct QuorumFile(Database);

impl QuorumFile {
    /// Opens the file, or creates it as that of `member`.
    pub fn open(
        disk: &dyn Disk,
        folder: &Path,
        member: MemberId,
        faults: &Arc<Faults>,
    ) -> Result<QuorumFile, FileError> {
        let path = folder.join(FILE_NAME);
        let file = match disk.open(&path, Open::Existing) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                QuorumFile::create(disk, folder, member, faults)?;
                disk.open(&path, Open::Existing)?
            }
            opened => opened?,
        };
        if file.size()? == 0 {
            return Err(Malformed("file: it is empty").into());
        }
        // A process that died before its last sync left changes that a power cut could still undo.
        file.sync()?;
        disk.sync_folder(folder)?;
        if let Some(parent) = folder.parent().filter(|parent| !parent.as_os_str().is_empty()) {
            disk.sync_folder(parent)?;
        }
        let file = QuorumFile(
            Database::builder()
                .set_cache_size(CACHE_BYTES)
                .set_check_integrity_on_open(true)
                .create_with_backend(Backend(file, Arc::clone(faults)))?,
        );
        let format = file.state(FORMAT)?.and_then(|bytes| bytes[..].try_into().ok()).map(u32::from_be_bytes);
        match format.ok_or(Malformed("format version"))? {
            FORMAT_VERSION => Ok(file),
            other => Err(FileError::Format(other)),
        }
    }

    pub fn exists(disk: &dyn Disk, folder: &Path) -> bool {
        !disk
            .open(&folder.join(FILE_NAME), Open::Existing)
            .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    /// Keeps a closed file under another name, so that the next start is blank.
    pub fn set_aside(disk: &dyn Disk, folder: &Path, member: MemberId) -> io::Result<()> {
        let path = folder.join(FILE_NAME);
        disk.rename(&path, &path.with_added_extension(format!("superseded-{:x}", member.file)))?;
        disk.sync_folder(folder)
    }

    /// Builds the file under another name, so that a crash never leaves half of one.
    fn create(
        disk: &dyn Disk,
        folder: &Path,
        member: MemberId,
        faults: &Arc<Faults>,
    ) -> Result<(), FileError> {
        let path = folder.join(FILE_NAME);
        let staged = path.with_added_extension("tmp");
        disk.create_folder(folder)?;
        let file = disk.open(&staged, Open::OrCreate)?;
        file.resize(0)?;
        let database = Database::builder()
            .set_cache_size(CACHE_BYTES)
            .create_with_backend(Backend(file, Arc::clone(faults)))?;
        let transaction = database.begin_write()?;
        {
            transaction.open_table(LOG)?;
            transaction.open_table(SNAPSHOT)?;
            let mut state = transaction.open_table(STATE)?;
            state.insert(FORMAT, &FORMAT_VERSION.to_be_bytes()[..])?;
            state.insert(MEMBER, &encode(&member)[..])?;
        }
        transaction.commit()?;
        database.close()?;
        Ok(disk.rename(&staged, &path)?)
    }

    pub fn member(&self) -> Result<MemberId, FileError> {
        Ok(decode(&self.state(MEMBER)?.ok_or(Malformed(MemberId::NAME))?)?)
    }

    pub fn lineage(&self) -> Result<Option<Lineage>, FileError> {
        let Some(cluster_id) = self.state(CLUSTER)? else { return Ok(None) };
        let generation = self.state(GENERATION)?.and_then(|bytes| bytes[..].try_into().ok());
        let generation = generation.map(u64::from_be_bytes).ok_or(Malformed("generation"))?;
        Ok(Some(wire::lineage(cluster_id, generation)?))
    }

    pub fn vote(&self) -> Result<Option<Vote>, FileError> {
        Ok(self.state(VOTE)?.map(|bytes| decode(&bytes)).transpose()?)
    }

    pub fn purged(&self) -> Result<Option<LogId>, FileError> {
        Ok(self.state(PURGED)?.map(|bytes| decode(&bytes)).transpose()?)
    }

    pub fn last_entry(&self) -> Result<Option<Entry>, FileError> {
        let log = self.0.begin_read()?.open_table(LOG)?;
        Ok(log.last()?.map(|(_, bytes)| decode(bytes.value())).transpose()?)
    }

    /// Stops after the entry that reaches `byte_limit`.
    pub fn entries(&self, indexes: Range<u64>, byte_limit: usize) -> Result<Vec<Entry>, FileError> {
        let log = self.0.begin_read()?.open_table(LOG)?;
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for row in log.range(indexes)? {
            let (_, stored) = row?;
            entries.push(decode(stored.value())?);
            bytes += stored.value().len();
            if bytes >= byte_limit {
                break;
            }
        }
        Ok(entries)
    }

    pub fn snapshot(&self) -> Result<Option<Snapshot>, FileError> {
        let transaction = self.0.begin_read()?;
        let Some(head) = snapshot_head(&transaction.open_table(STATE)?)? else { return Ok(None) };
        let mut content = Vec::new();
        for row in transaction.open_table(SNAPSHOT)?.iter()? {
            content.extend_from_slice(row?.1.value());
        }
        Ok(Some(wire::snapshot(head, content.into())?))
    }

    /// Makes all the changes durable, or none.
    pub fn write(&self, changes: &[Change], lineage: Option<Lineage>) -> Result<(), FileError> {
        let transaction = self.0.begin_write()?;
        {
            let mut state = transaction.open_table(STATE)?;
            let mut log = transaction.open_table(LOG)?;
            for change in changes {
                match change {
                    Change::Vote(vote) => {
                        state.insert(VOTE, &encode(vote)[..])?;
                    }
                    Change::Append(entries) => {
                        for entry in entries {
                            log.insert(entry.log_id.index, &encode(entry)[..])?;
                        }
                    }
                    Change::Truncate(first) => log.retain_in(*first.., |_, _| false)?,
                    Change::Purge(last) => {
                        log.retain_in(..=last.index, |_, _| false)?;
                        state.insert(PURGED, &encode(last)[..])?;
                    }
                    Change::Snapshot(snapshot) => {
                        if let Some(stored) = snapshot_head(&state)?
                            && wire::optional::<LogId>(stored.last)? >= snapshot.meta.last_log_id
                        {
                            continue;
                        }
                        state.insert(SNAPSHOT_HEAD, &wire::snapshot_head(snapshot).encode_to_vec()[..])?;
                        transaction.delete_table(SNAPSHOT)?;
                        let mut chunks = transaction.open_table(SNAPSHOT)?;
                        for (number, chunk) in (0..).zip(snapshot.snapshot.chunks(CHUNK_BYTES)) {
                            chunks.insert(number, chunk)?;
                        }
                    }
                }
            }
            // A node belongs to a cluster from the moment that it holds some of its log, and no sooner.
            let holds_log =
                changes.iter().any(|change| matches!(change, Change::Append(_) | Change::Snapshot(_)));
            if holds_log && let Some(Lineage { cluster_id, generation }) = lineage {
                state.insert(CLUSTER, &cluster_id.0[..])?;
                state.insert(GENERATION, &generation.0.to_be_bytes()[..])?;
            }
        }
        Ok(transaction.commit()?)
    }

    fn state(&self, key: &str) -> Result<Option<Bytes>, FileError> {
        let state = self.0.begin_read()?.open_table(STATE)?;
        Ok(state.get(key)?.map(|bytes| Bytes::copy_from_slice(bytes.value())))
    }
}

fn snapshot_head(
    state: &impl ReadableTable<&'static str, &'static [u8]>,
) -> Result<Option<proto::SnapshotHead>, FileError> {
    let head = state.get(SNAPSHOT_HEAD)?.map(|bytes| proto::SnapshotHead::decode(bytes.value()));
    Ok(head.transpose().map_err(|_| Malformed("snapshot"))?)
}

fn encode<T: Wire<Message: Message>>(value: &T) -> Vec<u8> {
    value.to_message().encode_to_vec()
}

fn decode<T: Wire<Message: Message + Default>>(bytes: &[u8]) -> Result<T, Malformed> {
    T::from_message(T::Message::decode(bytes).map_err(|_| Malformed(T::NAME))?)
}
