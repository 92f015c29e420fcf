//! Which protocol a group speaks, and the moments at which it changes to the other.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatResponse;
use klamm_protocol::messages::join_group::JoinGroupResponse;
use rand::RngExt;

use super::classic::{Classic, Join, session_timeout};
use super::consumer::{Beat, ClassicJoin, Refusal};
use super::shard::named;
use super::{Group, GroupShard, Record, Reply, Turn};
use crate::{Context, Effects, Ticket, Topics};

const NO_MEMORY: &str = "members and their subscriptions take too much memory";

impl GroupShard {
    pub(super) fn join(
        &mut self,
        ticket: Ticket,
        join: ClassicJoin,
        cx: Context<'_>,
        effects: &mut Effects<Self>,
    ) -> Result<Option<Reply>, ErrorCode> {
        let id = named(&join.request.group_id)?.to_owned();
        let consumer = self.groups.get(id.as_str()).and_then(|group| group.consumer.as_ref());
        if consumer.is_none_or(|consumer| consumer.ledger.is_empty()) {
            return self.join_classic(ticket, &id, join, cx, effects).map(|()| None);
        }
        session_timeout(&join.request, &self.config)?;
        let joined = self.change(&id, cx.now, effects, |group, turn| {
            Some(group.consumer.as_mut()?.classic_join(join, cx.topics, turn))
        });
        let refuse = |error_code| JoinGroupResponse { error_code, ..JoinGroupResponse::default() };
        Ok(Some(Reply::Joined(joined.flatten().ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?.unwrap_or_else(refuse))))
    }

    fn join_classic(
        &mut self,
        ticket: Ticket,
        id: &str,
        ClassicJoin { request, version, client, random }: ClassicJoin,
        Context { now, .. }: Context<'_>,
        effects: &mut Effects<Self>,
    ) -> Result<(), ErrorCode> {
        let instance = request.group_instance_id.clone().filter(|_| request.member_id.is_empty());
        let join = Join::new(ticket, request, version, client, random, &self.config)?;
        let growth = match self.groups.get(id) {
            Some(group) => group.classic.growth(&join),
            None if join.has_member_id() => return Err(ErrorCode::UNKNOWN_MEMBER_ID),
            None => join.bytes(),
        };
        if growth > 0 && self.member_bytes + growth > self.config.max_member_bytes {
            self.report_limit(id, now, NO_MEMORY);
            return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE);
        }
        let is_new = !self.groups.contains_key(id);
        self.admit(id, now)?;
        let joined = self.change(id, now, effects, |group, turn| {
            if let Some(empty) = &group.consumer {
                let stored = empty.empty_classic();
                let mut classic = Classic::restore(Some(&stored), turn);
                classic.join(join, turn)?;
                group.classic = classic;
                turn.write(Record::Group { group: turn.group.clone(), value: Some(stored) });
                group.delete_consumer(turn);
                return Ok(());
            }
            group.classic.join(join, turn)?;
            if let Some(instance) = instance.filter(|_| turn.effects.records.is_empty()) {
                group.store_new_id(&instance, turn);
            }
            Ok(())
        });
        if is_new {
            self.forget_if_blank(id);
        }
        joined.unwrap_or(Err(ErrorCode::UNKNOWN_MEMBER_ID))
    }

    pub(super) fn consumer_heartbeat(
        &mut self,
        mut beat: Beat,
        cx: Context<'_>,
        effects: &mut Effects<Self>,
    ) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
        beat.check(&self.config)?;
        if beat.request.member_id.is_empty() {
            beat.request.member_id = format!("{:032x}", self.random.random::<u128>());
        }
        let id = &beat.request.group_id;
        if beat.is_join() {
            self.admit(id, cx.now)
                .map_err(|code| Refusal::new(code, "The coordinator has too many groups."))?;
        }
        let answer =
            self.change(id, cx.now, effects, |group, turn| group.consumer_heartbeat(&beat, cx.topics, turn));
        let answer = answer
            .unwrap_or_else(|| Err(Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, "There is no such group.")));
        if let Err(Refusal(code, _)) = answer {
            self.forget_if_blank(id);
            if code == ErrorCode::COORDINATOR_NOT_AVAILABLE {
                self.report_limit(id, cx.now, NO_MEMORY);
            }
        }
        answer
    }
}

impl Group {
    fn consumer_heartbeat(
        &mut self,
        beat: &Beat,
        topics: &dyn Topics,
        turn: &mut Turn<'_>,
    ) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
        if let Some(consumer) = &mut self.consumer {
            return consumer.heartbeat(beat, None, topics, turn);
        }
        if !beat.is_join() {
            return Err(Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, "This group is not a consumer group."));
        }
        let mut consumer = Box::<super::Consumer>::default();
        let response = consumer.heartbeat(beat, Some(&self.classic), topics, turn)?;
        self.consumer = Some(consumer);
        for ticket in std::mem::take(&mut self.classic).parked() {
            turn.refuse(ticket, ErrorCode::REBALANCE_IN_PROGRESS);
        }
        // Last, so that the group is never without a record and forgotten.
        if self.stored.is_some() {
            turn.write(Record::Group { group: turn.group.clone(), value: None });
        }
        Ok(response)
    }

    pub(super) fn on_deadline(&mut self, topics: &dyn Topics, turn: &mut Turn<'_>) {
        let now = turn.now.instant;
        let is_due = |deadline| deadline <= now;
        match self.consumer.as_mut().filter(|consumer| consumer.next_deadline().is_some_and(is_due)) {
            Some(consumer) => {
                let Some(stored) = consumer.due_downgrade(topics, turn) else {
                    return consumer.on_deadline(topics, turn);
                };
                self.classic = Classic::restore(Some(&stored), turn);
                turn.write(Record::Group { group: turn.group.clone(), value: Some(stored) });
                self.delete_consumer(turn);
            }
            None if self.classic.next_deadline().is_some_and(is_due) => self.classic.on_deadline(turn),
            None => self.sweep(topics, turn),
        }
    }

    pub(super) fn delete_consumer(&self, turn: &mut Turn<'_>) {
        for entry in self.consumer.iter().flat_map(|consumer| consumer.ledger.tombstones()) {
            turn.write(Record::Consumer { group: turn.group.clone(), entry });
        }
    }

    /// For a group without members, after its offsets.
    pub(super) fn delete(&self, turn: &mut Turn<'_>) {
        if self.consumer.is_none() || self.stored.is_some() {
            turn.write(Record::Group { group: turn.group.clone(), value: None });
        }
        self.delete_consumer(turn);
    }
}
