pub use super::produce::{CurrentLeader, NodeEndpoint};
use crate::{
    BrokerEpoch, DiskId, ErrorCode, LeaderEpoch, NodeId, Offset, PartitionIndex, ProducerId, Records,
    TopicId, Wire,
};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 12..)]
pub struct FetchRequest {
    #[wire(versions = 12.., tag = 0)]
    pub cluster_id: Option<String>,
    #[wire(versions = ..=14, default = NodeId::NONE)]
    pub replica_id: NodeId,
    #[wire(versions = 15.., tag = 1)]
    pub replica_state: ReplicaState,
    pub max_wait_ms: i32,
    pub min_bytes: i32,
    #[wire(default = i32::MAX)]
    pub max_bytes: i32,
    pub isolation_level: i8,
    #[wire(versions = 7..)]
    pub session_id: i32,
    #[wire(versions = 7.., default = -1)]
    pub session_epoch: i32,
    pub topics: Vec<FetchTopic>,
    #[wire(versions = 7..)]
    pub forgotten_topics_data: Vec<ForgottenTopic>,
    #[wire(versions = 11..)]
    pub rack_id: String,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ReplicaState {
    #[wire(default = NodeId::NONE)]
    pub replica_id: NodeId,
    #[wire(default = BrokerEpoch::NONE)]
    pub replica_epoch: BrokerEpoch,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct FetchTopic {
    #[wire(versions = ..=12)]
    pub topic: String,
    #[wire(versions = 13..)]
    pub topic_id: TopicId,
    pub partitions: Vec<FetchPartition>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct FetchPartition {
    pub partition: PartitionIndex,
    #[wire(versions = 9.., default = LeaderEpoch::NONE)]
    pub current_leader_epoch: LeaderEpoch,
    pub fetch_offset: Offset,
    #[wire(versions = 12.., default = LeaderEpoch::NONE)]
    pub last_fetched_epoch: LeaderEpoch,
    #[wire(versions = 5.., default = Offset::NONE)]
    pub log_start_offset: Offset,
    pub partition_max_bytes: i32,
    #[wire(versions = 17.., tag = 0)]
    pub replica_directory_id: DiskId,
    #[wire(versions = 18.., tag = 1, default = Offset(i64::MAX))]
    pub high_watermark: Offset,
    /// Klamm's own: how far a follower has compacted its log. The tag is far above Kafka's.
    #[wire(versions = 12.., tag = 10000)]
    pub compacted_below: Offset,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct ForgottenTopic {
    #[wire(versions = ..=12)]
    pub topic: String,
    #[wire(versions = 13..)]
    pub topic_id: TopicId,
    pub partitions: Vec<PartitionIndex>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 12..)]
pub struct FetchResponse {
    pub throttle_time_ms: i32,
    #[wire(versions = 7..)]
    pub error_code: ErrorCode,
    #[wire(versions = 7..)]
    pub session_id: i32,
    pub responses: Vec<TopicResponse>,
    #[wire(versions = 16.., tag = 0)]
    pub node_endpoints: Vec<NodeEndpoint>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    #[wire(versions = ..=12)]
    pub topic: String,
    #[wire(versions = 13..)]
    pub topic_id: TopicId,
    pub partitions: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionResponse {
    pub partition_index: PartitionIndex,
    pub error_code: ErrorCode,
    pub high_watermark: Offset,
    #[wire(default = Offset::NONE)]
    pub last_stable_offset: Offset,
    #[wire(versions = 5.., default = Offset::NONE)]
    pub log_start_offset: Offset,
    #[wire(versions = 12.., tag = 0)]
    pub diverging_epoch: DivergingEpoch,
    #[wire(versions = 12.., tag = 1)]
    pub current_leader: CurrentLeader,
    #[wire(versions = 12.., tag = 2)]
    pub snapshot_id: SnapshotId,
    /// Klamm's own, for followers: how far every replica has compacted its log.
    #[wire(versions = 12.., tag = 10000)]
    pub compacted_everywhere: Offset,
    /// Klamm's own, for followers: how far the leader waits for them to compact.
    #[wire(versions = 12.., tag = 10001)]
    pub compaction_wanted_below: Offset,
    pub aborted_transactions: Option<Vec<AbortedTransaction>>,
    #[wire(versions = 11.., default = NodeId::NONE)]
    pub preferred_read_replica: NodeId,
    pub records: Records,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DivergingEpoch {
    #[wire(default = LeaderEpoch::NONE)]
    pub epoch: LeaderEpoch,
    #[wire(default = Offset::NONE)]
    pub end_offset: Offset,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct SnapshotId {
    #[wire(default = Offset::NONE)]
    pub end_offset: Offset,
    #[wire(default = LeaderEpoch::NONE)]
    pub epoch: LeaderEpoch,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct AbortedTransaction {
    pub producer_id: ProducerId,
    pub first_offset: Offset,
}
