//! The offsets that one group has committed, and those that wait for the end of a transaction.

mod commit;
mod fetch;
mod sweep;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_protocol::{Offset, PartitionIndex, ProducerId, Timestamp, TopicId};

use super::record::StoredOffset;
use super::{GroupId, Record};
use crate::Topic;
pub(super) use commit::Committer;

/// Which topics a group is reading. Their offsets neither expire nor can be deleted.
pub(super) enum TopicsInUse {
    Nobody {
        since: Timestamp,
    },
    Topics(BTreeSet<String>),
    /// Consumers, who may be reading anything.
    Unreadable,
    /// Another protocol type, such as Connect's.
    NotConsumers,
}

type Partitions = BTreeMap<PartitionIndex, Logged>;

#[derive(Debug, PartialEq)]
pub(super) struct Logged {
    /// Where its record lies in the log.
    pub at: Offset,
    pub value: StoredOffset,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Offsets(BTreeMap<Arc<str>, Partitions>);

impl Offsets {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn topics(
        &self,
    ) -> impl Iterator<Item = (&Arc<str>, impl Iterator<Item = (PartitionIndex, &StoredOffset)>)> {
        self.0
            .iter()
            .map(|(topic, partitions)| (topic, partitions.iter().map(|(index, it)| (*index, &it.value))))
    }

    pub fn get(&self, topic: &str, partition: PartitionIndex) -> Option<&StoredOffset> {
        Some(&self.0.get(topic)?.get(&partition)?.value)
    }

    /// The later record wins, which is also the one that compaction keeps.
    pub fn insert(&mut self, topic: Arc<str>, partition: PartitionIndex, offset: Logged) {
        let partitions = self.0.entry(topic).or_default();
        if partitions.get(&partition).is_none_or(|held| held.at <= offset.at) {
            partitions.insert(partition, offset);
        }
    }

    /// Returns whether that was the topic's last offset.
    pub fn remove(&mut self, topic: &str, partition: PartitionIndex) -> bool {
        let Some(partitions) = self.0.get_mut(topic) else { return false };
        partitions.remove(&partition);
        partitions.is_empty() && self.0.remove(topic).is_some()
    }

    pub fn tombstones(&self, group: &GroupId) -> impl Iterator<Item = Record> {
        self.0.iter().flat_map(move |(topic, partitions)| {
            partitions.keys().map(move |partition| Record::no_offset(group, topic, *partition))
        })
    }
}

/// Offsets of open transactions. Thousands of producers may share a group, so a partition's are found
/// without visiting the others'.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Pending(BTreeMap<Arc<str>, BTreeMap<PartitionIndex, BTreeMap<ProducerId, Logged>>>);

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(
        &mut self,
        topic: Arc<str>,
        partition: PartitionIndex,
        producer: ProducerId,
        offset: Logged,
    ) {
        self.0.entry(topic).or_default().entry(partition).or_default().insert(producer, offset);
    }

    /// Whether a transaction may yet change this offset.
    pub fn holds(&self, topic: Topic<'_>, partition: PartitionIndex) -> bool {
        let offsets = self.0.get(topic.name).and_then(|partitions| partitions.get(&partition));
        offsets.is_some_and(|offsets| offsets.values().any(|offset| offset.value.belongs_to(topic)))
    }

    pub fn keys(&self) -> impl Iterator<Item = (&Arc<str>, PartitionIndex)> {
        self.0.iter().flat_map(|(topic, partitions)| partitions.keys().map(move |index| (topic, *index)))
    }

    pub fn take(&mut self, topic: &str, partition: PartitionIndex, producer: ProducerId) -> Option<Logged> {
        let offsets = self.0.get_mut(topic)?.get_mut(&partition)?;
        let taken = offsets.remove(&producer);
        if offsets.is_empty() {
            self.remove(topic, partition);
        }
        taken
    }

    /// For every producer.
    pub fn remove(&mut self, topic: &str, partition: PartitionIndex) {
        if let Some(partitions) = self.0.get_mut(topic)
            && partitions.remove(&partition).is_some()
            && partitions.is_empty()
        {
            self.0.remove(topic);
        }
    }
}

impl StoredOffset {
    /// Whether this was committed to `topic`, and not to an earlier one of the same name. Records
    /// older than version 4 have no id, and match by name alone.
    pub(super) fn belongs_to(&self, topic: Topic<'_>) -> bool {
        self.topic_id == topic.id || self.topic_id == TopicId::ZERO
    }
}
