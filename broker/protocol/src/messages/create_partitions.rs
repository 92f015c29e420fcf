use crate::{ErrorCode, NodeId, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct CreatePartitionsRequest {
    pub topics: Vec<TopicRequest>,
    pub timeout_ms: i32,
    pub validate_only: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub name: String,
    pub count: i32,
    pub assignments: Option<Vec<Assignment>>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Assignment {
    pub broker_ids: Vec<NodeId>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 2..)]
pub struct CreatePartitionsResponse {
    pub throttle_time_ms: i32,
    pub results: Vec<TopicResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    pub name: String,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
}
