use bytes::Bytes;

use crate::{ErrorCode, Generation, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 6..)]
pub struct JoinGroupRequest {
    pub group_id: String,
    pub session_timeout_ms: i32,
    #[wire(versions = 1.., default = -1)]
    pub rebalance_timeout_ms: i32,
    pub member_id: String,
    #[wire(versions = 5..)]
    pub group_instance_id: Option<String>,
    pub protocol_type: String,
    pub protocols: Vec<Protocol>,
    #[wire(versions = 8..)]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Protocol {
    pub name: String,
    pub metadata: Bytes,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 6..)]
pub struct JoinGroupResponse {
    #[wire(versions = 2..)]
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(default = Generation::NONE)]
    pub generation_id: Generation,
    #[wire(versions = 7..)]
    pub protocol_type: Option<String>,
    #[wire(nullable = 7..)]
    pub protocol_name: Option<String>,
    pub leader: String,
    #[wire(versions = 9..)]
    pub skip_assignment: bool,
    pub member_id: String,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Member {
    pub member_id: String,
    #[wire(versions = 5..)]
    pub group_instance_id: Option<String>,
    pub metadata: Bytes,
}
