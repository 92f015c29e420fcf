//! The classic group protocol: members join, their leader assigns, and all of them sync.

mod join;
mod rebalance;
mod roster;
mod session;
mod sync;
mod view;

use std::collections::BTreeMap;
use std::time::Instant;

use klamm_protocol::{Generation, Timestamp};

use super::record::StoredGroup;
use super::{Record, Turn};
use crate::Ticket;
pub(super) use join::{FIRST_WITH_MEMBER_ID_REQUIRED, Join, session_timeout};
use roster::{Member, Roster};
pub(super) use view::STATES;

/// What a member or a pending id costs beside its subscription, roughly.
const MEMBER_OVERHEAD: usize = 1024;

#[derive(Default)]
pub(super) struct Classic {
    phase: Phase,
    /// When the phase began.
    since: Timestamp,
    generation: Generation,
    /// Empty in a group that only keeps offsets.
    protocol_type: String,
    protocol: Option<String>,
    leader: Option<String>,
    members: Roster,
    /// Ids that were handed out and have not joined yet, and when each lapses.
    pending: BTreeMap<String, Instant>,
    /// When members that have not synced this generation are removed.
    sync_deadline: Option<Instant>,
    /// No deadline is earlier. It may be too early, which spares heartbeats any timer work.
    wake: Option<Instant>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Empty,
    /// The first rebalance of an empty group waits while members keep arriving, up to `limit`.
    Gathering {
        until: Instant,
        limit: Instant,
        arrivals: bool,
    },
    Joining {
        until: Instant,
    },
    AwaitingAssignment,
    Stable,
}

impl Classic {
    /// The group as it was stored, with every session starting afresh.
    pub fn restore(stored: Option<&StoredGroup>, turn: &mut Turn<'_>) -> Classic {
        let Some(stored) = stored else { return Classic::default() };
        let mut group = Classic {
            phase: if stored.members.is_empty() { Phase::Empty } else { Phase::Stable },
            since: stored.current_state_timestamp,
            generation: stored.generation,
            protocol_type: stored.protocol_type.clone(),
            protocol: stored.protocol.clone(),
            leader: stored.leader.clone(),
            ..Classic::default()
        };
        for member in &stored.members {
            let protocol = stored.protocol.clone().unwrap_or_default();
            group.members.insert(member.member_id.clone(), Member::restore(member, protocol, turn.now));
        }
        if group.members.len() > turn.config.max_members {
            group.start_rebalance("the group is over its size limit", turn);
        } else if group.leader.is_none() && !group.members.is_empty() {
            group.start_rebalance("the group has gone back to the classic protocol", turn);
        }
        group.plan_wake();
        group
    }

    fn store(&self, turn: &mut Turn<'_>) {
        let protocol = self.protocol.as_deref().unwrap_or_default();
        let stored = StoredGroup {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            current_state_timestamp: self.since,
            members: self.members.iter().map(|(id, member)| member.stored(id, protocol)).collect(),
        };
        turn.write(Record::Group { group: turn.group.clone(), value: Some(stored) });
    }

    fn enter(&mut self, phase: Phase, turn: &Turn<'_>) {
        self.phase = phase;
        self.since = turn.now.wall;
        if let Some(deadline) = self.join_deadline() {
            self.wake_by(deadline);
        }
    }

    fn join_deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Gathering { until, .. } | Phase::Joining { until } => Some(until),
            Phase::Empty | Phase::AwaitingAssignment | Phase::Stable => None,
        }
    }

    fn is_collecting_joins(&self) -> bool {
        self.join_deadline().is_some()
    }

    fn is_leader(&self, member: &str) -> bool {
        self.leader.as_deref() == Some(member)
    }

    pub fn is_empty(&self) -> bool {
        self.phase == Phase::Empty
    }

    pub fn is_stable(&self) -> bool {
        self.phase == Phase::Stable
    }

    /// Empty, and nobody is about to join.
    pub fn is_unused(&self) -> bool {
        self.is_empty() && self.pending.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.members.bytes() + self.pending.len() * MEMBER_OVERHEAD
    }

    pub fn parked(&self) -> impl Iterator<Item = Ticket> {
        self.members.iter().flat_map(|(_, member)| member.parked())
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.wake
    }

    fn wake_by(&mut self, deadline: Instant) {
        self.wake = Some(self.wake.map_or(deadline, |wake| wake.min(deadline)));
    }

    /// Visits every member, so it is for steps that do so anyway.
    fn plan_wake(&mut self) {
        let sessions = self.members.iter().filter_map(|(_, member)| member.deadline());
        let others = self.join_deadline().into_iter().chain(self.sync_deadline);
        self.wake = sessions.chain(self.pending.values().copied()).chain(others).min();
    }
}
