//! Objects that have one of a cluster's names but are somebody else's.

use kube::{Resource, ResourceExt};

use crate::cluster::observe::Observed;
use crate::conditions::Finding;
use crate::manifests::CLUSTER_LABEL;
use crate::resource::KafkaCluster;

pub const CONFLICT: &str = "Conflict";

/// One stops the whole plan: a restarted pod would come back on a stranger's settings or certificate.
pub fn find(cluster: &KafkaCluster, observed: &Observed) -> Option<Finding> {
    let listeners = &observed.listeners;
    let object = foreign(cluster, &observed.stateful_set)
        .or_else(|| foreign(cluster, &observed.config_map))
        .or_else(|| foreign(cluster, &observed.headless))
        .or_else(|| foreign(cluster, &observed.bootstrap))
        .or_else(|| foreign(cluster, &observed.budget))
        .or_else(|| foreign(cluster, &listeners.authority))
        .or_else(|| foreign(cluster, &listeners.certificate))
        .or_else(|| foreign(cluster, &listeners.policy).filter(|_| cluster.spec.security.network_policy))?;
    let message =
        format!("{object} exists and is not this cluster's; remove it, or give the cluster another name");
    Some(Finding::new(CONFLICT, message))
}

pub fn is_own(cluster: &KafkaCluster, object: &impl Resource) -> bool {
    object.labels().get(CLUSTER_LABEL) == cluster.metadata.name.as_ref()
        || object.owner_references().iter().any(|owner| Some(&owner.uid) == cluster.metadata.uid.as_ref())
}

fn foreign<K: Resource<DynamicType = ()>>(cluster: &KafkaCluster, object: &Option<K>) -> Option<String> {
    let object = object.as_ref().filter(|object| !is_own(cluster, *object))?;
    Some(format!("{} {}", K::kind(&()), object.name_any()))
}
