use crate::{ErrorCode, NodeId, PartitionIndex, TopicId, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 5..)]
pub struct CreateTopicsRequest {
    pub topics: Vec<TopicRequest>,
    #[wire(default = 60_000)]
    pub timeout_ms: i32,
    pub validate_only: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub name: String,
    pub num_partitions: i32,
    pub replication_factor: i16,
    pub assignments: Vec<Assignment>,
    pub configs: Vec<ConfigRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Assignment {
    pub partition_index: PartitionIndex,
    pub broker_ids: Vec<NodeId>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct ConfigRequest {
    pub name: String,
    pub value: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 5..)]
pub struct CreateTopicsResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResponse>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicResponse {
    pub name: String,
    #[wire(versions = 7..)]
    pub topic_id: TopicId,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    #[wire(versions = 5.., tag = 0)]
    pub topic_config_error_code: ErrorCode,
    #[wire(versions = 5.., default = -1)]
    pub num_partitions: i32,
    #[wire(versions = 5.., default = -1)]
    pub replication_factor: i16,
    #[wire(versions = 5..)]
    pub configs: Option<Vec<ConfigResponse>>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ConfigResponse {
    pub name: String,
    pub value: Option<String>,
    pub read_only: bool,
    #[wire(default = -1)]
    pub config_source: i8,
    pub is_sensitive: bool,
}
