use crate::{ErrorCode, ProducerEpoch, ProducerId, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct EndTxnRequest {
    pub transactional_id: String,
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub committed: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct EndTxnResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(versions = 5.., default = ProducerId::NONE)]
    pub producer_id: ProducerId,
    #[wire(versions = 5.., default = ProducerEpoch::NONE)]
    pub producer_epoch: ProducerEpoch,
}
