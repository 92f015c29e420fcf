//! How many pods run, and how a broker leaves: drained, stripped of its vote, stopped, unregistered.

use klamm_rpc::admin::plan_request::Change;
use klamm_rpc::admin::{Brokers, Shape};
use kube::ResourceExt;

use super::step::Action;
use super::{Plan, Situation, Wait, internal_topics, setup};
use crate::admin::{Order, Report};
use crate::cluster::observe::Question;
use crate::conditions::Finding;
use crate::events::Note;
use crate::resource::{OperationKind, VolumePolicy};

const REFUSED: &str = "ScaleDownRefused";

/// Never fewer than run now, or than the cluster depends on.
pub fn pods_needed(it: &Situation, voters: &[i32]) -> i32 {
    let orphans = || it.observed.pods.iter().filter_map(|pod| it.names.pod_ordinal(&pod.name_any())).max();
    let running = set_size(it).or_else(|| Some(orphans()? + 1));
    let is_member = |id: &i32| {
        it.shape().is_some_and(|(report, shape)| {
            shape.replicas.contains_key(id)
                || (it.broker(*id).is_some() && !report.moves.draining.contains_key(id))
        })
    };
    // A broker with no claim here is not one of these pods.
    let is_ours = |id: &&i32| it.report().is_none() || it.volumes.claim(**id).is_some();
    let needed = it.volumes.ordinals().filter(is_member).chain(voters.iter().filter(is_ours).copied());
    needed.map(|id| id + 1).chain(running).fold(it.spec.replicas, i32::max)
}

/// Whether every broker that is to go holds nothing, and can be given nothing.
pub fn is_drained(it: &Situation, running: i32) -> bool {
    it.shape().is_some_and(|(report, shape)| {
        (it.spec.replicas..running).all(|id| {
            !shape.replicas.contains_key(&id)
                && (it.broker(id).is_none() || report.moves.draining.contains_key(&id))
        })
    })
}

pub fn plan(it: &Situation, plan: &mut Plan) {
    let (wanted, running) = (it.spec.replicas, plan.replicas);
    let Some((report, shape)) = it.shape() else {
        if wanted < running {
            let message = format!("shrinking to {wanted} broker(s) needs an active controller");
            plan.wait(OperationKind::Scaling, Wait::Quorum, message);
        }
        return;
    };
    let staying: Vec<_> = report.moves.draining.keys().copied().filter(|id| *id < wanted).collect();
    if !staying.is_empty() {
        let message = format!("brokers {staying:?} stay");
        plan.tell(
            setup::moves(it, Some(Change::Undrain(Brokers { ids: staying }))),
            "DrainCancelled",
            message,
        );
    } else if !report.moves.finished && report.moves.bytes_per_second != it.spec.throttle() {
        let message = format!("replicas move at {} bytes a second (0 is no limit)", it.spec.throttle());
        plan.tell(setup::moves(it, None), "Throttled", message);
    }
    if wanted < running {
        shrink(it, report, shape, plan);
    } else if report.moves.rebalancing {
        describe_moves(
            report,
            OperationKind::Moving,
            format!("spreading replicas over {wanted} brokers"),
            plan,
        );
    }
    for id in report.moves.draining.keys().filter(|id| **id >= running) {
        retire(it, *id, plan);
    }
}

pub fn describe_moves(report: &Report, kind: OperationKind, goal: String, plan: &mut Plan) {
    let moves = &report.moves;
    let message = format!(
        "{goal}: {} of {} partitions are done",
        moves.done,
        moves.done + moves.running + moves.waiting
    );
    match &moves.blocker {
        Some(blocker) => plan.wait(kind, Wait::Replicas, format!("{message}; {blocker}")),
        None => plan.proceed(kind, message),
    }
}

fn shrink(it: &Situation, report: &Report, shape: &Shape, plan: &mut Plan) {
    let (wanted, running) = (it.spec.replicas, plan.replicas);
    let is_known = |id: &i32| it.broker(*id).is_some() || shape.replicas.contains_key(id);
    let unmarked: Vec<_> =
        (wanted..running).filter(is_known).filter(|id| !report.moves.draining.contains_key(id)).collect();
    let goal = format!("shrinking to {wanted} broker(s)");

    if !unmarked.is_empty() {
        match obstacle(it, shape, running, plan) {
            Some(Obstacle::Passing(what, cause)) => {
                plan.wait(OperationKind::Scaling, what, format!("{goal}: {cause}"))
            }
            Some(Obstacle::Lasting(cause)) => {
                let message = format!("{goal} is not safe, so all {running} keep running: {cause}");
                plan.blockers.push(Finding::new(REFUSED, message));
            }
            None => {
                let message = format!("moving every replica off brokers {unmarked:?}");
                plan.proceed(OperationKind::Scaling, format!("{goal}: {message}"));
                plan.tell(
                    setup::moves(it, Some(Change::Drain(Brokers { ids: unmarked }))),
                    "Draining",
                    message,
                );
            }
        }
    } else if !is_drained(it, running) {
        describe_moves(report, OperationKind::Scaling, goal, plan);
    } else if let Some(voter) = report.cluster.voters.iter().find(|id| (wanted..running).contains(id)) {
        plan.wait(OperationKind::Scaling, Wait::Voters, format!("{goal}: broker {voter} still votes"));
    } else if it.pod(running).is_some() || set_size(it) != Some(running) || plan.is_disruptive {
        plan.wait(OperationKind::Scaling, Wait::Pods, format!("{goal}: pods stop one at a time"));
    } else {
        // By one, since the StatefulSet would stop all surplus pods at once.
        plan.replicas -= 1;
        plan.is_disruptive = true;
        plan.proceed(OperationKind::Scaling, format!("{goal}: stopping the empty broker {}", plan.replicas));
    }
}

enum Obstacle {
    Passing(Wait, String),
    Lasting(String),
}

fn obstacle(it: &Situation, shape: &Shape, running: i32, plan: &mut Plan) -> Option<Obstacle> {
    let wanted = it.spec.replicas;
    if let Some(widest) = shape.widest.as_ref().filter(|widest| widest.factor > wanted) {
        let (topic, setting) = (&widest.topic, internal_topics::factor_setting(&widest.topic));
        let cause = format!("topic {topic} has a replication factor of {}", widest.factor);
        // Neither can be declared above `replicas`.
        let is_being_lowered = setting.is_some_and(|setting| it.spec.config.contains_key(setting))
            || it.spec.topics.iter().any(|it| it.name == *topic && it.shape.replication_factor.is_some());
        return Some(match setting {
            _ if is_being_lowered => Obstacle::Passing(Wait::Replicas, format!("{cause} still")),
            Some(setting) => {
                Obstacle::Lasting(format!("{cause}; lower {setting} in config, or restore replicas"))
            }
            None => Obstacle::Lasting(format!("{cause}; lower it, or restore replicas")),
        });
    }
    if let Some(absent) = (0..wanted).find(|id| it.broker(*id).is_none()) {
        return Some(Obstacle::Passing(Wait::Pods, format!("broker {absent} has not joined")));
    }
    let held = |id: i32| u128::from(shape.replicas.get(&id).copied().unwrap_or(0));
    if (wanted..running).all(|id| held(id) == 0) {
        return None;
    }
    let Some(disks) = &it.observed.disks else {
        plan.questions.push(Question::Disks);
        return Some(Obstacle::Passing(Wait::Pods, "measuring the disks".into()));
    };
    if let Some(silent) = (0..wanted).find(|id| !disks.contains_key(id)) {
        return Some(Obstacle::Passing(
            Wait::Pods,
            format!("broker {silent} does not say how full its disk is"),
        ));
    }
    // A dead broker's replicas are taken to be of average size.
    let measured: u128 = disks.values().map(|disk| u128::from(disk.log_bytes)).sum();
    let average = measured / disks.keys().map(|id| held(*id)).sum::<u128>().max(1);
    let size = |id| disks.get(&id).map_or(average * held(id), |disk| disk.log_bytes.into());
    let needed: u128 = (wanted..running).map(size).sum();
    let free: u128 = disks.range(..wanted).map(|(_, disk)| u128::from(disk.free_bytes)).sum();
    // Brokers refuse records before a disk is full.
    (needed > free / 10 * 9).then(|| {
        Obstacle::Lasting(format!(
            "about {} MiB must move, and the remaining disks have {} MiB free; raise storage.size, or restore replicas",
            rough_mebibytes(needed),
            rough_mebibytes(free)
        ))
    })
}

/// To two digits, so that the status does not change with every record.
fn rough_mebibytes(bytes: u128) -> u128 {
    let mebibytes = bytes >> 20;
    let unit = 10u128.pow(mebibytes.checked_ilog10().unwrap_or(0).saturating_sub(1));
    mebibytes / unit * unit
}

fn retire(it: &Situation, id: i32, plan: &mut Plan) {
    let Some((report, shape)) = it.shape() else { return };
    if shape.replicas.contains_key(&id) || report.cluster.voters.contains(&id) {
        return;
    }
    if it.pod(id).is_some() || it.broker(id).is_some_and(|broker| !broker.fenced) {
        return plan.wait(OperationKind::Scaling, Wait::Pods, format!("the empty broker {id} is stopping"));
    }
    plan.proceed(OperationKind::Scaling, format!("removing the empty broker {id}"));
    // The claim goes while the controller still vouches that it holds nothing.
    match it.volumes.claim(id).filter(|_| it.spec.storage.deletion_policy == VolumePolicy::Delete) {
        Some(claim) => {
            let message = format!("claim {} of the empty broker {id} goes", claim.name_any());
            plan.take(Action::DeleteClaim((&claim.metadata).into()), Note::normal("ClaimDeleted", message));
        }
        None => plan.tell(Order::Retire(id), "Removed", format!("broker {id} leaves the cluster")),
    }
}

fn set_size(it: &Situation) -> Option<i32> {
    it.observed.stateful_set.as_ref()?.spec.as_ref()?.replicas
}
