//! The user's state machine as openraft's, with its snapshots in the store.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use parking_lot::Mutex;

use super::Store;
use super::file::{Change, QuorumFile};
use crate::types::{LogId, Snapshot, SnapshotMeta, StoredMembership, Types, offset};
use crate::{DeferredSnapshot, StateMachine};

pub struct Applier {
    store: Store,
    /// Never locked: it only spares the machine from being `Sync`.
    machine: Mutex<Box<dyn StateMachine>>,
    applied: SnapshotMeta,
    /// The bytes applied since the last snapshot.
    growth: Arc<AtomicU64>,
}

impl Applier {
    pub fn new(store: Store, machine: impl StateMachine, growth: Arc<AtomicU64>) -> Applier {
        Applier { store, machine: Mutex::new(Box::new(machine)), applied: SnapshotMeta::default(), growth }
    }
}

impl RaftStateMachine<Types> for Applier {
    type SnapshotData = Bytes;
    type SnapshotBuilder = TakenSnapshot;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        Ok((self.applied.last_log_id, self.applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            // A long replay must leave room for heartbeats, and one entry can take milliseconds.
            tokio::task::yield_now().await;
            let data = match entry.payload {
                EntryPayload::Blank => None,
                EntryPayload::Normal(data) => Some(data.0),
                EntryPayload::Membership(membership) => {
                    self.applied.last_membership = StoredMembership::new(Some(entry.log_id), membership);
                    None
                }
            };
            self.growth.fetch_add(data.as_ref().map_or(0, |data| data.len() as u64), Ordering::Relaxed);
            let offset = offset(&entry.log_id);
            let applied = self.machine.get_mut().apply(offset, data);
            applied.map_err(|error| io::Error::other(format!("cannot apply offset {offset}: {error}")))?;
            self.applied.last_log_id = Some(entry.log_id);
            if let Some(responder) = responder {
                responder.send(());
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> TakenSnapshot {
        self.growth.store(0, Ordering::Relaxed);
        let encode = Mutex::new(Some(self.machine.get_mut().snapshot()));
        TakenSnapshot { store: self.store.clone(), meta: self.applied.clone(), encode }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, content: Bytes) -> io::Result<()> {
        // Restoring comes first, so that a snapshot that this version cannot read is never stored.
        if let Some(offset) = meta.last_log_id.as_ref().map(offset) {
            self.machine.get_mut().restore(offset, content.clone()).map_err(|error| {
                io::Error::other(format!("cannot restore the snapshot at offset {offset}: {error}"))
            })?;
        }
        self.applied = meta.clone();
        self.growth.store(0, Ordering::Relaxed);
        self.store.write(Change::Snapshot(Box::new(Snapshot { meta: meta.clone(), snapshot: content }))).await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        self.store.shared.with_file(QuorumFile::snapshot).await
    }
}

pub struct TakenSnapshot {
    store: Store,
    meta: SnapshotMeta,
    /// Never locked, like the machine.
    encode: Mutex<Option<DeferredSnapshot>>,
}

impl RaftSnapshotBuilder<Types> for TakenSnapshot {
    type SnapshotData = Bytes;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let encode =
            self.encode.get_mut().take().ok_or_else(|| io::Error::other("a snapshot is built once"))?;
        let content = self.store.shared.host.pool.run(encode).await;
        let content =
            content.map_err(|error| io::Error::other(format!("cannot take a snapshot: {error}")))?;
        let snapshot = Snapshot { meta: self.meta.clone(), snapshot: content };
        self.store.write(Change::Snapshot(Box::new(snapshot.clone()))).await?;
        Ok(snapshot)
    }
}
