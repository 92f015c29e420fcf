use crate::{ErrorCode, ProducerId, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct ListTransactionsRequest {
    pub state_filters: Vec<String>,
    pub producer_id_filters: Vec<ProducerId>,
    #[wire(versions = 1.., default = -1)]
    pub duration_filter: i64,
    #[wire(versions = 2..)]
    pub transactional_id_pattern: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct ListTransactionsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub unknown_state_filters: Vec<String>,
    pub transaction_states: Vec<ListedTransaction>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct ListedTransaction {
    pub transactional_id: String,
    pub producer_id: ProducerId,
    pub transaction_state: String,
}
