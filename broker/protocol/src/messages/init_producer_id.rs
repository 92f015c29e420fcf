use crate::{ErrorCode, ProducerEpoch, ProducerId, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct InitProducerIdRequest {
    pub transactional_id: Option<String>,
    pub transaction_timeout_ms: i32,
    #[wire(versions = 3.., default = ProducerId::NONE)]
    pub producer_id: ProducerId,
    #[wire(versions = 3.., default = ProducerEpoch::NONE)]
    pub producer_epoch: ProducerEpoch,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct InitProducerIdResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(default = ProducerId::NONE)]
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
}
