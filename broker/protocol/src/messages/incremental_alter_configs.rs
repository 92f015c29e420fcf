use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 1..)]
pub struct IncrementalAlterConfigsRequest {
    pub resources: Vec<ResourceRequest>,
    pub validate_only: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct ResourceRequest {
    pub resource_type: i8,
    pub resource_name: String,
    pub configs: Vec<ConfigChange>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct ConfigChange {
    pub name: String,
    pub config_operation: i8,
    pub value: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 1..)]
pub struct IncrementalAlterConfigsResponse {
    pub throttle_time_ms: i32,
    pub responses: Vec<ResourceResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct ResourceResponse {
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    pub resource_type: i8,
    pub resource_name: String,
}
