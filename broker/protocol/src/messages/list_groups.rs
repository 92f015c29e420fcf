use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct ListGroupsRequest {
    #[wire(versions = 4..)]
    pub states_filter: Vec<String>,
    #[wire(versions = 5..)]
    pub types_filter: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct ListGroupsResponse {
    #[wire(versions = 1..)]
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub groups: Vec<ListedGroup>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct ListedGroup {
    pub group_id: String,
    pub protocol_type: String,
    #[wire(versions = 4..)]
    pub group_state: String,
    #[wire(versions = 5..)]
    pub group_type: String,
}
