//! How members stay in a group, and how they leave it or time out.

use klamm_protocol::messages::heartbeat::HeartbeatRequest;
use klamm_protocol::messages::leave_group::MemberRequest;
use klamm_protocol::{ErrorCode, Generation};

use super::{Classic, Phase};
use crate::Now;
use crate::group::Turn;
use crate::group::offsets::Committer;

impl Classic {
    pub fn heartbeat(&mut self, request: &HeartbeatRequest, now: Now) -> Result<(), ErrorCode> {
        self.hear(&request.member_id, request.group_instance_id.as_deref(), request.generation_id, now)?;
        if self.is_collecting_joins() { Err(ErrorCode::REBALANCE_IN_PROGRESS) } else { Ok(()) }
    }

    /// Members commit while joins are collected, as they give up their partitions.
    pub fn check_commit(&mut self, committer: &Committer<'_>, now: Now) -> Result<(), ErrorCode> {
        if committer.generation.known().is_none() && self.is_empty() || committer.is_anonymous_producer() {
            return Ok(());
        }
        self.hear(committer.member, committer.instance, committer.generation, now)?;
        if self.phase == Phase::AwaitingAssignment && !committer.in_transaction {
            Err(ErrorCode::REBALANCE_IN_PROGRESS)
        } else {
            Ok(())
        }
    }

    fn hear(
        &mut self,
        id: &str,
        instance: Option<&str>,
        generation: Generation,
        now: Now,
    ) -> Result<(), ErrorCode> {
        let member = self.members.identify(id, instance)?;
        if generation != self.generation {
            return Err(ErrorCode::ILLEGAL_GENERATION);
        }
        member.hear(now);
        Ok(())
    }

    pub fn leave(&mut self, leavers: &[MemberRequest], turn: &mut Turn<'_>) -> Vec<ErrorCode> {
        let before = self.members.len();
        let codes = leavers.iter().map(|leaver| self.let_go(leaver, turn).err().unwrap_or(ErrorCode::NONE));
        let codes = codes.collect();
        self.after_removals(before, "a member left", turn);
        codes
    }

    fn let_go(&mut self, leaver: &MemberRequest, turn: &mut Turn<'_>) -> Result<(), ErrorCode> {
        if self.pending.remove(&leaver.member_id).is_some() {
            return Ok(());
        }
        let instance = leaver.group_instance_id.as_deref();
        let id = match instance {
            Some(instance) if leaver.member_id.is_empty() => {
                self.members.id_of(instance).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?.clone()
            }
            _ => leaver.member_id.clone(),
        };
        self.members.identify(&id, instance)?;
        self.evict(&id, turn);
        Ok(())
    }

    pub fn on_deadline(&mut self, turn: &mut Turn<'_>) {
        let now = turn.now.instant;
        let before = self.members.len();
        self.pending.retain(|_, lapses| now < *lapses);
        for silent in self.members.ids_where(|member| member.deadline().is_some_and(|at| at <= now)) {
            tracing::info!(
                group = &**turn.group,
                member = &*silent,
                "removed a member whose session timed out"
            );
            self.evict(&silent, turn);
        }
        if self.sync_deadline.take_if(|deadline| *deadline <= now).is_some() {
            for late in self.members.ids_where(|member| member.owes_sync) {
                tracing::info!(
                    group = &**turn.group,
                    member = &*late,
                    "removed a member that did not sync in time"
                );
                self.evict(&late, turn);
            }
        }
        self.after_removals(before, "a member timed out", turn);
        if self.join_deadline().is_some_and(|deadline| deadline <= now) {
            self.on_join_deadline(turn);
        }
        self.plan_wake();
    }

    /// A pending id that goes starts no rebalance, but may be the last that one was waiting for.
    fn after_removals(&mut self, members_before: usize, reason: &str, turn: &mut Turn<'_>) {
        if self.members.len() < members_before {
            self.rebalance(reason, turn);
        } else {
            self.finish_joins_if_all_are_in(turn);
        }
    }

    pub(super) fn evict(&mut self, id: &str, turn: &mut Turn<'_>) {
        for ticket in self.members.remove(id).iter().flat_map(|member| member.parked()) {
            turn.refuse(ticket, ErrorCode::UNKNOWN_MEMBER_ID);
        }
        self.leader.take_if(|leader| leader == id);
    }
}
