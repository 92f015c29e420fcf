use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct CreateAclsRequest {
    pub creations: Vec<Creation>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct Creation {
    pub resource_type: i8,
    pub resource_name: String,
    #[wire(default = 3)]
    pub resource_pattern_type: i8,
    pub principal: String,
    pub host: String,
    pub operation: i8,
    pub permission_type: i8,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct CreateAclsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<CreationResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct CreationResponse {
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
}
