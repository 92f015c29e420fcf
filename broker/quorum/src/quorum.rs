use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_host::Host;
use klamm_protocol::{ClusterId, DiskId, MetadataOffset, NodeId};
use klamm_rpc::Address;
use openraft::async_runtime::WatchReceiver;
use openraft::raft::ClientWriteResult;
use openraft::{Instant as _, ReadPolicy, TokioInstant};
use tokio::sync::{Mutex, oneshot, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use crate::membership::voters::{self, Removal};
use crate::node::Node;
use crate::transport::service;
use crate::types::{Callback, Data, MemberId, Metrics, Types, offset};
use crate::{
    Newcomer, QuorumConfig, QuorumError, QuorumService, StateMachine, Status, Term, VoterError, driver,
    report,
};

/// Leaves room in a message for the smaller entries that travel with it.
pub const MAX_ENTRY_BYTES: usize = klamm_rpc::MAX_MESSAGE_BYTES / 2;

/// How long a hand-over waits for a successor to be ready, and then for it to win.
const HAND_OVER_WAIT: Duration = Duration::from_secs(1);

/// This node's part in the quorum. It stops when the last clone is dropped.
#[derive(Clone)]
pub struct Quorum(Arc<Handle>);

struct Handle {
    node: Arc<Node>,
    /// Lets one proposal at a time into the log.
    turn: Mutex<()>,
    stop: CancellationToken,
    stopped: CancellationToken,
    _stop_when_dropped: DropGuard,
}

impl Quorum {
    /// Restores `machine` from the stored snapshot and starts work on the current runtime, without
    /// waiting for any peer. The entries after the snapshot are applied once there is a leader.
    pub async fn start(
        config: QuorumConfig,
        host: Host,
        machine: impl StateMachine,
    ) -> Result<Quorum, QuorumError> {
        let node = Arc::new(Node::load(config, host, machine).await?);
        report::publish(&node, &node.metrics(), node.host.clock.now());
        let (stop, stopped) = (CancellationToken::new(), CancellationToken::new());
        let driving = {
            let (node, stop, stopped) = (Arc::clone(&node), stop.clone(), stopped.clone().drop_guard());
            async move {
                driver::run(&node, stop).await;
                drop(stopped);
            }
        };
        tokio::spawn(driving.in_current_span());
        let _stop_when_dropped = stop.clone().drop_guard();
        Ok(Quorum(Arc::new(Handle { node, turn: Mutex::new(()), stop, stopped, _stop_when_dropped })))
    }

    pub fn service(&self) -> QuorumService {
        service::new(Arc::clone(&self.0.node))
    }

    pub fn status(&self) -> watch::Receiver<Status> {
        self.0.node.status.subscribe()
    }

    /// Puts an entry into the log, if this node is still active in the `term` in which it was decided, and
    /// waits for it to be committed and applied.
    ///
    /// Entries keep the order of these calls, and none is committed unless all the earlier ones of its
    /// term are, so one may build on another. [`QuorumError::NotLeader`] means that the term is over.
    pub async fn propose(&self, term: Term, entry: Bytes) -> Result<MetadataOffset, QuorumError> {
        if entry.len() > MAX_ENTRY_BYTES {
            return Err(QuorumError::TooLarge(entry.len()));
        }
        let node = &self.0.node;
        let turn = self.0.turn.lock().await;
        // openraft refuses an entry while its lease has lapsed, and may take the next. This round trip
        // lets a refusal of the last entry end the term before this one is sent.
        self.while_active(term, node.raft.with_raft_state(|_| ()))
            .await?
            .map_err(|_| QuorumError::Stopped)?;
        self.check_active(term)?;

        let (reply, outcome) = oneshot::channel();
        let refuser = Arc::downgrade(node);
        let callback = Callback(Box::new(move |result: ClientWriteResult<Types>| match result {
            Ok(applied) => drop(reply.send(offset(&applied.log_id))),
            Err(_) => refuser.upgrade().iter().for_each(|node| node.tell_pacer(|pacer| pacer.resign(term.0))),
        }));
        let writing = node.raft.write(Data(entry)).with_leader(term.0).responder(callback);
        writing.await.map_err(|_| QuorumError::Stopped)?;
        drop(turn);
        tokio::select! {
            biased;
            Ok(offset) = outcome => Ok(offset),
            () = node.until(|status| status.active_term() != Some(term)) => Err(why_inactive(&self.0.stop)),
        }
    }

    /// Succeeds if a majority still follows this node in `term` after the call began, and once the state
    /// machine has all that was committed by then.
    pub async fn confirm_leadership(&self, term: Term) -> Result<(), QuorumError> {
        let confirming = self.0.node.raft.ensure_linearizable(ReadPolicy::ReadIndex);
        match self.while_active(term, confirming).await? {
            Ok(read) if read.log_id().leader_id.term == term.0 => Ok(()),
            _ => Err(why_inactive(&self.0.stop)),
        }
    }

    /// If this node leads, finishes its proposals and makes another voter lead. Takes at most two seconds.
    ///
    /// With no voter fit to take over, this node stays the leader. If the one chosen fails to win, this
    /// node steps down all the same. Both give [`QuorumError::NoSuccessor`].
    pub async fn hand_over(&self) -> Result<(), QuorumError> {
        let node = &self.0.node;
        let metrics = node.metrics();
        if !metrics.state.is_leader() {
            return Ok(());
        }
        if metrics.membership_config.voter_ids().eq([metrics.id]) {
            return Err(QuorumError::NoSuccessor);
        }
        let term = metrics.current_term;
        let choosing = async { Some((self.0.turn.lock().await, choose_successor(node).await?)) };
        let chosen = tokio::time::timeout(HAND_OVER_WAIT, choosing).await;
        let (_turn, successor) = chosen.ok().flatten().ok_or(QuorumError::NoSuccessor)?;
        tracing::info!(successor = %successor.node, "handing over the lead of the metadata quorum");
        let replaced = async {
            node.raft.trigger().transfer_leader(successor).await.map_err(|_| QuorumError::Stopped)?;
            node.until(|status| status.term.0 > term && status.leader.is_some()).await;
            Ok(())
        };
        let outcome = tokio::time::timeout(HAND_OVER_WAIT, replaced).await;
        node.tell_pacer(|pacer| pacer.resign(term));
        outcome.unwrap_or(Err(QuorumError::NoSuccessor))
    }

    /// Gives a node a vote, once it has copied the log, for which it has `patience`.
    pub async fn add_voter(
        &self,
        term: Term,
        newcomer: Newcomer,
        patience: Duration,
    ) -> Result<(), VoterError> {
        self.while_active(term, voters::add(&self.0.node, newcomer, patience)).await?
    }

    /// Asked to remove itself, the leader hands over and gives [`QuorumError::NotLeader`].
    pub async fn remove_voter(
        &self,
        term: Term,
        id: NodeId,
        disk_id: Option<DiskId>,
    ) -> Result<(), VoterError> {
        match self.while_active(term, voters::remove(&self.0.node, id, disk_id)).await?? {
            Removal::Done => Ok(()),
            Removal::OfTheLeader => {
                Err(self.hand_over().await.err().unwrap_or(QuorumError::NotLeader).into())
            }
        }
    }

    /// Whom to ask for the leader. A node that is no member knows only what it has been told.
    pub fn known_voters(&self) -> BTreeMap<NodeId, Address> {
        self.0.node.known_voters()
    }

    /// Notes that a living cluster expects a voter here, so that a blank node founds no other.
    pub fn called_by(&self, cluster_id: ClusterId) {
        self.0.node.peers.called_by(cluster_id);
    }

    /// Stops, and returns once the quorum's file is closed. It does not hand over first.
    pub async fn shutdown(&self) {
        self.0.stop.cancel();
        self.0.stopped.cancelled().await;
    }

    fn check_active(&self, term: Term) -> Result<(), QuorumError> {
        let node = &self.0.node;
        let is_shown_active = node.status.borrow().active_term() == Some(term);
        if is_shown_active && !node.pacer.lock().has_resigned(term.0) {
            Ok(())
        } else {
            Err(why_inactive(&self.0.stop))
        }
    }

    async fn while_active<T>(&self, term: Term, work: impl Future<Output = T>) -> Result<T, QuorumError> {
        tokio::select! {
            biased;
            () = self.0.node.until(|status| status.active_term() != Some(term)) => Err(why_inactive(&self.0.stop)),
            output = work => Ok(output),
        }
    }
}

fn why_inactive(stop: &CancellationToken) -> QuorumError {
    if stop.is_cancelled() { QuorumError::Stopped } else { QuorumError::NotLeader }
}

/// Waits until the log is applied, and a voter has all of it and has shown anew that it lives.
async fn choose_successor(node: &Node) -> Option<MemberId> {
    let asked_at = TokioInstant::now();
    let last = node.raft.with_raft_state(|state| state.log_ids.last().copied()).await.ok()?;
    node.raft.trigger().heartbeat().await.ok()?;
    let successor = |metrics: &Metrics| {
        let (matched, answered) = (metrics.replication.as_ref()?, metrics.heartbeat.as_ref()?);
        let has_log = |id: &MemberId| matched.get(id).is_some_and(|matched| *matched >= last);
        let lives = |id: &MemberId| answered.get(id).copied().flatten().is_some_and(|at| *at >= asked_at);
        let mut voters = metrics.membership_config.voter_ids();
        voters
            .find(|id| *id != metrics.id && has_log(id) && lives(id))
            .filter(|_| metrics.last_applied >= last)
    };
    let mut changes = node.raft.metrics();
    loop {
        if let Some(successor) = successor(&changes.borrow_watched()) {
            return Some(successor);
        }
        changes.changed().await.ok()?;
    }
}
