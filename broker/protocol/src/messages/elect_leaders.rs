use crate::{ErrorCode, PartitionIndex, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct ElectLeadersRequest {
    #[wire(versions = 1..)]
    pub election_type: i8,
    pub topic_partitions: Option<Vec<TopicRequest>>,
    #[wire(default = 60_000)]
    pub timeout_ms: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub topic: String,
    pub partitions: Vec<PartitionIndex>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct ElectLeadersResponse {
    pub throttle_time_ms: i32,
    #[wire(versions = 1..)]
    pub error_code: ErrorCode,
    pub replica_election_results: Vec<TopicResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    pub topic: String,
    pub partition_result: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct PartitionResponse {
    pub partition_id: PartitionIndex,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
}
