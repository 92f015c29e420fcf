//! Turns a pass into the resource's status. No I/O.

mod health;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};

use health::{Health, Serving, health};

use super::listeners::Addresses;
use super::observe::Observed;
use super::plan::volumes::Volumes;
use super::plan::{Plan, Progress};
use super::pods;
use crate::conditions::{Finding, Phase, READY, RECONCILING, STALLED, Verdict, shorten, stamp};
use crate::error::Error;
use crate::events::Note;
use crate::manifests::Names;
use crate::resource::{KafkaCluster, KafkaClusterStatus, Operation, OperationKind};
use crate::topic::Inline;

pub const AVAILABLE: &str = "Available";
pub const DEGRADED: &str = "Degraded";
pub const PAUSED: &str = "Paused";

const MOST_WARNINGS: usize = 64;

pub fn status(
    cluster: &KafkaCluster,
    observed: &Observed,
    plan: &Plan,
    topics: Inline,
    failures: &[Error],
    now: Timestamp,
) -> KafkaClusterStatus {
    let names = Names::of(cluster);
    let before = cluster.status.clone().unwrap_or_default();
    let report = observed.report.as_ref().ok();
    let target = observed.stateful_set.as_ref().and_then(pods::target_revision);
    let count = |test: &dyn Fn(&Pod) -> bool| {
        i32::try_from(observed.pods.iter().filter(|pod| test(pod)).count()).ok()
    };
    let updated_replicas =
        target.map_or(before.updated_replicas, |target| count(&|pod| pods::has_revision(pod, target)));

    let health = health(&names, observed, plan);
    let phase = match blocker(plan, &topics, failures) {
        Some(blocker) => Phase::Stalled(blocker),
        None => match pending_change(observed, plan, failures) {
            Some(change) => Phase::Reconciling(change),
            None => converged(&before, &health, topics.pending),
        },
    };
    let phase = match phase {
        Phase::Stalled(pending) | Phase::Reconciling(pending) if cluster.spec.paused => {
            Phase::Idle(Finding::new("Paused", format!("paused; {}", pending.message)))
        }
        phase => phase,
    };
    let verdicts = phase.verdicts().into_iter().chain(verdicts(&health, cluster.spec.paused));
    let operation = foremost(plan).filter(|_| !cluster.spec.paused).map(|progress| {
        let is_same_wait = |last: &&Operation| {
            (last.kind, last.waiting_for.is_some(), before.updated_replicas)
                == (progress.kind, progress.waiting_for.is_some(), updated_replicas)
        };
        Operation {
            kind: progress.kind,
            waiting_for: progress.waiting_for.map(|wait| wait.to_string()),
            since: before
                .operation
                .as_ref()
                .filter(is_same_wait)
                .map_or(Time(now), |last| last.since.clone()),
        }
    });
    let warnings = plan.warnings.iter().chain(&topics.warnings);
    KafkaClusterStatus {
        observed_generation: cluster.metadata.generation.unwrap_or_default(),
        conditions: stamp(verdicts, &before.conditions, cluster.metadata.generation, now),
        operation,
        replicas: count(&|_| true),
        ready_replicas: count(&pods::is_ready),
        updated_replicas,
        selector: Some(names.selector_text()),
        cluster_id: report.map(|report| report.cluster.cluster_id.clone()).or(before.cluster_id.clone()),
        active_controller: report.map(|report| report.cluster.leader),
        voters: plan.voters.clone(),
        storage_size: Volumes::new(&names, observed).largest_size().map(String::from),
        listeners: Addresses::of(cluster, observed).statuses(),
        topics: topics.statuses,
        warnings: warnings.take(MOST_WARNINGS).map(|warning| shorten(warning)).collect(),
    }
}

/// The turns of the conditions that deserve an Event.
pub fn news(before: Option<&KafkaClusterStatus>, after: &KafkaClusterStatus) -> Vec<Note> {
    let turns = [(READY, "False", "True"), (STALLED, "False", "True"), (AVAILABLE, "True", "False")];
    let note = |(kind, from, to): (&str, &str, &str)| {
        let now = after.condition(kind).filter(|now| now.status == to)?;
        let is_news = match before.and_then(|before| before.condition(kind)) {
            Some(last) => last.status == from || (kind == STALLED && last.reason != now.reason),
            None => to == "True",
        };
        let note = if kind == READY {
            Note::normal(READY, &now.message)
        } else {
            Note::warning(&now.reason, &now.message)
        };
        is_news.then_some(note)
    };
    turns.into_iter().filter_map(note).collect()
}

/// A roll comes first, since alerts watch how long it waits.
fn foremost(plan: &Plan) -> Option<&Progress> {
    plan.progress.iter().min_by_key(|progress| progress.kind != OperationKind::Rolling)
}

/// For when the operator has nothing left to change.
fn converged(before: &KafkaClusterStatus, health: &Health, pending_topic: Option<Finding>) -> Phase {
    match &health.serving {
        Serving::No(outage) if before.cluster_id.is_some() && has_served(before) => {
            Phase::Idle(outage.clone())
        }
        Serving::No(cause) | Serving::Unknown(cause) => {
            Phase::Reconciling(health.absent.as_ref().unwrap_or(cause).clone())
        }
        Serving::Yes => {
            // Becoming ready takes every replica in sync. Staying ready does not, or load would make it flap.
            let lagging = health.lagging.clone().filter(|_| !before.holds(READY));
            let ready = Phase::Ready(Finding::new("Serving", "the cluster is as declared, and serving"));
            health.absent.clone().or(pending_topic).or(lagging).map_or(ready, Phase::Reconciling)
        }
    }
}

/// Tells an outage from a start: either the cluster was serving, or it was in an outage already.
fn has_served(before: &KafkaClusterStatus) -> bool {
    before.holds(AVAILABLE) || !before.holds(RECONCILING)
}

/// Everything that needs a person, under the first one's reason.
fn blocker(plan: &Plan, topics: &Inline, failures: &[Error]) -> Option<Finding> {
    let refusals = failures.iter().filter(|failure| failure.is_refusal());
    let refusals = refusals.map(|refusal| Finding::new("Refused", refusal.to_string()));
    refusals
        .chain(plan.blockers.iter().cloned())
        .chain(topics.stalled.iter().cloned())
        .reduce(|all, next| Finding::new(all.reason, format!("{}. Also: {}", all.message, next.message)))
}

fn pending_change(observed: &Observed, plan: &Plan, failures: &[Error]) -> Option<Finding> {
    fn name<K: Resource<DynamicType = ()>>(object: &K) -> String {
        format!("{} {}", K::kind(&()), object.name_any())
    }
    if let Some(failure) = failures.first() {
        return Some(Finding::new("Retrying", failure.to_string()));
    }
    if let Some(progress) = foremost(plan) {
        return Some(Finding::new(progress.kind.name(), &progress.message));
    }
    let writes = &plan.writes;
    let objects: Vec<_> = (writes.stateful_set.iter().map(name))
        .chain(writes.config_map.iter().map(name))
        .chain(writes.services.iter().map(name))
        // A budget that opens and closes with the replicas' lag is no change of the cluster.
        .chain(writes.budget.iter().filter(|_| observed.budget.is_none()).map(name))
        .collect();
    if !objects.is_empty() {
        return Some(Finding::new("Applying", format!("changes to apply: {}", objects.join(", "))));
    }
    if let Some(step) = plan.steps.first() {
        return Some(Finding::new("Applying", &step.note.message));
    }
    let unseen = observed.stateful_set.as_ref().filter(|set| pods::target_revision(set).is_none())?;
    Some(Finding::new("Applying", format!("Kubernetes has not yet acted on {}", name(unseen))))
}

fn verdicts(health: &Health, paused: bool) -> [Verdict; 3] {
    let available = match &health.serving {
        Serving::Yes => (Some(true), Finding::new("Serving", "every partition can be read and written")),
        Serving::No(cause) => (Some(false), cause.clone()),
        Serving::Unknown(cause) => (None, cause.clone()),
    };
    let degraded = match (health.absent.as_ref().or(health.lagging.as_ref()), &health.serving) {
        (Some(cause), _) | (None, Serving::No(cause)) => (Some(true), cause.clone()),
        (None, Serving::Unknown(cause)) => (None, cause.clone()),
        (None, Serving::Yes) => (Some(false), Finding::new("InSync", "every broker is up and in sync")),
    };
    let paused = (Some(paused), Finding::new(if paused { "Paused" } else { "Active" }, ""));
    [(AVAILABLE, available), (DEGRADED, degraded), (PAUSED, paused)].map(|(kind, (holds, finding))| Verdict {
        kind,
        holds,
        finding,
    })
}
