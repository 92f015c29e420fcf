use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use klamm_host::Host;
use klamm_protocol::NodeId;
use klamm_rpc::Address;
use openraft::async_runtime::WatchReceiver;
use openraft::{Config, SnapshotPolicy};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::pacer::{LEASE, Pacer};
use crate::store::{Applier, Store};
use crate::transport::peers::Peers;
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
    /// Held for a whole change of the members.
    pub changing_members: tokio::sync::Mutex<()>,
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
            changing_members: Default::default(),
        })
    }

    pub fn metrics(&self) -> Metrics {
        self.raft.metrics().borrow_watched().clone()
    }

    pub fn known_voters(&self) -> BTreeMap<NodeId, Address> {
        let mut voters: BTreeMap<_, _> =
            self.status.borrow().voters.iter().map(|voter| (voter.node_id, voter.address.clone())).collect();
        voters.extend(self.peers.newest_roster().into_iter().flat_map(|roster| roster.voters));
        voters
    }

    /// Whether the others have committed voters without this node, which its own log may never show.
    pub fn is_removed(&self, metrics: &Metrics) -> bool {
        let own = metrics.membership_config.log_id().map(|id| id.index);
        let is_learner = metrics.membership_config.membership().learner_ids().any(|id| id == metrics.id);
        self.peers.newest_roster().is_some_and(|roster| {
            let is_left_out = !roster.voters.is_empty() && !roster.voters.contains_key(&metrics.id.node);
            is_left_out && !is_learner && !metrics.state.is_leader() && Some(roster.index) >= own
        })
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
