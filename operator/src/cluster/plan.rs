//! Decides what to write, what to do and what cannot be done. No I/O.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use k8s_openapi::jiff::Timestamp;
use klamm_rpc::admin::{Broker, Shape};
use kube::{Resource, ResourceExt};

use super::observe::{Observed, Question};
use super::recipe::Recipe;
use super::settings::{self, Checked};
use super::status::DEGRADED;
use super::step::{Action, Step};
use super::volumes::{self, Volumes};
use super::{drift, internal_topics, pods, roll, scale, setup, voters};
use crate::admin::{Order, Report};
use crate::conditions::Finding;
use crate::events::Note;
use crate::manifests::config_map::config_map;
use crate::manifests::disruption_budget::disruption_budget;
use crate::manifests::stateful_set::{claim_template, stateful_set};
use crate::manifests::{CLUSTER_LABEL, Names, service};
use crate::resource::{KafkaCluster, KafkaClusterSpec, KafkaClusterStatus, OperationKind};

pub const CONFLICT: &str = "Conflict";

#[derive(Debug, Default)]
pub struct Plan {
    /// The pods that are to run, which are more than the spec's until a scale-down is done.
    pub replicas: i32,
    pub voters: Vec<i32>,
    pub writes: Writes,
    pub steps: Vec<Step>,
    /// A pass takes away or changes at most one pod or voter.
    pub is_disruptive: bool,
    /// With their answers, planning again gets further.
    pub questions: Vec<Question>,
    /// The changes under way.
    pub progress: Vec<Progress>,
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

#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub kind: OperationKind,
    pub waiting_for: Option<&'static str>,
    pub message: String,
}

/// All that a plan is made from.
pub struct Situation<'a> {
    pub cluster: &'a KafkaCluster,
    pub spec: &'a KafkaClusterSpec,
    pub names: Names,
    pub observed: &'a Observed,
    pub volumes: Volumes<'a>,
    pub now: Timestamp,
}

pub fn plan(cluster: &KafkaCluster, observed: &Observed, default_image: &str, now: Timestamp) -> Plan {
    let names = Names::of(cluster);
    let volumes = Volumes::new(&names, observed);
    let it = &Situation { cluster, spec: &cluster.spec, names, observed, volumes, now };
    let voters = voters::present(it);
    let mut plan = Plan { replicas: scale::pods_needed(it, &voters), voters, ..Plan::default() };
    if let Some(conflict) = conflict(cluster, observed) {
        plan.blockers.push(conflict);
        return plan;
    }

    plan.writes.services.extend(drift::change(service::headless(&it.names), observed.headless.as_ref()));
    let bootstrap = service::bootstrap(&it.names, &it.spec.listeners);
    plan.writes.services.extend(drift::change(bootstrap, observed.bootstrap.as_ref()));
    let budget = disruption_budget(&it.names, spare_pods(observed, plan.replicas));
    plan.writes.budget = drift::change(budget, observed.budget.as_ref());
    volumes::plan(it, &mut plan);
    setup::report_zones(it, &mut plan);

    match settings::check(it.spec, &it.names) {
        // The pods keep what they have.
        Err(message) => plan.blockers.push(Finding::new("InvalidSpec", message)),
        Ok(checked) => {
            voters::plan(it, &mut plan);
            scale::plan(it, &mut plan);
            if setup::configure(it, &checked, &mut plan) {
                internal_topics::plan(it, &checked, &mut plan);
            }
            if observed.listeners.lets_pods_start() {
                workload(it, &checked, default_image, &mut plan);
                roll::plan(it, &mut plan);
            }
            plan.warnings = checked.warnings;
        }
    }
    if let Some(mut overdue) = overdue_pod(it, plan.replicas) {
        overdue
            .message
            .extend(plan.progress.first().map(|held_up| format!(". This holds up: {}", held_up.message)));
        plan.blockers.push(overdue);
    }
    plan
}

impl Plan {
    pub fn take(&mut self, action: Action, note: Note) {
        self.steps.push(Step { action, note });
    }

    pub fn tell(&mut self, order: Order, reason: &str, message: String) {
        self.take(Action::Tell(vec![order]), Note::normal(reason, message));
    }

    pub fn proceed(&mut self, kind: OperationKind, message: String) {
        self.progress.push(Progress { kind, waiting_for: None, message });
    }

    pub fn wait(&mut self, kind: OperationKind, waiting_for: &'static str, message: String) {
        self.progress.push(Progress { kind, waiting_for: Some(waiting_for), message });
    }
}

impl<'a> Situation<'a> {
    pub fn report(&self) -> Option<&'a Report> {
        self.observed.report.as_ref().ok()
    }

    /// `None` also for brokers from before the operator could reshape a cluster.
    pub fn shape(&self) -> Option<(&'a Report, &'a Shape)> {
        self.report().and_then(|report| Some((report, report.cluster.shape.as_ref()?)))
    }

    pub fn broker(&self, id: i32) -> Option<&'a Broker> {
        self.report()?.cluster.brokers.iter().find(|broker| broker.id == id)
    }

    pub fn is_active(&self, id: i32) -> bool {
        self.broker(id).is_some_and(|broker| !broker.fenced && !broker.shutting_down)
    }

    /// Whether the clients of every listener know where to find it.
    pub fn is_advertised(&self, id: i32) -> bool {
        let external = self.spec.listeners.iter().filter(|listener| listener.is_external());
        self.broker(id).is_some_and(|broker| broker.addresses.len() >= external.count())
    }

    pub fn pod(&self, ordinal: i32) -> Option<&'a Pod> {
        pods::find(&self.observed.pods, &self.names, ordinal)
    }

    pub fn trouble(&self, ordinal: i32) -> Option<String> {
        pods::trouble(&self.observed.pods, &self.names, ordinal)
    }

    pub fn seconds_since(&self, time: Timestamp) -> i64 {
        self.now.as_second().saturating_sub(time.as_second())
    }
}

fn workload(it: &Situation, checked: &Checked, default_image: &str, plan: &mut Plan) {
    let (names, live) = (&it.names, it.observed.stateful_set.as_ref());
    let recipe = Recipe::of(it, checked, default_image);
    let config =
        config_map(names, &plan.voters, &setup::file_settings(it, checked, plan.replicas), recipe.text());
    plan.writes.config_map = drift::change(config, it.observed.config_map.as_ref());

    if live.is_some_and(|set| set.metadata.deletion_timestamp.is_some()) {
        let message = format!("StatefulSet {} is being replaced", names.workload());
        return plan.proceed(OperationKind::Resizing, message);
    }
    // A claim template is immutable, so the live one is handed back as it is.
    let claim = it.volumes.template().cloned();
    let claim = claim.unwrap_or_else(|| claim_template(names, &it.spec.storage, voters::founders(it)));
    plan.writes.stateful_set =
        drift::change(stateful_set(names, plan.replicas, recipe.template, claim), live);
    if plan.writes.stateful_set.is_none() && plan.writes.config_map.is_none() {
        volumes::renew_template(it, plan);
    }
}

/// A broker that is up and catching up is making progress, however long it takes.
fn overdue_pod(it: &Situation, replicas: i32) -> Option<Finding> {
    let deadline = it.spec.rollout.progress_deadline_seconds;
    (0..replicas).find_map(|ordinal| {
        let trouble = it.trouble(ordinal)?;
        let since = match it.pod(ordinal) {
            None => missed_since(it.cluster.status.as_ref()?)?,
            Some(pod) if pods::is_running(pod) && (it.report().is_none() || it.is_active(ordinal)) => {
                return None;
            }
            Some(pod) => pods::readiness_changed(pod)?,
        };
        (it.seconds_since(since) > deadline.into()).then(|| {
            Finding::new("ProgressDeadlineExceeded", format!("down for over {deadline} s: {trouble}"))
        })
    })
}

/// A pod that is never created, for want of quota perhaps, has no time of its own.
fn missed_since(status: &KafkaClusterStatus) -> Option<Timestamp> {
    let degraded = status.condition(DEGRADED).filter(|_| status.holds(DEGRADED))?.last_transition_time.0;
    Some(status.operation.as_ref().map_or(degraded, |operation| degraded.max(operation.since.0)))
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
    Some(Finding::new(CONFLICT, message))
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
