use crate::{ErrorCode, Generation, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct HeartbeatRequest {
    pub group_id: String,
    pub generation_id: Generation,
    pub member_id: String,
    #[wire(versions = 3..)]
    pub group_instance_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct HeartbeatResponse {
    #[wire(versions = 1..)]
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
}
