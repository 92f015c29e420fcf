use std::collections::BTreeMap;

use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::Scalar;

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new(
        "!has(self.minInSyncReplicas) || !has(self.replicationFactor) \
         || self.minInSyncReplicas <= self.replicationFactor"
    ).message("minInSyncReplicas exceeds replicationFactor")
)]
pub struct Topic {
    /// The topic's name in Kafka.
    #[schemars(length(max = 249), regex(pattern = r"^[a-zA-Z0-9._-]+$"))]
    #[x_kube(validation = Rule::new("self != '.' && self != '..' && !self.startsWith('__')")
        .message("reserved topic name"))]
    pub name: String,

    /// The number of partitions.
    // No rule forbids a decrease: it would lock in an increase that the operator has not carried out.
    #[schemars(range(min = 1, max = 100000))]
    pub partitions: i32,

    /// The copies of each partition. If omitted, the cluster's default at creation: 3, or every broker of a smaller cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub replication_factor: Option<i32>,

    /// The copies that must hold a write with acks=all. If omitted, the cluster's default: 2, or 1 with fewer than 3 brokers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub min_in_sync_replicas: Option<i32>,

    /// Topic settings under Kafka's names, as numbers, booleans or strings.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64))]
    pub config: BTreeMap<String, Scalar>,
}
