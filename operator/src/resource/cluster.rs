use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::listener::{Listener, Security};
use super::operations::{Rack, Rebalance, Rollout};
use super::{KafkaClusterStatus, PodTemplate, Scalar, Tenant, Topic, is_default};

/// The cluster that should run. Only replicas and storage.size are required.
#[derive(CustomResource, KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "klamm.io",
    version = "v1alpha1",
    kind = "KafkaCluster",
    doc = "A cluster of Klamm brokers, which speak the Kafka protocol.",
    namespaced,
    category = "klamm",
    status = "KafkaClusterStatus",
    // Removing the definition would remove every cluster with it.
    annotation("helm.sh/resource-policy", "keep"),
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "Up", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "Updated", type_ = "integer", json_path = ".status.updatedReplicas"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].reason"),
    printcolumn(name = "Bootstrap", type_ = "string", json_path = ".status.listeners[0].bootstrapServers"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Voters", type_ = "string", json_path = ".status.voters", priority = 1),
    printcolumn(name = "Storage", type_ = "string", json_path = ".status.storageSize", priority = 1),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].message",
        priority = 1
    ),
    validation = Rule::new(
        "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')"
    ).message("name must be a DNS label of at most 40 characters that starts with a letter"),
    // Compared with the status, so that a size that never took effect can be taken back.
    validation = Rule::new(
        "self.spec.storage.size == oldSelf.spec.storage.size || !has(oldSelf.status) \
         || !has(oldSelf.status.storageSize) || !isQuantity(self.spec.storage.size) \
         || !quantity(self.spec.storage.size).isLessThan(quantity(oldSelf.spec.storage.size)) \
         || !quantity(self.spec.storage.size).isLessThan(quantity(oldSelf.status.storageSize))"
    ).message("size is below what is provisioned, and volumes cannot shrink").field_path(".spec.storage.size")
)]
#[x_kube(
    validation = Rule::new("!has(self.controllers) || self.replicas >= self.controllers")
        .message("replicas must be at least controllers"),
    validation = Rule::new(
        "!has(self.topics) || self.topics.all(t, !has(t.replicationFactor) || t.replicationFactor <= self.replicas)"
    ).message("a topic's replicationFactor exceeds replicas"),
    validation = Rule::new(
        "!has(self.topics) || self.topics.all(t, !has(t.minInSyncReplicas) || t.minInSyncReplicas <= self.replicas)"
    ).message("a topic's minInSyncReplicas exceeds replicas")
)]
pub struct KafkaClusterSpec {
    /// The brokers' image. A change restarts them one at a time. If omitted, a new cluster takes the operator's own and then keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512), regex(pattern = r"^\S+$"))]
    pub image: Option<String>,

    /// The number of brokers. Replicas are spread over added brokers. Departing ones, from the highest ordinal down, are emptied first.
    #[schemars(range(min = 1, max = 1000))]
    pub replicas: i32,

    /// How many of the brokers vote in the metadata quorum: 1, 3 or 5, spread over zones. If omitted: 3, or 1 with fewer than 3 replicas.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = Rule::new("self in [1, 3, 5]").message("controllers must be 1, 3 or 5"))]
    pub controllers: Option<i32>,

    /// Each broker's volume. Volumes outlive this resource, and one of the same name finds them again.
    pub storage: Storage,

    /// Each broker's CPU and memory. If omitted: requests of 100m and 256Mi, and no limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,

    /// The ports that clients connect to. If omitted: one in plaintext on 9092, inside the Kubernetes cluster.
    #[serde(default = "default_listeners")]
    #[schemars(length(min = 1, max = 8))]
    #[x_kube(
        merge_strategy = ListMerge::Map(vec!["name".into()]),
        validation = Rule::new("self.all(a, self.exists_one(b, b.port == a.port))")
            .message("listener ports must be unique")
    )]
    pub listeners: Vec<Listener>,

    /// How the traffic between nodes is protected. The controller port always has mutual TLS.
    #[serde(default, skip_serializing_if = "is_default")]
    pub security: Security,

    /// Broker settings under Kafka's names, as numbers, booleans or strings. Those that can change while brokers run restart nothing. Identity, listeners and folders are the operator's to set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 256))]
    pub config: BTreeMap<String, Scalar>,

    /// Labels, scheduling and security context of the brokers' pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,

    /// Where brokers get their racks. A partition's replicas, and the voters, are spread over racks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rack: Rack,

    /// How brokers are restarted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: Rollout,

    /// How replicas are moved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rebalance: Rebalance,

    /// While true, the operator changes nothing and only reports. The brokers keep running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,

    /// The other namespaces whose resources may name this cluster. Its own always may, with any name unless it is listed too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub tenants: Vec<Tenant>,

    /// Topics to keep as declared, with the same fields as a KafkaTopic. Removing an entry keeps the topic, unless its deletionPolicy was Delete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub topics: Vec<Topic>,
}

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = Rule::new(
    "has(self.storageClassName) == has(oldSelf.storageClassName) \
     && (!has(self.storageClassName) || self.storageClassName == oldSelf.storageClassName)"
).message("storageClassName is immutable"))]
pub struct Storage {
    /// The least size of each volume, such as 100Gi. Raising it grows the volumes in place, if their storage class allows that.
    #[schemars(length(max = 32))]
    #[x_kube(validation = Rule::new("isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))")
        .message("size must be a positive quantity, such as 100Gi"))]
    pub size: String,

    /// The storage class. If omitted, the Kubernetes cluster's default. Immutable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,

    /// What becomes of the claim of a broker that a scale-down has emptied: Retain, the default, or Delete. Deleting this resource always keeps the claims.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: VolumePolicy,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum VolumePolicy {
    #[default]
    Retain,
    Delete,
}

// Not Kubernetes' own type, whose schema refuses `cpu: 0.5` in a custom resource.
#[derive(JsonSchema, Clone, Debug, Serialize, Deserialize)]
pub struct Resources {
    /// What the scheduler reserves, as in a container.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, Scalar>,

    /// The most that a broker may use, as in a container.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, Scalar>,
}

impl KafkaClusterSpec {
    /// The bytes a second at which each broker copies the replicas that it is given.
    pub fn throttle(&self) -> i64 {
        self.rebalance.throttle_bytes_per_second
    }
}

fn default_listeners() -> Vec<Listener> {
    vec![Listener { name: "clients".into(), port: 9092, ..Default::default() }]
}
