//! What a pass does besides applying objects.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::admin::Order;
use crate::events::Note;

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    /// Becomes an Event once the step is taken.
    pub note: Note,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Given in turn, up to the first that fails.
    Tell(Vec<Order>),
    /// Within the disruption budget.
    EvictPod(Target),
    DeletePod(Target),
    GrowClaim(Target, String),
    RecordVoters(Target, String),
    DeleteClaim(Target),
    /// Leaves the pods running, for the next StatefulSet to adopt.
    OrphanPods(Target),
}

/// The very object that was observed, and not a successor of the same name.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub name: String,
    pub uid: Option<String>,
    pub version: Option<String>,
}

impl From<&ObjectMeta> for Target {
    fn from(object: &ObjectMeta) -> Target {
        let name = object.name.clone().unwrap_or_default();
        Target { name, uid: object.uid.clone(), version: object.resource_version.clone() }
    }
}
