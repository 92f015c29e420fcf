use crate::{ApiKey, ErrorCode, IncarnationId, MetadataOffset, NodeId, Wire};

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct ApiVersionsRequest {
    #[wire(versions = 3..)]
    pub client_software_name: String,
    #[wire(versions = 3..)]
    pub client_software_version: String,
    #[wire(versions = 5..)]
    pub cluster_id: Option<String>,
    #[wire(versions = 5.., default = NodeId::NONE)]
    pub node_id: NodeId,
    /// Klamm's own. A broker proves itself by naming the run of the broker that it calls, which no client is told.
    #[wire(versions = 5.., tag = 10_000)]
    pub broker_pass: IncarnationId,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 3..)]
pub struct ApiVersionsResponse {
    pub error_code: ErrorCode,
    pub api_keys: Vec<ApiVersion>,
    #[wire(versions = 1..)]
    pub throttle_time_ms: i32,
    #[wire(versions = 3.., tag = 0)]
    pub supported_features: Vec<SupportedFeature>,
    #[wire(versions = 3.., tag = 1, default = MetadataOffset::NONE)]
    pub finalized_features_epoch: MetadataOffset,
    #[wire(versions = 3.., tag = 2)]
    pub finalized_features: Vec<FinalizedFeature>,
    #[wire(versions = 3.., tag = 3)]
    pub zk_migration_ready: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct ApiVersion {
    pub api_key: ApiKey,
    pub min_version: i16,
    pub max_version: i16,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct SupportedFeature {
    pub name: String,
    pub min_version: i16,
    pub max_version: i16,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct FinalizedFeature {
    pub name: String,
    pub max_version_level: i16,
    pub min_version_level: i16,
}
