//! Decides what to write, and what cannot be done. No I/O.

use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec};
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{Resource, ResourceExt};

use super::observe::Observed;
use super::topics::{self, TopicPlan};
use super::volumes::{self, Volumes};
use super::{Finding, drift, pods, settings};
use crate::manifests::config_map::config_map;
use crate::manifests::disruption_budget::disruption_budget;
use crate::manifests::stateful_set::{Broker, CONTAINER, claim_template, stateful_set};
use crate::manifests::{CLUSTER_LABEL, Names, service};
use crate::resource::KafkaCluster;

#[derive(Debug)]
pub struct Plan {
    /// The brokers that run, which are more than the spec's if that asks for a scale-down.
    pub replicas: i32,
    pub voters: i32,
    pub writes: Writes,
    /// In the order of the spec.
    pub topics: Vec<TopicPlan>,
    /// What the spec asks for that will not happen without a person.
    pub blockers: Vec<Finding>,
    pub warnings: Vec<String>,
}

/// The objects that are missing or differ.
#[derive(Debug, Default)]
pub struct Writes {
    pub services: Vec<Service>,
    pub budget: Option<PodDisruptionBudget>,
    pub config_map: Option<ConfigMap>,
    pub stateful_set: Option<StatefulSet>,
}

pub fn plan(cluster: &KafkaCluster, observed: &Observed, default_image: &str) -> Plan {
    let (spec, names) = (&cluster.spec, Names::of(cluster));
    let live = observed.stateful_set.as_ref().and_then(|set| set.spec.as_ref());
    let live_claim = live.and_then(|live| live.volume_claim_templates.as_ref()?.first());
    let volumes = Volumes::new(&names, &observed.claims);

    let wanted_voters = spec.controllers.unwrap_or(if spec.replicas >= 3 { 3 } else { 1 });
    let voters =
        live_claim.and_then(volumes::first_voters).or(volumes.first_voters()).unwrap_or(wanted_voters);
    let running = live.and_then(|live| live.replicas).unwrap_or(0);
    let replicas = spec.replicas.max(running).max(volumes.brokers()).max(voters);

    let mut plan = Plan {
        replicas,
        voters,
        writes: Writes::default(),
        topics: topics::plan(&spec.topics, replicas, &observed.report),
        blockers: Vec::new(),
        warnings: Vec::new(),
    };
    if let Some(conflict) = conflict(cluster, observed) {
        plan.blockers.push(conflict);
        return plan;
    }

    plan.writes.services.extend(drift::change(service::headless(&names), observed.headless.as_ref()));
    let bootstrap = service::bootstrap(&names, &spec.listeners);
    plan.writes.services.extend(drift::change(bootstrap, observed.bootstrap.as_ref()));
    let budget = disruption_budget(&names, spare_pods(observed, replicas));
    plan.writes.budget = drift::change(budget, observed.budget.as_ref());

    match settings::check(spec, &names, replicas, voters) {
        // The pods keep what they have.
        Err(message) => plan.blockers.push(Finding::new("InvalidSpec", message)),
        Ok(checked) => {
            let broker = Broker {
                image: spec.image.as_deref().or(live.and_then(image)).unwrap_or(default_image),
                listeners: &spec.listeners,
                resources: &checked.resources,
                tunables: &checked.tunables,
                template: spec.pod_template.clone().unwrap_or_default(),
            };
            // A claim template is immutable, so the live one is handed back as it is.
            let claim = live_claim.cloned().unwrap_or_else(|| claim_template(&names, &spec.storage, voters));
            let (config, set) = (
                config_map(&names, voters, &checked.tunables),
                stateful_set(&names, replicas, broker, claim),
            );
            plan.writes.config_map = drift::change(config, observed.config_map.as_ref());
            plan.writes.stateful_set = drift::change(set, observed.stateful_set.as_ref());
            plan.warnings = checked.warnings;
        }
    }

    plan.warnings.extend(topics::warnings(&spec.topics));

    if spec.replicas < replicas {
        let message = format!(
            "replicas is {}, but {replicas} brokers may hold data and the operator does not drain brokers; \
             all keep running; set replicas to {replicas}",
            spec.replicas
        );
        plan.blockers.push(Finding::new("ScaleDownUnsupported", message));
    }
    if wanted_voters != voters {
        let message = format!(
            "the spec implies controllers: {wanted_voters}, but the cluster was formed with {voters} and the operator \
             does not change voters; set controllers to {voters}"
        );
        plan.blockers.push(Finding::new("VoterChangeUnsupported", message));
    }
    plan.blockers.extend(volumes.mismatch(&spec.storage));
    if plan.writes.stateful_set.is_none() {
        plan.blockers.extend(restart_required(&names, observed, replicas));
    }
    plan
}

fn image(set: &StatefulSetSpec) -> Option<&str> {
    set.template
        .spec
        .as_ref()?
        .containers
        .iter()
        .find(|container| container.name == CONTAINER)?
        .image
        .as_deref()
}

/// An object that has one of our names but is somebody else's.
fn conflict(cluster: &KafkaCluster, observed: &Observed) -> Option<Finding> {
    fn foreign<K: Resource<DynamicType = ()>>(cluster: &KafkaCluster, object: &Option<K>) -> Option<String> {
        let object = object.as_ref()?;
        let labelled = object.labels().get(CLUSTER_LABEL) == cluster.metadata.name.as_ref();
        let owned =
            object.owner_references().iter().any(|owner| Some(&owner.uid) == cluster.metadata.uid.as_ref());
        (!labelled && !owned).then(|| format!("{} {}", K::kind(&()), object.name_any()))
    }
    let object = foreign(cluster, &observed.stateful_set)
        .or_else(|| foreign(cluster, &observed.config_map))
        .or_else(|| foreign(cluster, &observed.headless))
        .or_else(|| foreign(cluster, &observed.bootstrap))
        .or_else(|| foreign(cluster, &observed.budget))?;
    let message =
        format!("{object} exists and is not this cluster's; remove it, or give the cluster another name");
    Some(Finding::new("Conflict", message))
}

/// How many pods a node drain may take. Kubernetes counts unready pods itself, but it cannot see a
/// ready broker that has fallen behind.
fn spare_pods(observed: &Observed, replicas: i32) -> i32 {
    if replicas == 1 || !observed.pods.iter().all(pods::is_ready) || observed.pods.len() < replicas as usize {
        return 1;
    }
    let closed = match &observed.report {
        Ok(report) => report.cluster.under_replicated.as_ref().is_some_and(|lagging| lagging.count > 0),
        Err(_) => {
            observed.budget.as_ref().and_then(|budget| budget.spec.as_ref()?.max_unavailable.as_ref())
                == Some(&IntOrString::Int(0))
        }
    };
    if closed { 0 } else { 1 }
}

fn restart_required(names: &Names, observed: &Observed, replicas: i32) -> Option<Finding> {
    let target = pods::target_revision(observed.stateful_set.as_ref()?)?;
    let outdated: Vec<_> = (0..replicas)
        .filter_map(|ordinal| pods::find(&observed.pods, names, ordinal))
        .filter(|pod| pod.metadata.deletion_timestamp.is_none() && !pods::has_revision(pod, target))
        .map(|pod| pod.name_any())
        .collect();
    let message = format!(
        "the operator does not restart brokers; delete these pods one at a time, each when Degraded is False \
         or the pod is not running, to give them the current spec: {}",
        outdated.join(", ")
    );
    (!outdated.is_empty()).then(|| Finding::new("RestartRequired", message))
}
