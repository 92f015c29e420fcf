use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct DescribeAclsRequest {
    pub resource_type_filter: i8,
    pub resource_name_filter: Option<String>,
    #[wire(default = 3)]
    pub pattern_type_filter: i8,
    pub principal_filter: Option<String>,
    pub host_filter: Option<String>,
    pub operation: i8,
    pub permission_type: i8,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct DescribeAclsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    pub resources: Vec<ResourceResponse>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ResourceResponse {
    pub resource_type: i8,
    pub resource_name: String,
    #[wire(default = 3)]
    pub pattern_type: i8,
    pub acls: Vec<AclResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct AclResponse {
    pub principal: String,
    pub host: String,
    pub operation: i8,
    pub permission_type: i8,
}
