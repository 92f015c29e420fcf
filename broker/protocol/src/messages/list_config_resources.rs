use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct ListConfigResourcesRequest {
    #[wire(versions = 1..)]
    pub resource_types: Vec<i8>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct ListConfigResourcesResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub config_resources: Vec<ConfigResource>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ConfigResource {
    pub resource_name: String,
    #[wire(versions = 1.., default = 16)]
    pub resource_type: i8,
}
