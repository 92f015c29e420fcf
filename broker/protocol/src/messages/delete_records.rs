use crate::{ErrorCode, Offset, PartitionIndex, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct DeleteRecordsRequest {
    pub topics: Vec<TopicRequest>,
    pub timeout_ms: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub name: String,
    pub partitions: Vec<PartitionRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct PartitionRequest {
    pub partition_index: PartitionIndex,
    pub offset: Offset,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct DeleteRecordsResponse {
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
    pub low_watermark: Offset,
    pub error_code: ErrorCode,
}
