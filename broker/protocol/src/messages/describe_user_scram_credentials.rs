use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct DescribeUserScramCredentialsRequest {
    pub users: Option<Vec<UserRequest>>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct UserRequest {
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct DescribeUserScramCredentialsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    pub results: Vec<UserResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct UserResponse {
    pub user: String,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    pub credential_infos: Vec<CredentialInfo>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct CredentialInfo {
    pub mechanism: i8,
    pub iterations: i32,
}
