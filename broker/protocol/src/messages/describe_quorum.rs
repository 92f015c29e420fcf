use crate::{DiskId, ErrorCode, LeaderEpoch, MetadataOffset, NodeId, PartitionIndex, Timestamp, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct DescribeQuorumRequest {
    pub topics: Vec<TopicRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub topic_name: String,
    pub partitions: Vec<PartitionRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct PartitionRequest {
    pub partition_index: PartitionIndex,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct DescribeQuorumResponse {
    pub error_code: ErrorCode,
    #[wire(versions = 2..)]
    pub error_message: Option<String>,
    pub topics: Vec<TopicResponse>,
    #[wire(versions = 2..)]
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    pub topic_name: String,
    pub partitions: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct PartitionResponse {
    pub partition_index: PartitionIndex,
    pub error_code: ErrorCode,
    #[wire(versions = 2..)]
    pub error_message: Option<String>,
    pub leader_id: NodeId,
    pub leader_epoch: LeaderEpoch,
    pub high_watermark: MetadataOffset,
    pub current_voters: Vec<ReplicaState>,
    pub observers: Vec<ReplicaState>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ReplicaState {
    pub replica_id: NodeId,
    #[wire(versions = 2..)]
    pub replica_directory_id: DiskId,
    pub log_end_offset: MetadataOffset,
    #[wire(versions = 1.., default = Timestamp::NONE)]
    pub last_fetch_timestamp: Timestamp,
    #[wire(versions = 1.., default = Timestamp::NONE)]
    pub last_caught_up_timestamp: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Node {
    pub node_id: NodeId,
    pub listeners: Vec<Listener>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Listener {
    pub name: String,
    pub host: String,
    pub port: u16,
}
