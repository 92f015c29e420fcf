use crate::{ErrorCode, PartitionIndex, ProducerEpoch, ProducerId, TopicId, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct AddPartitionsToTxnRequest {
    #[wire(versions = 4..)]
    pub transactions: Vec<TransactionRequest>,
    #[wire(versions = ..=3)]
    pub v3_and_below_transactional_id: String,
    #[wire(versions = ..=3)]
    pub v3_and_below_producer_id: ProducerId,
    #[wire(versions = ..=3)]
    pub v3_and_below_producer_epoch: ProducerEpoch,
    #[wire(versions = ..=3)]
    pub v3_and_below_topics: Vec<TopicRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TransactionRequest {
    pub transactional_id: String,
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub verify_only: bool,
    pub topics: Vec<TopicRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub name: String,
    pub partitions: Vec<PartitionIndex>,
    /// Klamm's own: which life of the topic its leader means.
    #[wire(versions = 4.., tag = 10000)]
    pub topic_id: TopicId,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct AddPartitionsToTxnResponse {
    pub throttle_time_ms: i32,
    #[wire(versions = 4..)]
    pub error_code: ErrorCode,
    #[wire(versions = 4..)]
    pub results_by_transaction: Vec<TransactionResponse>,
    #[wire(versions = ..=3)]
    pub results_by_topic_v3_and_below: Vec<TopicResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TransactionResponse {
    pub transactional_id: String,
    pub topic_results: Vec<TopicResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    pub name: String,
    pub results_by_partition: Vec<PartitionResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct PartitionResponse {
    pub partition_index: PartitionIndex,
    pub partition_error_code: ErrorCode,
}
