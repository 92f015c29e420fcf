use crate::{ErrorCode, PartitionIndex, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct OffsetDeleteRequest {
    pub group_id: String,
    pub topics: Vec<TopicRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub name: String,
    pub partitions: Vec<PartitionRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct PartitionRequest {
    pub partition_index: PartitionIndex,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct OffsetDeleteResponse {
    pub error_code: ErrorCode,
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    pub name: String,
    pub partitions: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct PartitionResponse {
    pub partition_index: PartitionIndex,
    pub error_code: ErrorCode,
}
