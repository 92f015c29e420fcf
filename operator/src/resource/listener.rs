//! How clients reach a cluster, and how its nodes are protected from them.

use std::collections::BTreeMap;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

#[derive(KubeSchema, Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new(
        "!has(self.authentication) || self.authentication != 'MutualTls' || (has(self.tls) && has(self.tls.secretName))"
    ).message("MutualTls needs tls.secretName, whose ca.crt is what clients' certificates are checked against"),
    validation = Rule::new(
        "(has(self.type) && self.type != 'Internal') \
         || !(has(self.advertisedHostTemplate) || has(self.bootstrapHost) || has(self.serviceAnnotations))"
    ).message("advertisedHostTemplate, bootstrapHost and serviceAnnotations need type NodePort or LoadBalancer")
)]
pub struct Listener {
    /// Names the port of the pods and Services and, in upper case, the Kafka listener.
    #[schemars(length(max = 15), regex(pattern = r"^[a-z](-?[a-z0-9])*$"))]
    #[x_kube(validation = Rule::new("!(self in ['controller', 'replication', 'metrics'])")
        .message("the names controller, replication and metrics are reserved"))]
    pub name: String,

    /// The port of the brokers and of their Services.
    #[schemars(range(min = 1024, max = 65535))]
    #[x_kube(validation = Rule::new("!(self in [9090, 9091, 9404])")
        .message("the ports 9090, 9091 and 9404 are reserved"))]
    pub port: i32,

    /// Internal, the default, is reached from inside the Kubernetes cluster. NodePort and LoadBalancer make a Service of that type for each broker, and one to bootstrap from.
    #[serde(default, rename = "type", skip_serializing_if = "is_default")]
    pub exposure: Exposure,

    /// Turns TLS on. An empty object takes a certificate from the cluster's own authority.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<ListenerTls>,

    /// How clients prove who they are: None, the default, ScramSha512 or MutualTls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub authentication: Authentication,

    /// The name under which clients reach each broker, such as kafka-{ordinal}.example.com. If omitted: its node's external or else internal address, or its load balancer's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9{]([-a-z0-9.{}]*[a-z0-9}])?$"))]
    #[x_kube(validation = Rule::new("self.matches('^([-a-z0-9.]|[{]ordinal[}])+$')")
        .message("the only placeholder is {ordinal}"))]
    pub advertised_host_template: Option<String>,

    /// The name under which clients reach the bootstrap Service, for the status and for the cluster's own certificate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub bootstrap_host: Option<String>,

    /// For this listener's Services, as a cloud's load balancer may need. In a value, {ordinal} becomes the broker's, or "boot".
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64))]
    pub service_annotations: BTreeMap<String, String>,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Exposure {
    #[default]
    Internal,
    NodePort,
    LoadBalancer,
}

#[derive(JsonSchema, Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListenerTls {
    /// A Secret with tls.crt and tls.key, and ca.crt for MutualTls, as cert-manager writes it. New content restarts nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub secret_name: Option<String>,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Authentication {
    #[default]
    None,
    ScramSha512,
    MutualTls,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Security {
    /// If false, brokers copy records unencrypted and by sendfile, which costs less CPU. They still prove themselves to each other. A change restarts them one at a time.
    pub encrypt_replication: bool,

    /// Whether a NetworkPolicy keeps other pods off the controller and replication ports. It admits everybody to the listeners and the metrics, so turn it off where a policy of yours narrows those.
    pub network_policy: bool,
}

impl Default for Security {
    fn default() -> Security {
        Security { encrypt_replication: true, network_policy: true }
    }
}

impl Listener {
    /// The value for a client's `security.protocol`.
    pub fn protocol(&self) -> &'static str {
        match (self.authentication == Authentication::ScramSha512, self.tls.is_some()) {
            (false, false) => "PLAINTEXT",
            (false, true) => "SSL",
            (true, false) => "SASL_PLAINTEXT",
            (true, true) => "SASL_SSL",
        }
    }

    pub fn is_external(&self) -> bool {
        self.exposure != Exposure::Internal
    }

    pub fn secret_name(&self) -> Option<&str> {
        self.tls.as_ref()?.secret_name.as_deref()
    }

    pub fn uses_own_authority(&self) -> bool {
        self.tls.is_some() && self.secret_name().is_none()
    }
}
