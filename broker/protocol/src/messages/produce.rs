use crate::{ErrorCode, LeaderEpoch, NodeId, Offset, PartitionIndex, Records, Timestamp, TopicId, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 9..)]
pub struct ProduceRequest {
    pub transactional_id: Option<String>,
    pub acks: i16,
    pub timeout_ms: i32,
    pub topic_data: Vec<TopicData>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicData {
    #[wire(versions = ..=12)]
    pub name: String,
    #[wire(versions = 13..)]
    pub topic_id: TopicId,
    pub partition_data: Vec<PartitionData>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct PartitionData {
    pub index: PartitionIndex,
    pub records: Records,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 9..)]
pub struct ProduceResponse {
    pub responses: Vec<TopicResponse>,
    pub throttle_time_ms: i32,
    #[wire(versions = 10.., tag = 0)]
    pub node_endpoints: Vec<NodeEndpoint>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    #[wire(versions = ..=12)]
    pub name: String,
    #[wire(versions = 13..)]
    pub topic_id: TopicId,
    pub partition_responses: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionResponse {
    pub index: PartitionIndex,
    pub error_code: ErrorCode,
    pub base_offset: Offset,
    #[wire(default = Timestamp::NONE)]
    pub log_append_time_ms: Timestamp,
    #[wire(versions = 5.., default = Offset::NONE)]
    pub log_start_offset: Offset,
    #[wire(versions = 8..)]
    pub record_errors: Vec<RecordError>,
    #[wire(versions = 8..)]
    pub error_message: Option<String>,
    #[wire(versions = 10.., tag = 0)]
    pub current_leader: CurrentLeader,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct RecordError {
    pub batch_index: i32,
    pub batch_index_error_message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct CurrentLeader {
    #[wire(default = NodeId::NONE)]
    pub leader_id: NodeId,
    #[wire(default = LeaderEpoch::NONE)]
    pub leader_epoch: LeaderEpoch,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct NodeEndpoint {
    pub node_id: NodeId,
    pub host: String,
    pub port: i32,
    pub rack: Option<String>,
}
