use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{World, one_partition, parse};
use crate::admin::Silence;
use crate::cluster::status::{news, status};
use crate::conditions::READY;
use crate::error::Error;
use crate::resource::KafkaClusterStatus;

/// The conditions that are not False, then Ready's reason and message.
fn summary(status: &KafkaClusterStatus) -> String {
    let held = status.conditions.iter().filter(|condition| condition.status != "False");
    let held = held.map(|held| format!("{}{}", held.type_, if held.status == "True" { "" } else { "?" }));
    let ready = status.condition(READY).unwrap();
    format!("{} | {}: {}", held.collect::<Vec<_>>().join(" "), ready.reason, ready.message)
}

fn pod_status(world: World, status: Value) -> World {
    world.with(|observed| observed.pods[1].status = Some(parse(status)))
}

#[test]
fn conditions_say_what_is_so_and_name_the_blocker() {
    let running = || World::running(json!({}));
    let silent = |silence| running().with(|observed| observed.report = Err(silence));
    let lagging =
        |world: World| world.with_report(|report| report.cluster.under_replicated = one_partition());
    let container = |fields: Value| {
        let mut container = json!({"name": "kafka"});
        container.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        pod_status(running(), json!({"containerStatuses": [container]}))
    };
    let unschedulable =
        json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "no room"}]});
    let crashing = json!({
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1, "message": "starting\nthe folder is locked\n"}},
    });
    for (world, want) in [
        (World::new(json!({})), "Reconciling Degraded | Applying: changes to apply: StatefulSet main-kafka"),
        (
            World::new(json!({})).applied().reported(),
            "Reconciling Degraded | WaitingForPods: pod main-kafka-0 does not exist",
        ),
        (running(), "Ready Available | Serving"),
        (
            running().edit(json!({"image": "klamm:2"})).applied(),
            "Reconciling Available | Rolling: 3 pod(s) to restart",
        ),
        (lagging(running()), "Ready Available Degraded | Serving"),
        (
            lagging(
                running()
                    .with_report(|report| report.cluster.brokers[2].fenced = true)
                    .reported()
                    .with_report(|report| report.cluster.brokers[2].fenced = false),
            ),
            "Reconciling Available Degraded | UnderReplicated: partitions with a replica out of sync: 1, such as orders-4",
        ),
        (
            running().with_report(|report| report.cluster.brokers[2].fenced = true),
            "Reconciling Available Degraded | WaitingForBrokers: broker 2 is fenced",
        ),
        (
            pod_status(running(), unschedulable),
            "Reconciling Available Degraded | WaitingForPods: pod main-kafka-1 cannot be scheduled: no room",
        ),
        (
            container(json!({"state": {"waiting": {"reason": "ImagePullBackOff", "message": "klamm:9"}}})),
            "Reconciling Available Degraded | WaitingForPods: pod main-kafka-1 is in ImagePullBackOff: klamm:9",
        ),
        (
            container(
                json!({"state": {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "ok"}}}),
            ),
            "Reconciling Available Degraded | WaitingForPods: pod main-kafka-1 exited with status 137: OOMKilled",
        ),
        (
            container(crashing),
            "Reconciling Available Degraded | WaitingForPods: pod main-kafka-1 exited with status 1: the folder is locked",
        ),
        (
            running().with_report(|report| report.cluster.offline = one_partition()),
            "Degraded | PartitionsOffline",
        ),
        (
            running().with_report(|report| report.cluster.under_minimum = one_partition()),
            "Degraded | BelowMinInSync",
        ),
        (silent(Silence::NoLeader).reported(), "Degraded | NoQuorum: no controller is active"),
        (
            silent(Silence::Unreachable(None)).with(|observed| observed.pods.truncate(1)),
            "Degraded | NoQuorum: no controller is active; pod main-kafka-1 does not exist",
        ),
        (silent(Silence::Unreachable(None)), "Reconciling Available? Degraded? | ControllerUnreachable"),
        (
            running().edit(json!({"storage": {"size": "2Gi"}})),
            "Reconciling Available | Resizing: claim data-main-kafka-0",
        ),
        (running().edit(json!({"config": {"num.partitions": 0}})), "Stalled Available | InvalidSpec: config"),
        (running().edit(json!({"paused": true})), "Ready Available Paused | Serving"),
        (
            running().edit(json!({"paused": true, "replicas": 4})),
            "Available Degraded Paused | Paused: paused; growing to 4 brokers",
        ),
    ] {
        let summary = summary(&world.status(Timestamp::UNIX_EPOCH));
        assert!(summary.starts_with(want), "\n got {summary}\nwant {want}");
    }
}

#[test]
fn a_refused_write_stalls_and_a_failed_one_is_retried() {
    let world = World::running(json!({}));
    for (code, want) in [(422, "Stalled Available | Refused"), (500, "Reconciling Available | Retrying")] {
        let refusal = kube::core::Status::failure("bad label", "").with_code(code).boxed();
        let failure = Error::during("apply it")(kube::Error::Api(refusal));
        let status = status(
            &world.cluster,
            &world.observed,
            &world.plan(),
            Default::default(),
            &[failure],
            Timestamp::UNIX_EPOCH,
        );
        assert_eq!(summary(&status), format!("{want}: cannot apply it: bad label"));
    }
}

#[test]
fn the_passing_of_time_alone_changes_nothing() {
    let world = World::running(json!({}));
    assert_eq!(Some(world.status(Timestamp::MAX)), world.cluster.status);
}

#[test]
fn an_election_forgets_neither_the_cluster_id_nor_the_voters() {
    let status = World::running(json!({})).silent().status(Timestamp::UNIX_EPOCH);
    assert_eq!((status.cluster_id.as_deref(), status.voters), (Some("cluster-id"), vec![0, 1, 2]));
}

#[test]
fn a_wait_keeps_its_start_until_the_roll_advances() {
    let waiting = World::running(json!({})).edit(json!({"image": "klamm:2"})).applied().reported();
    let since = |world: World| world.status(super::NOW).operation.unwrap().since.0;
    assert_eq!(since(waiting.clone().silent()), Timestamp::UNIX_EPOCH);
    let renewed = super::ready_pod(2, &waiting.revision());
    assert_eq!(since(waiting.with(|observed| observed.pods[2] = renewed)), super::NOW);
}

#[test]
fn only_a_turn_of_a_condition_is_news() {
    let reasons = |world: World| {
        let notes = news(world.cluster.status.as_ref(), &world.status(super::NOW));
        notes.into_iter().map(|note| note.reason).collect::<Vec<_>>()
    };
    let stalled = World::running(json!({})).edit(json!({"config": {"num.partitions": 0}}));
    assert_eq!(reasons(World::new(json!({}))), [""; 0]);
    assert_eq!(reasons(World::running(json!({})).silent()), ["NoQuorum"]);
    assert_eq!(reasons(stalled.clone()), ["InvalidSpec"]);
    assert_eq!(reasons(stalled.clone().reported()), [""; 0]);
    assert_eq!(reasons(stalled.reported().edit(json!({"config": {}}))), ["Ready"]);
}

#[test]
fn a_message_stays_short_whatever_the_spec_holds() {
    let world = World::running(json!({})).edit(json!({"config": {"é".repeat(40_000): []}}));
    let status = world.status(Timestamp::UNIX_EPOCH);
    assert!(summary(&status).starts_with("Stalled"));
    assert!(status.conditions.iter().all(|condition| condition.message.len() < 2000));
}
