use crate::{ErrorCode, LeaderEpoch, Offset, PartitionIndex, ProducerId, Timestamp, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct DescribeProducersRequest {
    pub topics: Vec<TopicRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub name: String,
    pub partition_indexes: Vec<PartitionIndex>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct DescribeProducersResponse {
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
    pub error_message: Option<String>,
    pub active_producers: Vec<ActiveProducer>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ActiveProducer {
    pub producer_id: ProducerId,
    pub producer_epoch: i32,
    #[wire(default = -1)]
    pub last_sequence: i32,
    #[wire(default = Timestamp::NONE)]
    pub last_timestamp: Timestamp,
    pub coordinator_epoch: LeaderEpoch,
    #[wire(default = Offset::NONE)]
    pub current_txn_start_offset: Offset,
}
