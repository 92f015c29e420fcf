use crate::{ErrorCode, NodeId, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct UnregisterBrokerRequest {
    pub broker_id: NodeId,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct UnregisterBrokerResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
}
