//! Replicas on their way from one broker to another.

use std::collections::BTreeMap;

use klamm_protocol::{NodeId, PartitionId, TopicId, Wire};

use super::{Image, Partition, Topic};

/// While it runs, the partition's replicas are the target followed by those that will leave.
#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub struct Move {
    /// What a cancel goes back to.
    pub original: Vec<NodeId>,
    pub target: Vec<NodeId>,
    /// Whether the controller's plan began it, and so limits it.
    pub planned: bool,
}

/// What the controller has been asked to bring about. The moves that lead there are worked out, not stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub struct Plan {
    pub factors: BTreeMap<TopicId, i16>,
    /// These get no new replica, also once they are empty.
    pub draining: Vec<NodeId>,
    pub rebalance: bool,
    /// Whether any goal has yet to be reached.
    pub active: bool,
    pub max_moves: i32,
    /// 0 is no limit.
    pub bytes_per_second: i64,
    /// How many partitions the plan moves in all.
    pub total: i32,
}

impl Partition {
    /// The replicas that the partition has once no move is running.
    pub fn target(&self) -> &[NodeId] {
        self.moving.as_ref().map_or(&self.replicas, |moving| &moving.target)
    }

    /// The replicas that the partition had before a move began.
    pub fn original(&self) -> &[NodeId] {
        self.moving.as_ref().map_or(&self.replicas, |moving| &moving.original)
    }

    pub fn adding(&self) -> impl Iterator<Item = NodeId> {
        self.target().iter().copied().filter(|id| !self.original().contains(id))
    }

    pub fn removing(&self) -> impl Iterator<Item = NodeId> {
        self.replicas.iter().copied().filter(|id| !self.target().contains(id))
    }

    /// The replicas that should be in sync and are not. One that a move has brought is not expected to be.
    pub fn lagging(&self) -> impl Iterator<Item = NodeId> {
        self.original().iter().copied().filter(|id| !self.isr.contains(id))
    }

    pub fn is_under_replicated(&self) -> bool {
        self.lagging().next().is_some()
    }

    /// Whether the first replica could lead, and does not.
    pub fn preferred_leader_waits(&self) -> bool {
        self.replicas.first().is_some_and(|first| self.leader != Some(*first) && self.isr.contains(first))
    }

    pub(crate) fn moves_by_plan(&self) -> bool {
        self.moving.as_ref().is_some_and(|moving| moving.planned)
    }
}

impl Image {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn is_draining(&self, id: NodeId) -> bool {
        self.plan.draining.contains(&id)
    }

    /// The replication factor that a topic is heading for: the plan's, or else its first partition's.
    pub fn replication_factor(&self, topic: &Topic) -> usize {
        let planned = self.plan.factors.get(&topic.id).and_then(|factor| usize::try_from(*factor).ok());
        planned.unwrap_or_else(|| topic.partitions.front().map_or(0, |first| first.target().len()))
    }

    /// How many brokers the topic will need.
    pub fn widest_factor(&self, topic: &Topic) -> usize {
        let planned = self.plan.factors.get(&topic.id).and_then(|factor| usize::try_from(*factor).ok());
        planned
            .or_else(|| topic.partitions().map(|(_, partition)| partition.target().len()).max())
            .unwrap_or(0)
    }

    /// For each broker that holds any, registered or not. Replicas that are coming or going count.
    pub fn replica_counts(&self) -> BTreeMap<NodeId, usize> {
        let mut counts: BTreeMap<_, _> = self.holders().map(|id| (id, self.load(id).replicas)).collect();
        for id in self.moving_partitions().flat_map(|(_, partition)| partition.removing()) {
            *counts.entry(id).or_default() += 1;
        }
        counts
    }

    pub(crate) fn replicas_on(&self, id: NodeId) -> usize {
        self.load(id).replicas + self.leaving(id)
    }

    /// How many replicas are on their way off this broker.
    pub(crate) fn leaving(&self, id: NodeId) -> usize {
        self.moving_partitions().filter(|(_, it)| it.removing().any(|replica| replica == id)).count()
    }

    /// The bytes per second at which `node` may copy this partition, if the plan limits it.
    pub fn planned_rate(&self, partition: &Partition, node: NodeId) -> Option<u64> {
        let limited = partition.moves_by_plan() && partition.adding().any(|id| id == node);
        u64::try_from(self.plan.bytes_per_second).ok().filter(|rate| limited && *rate > 0)
    }

    pub(crate) fn moving_partitions(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        self.moving.iter().filter_map(|id| Some((*id, self.partition(*id)?)))
    }

    /// Such as `orders-3`.
    pub(crate) fn name_of(&self, id: PartitionId) -> String {
        format!("{}-{}", self.topic(id.topic).map_or("", |topic| &topic.name), id.index)
    }
}
