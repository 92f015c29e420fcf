use crate::{ErrorCode, TopicId, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct DeleteTopicsRequest {
    #[wire(versions = 6..)]
    pub topics: Vec<TopicRequest>,
    #[wire(versions = ..=5)]
    pub topic_names: Vec<String>,
    pub timeout_ms: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicRequest {
    pub name: Option<String>,
    pub topic_id: TopicId,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct DeleteTopicsResponse {
    pub throttle_time_ms: i32,
    pub responses: Vec<TopicResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicResponse {
    #[wire(nullable = 6..)]
    pub name: Option<String>,
    #[wire(versions = 6..)]
    pub topic_id: TopicId,
    pub error_code: ErrorCode,
    #[wire(versions = 5..)]
    pub error_message: Option<String>,
}
