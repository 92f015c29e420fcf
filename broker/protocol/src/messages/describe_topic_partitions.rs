use crate::{ErrorCode, LeaderEpoch, NodeId, PartitionIndex, TopicId, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct DescribeTopicPartitionsRequest {
    pub topics: Vec<TopicRequest>,
    #[wire(default = 2000)]
    pub response_partition_limit: i32,
    pub cursor: Option<Cursor>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Cursor {
    pub topic_name: String,
    pub partition_index: PartitionIndex,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct DescribeTopicPartitionsResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResponse>,
    pub next_cursor: Option<Cursor>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicResponse {
    pub error_code: ErrorCode,
    pub name: Option<String>,
    pub topic_id: TopicId,
    pub is_internal: bool,
    pub partitions: Vec<PartitionResponse>,
    #[wire(default = i32::MIN)]
    pub topic_authorized_operations: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionResponse {
    pub error_code: ErrorCode,
    pub partition_index: PartitionIndex,
    pub leader_id: NodeId,
    #[wire(default = LeaderEpoch::NONE)]
    pub leader_epoch: LeaderEpoch,
    pub replica_nodes: Vec<NodeId>,
    pub isr_nodes: Vec<NodeId>,
    pub eligible_leader_replicas: Option<Vec<NodeId>>,
    pub last_known_elr: Option<Vec<NodeId>>,
    pub offline_replicas: Vec<NodeId>,
}
