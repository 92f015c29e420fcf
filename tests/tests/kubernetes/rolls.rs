//! Restarts: safe ones, failed ones, and those that must not happen.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::census::Census;
use crate::kafka_admin::KafkaAdmin;
use crate::load::{Load, TOPIC};
use crate::scenario::{cluster, next_image, scenario, scenario_alone};
use crate::shell::{eventually, run, variable};

/// Lets pods onto the node again, also after a failure.
struct Cordon(String);

impl Drop for Cordon {
    fn drop(&mut self) {
        drop(run(&format!("kubectl uncordon {}", self.0)));
    }
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_roll_shares_its_budget_with_a_drain_and_outlives_the_operator() -> Result<()> {
    scenario_alone("roll", |s| {
        s.start(json!({"podTemplate": {"labels": {"scenario": s.name}}}))?;
        let (load, census, before) = (Load::start(&s.bootstrap(), TOPIC)?, Census::start(s)?, s.lives()?);
        let leader = format!("main-kafka-{}", s.status()?["activeController"]);
        let node = s.get(&format!("pod/{leader}"))?["spec"]["nodeName"].take();
        let node = node.as_str().context("the pod has no node")?;

        s.patch(json!({"image": next_image()?}))?;
        let first = s.await_event("Restarting")?;
        ensure!(!first.contains(&leader), "the active controller went first: {first}");
        s.kill_operator()?;
        let cordon = Cordon(node.into());
        run(&format!("kubectl drain {node} --pod-selector scenario={} --timeout 170s", s.name))?;
        // Its volume is on that node, so the pod stays away, and no other may go.
        load.await_progress()?;
        drop(cordon);

        s.await_healthy()?;
        let after = s.lives()?;
        ensure!(before.iter().all(|(pod, life)| after[pod] != *life), "{before:?} became {after:?}");
        ensure!(s.status()?["updatedReplicas"] == 3);
        println!("went down in turn: {:?}", census.one_at_a_time()?);
        load.finish().map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_bad_image_stops_at_one_pod_and_a_revert_heals_it() -> Result<()> {
    scenario("revert", |s| {
        s.start(json!({}))?;
        let (load, census, before) = (Load::start(&s.bootstrap(), TOPIC)?, Census::start(s)?, s.lives()?);
        // It has no broker in it.
        let image = variable("KLAMM_TEST_BUSYBOX")?;
        s.patch(json!({"image": image, "rollout": {"progressDeadlineSeconds": 3}}))?;
        s.await_message("Stalled", "ProgressDeadlineExceeded", "/klamm")?;
        s.await_condition("Available", "Serving")?;
        load.await_progress()?;

        s.patch(json!({"image": null, "rollout": {"progressDeadlineSeconds": null}}))?;
        s.await_healthy()?;
        let after = s.lives()?;
        ensure!(
            before.iter().filter(|(pod, life)| after[*pod] != **life).count() == 1,
            "{before:?} became {after:?}"
        );
        ensure!(census.one_at_a_time()?.len() == 1);
        load.finish().map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn an_annotation_restarts_the_leader_last_and_an_outage_can_be_forbidden() -> Result<()> {
    scenario("restart", |s| {
        let topics = |factor: i32| {
            let thin = json!({"name": "thin", "partitions": 3, "replicationFactor": factor});
            json!([{"name": TOPIC, "partitions": 3}, thin])
        };
        let config = json!({"auto.leader.rebalance.enable": false});
        s.start(json!({"topics": topics(2), "config": config, "rollout": {"unavoidableOutage": "Block"}}))?;
        let (load, census, before) = (Load::start(&s.bootstrap(), TOPIC)?, Census::start(s)?, s.lives()?);
        s.kubectl("annotate kafkacluster/main klamm.io/restart=once")?;
        s.await_message("Stalled", "UnavoidableOutage", "thin-")?;
        ensure!(s.lives()? == before, "a broker was restarted");

        let leader = format!("main-kafka-{}", s.status()?["activeController"]);
        s.patch(json!({"topics": topics(3)}))?;
        s.await_healthy()?;
        let order = census.one_at_a_time()?;
        ensure!(order.len() == 3 && order[2] == leader, "{leader} led, and the order was {order:?}");
        let partitions = s.partitions(TOPIC)?;
        ensure!(partitions.iter().all(|it| it.leader == it.replicas[0]), "{partitions:?}");
        load.finish().map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn live_settings_and_an_operator_upgrade_restart_nothing() -> Result<()> {
    scenario("quiet", |s| {
        s.start(json!({"config": {"log.retention.ms": 86400000}}))?;
        let (load, before) = (Load::start(&s.bootstrap(), TOPIC)?, s.lives()?);
        ensure!(KafkaAdmin::of(s)?.setting(TOPIC, "retention.ms")?.as_deref() == Some("86400000"));
        for (value, want) in [(json!("3600000"), "3600000"), (Value::Null, "604800000")] {
            s.patch(json!({"config": {"log.retention.ms": value}}))?;
            s.await_condition("Ready", "Serving")?;
            eventually("the setting", || {
                let found = KafkaAdmin::of(s)?.setting(TOPIC, "retention.ms")?;
                ensure!(found.as_deref() == Some(want), "it is {found:?}");
                Ok(())
            })?;
        }

        let template = || Ok::<_, anyhow::Error>(s.get("statefulset/main-kafka")?["spec"]["template"].take());
        let old = template()?;
        s.helm(&next_image()?, "")?;
        eventually("the old operator to go", || {
            ensure!(s.operator.list("pods")?.len() == 1);
            Ok(())
        })?;
        s.patch(json!({"rollout": {"minReadySeconds": 0}}))?;
        s.await_healthy()?;
        ensure!(template()? == old, "the pod template changed");
        ensure!(s.lives()? == before, "a broker was restarted");
        load.finish().map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_cluster_that_never_started_is_repaired_and_a_restart_can_be_forced() -> Result<()> {
    scenario("repair", |s| {
        s.apply(&cluster(json!({"resources": {"requests": {"cpu": 4000}}})))?;
        s.await_message("Ready", "WaitingForPods", "cannot be scheduled")?;
        s.start(json!({}))?;
        let (load, before) = (Load::start(&s.bootstrap(), TOPIC)?, s.lives()?);

        let uid = s.kubectl("get pod/main-kafka-1 --output jsonpath={.metadata.uid}")?;
        s.kubectl(&format!("annotate kafkacluster/main klamm.io/force-restart={uid}"))?;
        s.await_event("Forced")?;
        s.await_healthy()?;
        let after = s.lives()?;
        ensure!(before.keys().filter(|pod| after[*pod] != before[*pod]).eq(["main-kafka-1"]), "{after:?}");
        load.finish().map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_lone_broker_restarts_with_a_warning() -> Result<()> {
    scenario("lone", |s| {
        s.start(json!({"replicas": 1}))?;
        let (load, before) = (Load::start(&s.bootstrap(), TOPIC)?, s.lives()?);
        s.patch(json!({"config": {"num.partitions": 2}}))?;
        let warning = s.await_event("UnavoidableOutage")?;
        ensure!(warning.contains("no majority without voter 0"), "{warning}");
        s.await_healthy()?;
        ensure!(s.lives()? != before, "the broker was not restarted");
        load.finish().map(drop)
    })
}
