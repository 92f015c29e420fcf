//! Decides what to write, what to do and what cannot be done. Nothing in this folder does I/O.
//!
//! Each part adds to one [`Plan`]. Their order matters, since the first to take a disruptive step holds up the rest.

mod budget;
pub mod conflict;
mod deadline;
pub mod drift;
pub mod internal_topics;
mod recipe;
mod roll;
mod scale;
pub mod settings;
pub mod setup;
mod situation;
pub mod step;
pub mod volumes;
mod voters;
mod workload;

use std::fmt;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::jiff::Timestamp;

use situation::Situation;
use step::{Action, Step};

use super::observe::{Observed, Question};
use crate::admin::Order;
use crate::conditions::Finding;
use crate::events::Note;
use crate::manifests::service;
use crate::resource::{KafkaCluster, OperationKind};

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
    pub waiting_for: Option<Wait>,
    pub message: String,
}

/// What holds up a change. The status and a metric show it by these names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Pods,
    MinReadySeconds,
    Replicas,
    Quorum,
    Voters,
    Volumes,
    DisruptionBudget,
    UnavoidableOutage,
    Secret,
    Addresses,
    OtherChange,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

pub fn plan(cluster: &KafkaCluster, observed: &Observed, default_image: &str, now: Timestamp) -> Plan {
    let it = &Situation::new(cluster, observed, now);
    let voters = voters::present(it);
    let mut plan = Plan { replicas: scale::pods_needed(it, &voters), voters, ..Plan::default() };
    if let Some(conflict) = conflict::find(cluster, observed) {
        plan.blockers.push(conflict);
        return plan;
    }

    plan.writes.services.extend(drift::change(service::headless(&it.names), observed.headless.as_ref()));
    let bootstrap = service::bootstrap(&it.names, &it.spec.listeners);
    plan.writes.services.extend(drift::change(bootstrap, observed.bootstrap.as_ref()));
    budget::plan(it, &mut plan);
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
                workload::plan(it, &checked, default_image, &mut plan);
                roll::plan(it, &mut plan);
            }
            plan.warnings = checked.warnings;
        }
    }
    if let Some(mut overdue) = deadline::overdue_pod(it, plan.replicas) {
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

    pub fn wait(&mut self, kind: OperationKind, waiting_for: Wait, message: String) {
        self.progress.push(Progress { kind, waiting_for: Some(waiting_for), message });
    }
}
