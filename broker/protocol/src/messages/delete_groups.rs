use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct DeleteGroupsRequest {
    pub groups_names: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct DeleteGroupsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<GroupResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct GroupResponse {
    pub group_id: String,
    pub error_code: ErrorCode,
    #[wire(versions = 3..)]
    pub error_message: Option<String>,
}
