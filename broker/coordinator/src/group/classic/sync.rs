//! SyncGroup: the leader hands in the assignment, and each member collects its part.

use bytes::Bytes;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

use super::{Classic, Phase};
use crate::Ticket;
use crate::group::{Reply, Turn};

impl Classic {
    pub fn sync(
        &mut self,
        ticket: Ticket,
        request: &SyncGroupRequest,
        turn: &mut Turn<'_>,
    ) -> Result<(), ErrorCode> {
        let collecting_joins = self.is_collecting_joins();
        let member = self.members.identify(&request.member_id, request.group_instance_id.as_deref())?;
        if request.generation_id != self.generation {
            return Err(ErrorCode::ILLEGAL_GENERATION);
        }
        if request.protocol_type.as_ref().is_some_and(|named| *named != self.protocol_type)
            || request.protocol_name.is_some() && request.protocol_name != self.protocol
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        if collecting_joins {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        member.owes_sync = false;
        member.hear(turn.now);
        if self.phase == Phase::Stable {
            let assignment = member.assignment.clone();
            turn.reply(ticket, self.synced(assignment));
            return Ok(());
        }
        if let Some(superseded) = member.sync.replace(ticket) {
            turn.refuse(superseded, ErrorCode::REBALANCE_IN_PROGRESS);
        }
        if self.is_leader(&request.member_id) {
            self.settle(request, turn);
        }
        Ok(())
    }

    /// The replies travel with the record, so nobody sees an assignment before it is committed.
    fn settle(&mut self, request: &SyncGroupRequest, turn: &mut Turn<'_>) {
        self.members.iter_mut().for_each(|member| member.assignment = Bytes::new());
        for given in &request.assignments {
            if let Some(member) = self.members.get_mut(&given.member_id) {
                member.assignment = given.assignment.clone();
            }
        }
        self.enter(Phase::Stable, turn);
        self.store(turn);
        let mut waiting = Vec::new();
        for member in self.members.iter_mut() {
            if let Some(ticket) = member.sync.take() {
                member.hear(turn.now);
                waiting.push((ticket, member.assignment.clone()));
            }
        }
        for (ticket, assignment) in waiting {
            turn.reply(ticket, self.synced(assignment));
        }
        self.plan_wake();
        let members = self.members.len();
        tracing::info!(group = &**turn.group, generation = %self.generation, members, "the group is stable");
    }

    fn synced(&self, assignment: Bytes) -> Reply {
        Reply::Synced(SyncGroupResponse {
            protocol_type: Some(self.protocol_type.clone()),
            protocol_name: self.protocol.clone(),
            assignment,
            ..SyncGroupResponse::default()
        })
    }
}
