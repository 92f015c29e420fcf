use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::Names;

/// Keeps the default policy for unready pods, since one may still hold a vote.
pub fn disruption_budget(names: &Names, max_unavailable: i32) -> PodDisruptionBudget {
    PodDisruptionBudget {
        metadata: names.metadata(names.workload()),
        spec: Some(PodDisruptionBudgetSpec {
            max_unavailable: Some(IntOrString::Int(max_unavailable)),
            selector: Some(names.selector()),
            ..Default::default()
        }),
        status: None,
    }
}
