use std::collections::BTreeSet;

use klamm_protocol::{NodeId, PartitionId, PartitionIndex, TopicId};

use super::Image;

/// What differs between two images. It holds only names: the newer image has the values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// Partitions that are new or changed. None belongs to a deleted topic.
    pub partitions: BTreeSet<PartitionId>,
    /// Handle these first, since a new topic may have taken the name of one.
    pub deleted_topics: BTreeSet<TopicId>,
    /// Topics whose own settings changed.
    pub topic_settings: BTreeSet<TopicId>,
    /// Brokers that registered, left, or had a flag changed.
    pub brokers: BTreeSet<NodeId>,
    /// Whether the dynamic settings of the cluster or of any broker changed.
    pub node_settings: bool,
    /// Whether the plan of moves changed, and perhaps its rate.
    pub plan: bool,
}

impl Changes {
    /// Adds all that differs between `old` and `new`, by comparing them whole.
    pub fn add_difference(&mut self, old: &Image, new: &Image) {
        for id in new.tombstones.iter().filter(|id| !old.was_deleted(**id)) {
            self.delete_topic(*id);
        }
        // A topic may have gone so long ago that its tombstone has too.
        self.partitions.retain(|id| new.topic(id.topic).is_some());
        self.topic_settings.retain(|id| new.topic(*id).is_some());

        let changed = new.partitions().filter(|(id, partition)| old.partition(*id) != Some(partition));
        self.partitions.extend(changed.map(|(id, _)| id));
        for topic in new.topics.values() {
            if old.topic(topic.id).map_or(!topic.settings.is_empty(), |was| was.settings != topic.settings) {
                self.topic_settings.insert(topic.id);
            }
        }
        let brokers = old.brokers.keys().chain(new.brokers.keys());
        self.brokers.extend(brokers.filter(|id| old.broker(**id) != new.broker(**id)));
        self.node_settings |= old.node_settings != new.node_settings;
        self.plan |= old.plan != new.plan;
    }

    pub(super) fn delete_topic(&mut self, topic: TopicId) {
        let [first, last] = [0, i32::MAX].map(|index| PartitionId { topic, index: PartitionIndex(index) });
        self.partitions.extract_if(first..=last, |_| true).for_each(drop);
        self.topic_settings.remove(&topic);
        self.deleted_topics.insert(topic);
    }
}
