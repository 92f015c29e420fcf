use crate::{ErrorCode, IncarnationId, LeaderEpoch, NodeId, PartitionIndex, TopicId, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 9..)]
pub struct MetadataRequest {
    #[wire(nullable = 1..)]
    pub topics: Option<Vec<TopicRequest>>,
    #[wire(versions = 4.., default = true)]
    pub allow_auto_topic_creation: bool,
    #[wire(versions = 8..=10)]
    pub include_cluster_authorized_operations: bool,
    #[wire(versions = 8..)]
    pub include_topic_authorized_operations: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    #[wire(versions = 10..)]
    pub topic_id: TopicId,
    #[wire(nullable = 10..)]
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 9..)]
pub struct MetadataResponse {
    #[wire(versions = 3..)]
    pub throttle_time_ms: i32,
    pub brokers: Vec<Broker>,
    #[wire(versions = 2..)]
    pub cluster_id: Option<String>,
    #[wire(versions = 1.., default = NodeId::NONE)]
    pub controller_id: NodeId,
    pub topics: Vec<TopicResponse>,
    #[wire(versions = 8..=10, default = i32::MIN)]
    pub cluster_authorized_operations: i32,
    #[wire(versions = 13..)]
    pub error_code: ErrorCode,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Broker {
    pub node_id: NodeId,
    pub host: String,
    pub port: i32,
    #[wire(versions = 1..)]
    pub rack: Option<String>,
    /// Klamm's own. Told only to a caller that has shown this broker's.
    #[wire(versions = 9.., tag = 10_000)]
    pub broker_pass: IncarnationId,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicResponse {
    pub error_code: ErrorCode,
    #[wire(nullable = 12..)]
    pub name: Option<String>,
    #[wire(versions = 10..)]
    pub topic_id: TopicId,
    #[wire(versions = 1..)]
    pub is_internal: bool,
    pub partitions: Vec<PartitionResponse>,
    #[wire(versions = 8.., default = i32::MIN)]
    pub topic_authorized_operations: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionResponse {
    pub error_code: ErrorCode,
    pub partition_index: PartitionIndex,
    pub leader_id: NodeId,
    #[wire(versions = 7.., default = LeaderEpoch::NONE)]
    pub leader_epoch: LeaderEpoch,
    pub replica_nodes: Vec<NodeId>,
    pub isr_nodes: Vec<NodeId>,
    #[wire(versions = 5..)]
    pub offline_replicas: Vec<NodeId>,
}
