use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct LeaveGroupRequest {
    pub group_id: String,
    #[wire(versions = ..=2)]
    pub member_id: String,
    #[wire(versions = 3..)]
    pub members: Vec<MemberRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct MemberRequest {
    pub member_id: String,
    pub group_instance_id: Option<String>,
    #[wire(versions = 5..)]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct LeaveGroupResponse {
    #[wire(versions = 1..)]
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(versions = 3..)]
    pub members: Vec<MemberResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct MemberResponse {
    pub member_id: String,
    pub group_instance_id: Option<String>,
    pub error_code: ErrorCode,
}
