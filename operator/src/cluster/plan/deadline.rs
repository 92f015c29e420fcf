//! When a pod has been down for so long that a person should look. It never permits an action.

use k8s_openapi::jiff::Timestamp;

use super::Situation;
use crate::cluster::pods;
use crate::cluster::status::DEGRADED;
use crate::conditions::Finding;
use crate::resource::KafkaClusterStatus;

/// A broker that is up and catching up is making progress, however long it takes.
pub fn overdue_pod(it: &Situation, replicas: i32) -> Option<Finding> {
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
