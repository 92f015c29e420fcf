use crate::{ErrorCode, LeaderEpoch, NodeId, Offset, PartitionIndex, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct OffsetForLeaderEpochRequest {
    #[wire(versions = 3.., default = NodeId(-2))]
    pub replica_id: NodeId,
    pub topics: Vec<TopicRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub topic: String,
    pub partitions: Vec<PartitionRequest>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionRequest {
    pub partition: PartitionIndex,
    #[wire(default = LeaderEpoch::NONE)]
    pub current_leader_epoch: LeaderEpoch,
    pub leader_epoch: LeaderEpoch,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct OffsetForLeaderEpochResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    pub topic: String,
    pub partitions: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionResponse {
    pub error_code: ErrorCode,
    pub partition: PartitionIndex,
    #[wire(default = LeaderEpoch::NONE)]
    pub leader_epoch: LeaderEpoch,
    #[wire(default = Offset::NONE)]
    pub end_offset: Offset,
}
