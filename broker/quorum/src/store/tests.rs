use std::io::IoSlice;
use std::sync::Arc;

use bytes::Bytes;
use klamm_host::disk::{MemoryDisk, Open};
use klamm_host::{DiskPool, Host};
use klamm_protocol::MetadataOffset;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{EntryPayload, RaftLogReader, StorageError};

use super::backend::Backend;
use super::{Applier, Job, Store};
use crate::types::{Data, Entry, MemberId, Types, log_id};
use crate::{DeferredSnapshot, MachineError, QuorumConfig, StateMachine};

const FILE: &str = "/quorum/quorum.redb";

struct Stateless;

impl StateMachine for Stateless {
    fn apply(&mut self, _: MetadataOffset, _: Option<Bytes>) -> Result<(), MachineError> {
        Ok(())
    }

    fn snapshot(&self) -> DeferredSnapshot {
        Box::new(|| Ok("state".into()))
    }

    fn restore(&mut self, _: MetadataOffset, snapshot: Bytes) -> Result<(), MachineError> {
        assert_eq!(snapshot, "state");
        Ok(())
    }
}

/// The writer runs only when the test yields.
fn host() -> Host {
    Host { disk: Arc::new(MemoryDisk::new()), pool: DiskPool::inline(), ..Host::real() }
}

async fn open(host: &Host) -> Result<Store, String> {
    let me = MemberId::from(1);
    let config = QuorumConfig::new(me.node, me.disk, "/quorum".into(), Default::default());
    Store::open(&config, host).await.map_err(|error| error.to_string())
}

async fn append(store: &mut Store, indexes: std::ops::Range<u64>, content: &[u8]) {
    let payload = EntryPayload::Normal(Data(Bytes::copy_from_slice(content)));
    let entries = indexes.map(|index| Entry { log_id: log_id(1, index), payload: payload.clone() });
    store.append(entries, IOFlushed::noop()).await.unwrap();
}

struct Builder;

impl StoreBuilder<Types, Store, Applier> for Builder {
    async fn build(&self) -> Result<((), Store, Applier), StorageError<Types>> {
        let store = open(&host()).await.unwrap();
        Ok(((), store.clone(), Applier::new(store, Stateless, Arc::default())))
    }
}

#[tokio::test]
async fn the_store_passes_openrafts_suite() {
    Suite::test_all(Builder).await.unwrap();
}

#[tokio::test]
async fn reads_join_the_file_to_unwritten_entries_and_stop_at_a_requests_size() {
    let mut store = open(&host()).await.unwrap();
    append(&mut store, 0..4, &[0; 400_000]).await;
    store.finish(Job::Barrier).await.unwrap();
    append(&mut store, 4..8, &[0; 400_000]).await;
    assert_eq!(store.shared.ahead.lock().entries.len(), 4);
    let indexes = |entries: Vec<Entry>| entries.iter().map(|entry| entry.log_id.index).collect::<Vec<_>>();
    assert_eq!(indexes(store.try_get_log_entries(2..7).await.unwrap()), [2, 3, 4, 5, 6]);
    for start in 0..5 {
        assert_eq!(
            indexes(store.limited_get_log_entries(start, 8).await.unwrap()),
            [start, start + 1, start + 2]
        );
    }
    store.finish(Job::Barrier).await.unwrap();
    assert!(store.shared.ahead.lock().entries.is_empty());
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let host = host();
    open(&host).await.unwrap().close().await;
    let file = Backend(host.disk.open(FILE.as_ref(), Open::Existing).unwrap(), Default::default());
    let database = redb::Database::builder().create_with_backend(file).unwrap();
    let transaction = database.begin_write().unwrap();
    let state = redb::TableDefinition::<&str, &[u8]>::new("state");
    transaction.open_table(state).unwrap().insert("format", &[0, 0, 0, 2][..]).unwrap();
    transaction.commit().unwrap();
    drop(database);
    assert_eq!(
        open(&host).await.err().unwrap(),
        "quorum.redb has format 2, and this version reads only format 1"
    );
}

#[tokio::test]
async fn a_damaged_file_is_refused_rather_than_taken_for_blank() {
    for damage in ["emptied", "cut short", "header overwritten", "entry changed"] {
        let host = host();
        let mut store = open(&host).await.unwrap();
        append(&mut store, 0..1, b"a marked entry").await;
        store.close().await;
        let content = host.disk.read(FILE.as_ref(), usize::MAX).unwrap().unwrap();
        let entry = content.windows(6).position(|bytes| bytes == b"marked").unwrap() as u64;
        let file = host.disk.open(FILE.as_ref(), Open::Existing).unwrap();
        match damage {
            "emptied" => file.resize(0),
            "cut short" => file.resize(entry),
            "header overwritten" => file.write_all_at(&mut [IoSlice::new(&[0; 512])], 0),
            _ => file.write_all_at(&mut [IoSlice::new(b"p")], entry),
        }
        .unwrap();
        assert!(open(&host).await.is_err_and(|error| error.starts_with("quorum.redb")), "{damage}");
    }
}
