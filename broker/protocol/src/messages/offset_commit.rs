use crate::{ErrorCode, Generation, LeaderEpoch, Offset, PartitionIndex, TopicId, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 8..)]
pub struct OffsetCommitRequest {
    pub group_id: String,
    #[wire(default = Generation::NONE)]
    pub generation_id_or_member_epoch: Generation,
    pub member_id: String,
    #[wire(versions = 7..)]
    pub group_instance_id: Option<String>,
    #[wire(versions = ..=4, default = -1)]
    pub retention_time_ms: i64,
    pub topics: Vec<TopicRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    #[wire(versions = ..=9)]
    pub name: String,
    #[wire(versions = 10..)]
    pub topic_id: TopicId,
    pub partitions: Vec<PartitionRequest>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionRequest {
    pub partition_index: PartitionIndex,
    pub committed_offset: Offset,
    #[wire(versions = 6.., default = LeaderEpoch::NONE)]
    pub committed_leader_epoch: LeaderEpoch,
    pub committed_metadata: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 8..)]
pub struct OffsetCommitResponse {
    #[wire(versions = 3..)]
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    #[wire(versions = ..=9)]
    pub name: String,
    #[wire(versions = 10..)]
    pub topic_id: TopicId,
    pub partitions: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct PartitionResponse {
    pub partition_index: PartitionIndex,
    pub error_code: ErrorCode,
}
