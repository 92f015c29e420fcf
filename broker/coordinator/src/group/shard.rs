//! The groups of one partition of `__consumer_offsets`, and their timers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use klamm_protocol::messages::join_group::JoinGroupRequest;
use klamm_protocol::{ErrorCode, TopicId};
use rand::RngExt;
use rand::rngs::StdRng;

use super::classic::{Classic, Join};
use super::{Client, Command, Group, GroupConfig, GroupId, Record, Reply, Turn};
use crate::{Context, Coordinator, Effects, Now, Ticket};

pub struct GroupShard {
    pub(super) config: GroupConfig,
    random: StdRng,
    pub(super) groups: BTreeMap<GroupId, Group>,
    /// At most one entry for each group.
    timers: BTreeSet<(Instant, GroupId)>,
    /// By topic name, so that deleting a topic visits only the groups that read it.
    readers: BTreeMap<Arc<str>, Readers>,
    pub(super) member_bytes: usize,
    /// Limits are reported to the log now and then, not with every request that they refuse.
    quiet_until: Option<Instant>,
}

#[derive(Default)]
struct Readers {
    /// The id that this name had when it was last looked at.
    topic: TopicId,
    groups: BTreeSet<GroupId>,
}

impl GroupShard {
    pub fn new(config: GroupConfig, random: StdRng) -> GroupShard {
        GroupShard {
            config,
            random,
            groups: BTreeMap::new(),
            timers: BTreeSet::new(),
            readers: BTreeMap::new(),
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
        let (bytes, records) = (group.classic.bytes(), effects.records.len());
        let outcome = step(group, &mut Turn { group: &id, config: &self.config, now, effects });
        self.member_bytes = self.member_bytes - bytes + group.classic.bytes();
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
    fn forget_if_blank(&mut self, id: &str) {
        let blank =
            |group: &Group| group.stored.is_none() && group.offsets.is_empty() && group.classic.is_unused();
        if self.groups.get(id).is_some_and(blank) {
            self.forget(id);
        }
    }

    fn forget(&mut self, id: &str) {
        let Some((id, group)) = self.groups.remove_entry(id) else { return };
        self.member_bytes -= group.classic.bytes();
        if let Some(deadline) = group.timer {
            self.timers.remove(&(deadline, id));
        }
    }

    fn report_limit(&mut self, group: &str, now: Now, limit: &str) {
        if self.quiet_until.is_none_or(|until| until <= now.instant) {
            self.quiet_until = Some(now.instant + self.config.retention_check_interval);
            tracing::warn!(group, "refused a request: {limit} on one partition of __consumer_offsets");
        }
    }

    fn join(
        &mut self,
        ticket: Ticket,
        (request, version, client): (JoinGroupRequest, i16, Client),
        now: Now,
        effects: &mut Effects<Self>,
    ) -> Result<(), ErrorCode> {
        let id = named(&request.group_id)?.to_owned();
        let instance = request.group_instance_id.clone().filter(|_| request.member_id.is_empty());
        let join = Join::new(ticket, request, version, client, self.random.random(), &self.config)?;
        let growth = match self.groups.get(id.as_str()) {
            Some(group) => group.classic.growth(&join),
            None if join.has_member_id() => return Err(ErrorCode::UNKNOWN_MEMBER_ID),
            None => join.bytes(),
        };
        if growth > 0 && self.member_bytes + growth > self.config.max_member_bytes {
            self.report_limit(&id, now, "members and their subscriptions take too much memory");
            return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE);
        }
        let is_new = !self.groups.contains_key(id.as_str());
        self.admit(&id, now)?;
        let joined = self.change(&id, now, effects, |group, turn| {
            group.classic.join(join, turn)?;
            if let Some(instance) = instance.filter(|_| turn.effects.records.is_empty()) {
                group.store_new_id(&instance, turn);
            }
            Ok(())
        });
        if is_new {
            self.forget_if_blank(&id);
        }
        joined.unwrap_or(Err(ErrorCode::UNKNOWN_MEMBER_ID))
    }

    fn as_member<T>(
        &mut self,
        id: &str,
        now: Now,
        effects: &mut Effects<Self>,
        step: impl FnOnce(&mut Classic, &mut Turn<'_>) -> Result<T, ErrorCode>,
    ) -> Result<T, ErrorCode> {
        self.change(named(id)?, now, effects, |group, turn| step(&mut group.classic, turn))
            .unwrap_or(Err(ErrorCode::UNKNOWN_MEMBER_ID))
    }

    /// `None` leaves the reply to the group's rebalance.
    fn answer(
        &mut self,
        ticket: Ticket,
        command: Command,
        cx: Context<'_>,
        effects: &mut Effects<Self>,
    ) -> Result<Option<Reply>, ErrorCode> {
        let now = cx.now;
        Ok(Some(match command {
            Command::Join { request, version, client } => {
                return self.join(ticket, (request, version, client), now, effects).map(|()| None);
            }
            Command::Sync(request) => {
                let sync = |classic: &mut Classic, turn: &mut Turn<'_>| classic.sync(ticket, &request, turn);
                return self.as_member(&request.group_id, now, effects, sync).map(|()| None);
            }
            Command::Heartbeat(request) => {
                self.as_member(&request.group_id, now, effects, |classic, _| {
                    classic.heartbeat(&request, now)
                })?;
                Reply::Done
            }
            Command::Leave(request) => {
                let leave =
                    |group: &mut Group, turn: &mut Turn<'_>| group.classic.leave(&request.members, turn);
                let codes = self.change(named(&request.group_id)?, now, effects, leave);
                Reply::Each(
                    codes.unwrap_or_else(|| vec![ErrorCode::UNKNOWN_MEMBER_ID; request.members.len()]),
                )
            }
            Command::Commit { request, version } => Reply::Each(self.commit(&request, version, cx, effects)),
            Command::FetchOffsets { request, version } => {
                Reply::Offsets(self.fetch_offsets(&request, version, cx.topics))
            }
            Command::DeleteOffsets(request) => Reply::Each(self.delete_offsets(&request, cx, effects)?),
            Command::Describe(id) => Reply::Described(self.describe(&id)?),
            Command::Delete(id) => {
                self.delete(&id, effects)?;
                Reply::Done
            }
            Command::List(request) => Reply::Listed(self.list(&request)),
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

    fn apply(&mut self, record: Record) {
        match record {
            Record::Offset { group, topic, partition, value: Some(offset) } => {
                let readers = self.readers.entry(Arc::clone(&topic)).or_default();
                readers.topic = offset.topic_id.known().unwrap_or(readers.topic);
                readers.groups.insert(Arc::clone(&group));
                self.groups.entry(group).or_default().offsets.insert(topic, partition, offset);
            }
            Record::Offset { group: id, topic, partition, value: None } => {
                if let Some(group) = self.groups.get_mut(&id)
                    && group.offsets.remove(&topic, partition)
                    && let Some(readers) = self.readers.get_mut(&topic)
                    && readers.groups.remove(&id)
                    && readers.groups.is_empty()
                {
                    self.readers.remove(&topic);
                }
            }
            Record::Group { group, value: Some(stored) } => {
                self.groups.entry(group).or_default().stored = Some(stored);
            }
            Record::Group { group: id, value: None } => match self.groups.get_mut(&id) {
                Some(group) if !group.offsets.is_empty() => group.stored = None,
                _ => self.forget(&id),
            },
        }
    }

    fn activate(&mut self, now: Now) {
        self.groups.retain(|_, group| group.stored.is_some() || !group.offsets.is_empty());
        for id in self.groups.keys().cloned().collect::<Vec<_>>() {
            self.change(&id, now, &mut Effects::default(), |group, turn| {
                group.classic = Classic::restore(group.stored.as_ref(), turn);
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
            if let Record::Group { group: id, value: Some(_) } = record {
                self.change(id, now, &mut Effects::default(), |group, turn| {
                    abandoned.extend(group.classic.parked());
                    group.classic = Classic::restore(group.stored.as_ref(), turn);
                });
            }
        }
        // A decision is about one group, which it may have made for these records alone.
        if let Some(record) = records.first() {
            self.forget_if_blank(record.group());
        }
        abandoned
    }

    fn next_deadline(&self) -> Option<Instant> {
        self.timers.first().map(|(deadline, _)| *deadline)
    }

    fn on_deadline(&mut self, cx: Context<'_>) -> Effects<Self> {
        let mut effects = Effects::default();
        let is_due = |deadline: Instant| deadline <= cx.now.instant;
        if let Some((_, id)) = self.timers.first().filter(|(deadline, _)| is_due(*deadline)).cloned() {
            self.change(&id, cx.now, &mut effects, |group, turn| {
                if group.classic.next_deadline().is_some_and(is_due) {
                    group.classic.on_deadline(turn);
                } else {
                    group.sweep(cx.topics, turn);
                }
            });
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
