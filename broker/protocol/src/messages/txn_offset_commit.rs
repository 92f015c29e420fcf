use crate::{
    ErrorCode, Generation, LeaderEpoch, Offset, PartitionIndex, ProducerEpoch, ProducerId, TopicId, Wire,
};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct TxnOffsetCommitRequest {
    pub transactional_id: String,
    pub group_id: String,
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    #[wire(versions = 3.., default = Generation::NONE)]
    pub generation_id_or_member_epoch: Generation,
    #[wire(versions = 3..)]
    pub member_id: String,
    #[wire(versions = 3..)]
    pub group_instance_id: Option<String>,
    pub topics: Vec<TopicRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    #[wire(versions = ..=5)]
    pub name: String,
    #[wire(versions = 6..)]
    pub topic_id: TopicId,
    pub partitions: Vec<PartitionRequest>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionRequest {
    pub partition_index: PartitionIndex,
    pub committed_offset: Offset,
    #[wire(versions = 2.., default = LeaderEpoch::NONE)]
    pub committed_leader_epoch: LeaderEpoch,
    pub committed_metadata: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct TxnOffsetCommitResponse {
    pub throttle_time_ms: i32,
    pub topics: Vec<TopicResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    #[wire(versions = ..=5)]
    pub name: String,
    #[wire(versions = 6..)]
    pub topic_id: TopicId,
    pub partitions: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct PartitionResponse {
    pub partition_index: PartitionIndex,
    pub error_code: ErrorCode,
}
