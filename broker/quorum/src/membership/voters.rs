//! Adds and removes one voter at a time.
//!
//! A caller may give up at any step: [`crate::membership::rejoin`] ends a change that is half made, and drops a
//! learner that nobody waits for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_protocol::{DiskId, NodeId};
use klamm_rpc::Address;
use openraft::async_runtime::WatchReceiver;
use openraft::{ChangeMembers, Instant as _, TokioInstant};
use tokio::sync::MutexGuard;
use tokio::time::timeout;

use crate::node::Node;
use crate::types::{MemberId, Metrics};
use crate::{QuorumError, VoterError};

/// How long a voter has to show that it lives.
const ROLL_CALL: Duration = Duration::from_secs(2);
/// Outlasts a step of the leader's own tidying.
const WAIT_FOR_TURN: Duration = Duration::from_secs(1);

/// A node that is to vote.
#[derive(Clone, Debug)]
pub struct Newcomer {
    pub node_id: NodeId,
    pub address: Address,
    /// If given, the node must have this disk.
    pub disk_id: Option<DiskId>,
}

pub enum Removal {
    Done,
    /// It is safe, but for another leader to do.
    OfTheLeader,
}

pub async fn add(node: &Node, newcomer: Newcomer, patience: Duration) -> Result<(), VoterError> {
    let (_turn, mut voters) = begin(node).await?;
    if voters.iter().any(|voter| voter.node == newcomer.node_id) {
        return Err(VoterError::AlreadyVoter(newcomer.node_id));
    }
    let member = identify(node, &newcomer).await?;
    tracing::info!(node = %member.node, address = %newcomer.address, "a new voter is catching up");
    change(node, ChangeMembers::SetNodes(BTreeMap::from([(member, newcomer.address)]))).await?;
    let goal = node.metrics().last_applied;
    let has_caught_up =
        |metrics: &Metrics| metrics.replication.as_ref().and_then(|matched| *matched.get(&member)?) >= goal;
    timeout(patience, until(node, has_caught_up)).await.map_err(|_| VoterError::Behind(member.node))??;
    voters.insert(member);
    check_live_majority(node, &voters).await?;
    change(node, ChangeMembers::ReplaceAllVoters(voters)).await?;
    tracing::info!(node = %member.node, "added a voter");
    Ok(())
}

pub async fn remove(node: &Node, id: NodeId, disk_id: Option<DiskId>) -> Result<Removal, VoterError> {
    let (_turn, mut voters) = begin(node).await?;
    let is_it = |voter: &MemberId| voter.node == id && disk_id.is_none_or(|disk| disk == voter.disk);
    let leaving = voters.iter().copied().find(is_it).ok_or(VoterError::NotAVoter(id))?;
    voters.remove(&leaving);
    if voters.is_empty() {
        return Err(VoterError::LastVoter(id));
    }
    check_live_majority(node, &voters).await?;
    if leaving == node.store.member() {
        return Ok(Removal::OfTheLeader);
    }
    change(node, ChangeMembers::ReplaceAllVoters(voters)).await?;
    tracing::info!(node = %id, "removed a voter");
    Ok(Removal::Done)
}

async fn begin(node: &Node) -> Result<(MutexGuard<'_, ()>, BTreeSet<MemberId>), VoterError> {
    let turn = timeout(WAIT_FOR_TURN, node.changing_members.lock()).await.map_err(|_| VoterError::Busy)?;
    let sets = node
        .raft
        .with_raft_state(|state| state.membership_state.effective().membership().get_joint_config().clone());
    let sets = sets.await.map_err(|_| QuorumError::Stopped)?;
    let [voters] = <[_; 1]>::try_from(sets).map_err(|_| VoterError::Busy)?;
    Ok((turn, voters))
}

async fn identify(node: &Node, newcomer: &Newcomer) -> Result<MemberId, VoterError> {
    let Newcomer { node_id, address, disk_id } = newcomer;
    let unfit = |reason: String| VoterError::Unfit { node: *node_id, address: address.clone(), reason };
    let identity = node.peers.probe(address).await.map_err(|status| VoterError::Unreachable {
        node: *node_id,
        address: address.clone(),
        cause: status.message().to_owned(),
    })?;
    let member = identity.member;
    if member.node != *node_id {
        return Err(unfit(format!("says that it is node {}", member.node)));
    }
    identity.check_cluster(node.store.cluster_id()).map_err(unfit)?;
    if identity.lineage.is_some_and(|theirs| Some(theirs) != node.store.lineage()) {
        return Err(unfit("holds metadata from before the quorum was rebuilt; restart it".to_owned()));
    }
    if let Some(expected) = disk_id.filter(|expected| *expected != member.disk) {
        return Err(unfit(format!("has directory id {}, not {expected}", member.disk)));
    }
    // The configured address is the one that would be called.
    if let Some(listed) = node.peers.address(member, None).filter(|listed| listed != address)
        && !node.peers.probe(&listed).await.is_ok_and(|there| there.member == member)
    {
        return Err(unfit(format!("is listed at {listed} in the leader's controller.quorum.voters")));
    }
    Ok(member)
}

/// Fails unless most of `voters` answer from now on.
async fn check_live_majority(node: &Node, voters: &BTreeSet<MemberId>) -> Result<(), VoterError> {
    let asked_at = TokioInstant::now();
    node.raft.trigger().heartbeat().await.map_err(|_| QuorumError::Stopped)?;
    let silent = |metrics: &Metrics| -> Vec<i32> {
        let answered = |id: &MemberId| metrics.heartbeat.as_ref().and_then(|answers| *answers.get(id)?);
        let lives = |id: &MemberId| *id == metrics.id || answered(id).is_some_and(|at| *at >= asked_at);
        voters.iter().filter(|id| !lives(id)).map(|id| id.node.0).collect()
    };
    let waiting = timeout(ROLL_CALL, until(node, |metrics| silent(metrics).len() * 2 < voters.len()));
    waiting.await.map_err(|_| VoterError::NoMajority { silent: silent(&node.metrics()) })?
}

async fn until(node: &Node, holds: impl Fn(&Metrics) -> bool) -> Result<(), VoterError> {
    let mut changes = node.raft.metrics();
    while !holds(&changes.borrow_watched()) {
        changes.changed().await.map_err(|_| QuorumError::Stopped)?;
    }
    Ok(())
}

async fn change(node: &Node, change: ChangeMembers<MemberId, Address>) -> Result<(), VoterError> {
    let response =
        node.raft.change_membership(change, false).await.map_err(|error| match error.api_error() {
            Some(openraft::errors::ClientWriteError::ChangeMembershipError(_)) => VoterError::Busy,
            _ => QuorumError::NotLeader.into(),
        })?;
    // So that whoever hears of the success also sees it.
    let offset = Some(crate::types::offset(&response.log_id));
    node.until(|status| status.applied >= offset).await;
    Ok(())
}
