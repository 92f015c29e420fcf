use crate::{ErrorCode, PartitionIndex, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct DescribeLogDirsRequest {
    pub topics: Option<Vec<TopicRequest>>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub topic: String,
    pub partitions: Vec<PartitionIndex>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct DescribeLogDirsResponse {
    pub throttle_time_ms: i32,
    #[wire(versions = 3..)]
    pub error_code: ErrorCode,
    pub results: Vec<LogDir>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct LogDir {
    pub error_code: ErrorCode,
    pub log_dir: String,
    pub topics: Vec<TopicResponse>,
    #[wire(versions = 4.., default = -1)]
    pub total_bytes: i64,
    #[wire(versions = 4.., default = -1)]
    pub usable_bytes: i64,
    #[wire(versions = 5..)]
    pub is_cordoned: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    pub name: String,
    pub partitions: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct PartitionResponse {
    pub partition_index: PartitionIndex,
    pub partition_size: i64,
    pub offset_lag: i64,
    pub is_future_key: bool,
}
