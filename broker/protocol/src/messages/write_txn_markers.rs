use crate::{ErrorCode, LeaderEpoch, Offset, PartitionIndex, ProducerEpoch, ProducerId, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 1..)]
pub struct WriteTxnMarkersRequest {
    pub markers: Vec<MarkerRequest>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct MarkerRequest {
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub transaction_result: bool,
    pub topics: Vec<TopicRequest>,
    pub coordinator_epoch: LeaderEpoch,
    #[wire(versions = 2..)]
    pub transaction_version: i8,
    /// Klamm's own: where the coordinator has stored the outcome. It tells apart transactions of one epoch.
    #[wire(versions = 2.., tag = 10000, default = Offset::NONE)]
    pub decision: Offset,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub name: String,
    pub partition_indexes: Vec<PartitionIndex>,
    /// Klamm's own: the leadership that each marker is meant for, if not any.
    #[wire(versions = 2.., tag = 10000)]
    pub leader_epochs: Vec<LeaderEpoch>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 1..)]
pub struct WriteTxnMarkersResponse {
    pub markers: Vec<MarkerResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct MarkerResponse {
    pub producer_id: ProducerId,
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
}
