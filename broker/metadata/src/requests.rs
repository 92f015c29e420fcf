//! Klamm's own admin requests, which travel like Kafka's on the client port. ApiVersions does not list them.

use std::ops::RangeInclusive;

use klamm_protocol::{ApiKey, ErrorCode, NodeId, Request, Response, Wire};

macro_rules! apis {
    ($($key:literal, $name:literal, $request:ident, $response:ident;)*) => {$(
        impl Request for $request {
            const KEY: ApiKey = ApiKey($key);
            const NAME: &'static str = $name;
            const VERSIONS: RangeInclusive<i16> = 0..=0;
            type Response = $response;
        }

        impl Response for $response {
            const KEY: ApiKey = ApiKey($key);
        }
    )*};
}

apis! {
    10_000, "Plan", PlanRequest, PlanResponse;
    10_001, "MayStop", MayStopRequest, MayStopResponse;
    10_002, "RaiseMetadataVersion", RaiseVersionRequest, RaiseVersionResponse;
}

/// Changes the controller's plan of replica moves, and describes it. The default only describes it.
#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct PlanRequest {
    pub change: PlanChange,
    /// How many partitions may move at once. `None` changes nothing.
    pub max_moves: Option<i32>,
    /// How fast each broker copies the replicas that it is given, or 0 for no limit. `None` changes nothing.
    pub bytes_per_second: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub enum PlanChange {
    #[default]
    #[wire(code = 0)]
    Nothing,
    #[wire(code = 1)]
    SetReplicationFactor(TopicFactor),
    #[wire(code = 2)]
    Drain(Vec<NodeId>),
    #[wire(code = 3)]
    Undrain(Vec<NodeId>),
    #[wire(code = 4)]
    Rebalance,
    /// Drops every goal that has not been reached, and takes back the moves that are running.
    #[wire(code = 5)]
    Cancel,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct TopicFactor {
    pub topic: String,
    pub factor: i16,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct PlanResponse {
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    /// Every goal has been reached.
    pub finished: bool,
    /// These three count partitions.
    pub done: i32,
    pub running: i32,
    pub waiting: i32,
    /// Why one of the moves cannot go on.
    pub blocker: Option<String>,
    pub factors: Vec<TopicFactor>,
    pub draining: Vec<DrainingBroker>,
    pub rebalancing: bool,
    pub max_moves: i32,
    pub bytes_per_second: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct DrainingBroker {
    pub id: NodeId,
    /// How many it still holds.
    pub replicas: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct MayStopRequest {
    pub node: NodeId,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct MayStopResponse {
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    pub verdict: Verdict,
    /// Names the node or the partition that stands in the way.
    pub blocker: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Wire)]
pub enum Verdict {
    #[default]
    #[wire(code = 0)]
    NotYet,
    #[wire(code = 1)]
    Yes,
    /// Stopping causes an outage however long one waits, and there is nothing else left to wait for.
    #[wire(code = 2)]
    Never,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct RaiseVersionRequest {
    pub version: i16,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct RaiseVersionResponse {
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    /// The cluster's version now.
    pub version: i16,
}
