use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use klamm_rpc::admin::may_stop_response::Verdict::{Never, NotYet, Yes};
use serde_json::json;

use super::{NOW, World, expect, one_partition, parse, ready_pod};

/// Every pod is outdated, and the controller would let any of them stop.
fn rolling(replicas: i32) -> World {
    World::running(json!({"replicas": replicas})).edit(json!({"image": "klamm:2"})).applied().verdict(Yes)
}

impl World {
    fn renewed(self, ordinal: usize) -> World {
        let pod = ready_pod(ordinal as i32, &self.revision());
        self.with(|observed| observed.pods[ordinal] = pod)
    }

    fn unready(self, ordinal: usize) -> World {
        self.with(|observed| observed.pods[ordinal].status.as_mut().unwrap().conditions = None)
    }

    fn crashed(self, ordinal: usize) -> World {
        let container = json!({"name": "kafka", "state": {"waiting": {"reason": "ErrImagePull"}}});
        self.with(|observed| {
            observed.pods[ordinal].status = Some(parse(json!({"containerStatuses": [container]})))
        })
    }

    fn stopping(self, ordinal: usize) -> World {
        self.with(|observed| observed.pods[ordinal].metadata.deletion_timestamp = Some(Time(NOW)))
    }
}

#[test]
fn brokers_restart_from_the_least_needed_to_the_leader() {
    let led_by_2 = || rolling(4).with_report(|report| report.cluster.leader = 2);
    expect([
        ("an unready one first", led_by_2().unready(1), "evict main-kafka-1"),
        ("then one with no vote", led_by_2(), "evict main-kafka-3"),
        ("then a follower", led_by_2().renewed(3), "evict main-kafka-1"),
        ("the leader last", led_by_2().renewed(3).renewed(1).renewed(0), "evict main-kafka-2"),
        ("done", rolling(1).renewed(0), ""),
    ]);
}

#[test]
fn a_running_broker_stops_only_when_nothing_speaks_against_it() {
    let just_ready =
        |world: World| world.with(|observed| observed.pods[2].metadata.creation_timestamp = Some(Time(NOW)));
    let block = json!({"rollout": {"unavoidableOutage": "Block"}});
    expect([
        (
            "not asked yet",
            rolling(3).with(|observed| observed.may_stop.clear()),
            "wait Replicas..| ask MayStop(2)",
        ),
        (
            "not yet",
            rolling(3).verdict(NotYet),
            "wait Replicas: 3 pod(s) to restart; main-kafka-2 waits: orders-7 is thin",
        ),
        ("never", rolling(3).verdict(Never), "warn and evict main-kafka-2"),
        (
            "never, and forbidden",
            rolling(3).verdict(Never).edit(block),
            "UnavoidableOutage..orders-7 is thin..",
        ),
        ("no controller", rolling(3).silent(), "wait Quorum.."),
        ("one is stopping", rolling(3).stopping(1), "wait Pods..main-kafka-1 is stopping"),
        (
            "one is missing",
            rolling(3).with(|observed| drop(observed.pods.pop())),
            "wait Pods..main-kafka-2 does not exist..",
        ),
        ("one catches up", rolling(3).renewed(2).unready(2), "wait Pods..main-kafka-2 is not ready"),
        ("one has just got ready", just_ready(rolling(3).renewed(2)), "wait MinReadySeconds.."),
        ("leaders are misplaced", rolling(3).with_shape(|shape| shape.waiting_leaders = 4), "RestoreLeaders"),
        ("the template is not written", rolling(3).edit(json!({"image": "klamm:3"})), ""),
        (
            "the voters change",
            rolling(3).edit(json!({"controllers": 1})),
            "RemoveVoter(2) | wait OtherChange..",
        ),
        (
            "the budget is closed",
            rolling(3).with_report(|report| report.cluster.under_replicated = one_partition()).applied(),
            "wait DisruptionBudget..",
        ),
    ]);
}

#[test]
fn a_bad_revision_stops_at_one_pod_and_is_repaired_without_a_quorum() {
    let halted = || rolling(3).renewed(2).crashed(2);
    let late = json!({"rollout": {"progressDeadlineSeconds": 599}});
    let uncreated = || rolling(3).with(|observed| drop(observed.pods.pop()));
    let all_bad = || rolling(3).crashed(0).crashed(1).crashed(2).silent();
    expect([
        ("it halts", halted(), "wait Pods..main-kafka-2 is in ErrImagePull"),
        ("even if another crashes", halted().crashed(1), "wait Pods..main-kafka-2 is in ErrImagePull"),
        (
            "the deadline permits nothing",
            halted().edit(late.clone()),
            "ProgressDeadlineExceeded..| wait Pods..",
        ),
        ("stopping is not overdue", rolling(3).stopping(2).crashed(2).edit(late.clone()), "wait Pods.."),
        (
            "a pod is never created",
            uncreated().reported().edit(late.clone()),
            "ProgressDeadlineExceeded..does not exist..",
        ),
        ("it has only just gone", uncreated().edit(late.clone()), "wait Pods.."),
        ("catching up is not overdue", rolling(3).renewed(2).unready(2).edit(late), "wait Pods.."),
        ("reverted", halted().edit(json!({"image": null})).applied().verdict(NotYet), "delete main-kafka-2"),
        ("all are bad", all_bad(), "delete main-kafka-2"),
        ("the first runs again", all_bad().renewed(2).unready(2), "delete main-kafka-1"),
        ("log recovery is not stuck", rolling(1).unready(0).silent(), "wait Quorum.."),
    ]);
}

#[test]
fn the_override_names_one_pod_once() {
    let forced = |uid| rolling(3).silent().annotated("klamm.io/force-restart", uid);
    expect([
        ("named", forced("uid-1"), "delete main-kafka-1"),
        ("already stopping", forced("uid-1").stopping(1), "wait Pods.."),
        ("its successor", forced("uid-earlier"), "wait Quorum.."),
    ]);
}

#[test]
fn the_last_pod_belongs_to_the_roll_until_it_leads_again() {
    let last = || rolling(3).reported().renewed(0).renewed(1).renewed(2);
    expect([
        ("starting", last().unready(0), "wait Pods.."),
        ("in sync", last().with_shape(|shape| shape.waiting_leaders = 1), "RestoreLeaders"),
        ("outside a roll", last().reported().with_shape(|shape| shape.waiting_leaders = 1), ""),
    ]);
}
