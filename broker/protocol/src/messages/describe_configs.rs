use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct DescribeConfigsRequest {
    pub resources: Vec<ResourceRequest>,
    pub include_synonyms: bool,
    #[wire(versions = 3..)]
    pub include_documentation: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct ResourceRequest {
    pub resource_type: i8,
    pub resource_name: String,
    pub configuration_keys: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct DescribeConfigsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<ResourceResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct ResourceResponse {
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    pub resource_type: i8,
    pub resource_name: String,
    pub configs: Vec<Config>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct Config {
    pub name: String,
    pub value: Option<String>,
    pub read_only: bool,
    #[wire(default = -1)]
    pub config_source: i8,
    pub is_sensitive: bool,
    pub synonyms: Vec<Synonym>,
    #[wire(versions = 3..)]
    pub config_type: i8,
    #[wire(versions = 3..)]
    pub documentation: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Synonym {
    pub name: String,
    pub value: Option<String>,
    pub source: i8,
}
