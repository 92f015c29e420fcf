//! Restarts one broker at a time, when the controller says that it may stop.

use k8s_openapi::api::core::v1::Pod;
use klamm_rpc::admin::may_stop_response::Verdict;
use kube::ResourceExt;

use super::step::Action;
use super::{Plan, Situation, Wait, budget};
use crate::admin::Order;
use crate::cluster::observe::Question;
use crate::cluster::pods;
use crate::conditions::Finding;
use crate::events::Note;
use crate::resource::OperationKind::Rolling;
use crate::resource::UnavoidableOutage;

/// On the resource. Its value is the UID of the one pod to delete, whatever that costs.
const FORCE_ANNOTATION: &str = "klamm.io/force-restart";

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Outdated,
    Resize,
    ClaimDeleted,
}

struct Due<'a> {
    ordinal: i32,
    pod: &'a Pod,
    cause: Cause,
}

pub fn plan(it: &Situation, plan: &mut Plan) {
    // A pod that is deleted now must come back on the template that the spec asks for.
    let is_written = plan.writes.stateful_set.is_none() && plan.writes.config_map.is_none();
    let set = it
        .observed
        .stateful_set
        .as_ref()
        .filter(|set| is_written && set.metadata.deletion_timestamp.is_none());
    let Some(target) = set.and_then(pods::target_revision) else { return };
    if force(it, plan) {
        return;
    }
    let due: Vec<_> = (0..plan.replicas).filter_map(|ordinal| due(it, ordinal, target)).collect();
    let report = it.report().map(|report| &report.cluster);
    let next = due.iter().rev().min_by_key(|Due { ordinal, pod, .. }| {
        let leads = report.is_some_and(|cluster| cluster.leader == *ordinal);
        let is_staying = pod.metadata.deletion_timestamp.is_none();
        (is_staying, pods::is_running(pod), pods::is_ready(pod), plan.voters.contains(ordinal), leads)
    });
    let Some(next) = next else { return finish(it, plan) };

    let (name, left) = (next.pod.name_any(), due.len());
    let wait = |plan: &mut Plan, what, cause: String| {
        plan.wait(Rolling, what, format!("{left} pod(s) to restart; {name} waits: {cause}"));
    };
    if next.pod.metadata.deletion_timestamp.is_some() {
        return plan.wait(Rolling, Wait::Pods, format!("{left} pod(s) to restart; {name} is stopping"));
    }
    if plan.is_disruptive {
        return wait(plan, Wait::OtherChange, "another change goes first".into());
    }
    let others = || (0..plan.replicas).filter(|ordinal| *ordinal != next.ordinal);
    let is_fresh = |ordinal: &i32| due.iter().all(|due| due.ordinal != *ordinal);

    // Deleting what does not run takes nothing away, unless the new revision is no better.
    if !pods::is_running(next.pod) {
        let failing =
            others().filter(is_fresh).find(|ordinal| !it.pod(*ordinal).is_some_and(pods::is_running));
        if let Some(trouble) = failing.and_then(|ordinal| it.trouble(ordinal)) {
            return wait(plan, Wait::Pods, trouble);
        }
        let note = Note::normal(
            "Repairing",
            format!("replacing pod {name}, which is not running, {}", next.cause.why()),
        );
        return restart(plan, Action::DeletePod((&next.pod.metadata).into()), note);
    }
    if it.report().is_none() {
        let cause = format!(
            "no controller is active; the annotation {FORCE_ANNOTATION} with a pod's UID overrides this"
        );
        return wait(
            plan,
            Wait::Quorum,
            others()
                .find_map(|ordinal| it.trouble(ordinal))
                .map_or(cause.clone(), |trouble| format!("{trouble}, and {cause}")),
        );
    }
    let is_ready = pods::is_ready(next.pod);
    if let Some(trouble) =
        others().filter(|ordinal| is_ready || is_fresh(ordinal)).find_map(|ordinal| it.trouble(ordinal))
    {
        return wait(plan, Wait::Pods, trouble);
    }
    if is_ready {
        let least = it.spec.rollout.min_ready_seconds;
        let is_new = |pod: &&Pod| {
            pods::readiness_changed(pod).is_none_or(|since| it.seconds_since(since) < least.into())
        };
        if let Some(new) = others().filter_map(|ordinal| it.pod(ordinal)).find(is_new).filter(|_| least > 0) {
            return wait(
                plan,
                Wait::MinReadySeconds,
                format!("pod {} has not been ready for {least} s", new.name_any()),
            );
        }
        if restore_leaders(it, plan) {
            return;
        }
    }

    let Some(answer) = it.observed.may_stop.get(&next.ordinal) else {
        plan.questions.push(Question::MayStop(next.ordinal));
        return wait(plan, Wait::Replicas, "the controller has not said that it may stop".into());
    };
    let mut note = Note::normal("Restarting", format!("restarting pod {name} {}", next.cause.why()));
    match answer.verdict() {
        Verdict::Yes => {}
        Verdict::NotYet => return wait(plan, Wait::Replicas, answer.blocker().into()),
        Verdict::Never => match (next.cause, it.spec.rollout.unavoidable_outage) {
            (Cause::Outdated | Cause::Resize, UnavoidableOutage::Proceed) => {
                note = Note::warning(
                    "UnavoidableOutage",
                    format!("{}, although {}", note.message, answer.blocker()),
                );
            }
            (cause, _) => {
                let remedy = match cause {
                    Cause::ClaimDeleted => {
                        "its claim is deleted, and data would be lost with it; add replicas first"
                    }
                    _ => "add replicas, or set rollout.unavoidableOutage to Proceed",
                };
                let message =
                    format!("pod {name} cannot stop without an outage: {}; {remedy}", answer.blocker());
                plan.blockers.push(Finding::new("UnavoidableOutage", message));
                return wait(plan, Wait::UnavoidableOutage, answer.blocker().into());
            }
        },
    }
    if is_ready && !budget::allows_eviction(it, plan) {
        return wait(
            plan,
            Wait::DisruptionBudget,
            format!("PodDisruptionBudget {} allows no eviction now", it.names.workload()),
        );
    }
    restart(plan, Action::EvictPod((&next.pod.metadata).into()), note);
}

fn due<'a>(it: &Situation<'a>, ordinal: i32, target: &str) -> Option<Due<'a>> {
    let pod = it.pod(ordinal)?;
    // A drain is not held up for a broker that is about to go.
    let is_leaving = ordinal >= it.spec.replicas
        && it.report().is_some_and(|report| report.moves.draining.contains_key(&ordinal));
    let cause = if is_leaving && pods::is_running(pod) {
        return None;
    } else if pods::node(pod).is_some() && it.volumes.is_being_deleted(ordinal) {
        Cause::ClaimDeleted
    } else if !pods::has_revision(pod, target) {
        Cause::Outdated
    } else if it.volumes.resize_needs_restart(ordinal, pod, it.now) {
        Cause::Resize
    } else {
        return None;
    };
    Some(Due { ordinal, pod, cause })
}

impl Cause {
    fn why(self) -> &'static str {
        match self {
            Cause::Outdated => "to give it the current spec",
            Cause::Resize => "to grow its file system",
            Cause::ClaimDeleted => "to rebuild it on a new volume",
        }
    }
}

fn restart(plan: &mut Plan, action: Action, note: Note) {
    plan.is_disruptive = true;
    plan.proceed(Rolling, note.message.clone());
    plan.take(action, note);
}

fn force(it: &Situation, plan: &mut Plan) -> bool {
    let Some(uid) = it.cluster.annotations().get(FORCE_ANNOTATION).filter(|_| !plan.is_disruptive) else {
        return false;
    };
    let is_named =
        |pod: &&Pod| pod.uid().as_deref() == Some(uid.trim()) && pod.metadata.deletion_timestamp.is_none();
    let Some(pod) = it.observed.pods.iter().find(is_named) else { return false };
    let message = format!("deleting pod {} without any check, as {FORCE_ANNOTATION} asks", pod.name_any());
    restart(plan, Action::DeletePod((&pod.metadata).into()), Note::warning("Forced", message));
    true
}

/// The last pod is a part of the roll until it is back, and leads again.
fn finish(it: &Situation, plan: &mut Plan) {
    let operation = it.cluster.status.as_ref().and_then(|status| status.operation.as_ref());
    if operation.is_none_or(|operation| operation.kind != Rolling) {
        return;
    }
    match (0..plan.replicas).find_map(|ordinal| it.trouble(ordinal)) {
        Some(trouble) => plan.wait(Rolling, Wait::Pods, format!("no pod is left to restart, but {trouble}")),
        None => _ = restore_leaders(it, plan),
    }
}

fn restore_leaders(it: &Situation, plan: &mut Plan) -> bool {
    let waiting = it.shape().map_or(0, |(_, shape)| shape.waiting_leaders);
    if waiting > 0 {
        let message = format!("{waiting} partition(s) go back to their preferred leaders");
        plan.proceed(Rolling, message.clone());
        plan.tell(Order::RestoreLeaders, "LeadersRestored", message);
    }
    waiting > 0
}
