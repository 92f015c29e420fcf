use crate::{ErrorCode, Generation, LeaderEpoch, Offset, PartitionIndex, TopicId, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 6..)]
pub struct OffsetFetchRequest {
    #[wire(versions = ..=7)]
    pub group_id: String,
    #[wire(versions = ..=7, nullable = 2..)]
    pub topics: Option<Vec<TopicRequest>>,
    #[wire(versions = 8..)]
    pub groups: Vec<GroupRequest>,
    #[wire(versions = 7..)]
    pub require_stable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    #[wire(versions = ..=9)]
    pub name: String,
    #[wire(versions = 10..)]
    pub topic_id: TopicId,
    pub partition_indexes: Vec<PartitionIndex>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct GroupRequest {
    pub group_id: String,
    #[wire(versions = 9..)]
    pub member_id: Option<String>,
    #[wire(versions = 9.., default = Generation::NONE)]
    pub member_epoch: Generation,
    pub topics: Option<Vec<TopicRequest>>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 6..)]
pub struct OffsetFetchResponse {
    #[wire(versions = 3..)]
    pub throttle_time_ms: i32,
    #[wire(versions = ..=7)]
    pub topics: Vec<TopicResponse>,
    #[wire(versions = 2..=7)]
    pub error_code: ErrorCode,
    #[wire(versions = 8..)]
    pub groups: Vec<GroupResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    #[wire(versions = ..=9)]
    pub name: String,
    #[wire(versions = 10..)]
    pub topic_id: TopicId,
    pub partitions: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionResponse {
    pub partition_index: PartitionIndex,
    pub committed_offset: Offset,
    #[wire(versions = 5.., default = LeaderEpoch::NONE)]
    pub committed_leader_epoch: LeaderEpoch,
    pub metadata: Option<String>,
    pub error_code: ErrorCode,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct GroupResponse {
    pub group_id: String,
    pub topics: Vec<TopicResponse>,
    pub error_code: ErrorCode,
}
