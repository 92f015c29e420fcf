//! Turns a pass into the resource's status. No I/O.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};

use super::health::{Health, Serving, health};
use super::observe::Observed;
use super::plan::Plan;
use super::topics::TopicPlan;
use super::volumes::Volumes;
use super::{Finding, pods};
use crate::error::Error;
use crate::manifests::Names;
use crate::resource::{KafkaCluster, KafkaClusterStatus, ListenerStatus, TopicState, TopicStatus};

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
pub const AVAILABLE: &str = "Available";
pub const DEGRADED: &str = "Degraded";
pub const PAUSED: &str = "Paused";

/// Messages quote users' text, and 500 topics' worth must fit in one object.
const LONGEST_MESSAGE: usize = 1024;
const MOST_WARNINGS: usize = 64;

/// Being one value, it cannot make Reconciling and Stalled true together, which GitOps tools misread.
enum Phase {
    Ready,
    Reconciling(Finding),
    Stalled(Finding),
    /// Not ready, and the operator has nothing to do about it: an outage, or a pause.
    Idle(Finding),
}

pub fn status(
    cluster: &KafkaCluster,
    observed: &Observed,
    plan: &Plan,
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
    let listeners = cluster.spec.listeners.iter().map(|listener| ListenerStatus {
        name: listener.name.clone(),
        bootstrap_servers: format!("{}:{}", names.bootstrap_host(), listener.port),
    });
    let topics = cluster.spec.topics.iter().zip(&plan.topics);

    let health = health(&names, observed, plan);
    let phase = phase(cluster, &before, observed, plan, failures, &health);
    let conditions =
        conditions(&phase, &health, cluster.spec.paused).into_iter().map(|(kind, state, finding)| {
            let unchanged = before.condition(kind).filter(|before| before.status == state);
            Condition {
                type_: kind.into(),
                status: state.into(),
                reason: finding.reason.into(),
                message: shorten(&finding.message),
                observed_generation: cluster.metadata.generation,
                last_transition_time: unchanged
                    .map_or(Time(now), |before| before.last_transition_time.clone()),
            }
        });
    KafkaClusterStatus {
        observed_generation: cluster.metadata.generation.unwrap_or_default(),
        conditions: conditions.collect(),
        replicas: count(&|_| true),
        ready_replicas: count(&pods::is_ready),
        updated_replicas: target
            .map_or(before.updated_replicas, |target| count(&|pod| pods::has_revision(pod, target))),
        selector: Some(names.selector_text()),
        cluster_id: report.map(|report| report.cluster.cluster_id.clone()).or(before.cluster_id.clone()),
        active_controller: report.map(|report| report.cluster.leader),
        storage_size: Volumes::new(&names, &observed.claims).largest_size().map(String::from),
        listeners: listeners.collect(),
        topics: topics.map(|(topic, plan)| topic_status(&topic.name, plan, &before)).collect(),
        warnings: plan.warnings.iter().take(MOST_WARNINGS).map(|warning| shorten(warning)).collect(),
    }
}

fn phase(
    cluster: &KafkaCluster,
    before: &KafkaClusterStatus,
    observed: &Observed,
    plan: &Plan,
    failures: &[Error],
    health: &Health,
) -> Phase {
    let phase = if let Some(blocker) = blocker(cluster, plan, failures) {
        Phase::Stalled(blocker)
    } else if let Some(change) = pending_change(observed, plan, failures) {
        Phase::Reconciling(change)
    } else {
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
                let wait = health.absent.clone().or_else(|| pending_topic(cluster, plan)).or(lagging);
                wait.map_or(Phase::Ready, Phase::Reconciling)
            }
        }
    };
    match phase {
        Phase::Stalled(pending) | Phase::Reconciling(pending) if cluster.spec.paused => {
            Phase::Idle(Finding::new("Paused", format!("paused; {}", pending.message)))
        }
        phase => phase,
    }
}

/// Tells an outage from a start: either the cluster was serving, or it was in an outage already.
fn has_served(before: &KafkaClusterStatus) -> bool {
    before.holds(AVAILABLE) || !before.holds(RECONCILING)
}

/// Everything that needs a person, under the first one's reason.
fn blocker(cluster: &KafkaCluster, plan: &Plan, failures: &[Error]) -> Option<Finding> {
    let refusals = failures.iter().filter(|failure| failure.is_refusal());
    let refusals = refusals.map(|refusal| Finding::new("Refused", refusal.to_string()));
    let topics = cluster.spec.topics.iter().zip(&plan.topics).filter_map(|(topic, plan)| match plan {
        TopicPlan::Stalled { finding, .. } => {
            Some(Finding::new(finding.reason, format!("topic {}: {}", topic.name, finding.message)))
        }
        _ => None,
    });
    refusals
        .chain(plan.blockers.iter().cloned())
        .chain(topics)
        .reduce(|all, next| Finding::new(all.reason, format!("{}. Also: {}", all.message, next.message)))
}

fn pending_change(observed: &Observed, plan: &Plan, failures: &[Error]) -> Option<Finding> {
    fn name<K: Resource<DynamicType = ()>>(object: &K) -> String {
        format!("{} {}", K::kind(&()), object.name_any())
    }
    if let Some(failure) = failures.first() {
        return Some(Finding::new("Retrying", failure.to_string()));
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
    let unseen = observed.stateful_set.as_ref().filter(|set| pods::target_revision(set).is_none())?;
    Some(Finding::new("Applying", format!("Kubernetes has not yet acted on {}", name(unseen))))
}

fn pending_topic(cluster: &KafkaCluster, plan: &Plan) -> Option<Finding> {
    cluster.spec.topics.iter().zip(&plan.topics).find_map(|(topic, plan)| {
        let cause = match plan {
            TopicPlan::Wait(cause) => cause,
            TopicPlan::Create(_) => NOT_CREATED,
            _ => return None,
        };
        Some(Finding::new("CreatingTopics", format!("topic {}: {cause}", topic.name)))
    })
}

const NOT_CREATED: &str = "not created yet";

fn conditions(phase: &Phase, health: &Health, paused: bool) -> [(&'static str, &'static str, Finding); 6] {
    let truth = |holds: bool| if holds { "True" } else { "False" };
    let finding = match phase {
        Phase::Ready => Finding::new("Serving", "the cluster is as declared, and serving"),
        Phase::Reconciling(finding) | Phase::Stalled(finding) | Phase::Idle(finding) => finding.clone(),
    };
    // Only a condition that holds repeats the message.
    let echo = |kind, holds| {
        (kind, truth(holds), if holds { finding.clone() } else { Finding::new(finding.reason, "") })
    };
    let (available, outage) = match &health.serving {
        Serving::Yes => ("True", None),
        Serving::No(cause) => ("False", Some(cause.clone())),
        Serving::Unknown(cause) => ("Unknown", Some(cause.clone())),
    };
    let (degraded, weakness) = match (health.absent.as_ref().or(health.lagging.as_ref()), &health.serving) {
        (Some(cause), _) | (None, Serving::No(cause)) => ("True", cause.clone()),
        (None, Serving::Unknown(cause)) => ("Unknown", cause.clone()),
        (None, Serving::Yes) => ("False", Finding::new("InSync", "every broker is up and in sync")),
    };
    [
        (READY, truth(matches!(phase, Phase::Ready)), finding.clone()),
        echo(RECONCILING, matches!(phase, Phase::Reconciling(_))),
        echo(STALLED, matches!(phase, Phase::Stalled(_))),
        (
            AVAILABLE,
            available,
            outage.unwrap_or(Finding::new("Serving", "every partition can be read and written")),
        ),
        (DEGRADED, degraded, weakness),
        (PAUSED, truth(paused), Finding::new(if paused { "Paused" } else { "Active" }, "")),
    ]
}

fn topic_status(name: &str, plan: &TopicPlan, before: &KafkaClusterStatus) -> TopicStatus {
    let (state, id, message) = match plan {
        TopicPlan::Ready { id } => (TopicState::Ready, Some(id), None),
        TopicPlan::Create(_) => (TopicState::Pending, None, Some(NOT_CREATED)),
        TopicPlan::Wait(cause) => (TopicState::Pending, None, Some(cause.as_str())),
        TopicPlan::Stalled { id, finding } => {
            (TopicState::Stalled, id.as_ref(), Some(finding.message.as_str()))
        }
        // An election says nothing about a topic, so its entry does not flap.
        TopicPlan::Unknown => match before.topics.iter().find(|before| before.name == name) {
            Some(before) => return before.clone(),
            None => (TopicState::Pending, None, Some("waiting for an active controller")),
        },
    };
    TopicStatus { name: name.into(), state, topic_id: id.cloned(), message: message.map(shorten) }
}

fn shorten(message: &str) -> String {
    match message.len() > LONGEST_MESSAGE {
        true => format!("{}...", &message[..message.floor_char_boundary(LONGEST_MESSAGE)]),
        false => message.into(),
    }
}
