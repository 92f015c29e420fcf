use bytes::Bytes;

use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 5..)]
pub struct DescribeGroupsRequest {
    pub groups: Vec<String>,
    #[wire(versions = 3..)]
    pub include_authorized_operations: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 5..)]
pub struct DescribeGroupsResponse {
    #[wire(versions = 1..)]
    pub throttle_time_ms: i32,
    pub groups: Vec<DescribedGroup>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribedGroup {
    pub error_code: ErrorCode,
    #[wire(versions = 6..)]
    pub error_message: Option<String>,
    pub group_id: String,
    pub group_state: String,
    pub protocol_type: String,
    pub protocol_data: String,
    pub members: Vec<DescribedMember>,
    #[wire(versions = 3.., default = i32::MIN)]
    pub authorized_operations: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct DescribedMember {
    pub member_id: String,
    #[wire(versions = 4..)]
    pub group_instance_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
    pub member_metadata: Bytes,
    pub member_assignment: Bytes,
}
