use crate::{ErrorCode, NodeId, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct FindCoordinatorRequest {
    #[wire(versions = ..=3)]
    pub key: String,
    #[wire(versions = 1..)]
    pub key_type: i8,
    #[wire(versions = 4..)]
    pub coordinator_keys: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct FindCoordinatorResponse {
    #[wire(versions = 1..)]
    pub throttle_time_ms: i32,
    #[wire(versions = ..=3)]
    pub error_code: ErrorCode,
    #[wire(versions = 1..=3)]
    pub error_message: Option<String>,
    #[wire(versions = ..=3)]
    pub node_id: NodeId,
    #[wire(versions = ..=3)]
    pub host: String,
    #[wire(versions = ..=3)]
    pub port: i32,
    #[wire(versions = 4..)]
    pub coordinators: Vec<Coordinator>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Coordinator {
    pub key: String,
    pub node_id: NodeId,
    pub host: String,
    pub port: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
}
