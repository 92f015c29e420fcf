use crate::{ErrorCode, LeaderEpoch, NodeId, Offset, PartitionIndex, Timestamp, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 6..)]
pub struct ListOffsetsRequest {
    pub replica_id: NodeId,
    #[wire(versions = 2..)]
    pub isolation_level: i8,
    pub topics: Vec<TopicRequest>,
    #[wire(versions = 10..)]
    pub timeout_ms: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub name: String,
    pub partitions: Vec<PartitionRequest>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionRequest {
    pub partition_index: PartitionIndex,
    #[wire(versions = 4.., default = LeaderEpoch::NONE)]
    pub current_leader_epoch: LeaderEpoch,
    pub timestamp: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 6..)]
pub struct ListOffsetsResponse {
    #[wire(versions = 2..)]
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    pub name: String,
    pub partitions: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionResponse {
    pub partition_index: PartitionIndex,
    pub error_code: ErrorCode,
    #[wire(default = Timestamp::NONE)]
    pub timestamp: Timestamp,
    #[wire(default = Offset::NONE)]
    pub offset: Offset,
    #[wire(versions = 4.., default = LeaderEpoch::NONE)]
    pub leader_epoch: LeaderEpoch,
}
