use bytes::Bytes;

use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct AlterUserScramCredentialsRequest {
    pub deletions: Vec<Deletion>,
    pub upsertions: Vec<Upsertion>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Deletion {
    pub name: String,
    pub mechanism: i8,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Upsertion {
    pub name: String,
    pub mechanism: i8,
    pub iterations: i32,
    pub salt: Bytes,
    pub salted_password: Bytes,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct AlterUserScramCredentialsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<UserResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct UserResponse {
    pub user: String,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
}
