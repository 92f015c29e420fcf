//! The replicas that this broker holds, and the work of keeping them as metadata says.

mod cleaner;
mod folders;
pub mod housekeeping;
pub mod isr_changes;
mod reconcile;
mod recovery;
mod watermarks;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use klamm_host::Host;
use klamm_metadata::{Image, Topic};
use klamm_protocol::{ErrorCode, PartitionId, PartitionIndex, TopicId};
use klamm_settings::NodeSettings;
use parking_lot::RwLock;
use tokio::sync::Notify;

pub use reconcile::Reconciler;
pub use recovery::{Recovered, recover};

use crate::partition::{Partition, Surroundings};

pub struct Replicas {
    pub surroundings: Arc<Surroundings>,
    held: RwLock<BTreeMap<PartitionId, Arc<Partition>>>,
    /// Says that deleted logs wait for their files to be removed.
    binned: Notify,
    saving_watermarks: Arc<tokio::sync::Mutex<()>>,
}

impl Replicas {
    pub fn new(host: Host, settings: Arc<NodeSettings>) -> Replicas {
        Replicas {
            surroundings: Arc::new(Surroundings::new(host, settings)),
            held: RwLock::default(),
            binned: Notify::new(),
            saving_watermarks: Arc::default(),
        }
    }

    pub fn get(&self, id: PartitionId) -> Option<Arc<Partition>> {
        self.held.read().get(&id).cloned()
    }

    /// The replica that a client asks for, or the reason why it is not here.
    pub fn find(&self, topic: &Topic, index: PartitionIndex) -> Result<Arc<Partition>, ErrorCode> {
        self.get(PartitionId { topic: topic.id, index }).ok_or_else(|| match topic.partition(index) {
            None => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            Some(partition) if partition.leader == Some(self.surroundings.settings.node_id) => {
                // Either its log could not be created, or it is going away and `topic` is a moment old.
                let still_here =
                    self.latest_image().partition(PartitionId { topic: topic.id, index }) == Some(partition);
                if still_here { ErrorCode::KAFKA_STORAGE_ERROR } else { ErrorCode::NOT_LEADER_OR_FOLLOWER }
            }
            Some(_) => ErrorCode::NOT_LEADER_OR_FOLLOWER,
        })
    }

    /// Every replica, ordered by topic id and partition.
    pub fn all(&self) -> Vec<Arc<Partition>> {
        self.held.read().values().cloned().collect()
    }

    pub fn of_topic(&self, topic: TopicId) -> Vec<Arc<Partition>> {
        self.held.read().range(topic_range(topic)).map(|(_, partition)| Arc::clone(partition)).collect()
    }

    /// The metadata that the replicas are acting on, which clients may not have been shown yet.
    pub fn latest_image(&self) -> Arc<Image> {
        self.surroundings.image()
    }
}

fn topic_range(topic: TopicId) -> RangeInclusive<PartitionId> {
    PartitionId { topic, index: PartitionIndex(0) }..=PartitionId { topic, index: PartitionIndex(i32::MAX) }
}
