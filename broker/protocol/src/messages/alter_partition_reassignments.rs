use crate::{ErrorCode, NodeId, PartitionIndex, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct AlterPartitionReassignmentsRequest {
    #[wire(default = 60_000)]
    pub timeout_ms: i32,
    #[wire(versions = 1.., default = true)]
    pub allow_replication_factor_change: bool,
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
    pub replicas: Option<Vec<NodeId>>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct AlterPartitionReassignmentsResponse {
    pub throttle_time_ms: i32,
    #[wire(versions = 1.., default = true)]
    pub allow_replication_factor_change: bool,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    pub responses: Vec<TopicResponse>,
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
    pub error_message: Option<String>,
}
