//! Turns openraft's metrics into a [`Status`].

use std::time::{Duration, Instant};

use klamm_protocol::Timestamp;
use openraft::{Instant as _, ServerState, TokioInstant};

use crate::membership::roster::Roster;
use crate::node::Node;
use crate::types::{MemberId, Metrics, offset};
use crate::{Leader, Member, Role, Status, Term};

/// Keeps each heartbeat from waking all who watch the status.
const LAST_HEARD_STEP: Duration = Duration::from_secs(1);

pub fn publish(node: &Node, metrics: &Metrics, now: Instant) {
    note_committed_voters(node, metrics);
    let status = status(node, metrics, now, &node.status.borrow());
    let known_gone = node.pacer.lock().knows_leader_gone();
    node.status.send_if_modified(|shown| {
        log_change(shown, &status, known_gone);
        let is_changed = *shown != status;
        *shown = status;
        is_changed
    });
}

fn note_committed_voters(node: &Node, metrics: &Metrics) {
    let committed = &metrics.committed_membership_config;
    if let Some((lineage, id)) = node.store.lineage().zip(*committed.log_id()) {
        let voter = |id: MemberId| Some((id.node, node.peers.address(id, committed.get_node(&id))?));
        let voters = committed.voter_ids().filter_map(voter).collect();
        node.peers.learn(Roster { lineage, index: id.index, voters });
    }
}

fn status(node: &Node, metrics: &Metrics, now: Instant, before: &Status) -> Status {
    let term = metrics.current_term;
    let membership = metrics.membership_config.membership();
    let (has_resigned, follows) = {
        let pacer = node.pacer.lock();
        (pacer.has_resigned(term), pacer.follows_live_leader(term, now))
    };
    let role = match metrics.state {
        ServerState::Leader if !has_resigned => Role::Leader,
        _ if node.is_removed(metrics) => Role::Outside,
        ServerState::Candidate => Role::Candidate,
        _ if membership.voter_ids().any(|id| id == metrics.id) => Role::Follower,
        _ if membership.get_node(&metrics.id).is_some() => Role::Learner,
        _ => Role::Outside,
    };
    let address = |id: MemberId| node.peers.address(id, membership.get_node(&id));
    let leader = metrics.current_leader.filter(|_| role == Role::Leader || follows);
    let wall = node.host.clock.wall();
    let member = |id: MemberId| {
        let is_it = |member: &&Member| (member.node_id, member.disk_id) == (id.node, id.disk);
        let shown =
            before.voters.iter().chain(&before.learners).find(is_it).and_then(|member| member.last_heard);
        let heard =
            silence(metrics, id).map(|silence| Timestamp(wall.0.saturating_sub(silence.as_millis() as i64)));
        Member {
            node_id: id.node,
            disk_id: id.disk,
            address: address(id).unwrap_or_default(),
            matched: metrics.replication.as_ref().and_then(|matched| matched.get(&id)?.as_ref().map(offset)),
            last_heard: heard
                .map(|at| shown.filter(|shown| at.since(*shown) < LAST_HEARD_STEP).unwrap_or(at)),
        }
    };
    Status {
        role,
        term: Term(term),
        leader: leader.and_then(|id| Some(Leader { node_id: id.node, address: address(id)? })),
        // A leader's first entry follows all that earlier leaders wrote.
        active: role == Role::Leader && metrics.last_applied.is_some_and(|last| last.leader_id.term == term),
        cluster_id: metrics.last_applied.and(node.store.cluster_id()),
        has_vote: matches!(&metrics.committed_membership_config.membership().get_joint_config()[..], [voters] if voters.contains(&metrics.id)),
        generation: node.store.lineage().map(|lineage| lineage.generation).unwrap_or_default(),
        voters: membership.voter_ids().map(member).collect(),
        learners: membership.learner_ids().map(member).collect(),
        committed: metrics.local_committed.as_ref().map(offset),
        applied: metrics.last_applied.as_ref().map(offset),
        failure: None,
    }
}

/// How long ago a member last answered this leader, if it ever has.
pub fn silence(metrics: &Metrics, member: MemberId) -> Option<Duration> {
    let answers = metrics.heartbeat.as_ref()?;
    if member == metrics.id {
        return Some(Duration::ZERO);
    }
    answers.get(&member)?.map(|at| TokioInstant::now().saturating_duration_since(at.into_inner()))
}

fn log_change(before: &Status, after: &Status, known_gone: bool) {
    let term = after.term.0;
    let cause = match (&before.leader, before.role) {
        (None, _) => "there was none",
        (_, Role::Leader) => "this node has handed over, or lost its majority",
        _ if before.term != after.term => "the last leader has handed over, or others have lost it",
        _ if known_gone => "it has closed its connection",
        _ => "it has gone silent",
    };
    match (&before.leader, &after.leader) {
        (old, Some(new)) if old.as_ref() != Some(new) || before.term != after.term => {
            tracing::info!(leader = %new.node_id, term, cause, "the metadata quorum has a leader");
        }
        (Some(old), None) => {
            tracing::info!(leader = %old.node_id, term, cause, "the metadata quorum's leader is gone")
        }
        _ => {}
    }
}
