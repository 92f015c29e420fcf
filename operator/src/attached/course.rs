//! Whether a resource's cluster is asked at all, and when its finalizer lets go. No I/O.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;

use super::scene::Presence;
use super::{Attached, Bounds, Scene};
use crate::conditions::{Finding, Phase, READY, shorten};
use crate::events::Note;

/// How long a namespace that is being deleted waits for a cluster that is down or paused.
const NAMESPACE_PATIENCE: SignedDuration = SignedDuration::from_secs(60);

const NOT_FOUND: &str = "ClusterNotFound";
const NOT_WATCHED: &str = "ClusterNotWatched";
pub const NOT_ALLOWED: &str = "NotAllowed";
const UNREACHABLE: &str = "ClusterUnreachable";

#[derive(Debug, PartialEq)]
pub enum Course {
    Converge,
    /// The finalizer goes once the cluster has removed what the resource owns.
    CleanUp,
    /// The cluster does not answer.
    Wait,
    /// It has no part in any cluster, so it owns nothing and needs no finalizer.
    Outside(Phase),
    /// It is being deleted, and waits for nothing. Says why, if it otherwise would.
    Leave(Option<String>),
}

impl Course {
    /// Whether the resource is to have its finalizer, or `None` to leave that as it is.
    pub fn finalizer<K: Attached>(&self, resource: &K) -> Option<bool> {
        match self {
            Course::Converge => Some(resource.needs_clean_up()),
            Course::CleanUp | Course::Wait if resource.needs_clean_up() => None,
            _ => Some(false),
        }
    }
}

impl Scene {
    pub fn unreachable(&self, cause: Option<&str>) -> Phase {
        let cause = cause.unwrap_or("no active controller answers");
        Phase::Reconciling(Finding::new(
            UNREACHABLE,
            format!("waiting for KafkaCluster {}: {cause}", self.key),
        ))
    }
}

pub fn course<K: Attached>(resource: &K, scene: &Scene) -> Course {
    let (namespace, key) = (resource.namespace().unwrap_or_default(), &scene.key);
    let cluster = match &scene.presence {
        Presence::Unwatched => {
            let message = format!("the operator does not watch namespace {}", key.namespace);
            Err(Phase::Stalled(Finding::new(NOT_WATCHED, message)))
        }
        Presence::Missing => {
            Err(Phase::Reconciling(Finding::new(NOT_FOUND, format!("there is no KafkaCluster {key}"))))
        }
        Presence::Silent(cluster) | Presence::Answers(cluster) => {
            let admitted = Bounds::of(cluster, &namespace)
                .and_then(|bounds| bounds.check(&resource.kafka_name(&bounds)));
            admitted.map(|()| cluster).map_err(|why| Phase::Stalled(Finding::new(NOT_ALLOWED, why)))
        }
    };
    let answers = matches!(scene.presence, Presence::Answers(_));
    let Some(deleted) = &resource.meta().deletion_timestamp else {
        return cluster
            .map_or_else(Course::Outside, |_| if answers { Course::Converge } else { Course::Wait });
    };
    let is_overdue = scene.leaving_namespaces.contains(&namespace)
        && scene.now.duration_since(deleted.0) >= NAMESPACE_PATIENCE;
    match cluster {
        _ if !resource.has_finalizer() || !resource.needs_clean_up() => Course::Leave(None),
        _ if scene.kind_is_leaving => Course::Leave(Some(format!("{} is being deleted", K::crd_name()))),
        Err(phase) => Course::Leave(Some(phase.finding().message.clone())),
        Ok(cluster) if is_overdue && (cluster.spec.paused || !answers) => Course::Leave(Some(format!(
            "namespace {namespace} is being deleted, and KafkaCluster {key} is down or paused"
        ))),
        Ok(_) if answers => Course::CleanUp,
        Ok(_) => Course::Wait,
    }
}

/// A Warning for a resource that has just stalled, or now stalls on something else.
pub fn stall_note(phase: &Phase, before: &[Condition]) -> Option<Note> {
    let Phase::Stalled(Finding { reason, message }) = phase else { return None };
    let is_known = before.iter().any(|was| was.type_ == READY && was.message == shorten(message));
    (!is_known).then(|| Note::warning(*reason, message))
}

/// An election says nothing about a resource, so what the cluster last said of this spec stands.
pub fn keeps_status(conditions: &[Condition], generation: Option<i64>) -> bool {
    conditions.iter().any(|it| {
        it.type_ == READY
            && it.observed_generation == generation
            && ![NOT_FOUND, NOT_WATCHED, NOT_ALLOWED, UNREACHABLE].contains(&it.reason.as_str())
    })
}
