//! The groups of one partition of `__consumer_offsets`, and their timers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use klamm_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatResponse;
use klamm_protocol::record::Outcome;
use klamm_protocol::{ErrorCode, PartitionIndex, ProducerId, TopicId};
use rand::RngExt;
use rand::rngs::StdRng;

use super::classic::Classic;
use super::consumer::{ClassicJoin, Refusal};
use super::{Command, Group, GroupConfig, GroupId, Record, Reply, Turn};
use crate::{Context, Coordinator, Effects, Now, Origin, Ticket};

pub struct GroupShard {
    pub(super) config: GroupConfig,
    pub(super) random: StdRng,
    pub(super) groups: BTreeMap<GroupId, Group>,
    /// At most one entry for each group.
    timers: BTreeSet<(Instant, GroupId)>,
    /// By topic name, so that deleting a topic visits only the groups that read it.
    pub(super) readers: BTreeMap<Arc<str>, Readers>,
    /// What each open transaction has written.
    pub(super) transactions: BTreeMap<ProducerId, BTreeSet<(GroupId, Arc<str>, PartitionIndex)>>,
    pub(super) member_bytes: usize,
    /// Limits are reported to the log now and then, not with every request that they refuse.
    quiet_until: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Readers {
    /// The id that this name had when it was last looked at.
    pub topic: TopicId,
    pub groups: BTreeSet<GroupId>,
}

impl GroupShard {
    pub fn new(config: GroupConfig, random: StdRng) -> GroupShard {
        GroupShard {
            config,
            random,
            groups: BTreeMap::new(),
            timers: BTreeSet::new(),
            readers: BTreeMap::new(),
            transactions: BTreeMap::new(),
            member_bytes: 0,
            quiet_until: None,
        }
    }

    /// Runs `step` on a group, if it exists. Every change to soft state goes through here, which
    /// keeps the timers and the byte count right.
    pub(super) fn change<T>(
        &mut self,
        id: &str,
        now: Now,
        effects: &mut Effects<Self>,
        step: impl FnOnce(&mut Group, &mut Turn<'_>) -> T,
    ) -> Option<T> {
        let id = Arc::clone(self.groups.get_key_value(id)?.0);
        let group = self.groups.get_mut(&id)?;
        let (bytes, records) = (group.member_bytes(), effects.records.len());
        let (config, member_bytes) = (&self.config, self.member_bytes);
        let outcome = step(group, &mut Turn { group: &id, config, now, member_bytes, effects });
        self.member_bytes = self.member_bytes - bytes + group.member_bytes();
        if effects.records.len() > records {
            // Any write may bring an expiry closer.
            group.sweep_by(now.instant + self.config.retention_check_interval);
        }
        let deadline = group.next_deadline();
        if deadline != group.timer {
            if let Some(old) = std::mem::replace(&mut group.timer, deadline) {
                self.timers.remove(&(old, Arc::clone(&id)));
            }
            self.timers.extend(deadline.map(|new| (new, id)));
        }
        Some(outcome)
    }

    /// Makes sure that the group exists.
    pub(super) fn admit(&mut self, id: &str, now: Now) -> Result<(), ErrorCode> {
        if !self.groups.contains_key(id) {
            if self.groups.len() >= self.config.max_groups {
                self.report_limit(id, now, "too many groups");
                return Err(ErrorCode::POLICY_VIOLATION);
            }
            self.groups.insert(id.into(), Group::default());
        }
        Ok(())
    }

    /// Drops a group that has nothing in memory or in the log, as after a refused first join.
    pub(super) fn forget_if_blank(&mut self, id: &str) {
        if self.groups.get(id).is_some_and(|group| group.is_unstored() && group.classic.is_unused()) {
            self.forget(id);
        }
    }

    pub(super) fn forget(&mut self, id: &str) {
        let Some((id, group)) = self.groups.remove_entry(id) else { return };
        self.member_bytes -= group.member_bytes();
        if let Some(deadline) = group.timer {
            self.timers.remove(&(deadline, id));
        }
    }

    pub(super) fn report_limit(&mut self, group: &str, now: Now, limit: &str) {
        if self.quiet_until.is_none_or(|until| until <= now.instant) {
            self.quiet_until = Some(now.instant + self.config.retention_check_interval);
            tracing::warn!(group, "refused a request: {limit} on one partition of __consumer_offsets");
        }
    }

    fn as_member<T>(
        &mut self,
        id: &str,
        now: Now,
        effects: &mut Effects<Self>,
        step: impl FnOnce(&mut Group, &mut Turn<'_>) -> Result<T, ErrorCode>,
    ) -> Result<T, ErrorCode> {
        self.change(named(id)?, now, effects, step).unwrap_or(Err(ErrorCode::UNKNOWN_MEMBER_ID))
    }

    /// `None` leaves the reply to the group's rebalance.
    fn answer(
        &mut self,
        ticket: Ticket,
        command: Command,
        cx: Context<'_>,
        effects: &mut Effects<Self>,
    ) -> Result<Option<Reply>, ErrorCode> {
        let Context { now, topics } = cx;
        Ok(Some(match command {
            Command::Join { request, version, client } => {
                let join = ClassicJoin { request, version, client, random: self.random.random() };
                return self.join(ticket, join, cx, effects);
            }
            Command::Sync(request) => {
                return self.as_member(&request.group_id, now, effects, |group, turn| {
                    match &mut group.consumer {
                        Some(consumer) => {
                            consumer.classic_sync(&request, topics, turn).map(Reply::Synced).map(Some)
                        }
                        None => group.classic.sync(ticket, &request, turn).map(|()| None),
                    }
                });
            }
            Command::Heartbeat(request) => {
                self.as_member(&request.group_id, now, effects, |group, turn| match &mut group.consumer {
                    Some(consumer) => consumer.classic_heartbeat(&request, topics, turn),
                    None => group.classic.heartbeat(&request, now),
                })?;
                Reply::Done
            }
            Command::Leave(request) => {
                let codes = self.change(named(&request.group_id)?, now, effects, |group, turn| {
                    match &mut group.consumer {
                        Some(consumer) => consumer.classic_leave(&request.members, topics, turn),
                        None => Ok(group.classic.leave(&request.members, turn)),
                    }
                });
                Reply::Each(
                    codes.unwrap_or_else(|| Ok(vec![ErrorCode::UNKNOWN_MEMBER_ID; request.members.len()]))?,
                )
            }
            Command::ConsumerHeartbeat(beat) => {
                let answer = self.consumer_heartbeat(*beat, cx, effects);
                Reply::ConsumerHeartbeat(answer.unwrap_or_else(|Refusal(error_code, reason)| {
                    ConsumerGroupHeartbeatResponse {
                        error_code,
                        error_message: Some(reason),
                        ..Default::default()
                    }
                }))
            }
            Command::Commit { request, version } => Reply::Each(self.commit(&request, version, cx, effects)),
            Command::CommitInTransaction { request, version } => {
                Reply::Each(self.commit_in_transaction(&request, version, cx, effects))
            }
            Command::FetchOffsets { request, version, require_stable } => {
                Reply::Offsets(self.fetch_offsets(&request, version, require_stable, cx.topics)?)
            }
            Command::DeleteOffsets(request) => Reply::Each(self.delete_offsets(&request, cx, effects)?),
            Command::Describe(id) => Reply::Described(self.describe(&id)?),
            Command::DescribeConsumer(id) => Reply::ConsumerDescribed(self.describe_consumer(&id, topics)?),
            Command::Delete(id) => {
                self.delete(&id, now, effects)?;
                Reply::Done
            }
            Command::List(request) => Reply::Listed(self.list(&request)),
            Command::Census { after } => Reply::Census(self.census(after, cx.topics)),
        }))
    }
}

/// Offsets may be kept under the empty group id, but nobody may join it.
pub(super) fn named(group: &str) -> Result<&str, ErrorCode> {
    if group.is_empty() { Err(ErrorCode::INVALID_GROUP_ID) } else { Ok(group) }
}

impl Coordinator for GroupShard {
    type Command = Command;
    type Reply = Reply;
    type Record = Record;

    fn apply(&mut self, record: Record, origin: Origin) {
        self.replay(record, origin);
    }

    fn apply_marker(&mut self, producer: ProducerId, outcome: Outcome) {
        self.end_transaction(producer, outcome);
    }

    fn activate(&mut self, now: Now) {
        self.groups.retain(|_, group| !group.is_unstored());
        for id in self.groups.keys().cloned().collect::<Vec<_>>() {
            self.change(&id, now, &mut Effects::default(), |group, turn| {
                group.classic = Classic::restore(group.stored.as_ref(), turn);
                group.consumer.iter_mut().for_each(|consumer| consumer.activate(turn));
                // Topics may have gone, and offsets expired, while nobody was in charge.
                group.sweep_by(now.instant);
            });
        }
    }

    fn decide(&mut self, ticket: Ticket, command: Command, cx: Context<'_>) -> Effects<Self> {
        let mut effects = Effects::default();
        if let Some(reply) = self.answer(ticket, command, cx, &mut effects).transpose() {
            effects.replies.push((ticket, reply));
        }
        effects
    }

    /// A group whose generation could not be stored goes back to the stored one, as on failover.
    fn on_refused(&mut self, records: &[Record], now: Now) -> Vec<Ticket> {
        let mut abandoned = Vec::new();
        for record in records {
            if let Record::Group { group: id, .. } = record {
                self.change(id, now, &mut Effects::default(), |group, turn| {
                    abandoned.extend(group.classic.parked());
                    group.classic = Classic::restore(group.stored.as_ref(), turn);
                });
            }
        }
        // A decision is about one group, which it may have made for these records alone.
        if let Some(record) = records.first() {
            if records.iter().any(|record| matches!(record, Record::Consumer { .. })) {
                self.change(record.group(), now, &mut Effects::default(), |group, _| {
                    group.consumer.take_if(|consumer| consumer.ledger.is_blank());
                    group.consumer.iter_mut().for_each(|consumer| consumer.on_refused(now));
                });
            }
            self.forget_if_blank(record.group());
        }
        abandoned
    }

    fn next_deadline(&self) -> Option<Instant> {
        self.timers.first().map(|(deadline, _)| *deadline)
    }

    fn on_deadline(&mut self, cx: Context<'_>) -> Effects<Self> {
        let mut effects = Effects::default();
        if let Some((_, id)) =
            self.timers.first().filter(|(deadline, _)| *deadline <= cx.now.instant).cloned()
        {
            self.change(&id, cx.now, &mut effects, |group, turn| group.on_deadline(cx.topics, turn));
            if effects.records.is_empty() {
                self.forget_if_blank(&id);
            }
        }
        effects
    }

    fn on_topics_changed(&mut self, cx: Context<'_>) {
        let mut affected = BTreeSet::new();
        for (name, readers) in &mut self.readers {
            let current = cx.topics.by_name(name).map(|topic| topic.id);
            if current != Some(readers.topic) {
                readers.topic = current.unwrap_or(readers.topic);
                affected.extend(readers.groups.iter().cloned());
            }
        }
        for id in affected {
            self.change(&id, cx.now, &mut Effects::default(), |group, _| group.sweep_by(cx.now.instant));
        }
    }
}
