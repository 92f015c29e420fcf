//! The cluster as a client of one listener sees it.

use klamm_metadata::{Broker, Endpoint, Image, Partition};
use klamm_protocol::{ErrorCode, NodeId, check_topic_name};

/// Bit sets of Kafka's ACL operations: all that apply to a topic, and to the cluster.
pub const ALL_TOPIC_OPERATIONS: i32 = 0b1101_1111_1000;
pub const ALL_CLUSTER_OPERATIONS: i32 = 0b1_1111_1010_0000;

#[derive(Clone, Copy)]
pub struct ClusterView<'a> {
    pub image: &'a Image,
    pub listener: &'a str,
}

impl<'a> ClusterView<'a> {
    /// The brokers that have this listener, fenced ones too.
    pub fn brokers(self) -> impl Iterator<Item = (&'a Broker, &'a Endpoint)> {
        self.image.brokers().filter_map(move |broker| Some((broker, broker.endpoint(self.listener)?)))
    }

    pub fn is_reachable(self, id: NodeId) -> bool {
        self.image.broker(id).is_some_and(|broker| !broker.fenced && broker.endpoint(self.listener).is_some())
    }

    pub fn offline_replicas(self, partition: &Partition) -> Vec<NodeId> {
        partition.replicas.iter().copied().filter(|id| !self.is_reachable(*id)).collect()
    }

    /// Where clients send admin requests. Any broker passes them on, so chance spreads the work.
    pub fn controller(self, random: u64) -> NodeId {
        let live = || self.brokers().map(|(broker, _)| broker).filter(|broker| !broker.fenced);
        let staying: Vec<_> = live().filter(|broker| !broker.shutting_down).collect();
        let chosen =
            (random as usize).checked_rem(staying.len()).and_then(|index| staying.get(index).copied());
        chosen.or_else(|| live().next()).map_or(NodeId::NONE, Broker::id)
    }
}

/// The error for a name that no topic has.
pub fn missing_topic(name: &str) -> ErrorCode {
    match check_topic_name(name) {
        Ok(()) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        Err(_) => ErrorCode::INVALID_TOPIC_EXCEPTION,
    }
}
