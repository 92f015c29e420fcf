//! The round in which all members rejoin, from its start to the next generation.

use std::time::Duration;

use klamm_protocol::ErrorCode;

use super::roster::Member;
use super::{Classic, Phase};
use crate::group::{Reply, Turn};

/// Members choose the rebalance timeout, and one of zero must not make a timer spin.
const MIN_PATIENCE: Duration = Duration::from_secs(1);

impl Classic {
    /// The members have changed: starts a round unless one is under way, and ends it if it can.
    pub(super) fn rebalance(&mut self, reason: &str, turn: &mut Turn<'_>) {
        if !self.is_collecting_joins() {
            self.start_rebalance(reason, turn);
        }
        self.finish_joins_if_all_are_in(turn);
    }

    pub(super) fn start_rebalance(&mut self, reason: &str, turn: &mut Turn<'_>) {
        tracing::info!(group = &**turn.group, generation = %self.generation, reason, "rebalancing");
        self.sync_deadline = None;
        for member in self.members.iter_mut() {
            member.owes_sync = false;
            if let Some(ticket) = member.sync.take() {
                member.hear(turn.now);
                turn.refuse(ticket, ErrorCode::REBALANCE_IN_PROGRESS);
            }
        }
        let limit = turn.now.instant + self.members.longest_rebalance_timeout();
        let delay = turn.config.initial_rebalance_delay;
        let phase = if self.is_empty() && !delay.is_zero() {
            Phase::Gathering { until: turn.now.instant + delay, limit, arrivals: false }
        } else {
            Phase::Joining { until: limit }
        };
        self.enter(phase, turn);
        self.plan_wake();
    }

    pub(super) fn finish_joins_if_all_are_in(&mut self, turn: &mut Turn<'_>) {
        let all_in = self.members.joined() == self.members.len() && self.pending.is_empty();
        if all_in && matches!(self.phase, Phase::Joining { .. }) {
            self.finish_joins(turn);
        }
    }

    pub(super) fn on_join_deadline(&mut self, turn: &mut Turn<'_>) {
        let now = turn.now.instant;
        match self.phase {
            Phase::Gathering { limit, arrivals: true, .. } if now < limit => {
                let until = limit.min(now + turn.config.initial_rebalance_delay);
                self.phase = Phase::Gathering { until, limit, arrivals: false };
            }
            _ => self.finish_joins(turn),
        }
    }

    fn finish_joins(&mut self, turn: &mut Turn<'_>) {
        for absent in self.members.ids_where(|member| !member.has_joined() && member.instance().is_none()) {
            tracing::info!(
                group = &**turn.group,
                member = &*absent,
                "removed a member that did not rejoin in time"
            );
            self.evict(&absent, turn);
        }
        if self.members.is_empty() {
            self.generation = self.generation.next();
            (self.protocol, self.leader) = (None, None);
            self.enter(Phase::Empty, turn);
            self.store(turn);
        } else if self.members.joined() == 0 {
            // Only absent static members are left, so nobody can lead. Their sessions bound the wait.
            let patience = self.members.longest_rebalance_timeout().max(MIN_PATIENCE);
            self.phase = Phase::Joining { until: turn.now.instant + patience };
        } else {
            self.begin_generation(turn);
        }
        self.plan_wake();
    }

    fn begin_generation(&mut self, turn: &mut Turn<'_>) {
        if !self.leader.as_ref().and_then(|id| self.members.get(id)).is_some_and(Member::has_joined) {
            self.leader =
                self.members.iter().find(|(_, member)| member.has_joined()).map(|(id, _)| id.clone());
        }
        self.generation = self.generation.next();
        self.protocol = self.members.vote(self.protocol.as_deref());
        self.sync_deadline = Some(turn.now.instant + self.members.longest_rebalance_timeout());
        self.enter(Phase::AwaitingAssignment, turn);
        for (id, ticket) in self.members.release_joins(turn.now) {
            turn.reply(ticket, Reply::Joined(self.joined(&id)));
        }
    }
}
