use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use klamm_host::Host;
use openraft::async_runtime::WatchReceiver;
use openraft::{Config, SnapshotPolicy};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::pacer::{LEASE, Pacer};
use crate::peers::Peers;
use crate::store::{Applier, Store};
use crate::types::{Metrics, Raft};
use crate::{QuorumConfig, QuorumError, StateMachine, Status};

/// What the handle, the service and the background tasks of one quorum share.
pub struct Node {
    pub config: QuorumConfig,
    pub host: Host,
    pub raft: Raft,
    pub store: Store,
    pub peers: Peers,
    pub status: watch::Sender<Status>,
    /// The bytes applied since the last snapshot.
    pub growth: Arc<AtomicU64>,
    pub pacer: Mutex<Pacer>,
    /// Tells the driver that the pacer has news.
    pub news: Notify,
}

impl Node {
    pub async fn load(
        config: QuorumConfig,
        host: Host,
        machine: impl StateMachine,
    ) -> Result<Node, QuorumError> {
        let failed = |cause: String| QuorumError::Load { folder: config.folder.clone(), cause };
        let store = Store::open(&config, &host).await.map_err(|error| failed(error.to_string()))?;
        let peers = Peers::new(&config, &host, store.clone());
        let growth = Arc::default();
        let applier = Applier::new(store.clone(), machine, Arc::clone(&growth));
        let starting = Raft::new(store.member(), raft_config(&config), peers.clone(), store.clone(), applier);
        let loaded = async {
            let raft = starting.await?;
            // The first answer also means that the metrics show what was loaded.
            let term = raft.with_raft_state(|state| state.vote_ref().leader_id.term).await?;
            Ok::<_, openraft::errors::Fatal<_>>((raft, term))
        };
        let (raft, term) = match loaded.await {
            Ok(loaded) => loaded,
            Err(error) => {
                store.close().await;
                return Err(failed(error.to_string()));
            }
        };
        let pacer = Mutex::new(Pacer::new(term, host.random.fork()));
        Ok(Node {
            config,
            host,
            raft,
            store,
            peers,
            status: Default::default(),
            growth,
            pacer,
            news: Notify::new(),
        })
    }

    pub fn metrics(&self) -> Metrics {
        self.raft.metrics().borrow_watched().clone()
    }

    pub fn tell_pacer(&self, tell: impl FnOnce(&mut Pacer)) {
        tell(&mut self.pacer.lock());
        self.news.notify_one();
    }

    /// Resolves when the status meets the condition.
    pub async fn until(&self, condition: impl FnMut(&Status) -> bool) {
        // The sender lives in `self`, so the wait cannot fail.
        let _ = self.status.subscribe().wait_for(condition).await;
    }
}

fn raft_config(config: &QuorumConfig) -> Arc<Config> {
    let lease = LEASE.as_millis() as u64;
    Arc::new(Config {
        // With the pacer in charge, these three are only the timeouts of a heartbeat and of a vote
        // request, and the lease.
        enable_tick: false,
        heartbeat_interval: lease / 2,
        election_timeout_min: lease - 1,
        election_timeout_max: lease,
        enable_pre_vote: Some(true),
        // A leader may commit an entry on its followers before its own disk has it. If it crashed then
        // and resumed in the same term, it would give that entry's id to another.
        enable_leader_restore: Some(false),
        // Otherwise a follower that was restored from a backup makes the leader panic.
        allow_log_reversion: Some(true),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(config.snapshot_after_entries.max(1)),
        max_in_snapshot_log_to_keep: config.snapshot_after_entries / 10,
        backoff: "25ms ...250ms".to_owned(),
        api_channel_size: Some(1024),
        ..Config::default()
    })
}
