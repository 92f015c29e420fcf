//! When a group needs a new target assignment, and what the assignor is given to make it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Step;
use super::assignor::{Assignor, Pool};
use super::ledger::Ledger;
use super::record::{Entry, Epoch, Profile, TargetEpoch};
use crate::group::GroupConfig;
use crate::{Topic, Topics};

impl Step<'_> {
    /// Raises the epoch if a subscribed topic has come, gone or grown. Groups look for themselves when
    /// a member calls, so a change of metadata costs nothing for a group that is not running.
    pub(super) fn notice_topics(&mut self) {
        let version = Some(self.topics.version());
        if std::mem::replace(&mut self.soft.topics_seen, version) == version && !self.draft.has_raised_epoch()
        {
            return;
        }
        let topics = self.draft.subscribed_topics().filter_map(|name| self.topics.by_name(name));
        let topics_hash = topics.map(fingerprint).fold(0, i64::wrapping_add);
        if topics_hash != self.draft.epoch().topics_hash {
            self.draft.raise_epoch();
            self.draft.set(Entry::Epoch(Some(Epoch { topics_hash, ..self.draft.epoch() })));
        }
    }

    /// At most once in `interval`, so that many members that start together cost few assignments.
    pub(super) fn update_target(&mut self, interval: Duration) {
        self.notice_topics();
        let (epoch, last, now) = (self.draft.epoch().epoch, self.draft.target_epoch(), self.now.wall);
        let is_recent =
            (last.timestamp..last.timestamp + interval).contains(&now) && self.draft.has_targets();
        if epoch <= last.epoch || is_recent {
            return;
        }
        let ledger = &*self.draft;
        let mut members: Vec<_> = ledger.members().map(|(id, profile)| (id, &**profile)).collect();
        // Static members keep their places in the order when they come back under new ids.
        members.sort_by_key(|&(_, profile)| (profile.instance.is_none(), &profile.instance));
        let previous: Vec<_> = members.iter().map(|(id, _)| ledger.target(id).unwrap_or_default()).collect();
        let assignor = ledger.assignor(self.config);
        let targets = assignor.assign(&pools(ledger, &members, self.topics), &previous);
        let changed =
            members.iter().zip(targets).filter(|((id, _), target)| ledger.target(id) != Some(target));
        let changed: Vec<_> =
            changed.map(|((id, _), target)| Entry::Target((*id).clone(), Some(target))).collect();
        let (members, assignor) = (members.len(), assignor.name());
        tracing::info!(group = self.group, %epoch, members, assignor, "made a new assignment");
        changed.into_iter().for_each(|entry| self.draft.set(entry));
        self.draft.set(Entry::TargetEpoch(Some(TargetEpoch { epoch, timestamp: now })));
    }
}

impl Ledger {
    /// The one that most members ask for. A tie goes to the earlier in the settings.
    pub(super) fn assignor(&self, config: &GroupConfig) -> Assignor {
        let votes = |assignor: &Assignor| {
            self.members().filter(|(_, profile)| profile.assignor.as_deref() == Some(assignor.name())).count()
        };
        config.consumer.assignors.iter().copied().rev().max_by_key(votes).unwrap_or(Assignor::Uniform)
    }
}

/// FNV-1a. It is stored, so it may never change.
fn fingerprint(topic: Topic<'_>) -> i64 {
    let bytes = topic.id.0.into_iter().chain((topic.partitions as u64).to_be_bytes());
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    bytes.fold(0xcbf2_9ce4_8422_2325, step).cast_signed()
}

/// Members with equal subscriptions are taken together, and then topics with equal subscribers. Most
/// groups thus make one pool, whatever their size.
fn pools(ledger: &Ledger, members: &[(&String, &Profile)], topics: &dyn Topics) -> Vec<Pool> {
    let mut alike = BTreeMap::<_, (&Profile, Vec<usize>)>::new();
    for (position, &(_, profile)) in members.iter().enumerate() {
        let subscription = (&profile.topics, profile.pattern(), &profile.visible);
        alike.entry(subscription).or_insert((profile, Vec::new())).1.push(position);
    }
    let mut readers = BTreeMap::<&String, Vec<&[usize]>>::new();
    for (profile, positions) in alike.values() {
        for name in ledger.subscription(profile).into_iter().flatten() {
            let readers = readers.entry(name).or_default();
            if readers.last().is_none_or(|last| last.first() != positions.first()) {
                readers.push(positions);
            }
        }
    }
    let mut pools = BTreeMap::<Vec<_>, Pool>::new();
    for (topic, readers) in
        readers.iter().filter_map(|(name, readers)| Some((topics.by_name(name)?, readers)))
    {
        let pool = pools.entry(readers.iter().map(|alike| alike.first()).collect()).or_insert_with(|| {
            let mut members = readers.concat();
            members.sort_unstable();
            Pool { topics: Vec::new(), members }
        });
        pool.topics.push((topic.id, topic.partitions));
    }
    pools.into_values().collect()
}
