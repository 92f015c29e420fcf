//! How one member moves towards its target, without ever sharing a partition with another.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::{Generation, PartitionId};

use super::Step;
use super::record::Entry;

/// Numbered as it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Stable = 0,
    /// Keeps its epoch until it has given up `revoking`.
    Revoking = 1,
    /// For partitions that others still hold.
    Waiting = 2,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub epoch: Generation,
    /// A member that missed the last reply still has this one.
    pub previous_epoch: Generation,
    pub stage: Stage,
    /// Each with the epoch at which the member got it.
    pub assigned: BTreeMap<PartitionId, Generation>,
    pub revoking: BTreeMap<PartitionId, Generation>,
}

/// The partitions that a member says it has. Without a list, it has all that it was given.
pub(super) type Owned<'a> = Option<&'a BTreeSet<PartitionId>>;

fn owns_any(owned: Owned<'_>, partitions: &BTreeMap<PartitionId, Generation>) -> bool {
    partitions.keys().any(|partition| owned.is_none_or(|owned| owned.contains(partition)))
}

impl Progress {
    pub(super) const NEW: Progress = Progress {
        epoch: Generation(0),
        previous_epoch: Generation::NONE,
        stage: Stage::Stable,
        assigned: BTreeMap::new(),
        revoking: BTreeMap::new(),
    };

    pub(super) fn held(&self) -> impl Iterator<Item = &PartitionId> {
        self.assigned.keys().chain(self.revoking.keys())
    }

    pub(super) fn has_reached(&self, epoch: Generation) -> bool {
        self.stage == Stage::Stable && self.epoch == epoch
    }

    /// For a member that has let go of `revoking`.
    fn towards(
        &self,
        epoch: Generation,
        target: &BTreeSet<PartitionId>,
        owned: Owned<'_>,
        is_owned: impl Fn(&PartitionId) -> bool,
    ) -> Progress {
        let held = self.assigned.iter().map(|(partition, since)| (*partition, *since));
        let (mut assigned, revoking): (BTreeMap<_, _>, _) = held.partition(|(it, _)| target.contains(it));
        let previous_epoch = self.epoch;
        if owns_any(owned, &revoking) {
            return Progress {
                epoch: self.epoch,
                previous_epoch,
                stage: Stage::Revoking,
                assigned,
                revoking,
            };
        }
        for partition in target.iter().filter(|it| !is_owned(it) || self.revoking.contains_key(it)) {
            assigned.insert(*partition, epoch);
        }
        let stage = if assigned.len() < target.len() { Stage::Waiting } else { Stage::Stable };
        Progress { epoch, previous_epoch, stage, assigned, revoking: BTreeMap::new() }
    }
}

impl Step<'_> {
    /// Returns whether the member has news.
    pub(super) fn reconcile(&mut self, id: &str, owned: Owned<'_>, resubscribed: bool) -> bool {
        let (ledger, epoch) = (&self.draft, self.draft.target_epoch().epoch);
        let (Some(profile), current) = (ledger.profile(id), ledger.progress(id)) else { return false };
        if current.has_reached(epoch) && !resubscribed || owns_any(owned, &current.revoking) {
            return false;
        }
        // The target may be older than the subscription.
        let subscription = ledger.subscription(profile);
        let is_wanted = |partitions: &&[PartitionId]| {
            let topic = partitions.first().and_then(|first| self.topics.by_id(first.topic));
            let is_in = |names: &[String], name| names.binary_search_by(|it| it.as_str().cmp(name)).is_ok();
            topic.is_some_and(|topic| subscription.iter().any(|names| is_in(names, topic.name)))
        };
        let by_topic = ledger.target(id).unwrap_or_default().chunk_by(|a, b| a.topic == b.topic);
        let target = by_topic.filter(is_wanted).flatten().copied().collect();
        let next = current.towards(epoch, &target, owned, |partition| ledger.is_owned(partition));
        let is_news = next.assigned != current.assigned;
        if is_news || next.epoch != current.epoch || next.stage != current.stage {
            self.draft.set(Entry::Progress(id.to_owned(), Some(next)));
        }
        is_news
    }
}
