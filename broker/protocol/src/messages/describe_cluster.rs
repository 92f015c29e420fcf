use crate::{ErrorCode, NodeId, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct DescribeClusterRequest {
    pub include_cluster_authorized_operations: bool,
    #[wire(versions = 1.., default = 1)]
    pub endpoint_type: i8,
    #[wire(versions = 2..)]
    pub include_fenced_brokers: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct DescribeClusterResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    #[wire(versions = 1.., default = 1)]
    pub endpoint_type: i8,
    pub cluster_id: String,
    #[wire(default = NodeId::NONE)]
    pub controller_id: NodeId,
    pub brokers: Vec<Broker>,
    #[wire(default = i32::MIN)]
    pub cluster_authorized_operations: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Broker {
    pub broker_id: NodeId,
    pub host: String,
    pub port: i32,
    pub rack: Option<String>,
    #[wire(versions = 2..)]
    pub is_fenced: bool,
}
