use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TopicStatus;

/// What the operator last saw.
// Without the default, GitOps tools would call a resource healthy before the operator has seen it.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {"observedGeneration": -1}))]
pub struct KafkaClusterStatus {
    /// The generation of the spec that this status is about.
    pub observed_generation: i64,

    /// Ready, Reconciling, Stalled, Available, Degraded and Paused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// The change that is under way. The Ready condition's message has the detail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,

    /// The pods that exist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,

    /// The pods that are ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_replicas: Option<i32>,

    /// The pods that run the current image and settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updated_replicas: Option<i32>,

    /// The label selector of the pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,

    /// The Kafka cluster id, which lives on the volumes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,

    /// The node id of the active controller, which is also its pod's ordinal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_controller: Option<i32>,

    /// The brokers that vote in the metadata quorum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub voters: Vec<i32>,

    /// The largest size that any of the bound volume claims requests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub storage_size: Option<String>,

    /// Where clients connect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<ListenerStatus>,

    /// One entry for each topic of the spec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<TopicStatus>,

    /// Settings that were accepted but have no effect; the first 64.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListenerStatus {
    /// The listener's name.
    pub name: String,

    /// The value for a client's bootstrap.servers. Empty until an external listener has an address.
    pub bootstrap_servers: String,

    /// What a client must trust, in PEM, if the listener has TLS and its Secret a ca.crt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate_authority: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    /// Rolling, Scaling, ChangingVoters, Moving, Resizing or Exposing.
    pub kind: OperationKind,

    /// What holds it up, if anything: Pods, MinReadySeconds, Replicas, Quorum, Voters, Volumes, DisruptionBudget, UnavoidableOutage, Secret, Addresses or OtherChange.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,

    /// When it last began to wait or to advance.
    pub since: Time,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OperationKind {
    Rolling,
    Scaling,
    ChangingVoters,
    Moving,
    Resizing,
    Exposing,
}

impl OperationKind {
    pub fn name(self) -> &'static str {
        match self {
            OperationKind::Rolling => "Rolling",
            OperationKind::Scaling => "Scaling",
            OperationKind::ChangingVoters => "ChangingVoters",
            OperationKind::Moving => "Moving",
            OperationKind::Resizing => "Resizing",
            OperationKind::Exposing => "Exposing",
        }
    }
}

impl KafkaClusterStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }

    pub fn holds(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.status == "True")
    }
}
