use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClusterRef, is_default};

/// The user that should exist, and all that it may do.
#[derive(CustomResource, KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[allow(clippy::duplicated_attributes, reason = "each column names its own type")]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "klamm.io",
    version = "v1alpha1",
    kind = "KafkaUser",
    doc = "A user of a KafkaCluster, with a Secret of the same name for its application. Deleting it revokes the user.",
    namespaced,
    category = "klamm",
    status = "KafkaUserStatus",
    annotation("helm.sh/resource-policy", "keep"),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterRef.name"),
    printcolumn(name = "Principal", type_ = "string", json_path = ".status.principal"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].message",
        priority = 1
    )
)]
#[x_kube(validation = Rule::new(
    "has(self.userName) == has(oldSelf.userName) && (!has(self.userName) || self.userName == oldSelf.userName)"
).message("userName is immutable"))]
pub struct KafkaUserSpec {
    /// The KafkaCluster that knows the user. Immutable.
    #[x_kube(validation = Rule::new("self == oldSelf").message("clusterRef is immutable"))]
    pub cluster_ref: ClusterRef,

    /// The user's name in Kafka. If omitted: this resource's name, behind its namespace's first prefix unless it starts with one. Immutable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[a-zA-Z0-9._-]+$"))]
    #[x_kube(validation = Rule::new("self != 'ANONYMOUS'").message("reserved user name"))]
    pub user_name: Option<String>,

    /// How the user proves who it is. If omitted, with a generated password.
    #[serde(default, skip_serializing_if = "is_default")]
    pub authentication: UserAuthentication,

    /// What the user may do. Any other ACL of this principal is removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub acls: Vec<AclRule>,

    /// Limits on each broker. One that is omitted is the cluster's default for users.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quotas: Quotas,

    /// The listener that the Secret points to. If omitted, the first with this kind of authentication, an internal one if there is any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 15))]
    pub listener: Option<String>,

    /// Where the application mounts the Secret, so that its settings can name the files beside them. If omitted, /etc/kafka.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^/[a-zA-Z0-9._/-]*$"))]
    pub mount_path: Option<String>,
}

#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = Rule::new("!has(self.passwordSecretRef) || !has(self.type) || self.type == 'ScramSha512'")
    .message("a password needs SCRAM"))]
pub struct UserAuthentication {
    /// ScramSha512, the default, is a password. MutualTls is a certificate for CN=NAME, which the operator does not issue.
    #[serde(default, rename = "type", skip_serializing_if = "is_default")]
    pub method: Method,

    /// A password of your own, in another Secret of this namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub password_secret_ref: Option<SecretKey>,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Method {
    #[default]
    ScramSha512,
    MutualTls,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SecretKey {
    /// The Secret's name.
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub name: String,

    /// The key that holds the password. White space around it is dropped.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("(self.resource == 'Cluster') != has(self.name)").message("name is required, except for Cluster"),
    validation = Rule::new("!has(self.patternType) || self.patternType != 'Prefix' || (has(self.name) && self.name != '*')")
        .message("a Prefix needs a name other than *, which stands for every name as a Literal")
)]
pub struct AclRule {
    /// The kind of thing that the rule is about.
    pub resource: AclResource,

    /// Its name, or * for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255), regex(pattern = r"^[ -~]+$"))]
    pub name: Option<String>,

    /// Literal, the default, or Prefix.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pattern_type: PatternType,

    /// Read, Write, Delete and Alter imply Describe.
    #[schemars(length(min = 1, max = 10))]
    pub operations: Vec<AclOperation>,

    /// Allow, the default, or Deny, which wins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub permission: Permission,
}

// These four are numbered as in Kafka's requests.
#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AclResource {
    Topic = 2,
    Group = 3,
    Cluster = 4,
    TransactionalId = 5,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum PatternType {
    #[default]
    Literal = 3,
    Prefix = 4,
}

#[derive(JsonSchema, Clone, Copy, Debug, Serialize, Deserialize)]
pub enum AclOperation {
    All = 2,
    Read = 3,
    Write = 4,
    Create = 5,
    Delete = 6,
    Alter = 7,
    Describe = 8,
    DescribeConfigs = 10,
    AlterConfigs = 11,
    IdempotentWrite = 12,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Permission {
    Deny = 2,
    #[default]
    Allow = 3,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Quotas {
    /// The bytes a second that the user may write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub producer_byte_rate: Option<i64>,

    /// The bytes a second that the user may read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub consumer_byte_rate: Option<i64>,
}

/// What the operator last saw.
// Without the default, GitOps tools would call a resource healthy before the operator has seen it.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {"observedGeneration": -1}))]
pub struct KafkaUserStatus {
    /// The generation of the spec that this status is about.
    pub observed_generation: i64,

    /// Ready, Reconciling and Stalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// The user as ACLs name it, such as User:shop.checkout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub principal: Option<String>,

    /// The Secret that holds a client's settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
}
