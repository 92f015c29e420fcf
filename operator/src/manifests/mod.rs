//! The Kubernetes objects of one cluster, as plain values. Nothing here talks to the API server.

pub mod config_map;
pub mod disruption_budget;
pub mod network_policy;
pub mod ports;
pub mod properties;
pub mod secret;
pub mod service;
pub mod stateful_set;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta, OwnerReference};
use kube::{Resource, ResourceExt};
use sha2::{Digest, Sha256};

use crate::resource::KafkaCluster;

/// On every object of a cluster, with the cluster's name as its value.
pub const CLUSTER_LABEL: &str = "klamm.io/cluster";
const COMPONENT_LABEL: &str = "klamm.io/component";

pub const CONTROLLER_PORT: u16 = 9090;
const REPLICATION_PORT: u16 = 9091;
const HTTP_PORT: u16 = 9404;

const CONFIG_FOLDER: &str = "/etc/klamm";
pub const CONFIG_FILE: &str = "server.properties";
const VOLUME_FOLDER: &str = "/var/lib/klamm";

/// The names, addresses and labels that follow from a cluster's own name.
pub struct Names {
    pub cluster: String,
    pub namespace: String,
    owner: Option<OwnerReference>,
}

impl Names {
    pub fn of(cluster: &KafkaCluster) -> Names {
        Names {
            cluster: cluster.name_any(),
            namespace: cluster.namespace().unwrap_or_default(),
            // So that a foreground delete, which Argo CD uses, ends only when the brokers have stopped.
            owner: cluster
                .controller_owner_ref(&())
                .map(|owner| OwnerReference { block_owner_deletion: Some(true), ..owner }),
        }
    }

    /// Of the StatefulSet, the ConfigMap and the disruption budget.
    pub fn workload(&self) -> String {
        format!("{}-kafka", self.cluster)
    }

    pub fn headless_service(&self) -> String {
        format!("{}-brokers", self.cluster)
    }

    pub fn bootstrap_service(&self) -> String {
        format!("{}-bootstrap", self.cluster)
    }

    /// A broker's, or without an ordinal the one to bootstrap from. "bootstrap" could pass 63 characters.
    pub fn external_service(&self, listener: &str, ordinal: Option<i32>) -> String {
        format!("{}-{listener}-{}", self.cluster, ordinal_or_boot(ordinal))
    }

    pub fn authority_secret(&self) -> String {
        format!("{}-ca", self.workload())
    }

    pub fn certificate_secret(&self) -> String {
        format!("{}-tls", self.workload())
    }

    pub fn pod(&self, ordinal: i32) -> String {
        format!("{}-{ordinal}", self.workload())
    }

    pub fn claim_ordinal(&self, claim: &str) -> Option<i32> {
        self.pod_ordinal(claim.strip_prefix("data-")?)
    }

    pub fn pod_ordinal(&self, pod: &str) -> Option<i32> {
        let ordinal: u16 = pod.strip_prefix(&self.workload())?.strip_prefix('-')?.parse().ok()?;
        Some(ordinal.into())
    }

    /// Ends at `.svc`, so that the resolver's search path supplies the cluster's domain.
    pub fn pod_host(&self, pod: &str) -> String {
        format!("{pod}.{}.{}.svc", self.headless_service(), self.namespace)
    }

    pub fn bootstrap_host(&self) -> String {
        format!("{}.{}.svc", self.bootstrap_service(), self.namespace)
    }

    /// Selects the pods and their claims. A StatefulSet's selector can never change.
    pub fn selector_text(&self) -> String {
        self.selector_labels()
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect::<Vec<_>>()
            .join(",")
    }

    fn selector_labels(&self) -> BTreeMap<String, String> {
        [(CLUSTER_LABEL.into(), self.cluster.clone()), (COMPONENT_LABEL.into(), "kafka".into())].into()
    }

    fn selector(&self) -> LabelSelector {
        LabelSelector { match_labels: Some(self.selector_labels()), ..Default::default() }
    }

    /// Nothing of the resource's own labels, and no `app.kubernetes.io/instance`: Argo CD would take
    /// the objects for its own, and prune them.
    fn labels(&self) -> BTreeMap<String, String> {
        let mut labels = self.selector_labels();
        labels.insert("app.kubernetes.io/name".into(), "klamm".into());
        labels.insert("app.kubernetes.io/managed-by".into(), "klamm-operator".into());
        labels
    }

    fn metadata(&self, name: String) -> ObjectMeta {
        ObjectMeta {
            name: Some(name),
            namespace: Some(self.namespace.clone()),
            labels: Some(self.labels()),
            owner_references: self.owner.clone().map(|owner| vec![owner]),
            ..Default::default()
        }
    }
}

fn ordinal_or_boot(ordinal: Option<i32>) -> String {
    ordinal.map_or("boot".into(), |ordinal| ordinal.to_string())
}

/// A short digest that is the same in every version of the operator.
pub fn fingerprint(text: &str) -> String {
    Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
