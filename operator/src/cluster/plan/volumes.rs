//! What the volume claims say about a cluster, and what they need. They outlive its resource.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimCondition, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::step::Action;
use super::{Plan, Situation, Wait};
use crate::cluster::observe::Observed;
use crate::conditions::Finding;
use crate::events::Note;
use crate::manifests::Names;
use crate::manifests::stateful_set::FIRST_VOTERS_ANNOTATION;
use crate::quantity::millis;
use crate::resource::OperationKind::Resizing;

/// On the claims, once the voters are no longer the first ones.
pub const VOTERS_ANNOTATION: &str = "klamm.io/voters";
/// The kubelet grows most file systems under a running pod, within about a minute.
const ONLINE_RESIZE_SECONDS: i64 = 180;
const RESIZE_PENDING: &str = "FileSystemResizePending";

pub struct Volumes<'a> {
    /// By ordinal.
    claims: BTreeMap<i32, &'a PersistentVolumeClaim>,
    being_deleted: BTreeMap<i32, &'a PersistentVolumeClaim>,
    template: Option<&'a PersistentVolumeClaim>,
}

impl<'a> Volumes<'a> {
    pub fn new(names: &Names, observed: &'a Observed) -> Volumes<'a> {
        let numbered =
            observed.claims.iter().filter_map(|claim| Some((names.claim_ordinal(&claim.name_any())?, claim)));
        let (claims, being_deleted) =
            numbered.partition(|(_, claim)| claim.metadata.deletion_timestamp.is_none());
        let set = observed.stateful_set.as_ref();
        let template = set.and_then(|set| set.spec.as_ref()?.volume_claim_templates.as_ref()?.first());
        Volumes { claims, being_deleted, template }
    }

    pub fn ordinals(&self) -> impl Iterator<Item = i32> {
        self.claims.keys().copied()
    }

    pub fn claims(&self) -> impl Iterator<Item = &'a PersistentVolumeClaim> {
        self.claims.values().copied()
    }

    pub fn claim(&self, ordinal: i32) -> Option<&'a PersistentVolumeClaim> {
        self.claims.get(&ordinal).copied()
    }

    pub fn template(&self) -> Option<&'a PersistentVolumeClaim> {
        self.template
    }

    pub fn is_being_deleted(&self, ordinal: i32) -> bool {
        self.being_deleted.contains_key(&ordinal)
    }

    pub fn first_voters(&self) -> Option<i32> {
        self.template.into_iter().chain(self.claims()).find_map(|claim| {
            let count = claim.annotations().get(FIRST_VOTERS_ANNOTATION)?.parse().ok();
            count.filter(|count| matches!(count, 1 | 3 | 5))
        })
    }

    pub fn voters(&self) -> Option<Vec<i32>> {
        self.claims().find_map(voters)
    }

    /// A request that no volume has been found for can still be taken back.
    pub fn largest_size(&self) -> Option<&'a str> {
        self.claims()
            .filter(|claim| phase(claim) == "Bound")
            .filter_map(request)
            .max_by_key(|size| millis(size))
    }

    pub fn resize_needs_restart(&self, ordinal: i32, pod: &Pod, now: Timestamp) -> bool {
        let pending = self.claim(ordinal).and_then(|claim| condition(claim, RESIZE_PENDING));
        pending.and_then(|pending| pending.last_transition_time.as_ref()).is_some_and(|since| {
            pod.metadata.creation_timestamp.as_ref().is_some_and(|created| created.0 < since.0)
                && now.as_second() - since.0.as_second() > ONLINE_RESIZE_SECONDS
        })
    }
}

/// Needs no broker, so it also rescues a cluster whose disks are full. A claim that is larger is left alone.
pub fn plan(it: &Situation, plan: &mut Plan) {
    let (wanted, size) = (&it.spec.storage, millis(&it.spec.storage.size));
    for claim in (0..plan.replicas).filter_map(|ordinal| it.volumes.claim(ordinal)) {
        let name = claim.name_any();
        let class =
            claim.spec.as_ref().and_then(|spec| spec.storage_class_name.as_deref()).unwrap_or_default();
        if let Some(wanted) = wanted.storage_class_name.as_deref().filter(|wanted| *wanted != class) {
            let message = format!(
                "claim {name} has storage class {class:?}, not {wanted:?}, and data is not moved between classes; \
                 create this resource again with the claim's class"
            );
            return plan.blockers.push(Finding::new("StorageClassDiffers", message));
        }
        let status = claim.status.as_ref();
        let capacity = status.and_then(|status| status.capacity.as_ref()?.get("storage"));
        if phase(claim) == "Lost" {
            let message =
                format!("the volume of claim {name} is gone; delete the claim to rebuild its broker");
            plan.blockers.push(Finding::new("VolumeLost", message));
        } else if phase(claim) != "Bound" || capacity.is_some_and(|capacity| millis(&capacity.0) >= size) {
            continue;
        } else if request(claim).and_then(millis) < size {
            let message = format!("claim {name} grows to {}", wanted.size);
            plan.proceed(Resizing, message.clone());
            let action = Action::GrowClaim((&claim.metadata).into(), wanted.size.clone());
            plan.take(action, Note::normal("Resizing", message));
        } else {
            let conditions = ["ControllerResizeError", "NodeResizeError", RESIZE_PENDING];
            let detail = conditions.iter().find_map(|kind| condition(claim, kind)?.message.as_ref());
            let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
            let message = format!("claim {name} has not yet grown to {}{detail}", wanted.size);
            let state = status.and_then(|status| status.allocated_resource_statuses.as_ref()?.get("storage"));
            match state.is_some_and(|state| state.ends_with("Infeasible") || state.ends_with("Failed")) {
                true => plan.blockers.push(Finding::new("ResizeFailed", message)),
                false => plan.wait(Resizing, Wait::Volumes, message),
            }
        }
    }
}

/// So that later brokers get the new size too. It waits for the claims, since their class may refuse to grow.
pub fn renew_template(it: &Situation, plan: &mut Plan) {
    let (Some(set), Some(template)) = (&it.observed.stateful_set, it.volumes.template) else { return };
    let size = millis(&it.spec.storage.size);
    let is_growing = plan.steps.iter().any(|step| matches!(step.action, Action::GrowClaim(..)));
    if request(template).and_then(millis) != size && !is_growing && !plan.is_disruptive {
        let message = format!(
            "replacing StatefulSet {} around its running pods, so that new claims request {}",
            set.name_any(),
            it.spec.storage.size
        );
        plan.is_disruptive = true;
        plan.proceed(Resizing, message.clone());
        plan.take(Action::OrphanPods((&set.metadata).into()), Note::normal("Resizing", message));
    }
}

pub fn voters(claim: &PersistentVolumeClaim) -> Option<Vec<i32>> {
    let ids = claim.annotations().get(VOTERS_ANNOTATION)?.split(',');
    ids.map(|id| id.trim().parse().ok().filter(|id| (0..1000).contains(id))).collect()
}

pub fn voters_text(voters: &[i32]) -> String {
    voters.iter().map(i32::to_string).collect::<Vec<_>>().join(",")
}

fn request(claim: &PersistentVolumeClaim) -> Option<&str> {
    Some(&claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage")?.0)
}

fn phase(claim: &PersistentVolumeClaim) -> &str {
    claim.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or_default()
}

fn condition<'a>(claim: &'a PersistentVolumeClaim, kind: &str) -> Option<&'a PersistentVolumeClaimCondition> {
    let conditions = claim.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|condition| condition.type_ == kind && condition.status == "True")
}
