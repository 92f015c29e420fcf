use klamm_protocol::PartitionIndex;

use super::{Image, Topic, min_isr_of};

/// The partitions that need attention.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// With no leader.
    pub offline: PartitionCount,
    /// With a replica that is not in sync, other than one that a move is adding.
    pub under_replicated: PartitionCount,
    /// With too few replicas in sync to take a write at `acks=all`.
    pub under_minimum: PartitionCount,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartitionCount {
    pub count: usize,
    /// The first by name, such as `orders-3`.
    pub example: Option<String>,
}

impl Image {
    /// Looks at every partition.
    pub fn health(&self) -> Health {
        let mut health = Health::default();
        for topic in self.topics() {
            let wanted = self.wanted_min_isr(topic);
            for (index, partition) in topic.partitions() {
                for (applies, count) in [
                    (partition.leader.is_none(), &mut health.offline),
                    (partition.is_under_replicated(), &mut health.under_replicated),
                    (
                        partition.isr.len() < min_isr_of(partition.original(), wanted),
                        &mut health.under_minimum,
                    ),
                ] {
                    if applies {
                        count.add(topic, index);
                    }
                }
            }
        }
        health
    }
}

impl PartitionCount {
    pub(crate) fn add(&mut self, topic: &Topic, index: PartitionIndex) {
        self.count += 1;
        self.example.get_or_insert_with(|| format!("{}-{index}", topic.name));
    }
}
