//! What the log holds of a consumer group, and the tallies that follow from it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_protocol::messages::join_group::Protocol;
use klamm_protocol::{Generation, PartitionId, Timestamp};

use super::reconcile::Progress;
use super::record::{Entry, Epoch, Matches, Profile, TargetEpoch};

/// A new group starts here, so its first member gets epoch 2.
pub(super) const FIRST_EPOCH: Generation = Generation(1);

/// Rough costs in memory, with the tallies.
const MEMBER_BYTES: usize = 1024;
const NAME_BYTES: usize = 64;
const HELD_PARTITION_BYTES: usize = 96;
/// For each topic that a member's pattern matches, while an assignment is made.
const MATCH_BYTES: usize = 24;

#[derive(Debug, Default, PartialEq)]
pub(in crate::group) struct Ledger {
    epoch: Option<Epoch>,
    target_epoch: Option<TargetEpoch>,
    /// A member is whoever has a profile.
    profiles: BTreeMap<String, Arc<Profile>>,
    targets: BTreeMap<String, Vec<PartitionId>>,
    progress: BTreeMap<String, Progress>,
    matches: BTreeMap<String, Arc<Matches>>,

    /// From instance id to member id.
    instances: BTreeMap<String, String>,
    /// Counted, since a compacted log may pass through states in which a partition has two owners.
    owners: Tally<PartitionId>,
    subscribers: Tally<String>,
    pattern_users: Tally<String>,
    classic_members: usize,
    /// How many classic members speak each protocol.
    speakers: Tally<String>,
    bytes: usize,
}

#[derive(Debug, PartialEq)]
struct Tally<K>(BTreeMap<K, usize>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Tally(BTreeMap::new())
    }
}

impl<K: Ord + Clone> Tally<K> {
    fn count(&mut self, key: &K, step: isize) {
        match self.0.get_mut(key) {
            Some(1) if step < 0 => _ = self.0.remove(key),
            Some(count) => *count = count.saturating_add_signed(step),
            None => _ = self.0.insert(key.clone(), 1),
        }
    }
}

fn put<V>(map: &mut BTreeMap<String, V>, key: &str, value: Option<V>) -> Option<V> {
    match value {
        Some(value) => map.insert(key.to_owned(), value),
        None => map.remove(key),
    }
}

fn names_bytes<'a>(names: impl IntoIterator<Item = &'a String>) -> usize {
    names.into_iter().map(|name| NAME_BYTES + 2 * name.len()).sum()
}

impl Ledger {
    /// Returns the entry that undoes it.
    pub(super) fn apply(&mut self, entry: Entry) -> Entry {
        self.count(&entry, 1);
        let old = match entry {
            Entry::Epoch(new) => Entry::Epoch(std::mem::replace(&mut self.epoch, new)),
            Entry::TargetEpoch(new) => Entry::TargetEpoch(std::mem::replace(&mut self.target_epoch, new)),
            Entry::Profile(id, new) => {
                let instance = new.as_ref().and_then(|new| new.instance.clone());
                let old = put(&mut self.profiles, &id, new);
                let left = old.as_ref().and_then(|old| old.instance.as_ref());
                if let Some(left) = left.filter(|left| self.instances.get(*left) == Some(&id)) {
                    self.instances.remove(left);
                }
                self.instances.extend(instance.map(|instance| (instance, id.clone())));
                Entry::Profile(id, old)
            }
            Entry::Target(id, new) => {
                let old = put(&mut self.targets, &id, new);
                Entry::Target(id, old)
            }
            Entry::Progress(id, new) => {
                let old = put(&mut self.progress, &id, new);
                Entry::Progress(id, old)
            }
            Entry::Matches(pattern, new) => {
                let old = put(&mut self.matches, &pattern, new);
                Entry::Matches(pattern, old)
            }
        };
        self.count(&old, -1);
        old
    }

    /// Counts an entry in, or with a `step` of -1 out.
    fn count(&mut self, entry: &Entry, step: isize) {
        let bytes = match entry {
            Entry::Profile(id, Some(it)) => {
                it.topics.iter().for_each(|topic| self.subscribers.count(topic, step));
                it.pattern().iter().for_each(|&pattern| self.pattern_users.count(&pattern.to_owned(), step));
                if it.classic.is_some() {
                    self.classic_members = self.classic_members.saturating_add_signed(step);
                }
                let protocols = it.classic.iter().flat_map(|classic| &classic.protocols);
                let names = BTreeSet::from_iter(protocols.clone().map(|protocol| &protocol.name));
                names.into_iter().for_each(|name| self.speakers.count(name, step));
                let texts = [&it.instance, &it.rack, &it.regex].into_iter().flatten();
                MEMBER_BYTES
                    + 4 * id.len()
                    + names_bytes(
                        texts.chain([&it.client_id]).chain(&it.topics).chain(it.visible.iter().flatten()),
                    )
                    + protocols.map(|it| 2 * NAME_BYTES + it.name.len() + it.metadata.len()).sum::<usize>()
            }
            Entry::Target(_, Some(target)) => size_of_val(&target[..]),
            Entry::Progress(_, Some(progress)) => {
                progress.held().for_each(|partition| self.owners.count(partition, step));
                progress.held().count() * HELD_PARTITION_BYTES
            }
            Entry::Matches(pattern, Some(matches)) => names_bytes(matches.topics.iter().chain([pattern])),
            _ => 0,
        };
        self.bytes = if step > 0 { self.bytes + bytes } else { self.bytes - bytes };
    }

    /// The entries that delete all of it. Members go before the epochs, so any prefix leaves a group.
    pub fn tombstones(&self) -> impl Iterator<Item = Entry> {
        (self.progress.keys().map(|id| Entry::Progress(id.clone(), None)))
            .chain(self.targets.keys().map(|id| Entry::Target(id.clone(), None)))
            .chain(self.profiles.keys().map(|id| Entry::Profile(id.clone(), None)))
            .chain(self.matches.keys().map(|pattern| Entry::Matches(pattern.clone(), None)))
            .chain(self.target_epoch.map(|_| Entry::TargetEpoch(None)))
            .chain(self.epoch.map(|_| Entry::Epoch(None)))
    }

    pub fn is_blank(&self) -> bool {
        self.tombstones().next().is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.profiles.is_empty()
    }

    pub fn len(&self) -> usize {
        self.profiles.len()
    }

    /// Each user of a pattern is charged for its matches, which also bounds the work of an assignment.
    pub fn bytes(&self) -> usize {
        let uses = self.pattern_users.0.iter().map(|(pattern, users)| users * self.matches_of(pattern).len());
        self.bytes + uses.sum::<usize>() * MATCH_BYTES
    }

    pub(super) fn epoch(&self) -> Epoch {
        self.epoch.unwrap_or(Epoch { epoch: FIRST_EPOCH, topics_hash: 0 })
    }

    pub(super) fn target_epoch(&self) -> TargetEpoch {
        self.target_epoch.unwrap_or(TargetEpoch { epoch: FIRST_EPOCH, timestamp: Timestamp::default() })
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (&String, &Arc<Profile>)> {
        self.profiles.iter()
    }

    pub(super) fn profile(&self, id: &str) -> Option<&Arc<Profile>> {
        self.profiles.get(id)
    }

    pub(super) fn id_of(&self, instance: &str) -> Option<&String> {
        self.instances.get(instance)
    }

    pub(super) fn classic_members(&self) -> usize {
        self.classic_members
    }

    /// The first of `offered` that every classic member speaks, which a return to the classic protocol needs.
    pub(super) fn shared_protocol<'a>(&self, offered: &'a [Protocol]) -> Option<&'a Protocol> {
        offered.iter().find(|it| self.speakers.0.get(&it.name).copied().unwrap_or(0) == self.classic_members)
    }

    pub(super) fn has_targets(&self) -> bool {
        !self.targets.is_empty()
    }

    pub(super) fn target(&self, id: &str) -> Option<&[PartitionId]> {
        self.targets.get(id).map(Vec::as_slice)
    }

    pub(super) fn progress(&self, id: &str) -> &Progress {
        static NEW: Progress = Progress::NEW;
        self.progress.get(id).unwrap_or(&NEW)
    }

    pub(super) fn is_owned(&self, partition: &PartitionId) -> bool {
        self.owners.0.contains_key(partition)
    }

    pub(super) fn patterns(&self) -> impl ExactSizeIterator<Item = &String> {
        self.pattern_users.0.keys()
    }

    pub(super) fn uses_pattern(&self, pattern: &str) -> bool {
        self.pattern_users.0.contains_key(pattern)
    }

    pub(super) fn unused_matches(&self) -> Vec<String> {
        self.matches.keys().filter(|pattern| !self.uses_pattern(pattern)).cloned().collect()
    }

    pub(super) fn is_resolved(&self, pattern: &str) -> bool {
        self.matches.contains_key(pattern)
    }

    pub(super) fn matches_of(&self, pattern: &str) -> &[String] {
        self.matches.get(pattern).map_or(&[], |matches| &matches.topics)
    }

    /// By name or by pattern. A topic may come more than once.
    pub(super) fn subscribed_topics(&self) -> impl Iterator<Item = &String> {
        self.subscribers.0.keys().chain(self.patterns().flat_map(|pattern| self.matches_of(pattern)))
    }

    /// A member's topics by name and by pattern, each list in order.
    pub(super) fn subscription<'a>(&'a self, profile: &'a Profile) -> [&'a [String]; 2] {
        let matched =
            profile.pattern().map(|pattern| profile.visible.as_deref().unwrap_or(self.matches_of(pattern)));
        [&profile.topics, matched.unwrap_or_default()]
    }
}
