//! The offsets that one group has committed.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::{PartitionIndex, TopicId};

use super::record::StoredOffset;
use super::{GroupId, Record};
use crate::Topic;

pub(super) type Partitions = BTreeMap<PartitionIndex, StoredOffset>;

#[derive(Default)]
pub(super) struct Offsets(BTreeMap<Arc<str>, Partitions>);

impl Offsets {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn topics(&self) -> impl Iterator<Item = (&Arc<str>, &Partitions)> {
        self.0.iter()
    }

    pub fn get(&self, topic: &str, partition: PartitionIndex) -> Option<&StoredOffset> {
        self.0.get(topic)?.get(&partition)
    }

    pub fn insert(&mut self, topic: Arc<str>, partition: PartitionIndex, offset: StoredOffset) {
        self.0.entry(topic).or_default().insert(partition, offset);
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

impl StoredOffset {
    /// Whether this was committed to `topic`, and not to an earlier one of the same name. Records
    /// older than version 4 have no id, and match by name alone.
    pub(super) fn belongs_to(&self, topic: Topic<'_>) -> bool {
        self.topic_id == topic.id || self.topic_id == TopicId::ZERO
    }
}
