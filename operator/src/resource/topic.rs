use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClusterRef, Scalar};

/// The setting behind `minInSyncReplicas`.
pub const MIN_IN_SYNC: &str = "min.insync.replicas";

const MINIMUM_FITS: &str = "!has(self.minInSyncReplicas) || !has(self.replicationFactor) || self.minInSyncReplicas <= self.replicationFactor";
const NAME_IS_FREE: &str = "self != '.' && self != '..' && !self.startsWith('__')";

/// The topic that should exist.
#[derive(CustomResource, KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "klamm.io",
    version = "v1alpha1",
    kind = "KafkaTopic",
    doc = "A topic of a KafkaCluster. An existing topic of the same name is adopted.",
    namespaced,
    category = "klamm",
    status = "KafkaTopicStatus",
    annotation("helm.sh/resource-policy", "keep"),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterRef.name"),
    printcolumn(name = "Topic", type_ = "string", json_path = ".status.topicName"),
    printcolumn(name = "Partitions", type_ = "integer", json_path = ".status.partitions"),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".status.replicationFactor"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].message",
        priority = 1
    ),
    // Compared with the status, so that a count that never took effect can be taken back.
    validation = Rule::new(
        "self.spec.partitions >= oldSelf.spec.partitions || !has(oldSelf.status) \
         || !has(oldSelf.status.partitions) || self.spec.partitions >= oldSelf.status.partitions"
    ).message("partitions is below the live count, and partitions cannot decrease").field_path(".spec.partitions")
)]
#[x_kube(
    validation = Rule::new(MINIMUM_FITS).message("minInSyncReplicas exceeds replicationFactor"),
    validation = Rule::new(
        "has(self.topicName) == has(oldSelf.topicName) && (!has(self.topicName) || self.topicName == oldSelf.topicName)"
    ).message("topicName is immutable")
)]
pub struct KafkaTopicSpec {
    /// The KafkaCluster that holds the topic. Immutable.
    #[x_kube(validation = Rule::new("self == oldSelf").message("clusterRef is immutable"))]
    pub cluster_ref: ClusterRef,

    /// The topic's name in Kafka. If omitted, this resource's name. Immutable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 249), regex(pattern = r"^[a-zA-Z0-9._-]+$"))]
    #[x_kube(validation = Rule::new(NAME_IS_FREE).message("reserved topic name"))]
    pub topic_name: Option<String>,

    #[serde(flatten)]
    pub shape: TopicShape,
}

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[x_kube(
    validation = Rule::new(MINIMUM_FITS).message("minInSyncReplicas exceeds replicationFactor"),
    validation = Rule::new("self.partitions >= oldSelf.partitions").message("partitions cannot decrease")
)]
pub struct Topic {
    /// The topic's name in Kafka.
    #[schemars(length(max = 249), regex(pattern = r"^[a-zA-Z0-9._-]+$"))]
    #[x_kube(validation = Rule::new(NAME_IS_FREE).message("reserved topic name"))]
    pub name: String,

    #[serde(flatten)]
    pub shape: TopicShape,
}

// No field has a default in the schema: inside a list, Argo CD would show it as drift.
#[derive(JsonSchema, Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TopicShape {
    /// The number of partitions. It can only rise, which changes the partition that a key maps to.
    #[schemars(range(min = 1, max = 100000))]
    pub partitions: i32,

    /// The copies of each partition. A change moves replicas while clients go on. If omitted: the cluster's default at creation, and then left alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub replication_factor: Option<i32>,

    /// The copies that must hold a write with acks=all. If omitted, the cluster's default: 2, or 1 with fewer than 3 brokers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub min_in_sync_replicas: Option<i32>,

    /// Topic settings under Kafka's names, as numbers, booleans or strings. Removing one resets it. Settings that were never named here are left alone.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    // Validation rules cannot see a map whose values have no type.
    #[schemars(extend(
        "maxProperties" = 64,
        "allOf" = [{"properties": {"min.insync.replicas": {"enum": ["none: use minInSyncReplicas"]}}}]
    ))]
    pub config: BTreeMap<String, Scalar>,

    /// What removing this declaration does. Retain, the default, keeps the topic. Delete deletes it with all its records.
    #[serde(default, skip_serializing_if = "TopicDeletion::retains")]
    pub deletion_policy: TopicDeletion,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum TopicDeletion {
    #[default]
    Retain,
    Delete,
}

/// What the operator last saw.
// Without the default, GitOps tools would call a resource healthy before the operator has seen it.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {"observedGeneration": -1}))]
pub struct KafkaTopicStatus {
    /// The generation of the spec that this status is about.
    pub observed_generation: i64,

    /// Ready, Reconciling and Stalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// The topic's name in Kafka.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic_name: Option<String>,

    /// The topic's id in Kafka, once this resource owns it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic_id: Option<String>,

    /// The partitions that the topic has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partitions: Option<i64>,

    /// The fewest copies that any partition has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replication_factor: Option<i64>,

    /// The partitions that have yet to reach the declared replication factor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moving_partitions: Option<i64>,

    /// Settings that were accepted but have no effect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TopicStatus {
    /// The topic's name.
    pub name: String,

    /// Ready: it exists as declared. Pending: it is being created or changed. Stalled: it needs a person.
    pub state: TopicState,

    /// The topic's id in Kafka.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic_id: Option<String>,

    /// Why the topic is not Ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TopicState {
    Ready,
    Pending,
    Stalled,
}

impl TopicDeletion {
    pub fn retains(&self) -> bool {
        *self == TopicDeletion::Retain
    }
}

impl KafkaTopic {
    pub fn topic_name(&self) -> &str {
        self.spec.topic_name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }
}
