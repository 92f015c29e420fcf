//! The PodDisruptionBudget, which a roll and a node drain share.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{Plan, Situation, drift};
use crate::manifests::disruption_budget::disruption_budget;

pub fn plan(it: &Situation, plan: &mut Plan) {
    let budget = disruption_budget(&it.names, spare_pods(it, plan.replicas));
    plan.writes.budget = drift::change(budget, it.observed.budget.as_ref());
}

/// The eviction itself has the last word.
pub fn allows_eviction(it: &Situation, plan: &Plan) -> bool {
    let status = it.observed.budget.as_ref().and_then(|budget| budget.status.as_ref());
    plan.writes.budget.is_none()
        && status.is_some_and(|status| Option::from(status.disruptions_allowed) > Some(0))
}

/// How many pods a node drain may take. Kubernetes counts unready pods itself, but it cannot see a
/// ready broker that has fallen behind.
fn spare_pods(it: &Situation, replicas: i32) -> i32 {
    let observed = it.observed;
    if replicas == 1 || (0..replicas).any(|ordinal| it.trouble(ordinal).is_some()) {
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
