use bytes::Bytes;

use crate::{ErrorCode, Generation, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct SyncGroupRequest {
    pub group_id: String,
    pub generation_id: Generation,
    pub member_id: String,
    #[wire(versions = 3..)]
    pub group_instance_id: Option<String>,
    #[wire(versions = 5..)]
    pub protocol_type: Option<String>,
    #[wire(versions = 5..)]
    pub protocol_name: Option<String>,
    pub assignments: Vec<Assignment>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Assignment {
    pub member_id: String,
    pub assignment: Bytes,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct SyncGroupResponse {
    #[wire(versions = 1..)]
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(versions = 5..)]
    pub protocol_type: Option<String>,
    #[wire(versions = 5..)]
    pub protocol_name: Option<String>,
    pub assignment: Bytes,
}
