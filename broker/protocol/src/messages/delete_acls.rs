use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct DeleteAclsRequest {
    pub filters: Vec<Filter>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct Filter {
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
pub struct DeleteAclsResponse {
    pub throttle_time_ms: i32,
    pub filter_results: Vec<FilterResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct FilterResponse {
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    pub matching_acls: Vec<MatchingAcl>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct MatchingAcl {
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    pub resource_type: i8,
    pub resource_name: String,
    #[wire(default = 3)]
    pub pattern_type: i8,
    pub principal: String,
    pub host: String,
    pub operation: i8,
    pub permission_type: i8,
}
