//! How a resource names its cluster, and how a cluster admits other namespaces.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(JsonSchema, Clone, Debug, Serialize, Deserialize)]
pub struct ClusterRef {
    /// The KafkaCluster's name.
    #[schemars(length(max = 40), regex(pattern = r"^[a-z]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,

    /// The KafkaCluster's namespace. If omitted, this resource's own. A cluster in another one must list this namespace under tenants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Serialize, Deserialize)]
pub struct Tenant {
    /// A namespace whose resources may name this cluster. List it again for a further prefix.
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,

    /// What the names that it declares in Kafka must start with. If omitted, it may use any name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 249), regex(pattern = r"^[a-zA-Z0-9._-]*$"))]
    pub prefix: String,
}
