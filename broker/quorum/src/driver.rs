//! The background work of a quorum, from its start to its end.

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use openraft::async_runtime::WatchReceiver;
use openraft::errors::Fatal;
use openraft::raft::{TransferLeaderRequest, VoteRequest};
use openraft::{Instant as _, ServerState, TokioInstant};
use tokio_util::sync::CancellationToken;

use crate::membership::{discovery, forming, gossip, rejoin};
use crate::node::Node;
use crate::pacer::{Duty, HEARTBEAT_INTERVAL, Part};
use crate::transport::peer::Peer;
use crate::types::{MemberId, Metrics, Types, Vote, log_id};
use crate::{Role, Status, report};

const REWATCH_PAUSE: Duration = Duration::from_millis(20);
const SUPERSEDED: &str = "the quorum was rebuilt without this node, so its copy of the metadata is set aside; \
    start it again, and it joins as a broker";

/// Returns once the quorum has stopped, by `stop` or by a failure, and its file is closed.
pub async fn run(node: &Node, stop: CancellationToken) {
    let chores = async {
        futures::join!(
            discovery::run(node),
            forming::run(node),
            gossip::run(node),
            watch_leaders(node),
            rejoin::run(node)
        )
        .4
    };
    let failure = tokio::select! {
        biased;
        () = stop.cancelled() => None,
        () = node.peers.superseded().cancelled() => Some(SUPERSEDED.to_owned()),
        Err(fatal) = keep_pace(node) => Some(fatal.to_string()),
        never = chores => match never {},
    };
    if let Some(cause) = &failure {
        tracing::error!(cause, "the metadata quorum has failed on this node");
    }
    stop.cancel();
    node.store.stop_waiting_for_room();
    node.status.send_modify(|status| {
        *status =
            Status { role: Role::Outside, leader: None, active: false, failure, ..std::mem::take(status) };
    });
    if let Err(error) = node.raft.shutdown().await {
        tracing::warn!(%error, "the metadata quorum did not stop cleanly");
    }
    node.store.close().await;
    if node.peers.superseded().is_cancelled()
        && let Err(error) = node.store.set_aside().await
    {
        tracing::error!(%error, "cannot set the quorum's file aside");
    }
}

async fn keep_pace(node: &Node) -> Result<Infallible, Fatal<Types>> {
    let mut changes = node.raft.metrics();
    loop {
        let metrics = changes.borrow_watched().clone();
        metrics.running_state.clone()?;
        let now = node.host.clock.now();
        let part = if node.is_removed(&metrics) { Part::Bystander } else { part(&metrics, now) };
        let (duty, wake_at) = node.pacer.lock().poll(metrics.current_term, part, now);
        report::publish(node, &metrics, now);
        if let Some(duty) = duty {
            perform(node, duty, &metrics).await?;
        }
        trim_log(node, &metrics).await?;
        tokio::select! {
            biased;
            // It ends without a last word only if openraft's task has panicked.
            changed = changes.changed() => changed.map_err(|_| Fatal::Panicked)?,
            () = node.news.notified() => {}
            () = tokio::time::sleep_until(wake_at.unwrap_or(now).into()), if wake_at.is_some() => {}
        }
    }
}

fn part(metrics: &Metrics, now: Instant) -> Part {
    let me = metrics.id;
    let voters = || metrics.membership_config.voter_ids();
    let is_alone = voters().eq([me]);
    if metrics.state == ServerState::Leader {
        let silence = metrics.last_quorum_acked.map(|at| TokioInstant::now().saturating_duration_since(*at));
        let heard = silence.and_then(|silence| now.checked_sub(silence));
        Part::Leader { majority_heard: if is_alone { Some(now) } else { heard } }
    } else if is_alone {
        Part::SoleVoter
    } else if voters().chain(metrics.committed_membership_config.voter_ids()).any(|id| id == me) {
        let ahead = voters().filter(|id| *id < me && Some(*id) != metrics.current_leader);
        Part::Voter { rank: ahead.count() as u32 }
    } else {
        Part::Bystander
    }
}

async fn perform(node: &Node, duty: Duty, metrics: &Metrics) -> Result<(), Fatal<Types>> {
    match duty {
        Duty::SendHeartbeats => node.raft.trigger().heartbeat().await,
        Duty::Campaign => node.raft.trigger().elect(true).await,
        // openraft drops a leader's lease when it hears of a hand-over, to whomever.
        Duty::ForgetLeader => {
            let request = TransferLeaderRequest::new(metrics.vote, MemberId::NOBODY, None);
            node.raft.handle_transfer_leader(request).await.map(drop)
        }
        // openraft leaves a term only for a higher vote. This one disturbs nobody: a leader whom the
        // others elect in that term outranks it.
        Duty::StepDown => {
            let next = metrics.current_term + 1;
            tracing::warn!(term = metrics.current_term, "stepping down as the metadata quorum's leader");
            let vote = Vote::new(next, MemberId::NOBODY);
            let request = VoteRequest { vote, last_log_id: Some(log_id(next, 0)), leadership_transfer: true };
            node.raft
                .vote(request)
                .await
                .map(drop)
                .map_err(|error| error.into_fatal().unwrap_or(Fatal::Stopped))
        }
    }
}

/// openraft counts only entries, and a few large ones can fill a disk too.
async fn trim_log(node: &Node, metrics: &Metrics) -> Result<(), Fatal<Types>> {
    if node.growth.load(Ordering::Relaxed) >= node.config.snapshot_after_bytes.max(1) {
        node.growth.store(0, Ordering::Relaxed);
        if let Some(previous) = metrics.snapshot {
            node.raft.trigger().purge_log(previous.index).await?;
        }
        node.raft.trigger().snapshot().await?;
    }
    Ok(())
}

/// Keeps a call open to each leader in turn, whose end tells of its death long before its silence does.
async fn watch_leaders(node: &Node) -> Infallible {
    loop {
        node.until(|status| status.role == Role::Follower && status.leader.is_some()).await;
        let metrics = node.metrics();
        let term = metrics.current_term;
        let mut pause = REWATCH_PAUSE;
        if let Some(leader) = metrics.current_leader
            && let Some(stored) = metrics.membership_config.get_node(&leader)
        {
            let peer = Peer::new(&node.peers, leader, stored);
            tokio::select! {
                biased;
                () = node.until(|status| status.term.0 != term) => {}
                outcome = peer.until_gone(term) => match outcome {
                    Ok(()) => node.tell_pacer(|pacer| pacer.lost_leader(term)),
                    Err(_) => pause = HEARTBEAT_INTERVAL,
                },
            }
        }
        tokio::time::sleep(pause).await;
    }
}
