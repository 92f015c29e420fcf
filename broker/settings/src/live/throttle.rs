//! Which replicas are copied at a limited rate.

use klamm_protocol::{NodeId, PartitionIndex};

use crate::setting::{Setting, Value};
use crate::table::{TopicSetting, node, topic};
use crate::{Layers, Overrides};

/// The broker's limits, in bytes a second, that one replica's traffic counts against.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReplicationRates {
    pub leader: Option<u64>,
    pub follower: Option<u64>,
}

impl Layers<'_> {
    /// A rate applies if the broker has one and the topic lists the replica.
    pub fn replication_rates(
        self,
        overrides: &Overrides,
        partition: PartitionIndex,
        node: NodeId,
    ) -> ReplicationRates {
        let names_replica = |entry: &String| match entry.split_once(':') {
            Some((left, right)) => left.parse() == Ok(partition.0) && right.parse() == Ok(node.0),
            None => entry == "*",
        };
        let rate = |rate: Setting, replicas: TopicSetting| {
            let Value::Integer(bytes) = self.read_broker(&rate).value? else { return None };
            self.read(&replicas, overrides).list().iter().any(names_replica).then_some(bytes.unsigned_abs())
        };
        ReplicationRates {
            leader: rate(node::LEADER_THROTTLE_RATE, topic::LEADER_THROTTLE),
            follower: rate(node::FOLLOWER_THROTTLE_RATE, topic::FOLLOWER_THROTTLE),
        }
    }
}
