use crate::{DiskId, ErrorCode, NodeId, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct AddRaftVoterRequest {
    pub cluster_id: Option<String>,
    pub timeout_ms: i32,
    pub voter_id: NodeId,
    pub voter_directory_id: DiskId,
    pub listeners: Vec<Listener>,
    #[wire(versions = 1.., default = true)]
    pub ack_when_committed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Listener {
    pub name: String,
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct AddRaftVoterResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
}
