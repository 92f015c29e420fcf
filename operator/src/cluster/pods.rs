//! What a pod's status says.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use crate::manifests::Names;
use crate::manifests::stateful_set::CONTAINER;

pub fn find<'a>(pods: &'a [Pod], names: &Names, ordinal: i32) -> Option<&'a Pod> {
    let name = Some(names.pod(ordinal));
    pods.iter().find(|pod| pod.metadata.name == name)
}

/// Only while the broker runs: a finished pod's address may be another's by now.
pub fn address(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.pod_ip.as_deref().filter(|_| is_running(pod))
}

pub fn is_running(pod: &Pod) -> bool {
    container(pod).and_then(|container| container.state.as_ref()).is_some_and(|state| state.running.is_some())
}

pub fn node(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

/// Since when the pod has been ready or not ready, or when it should have stopped.
pub fn readiness_changed(pod: &Pod) -> Option<Timestamp> {
    let changed = condition(pod, "Ready").and_then(|ready| ready.last_transition_time.as_ref());
    Some(pod.metadata.deletion_timestamp.as_ref().or(changed).or(pod.metadata.creation_timestamp.as_ref())?.0)
}

pub fn is_ready(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none()
        && condition(pod, "Ready").is_some_and(|ready| ready.status == "True")
}

/// The revision that pods should have, once Kubernetes has seen the latest template.
/// The set's `currentRevision` is no guide: under `OnDelete` it never moves.
pub fn target_revision(set: &StatefulSet) -> Option<&str> {
    let status =
        set.status.as_ref().filter(|status| status.observed_generation == set.metadata.generation)?;
    status.update_revision.as_deref()
}

pub fn has_revision(pod: &Pod, revision: &str) -> bool {
    pod.labels().get("controller-revision-hash").is_some_and(|own| own == revision)
}

/// Why the pod with this ordinal is not ready, if it is not.
pub fn trouble(pods: &[Pod], names: &Names, ordinal: i32) -> Option<String> {
    let cause = match find(pods, names, ordinal) {
        Some(pod) if is_ready(pod) => return None,
        Some(pod) if pod.metadata.deletion_timestamp.is_some() => "is stopping".into(),
        Some(pod) => unschedulable(pod).or_else(|| not_running(pod)).unwrap_or_else(|| "is not ready".into()),
        None => format!("does not exist (if that lasts, see the events of StatefulSet {})", names.workload()),
    };
    Some(format!("pod {} {cause}", names.pod(ordinal)))
}

fn unschedulable(pod: &Pod) -> Option<String> {
    let scheduled = condition(pod, "PodScheduled").filter(|scheduled| scheduled.status == "False")?;
    Some(format!("cannot be scheduled: {}", scheduled.message.as_deref()?))
}

fn not_running(pod: &Pod) -> Option<String> {
    let container = container(pod)?;
    let state = container.state.as_ref().filter(|state| state.running.is_none())?;
    let last_exit = state.terminated.as_ref().or_else(|| container.last_state.as_ref()?.terminated.as_ref());
    if let Some(exit) = last_exit {
        // A process that a signal ended had no chance to say why. 128 itself is one that never started.
        let log = exit.message.as_deref().filter(|_| exit.exit_code <= 128);
        let last_words = log.and_then(|log| log.trim_end().lines().next_back());
        let why = last_words.or(exit.reason.as_deref()).unwrap_or("no reason given");
        return Some(format!("exited with status {}: {why}", exit.exit_code));
    }
    let waiting = state.waiting.as_ref()?;
    let detail = waiting.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
    Some(format!("is in {}{detail}", waiting.reason.as_deref()?))
}

fn container(pod: &Pod) -> Option<&ContainerStatus> {
    pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|container| container.name == CONTAINER)
}

fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}
