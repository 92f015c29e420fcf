//! More brokers and fewer, and the voters and internal topics that follow them.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::load::{Load, TOPIC};
use crate::namespace::Namespace;
use crate::scenario::scenario;
use crate::shell::{KCAT, eventually, pipe, run, variable};

const OFFSETS: &str = "__consumer_offsets";

fn holders(s: &Namespace, topic: &str) -> Result<Vec<i64>> {
    let replicas = s.partitions(topic)?.into_iter().flat_map(|partition| partition.replicas);
    Ok(BTreeSet::from_iter(replicas).into_iter().collect())
}

fn expect_factor(s: &Namespace, topic: &str, factor: usize) -> Result<()> {
    let partitions = s.partitions(topic)?;
    ensure!(
        partitions.iter().all(|it| it.replicas.len() == factor && it.in_sync.len() == factor),
        "{topic}: {partitions:?}"
    );
    Ok(())
}

fn await_drain(s: &Namespace) -> Result<()> {
    eventually("the drain to begin", || {
        ensure!(s.await_condition("Reconciling", "Scaling")?.contains("partitions are done"));
        Ok(())
    })
}

fn zone(s: &Namespace, broker: i64) -> Result<String> {
    let node = s.kubectl(&format!("get pod/main-kafka-{broker} --output jsonpath={{.spec.nodeName}}"))?;
    run(&format!(
        r"kubectl get node/{node} --output jsonpath={{.metadata.labels.topology\.kubernetes\.io/zone}}"
    ))
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn three_brokers_become_five_and_three_again() -> Result<()> {
    scenario("scale", |s| {
        let topics = json!([{"name": TOPIC, "partitions": 12}, {"name": "bulk", "partitions": 12}]);
        s.start(json!({"topics": topics, "storage": {"deletionPolicy": "Delete"}}))?;
        let (load, before) = (Load::start(&s.bootstrap(), TOPIC)?, s.lives()?);

        // More than one fetch holds, so that a throttle can slow its move.
        let bulk = format!("{}\n", "x".repeat(100_000)).repeat(25);
        for partition in 0..12 {
            pipe(&bulk, &format!("{KCAT} -P -b {} -t bulk -p {partition}", s.bootstrap()))?;
        }

        s.kubectl("scale kafkacluster/main --replicas 5")?;
        s.kubectl("wait --for=create pod/main-kafka-4 --timeout=3m")?;
        s.kill_operator()?;
        s.await_healthy()?;
        ensure!(holders(s, TOPIC)? == [0, 1, 2, 3, 4]);
        let zones = (0..5).map(|broker| zone(s, broker)).collect::<Result<Vec<_>>>()?;
        let most = BTreeSet::from_iter(&zones).len().min(3);
        for partition in s.partitions(TOPIC)? {
            let used = BTreeSet::from_iter(partition.replicas.iter().map(|id| &zones[*id as usize]));
            ensure!(used.len() == most, "{partition:?} is not spread over {zones:?}");
        }

        // At this rate the drain cannot end, so it is surely taken back halfway.
        s.patch(json!({"replicas": 3, "rebalance": {"throttleBytesPerSecond": 1}}))?;
        await_drain(s)?;
        s.patch(json!({"replicas": 5, "rebalance": null}))?;
        s.await_healthy()?;
        ensure!(!s.events("DrainCancelled")?.is_empty() && holders(s, TOPIC)? == [0, 1, 2, 3, 4]);

        s.patch(json!({"replicas": 3, "rebalance": {"throttleBytesPerSecond": 1}}))?;
        await_drain(s)?;
        s.kill_operator()?;
        s.patch(json!({"rebalance": null}))?;
        s.await_healthy()?;
        ensure!(holders(s, TOPIC)? == [0, 1, 2] && s.status()?["voters"] == json!([0, 1, 2]));
        expect_factor(s, TOPIC, 3)?;
        ensure!(s.lives()? == before, "a broker was restarted");
        eventually("the empty brokers' claims to go", || {
            ensure!(s.list("pvc")?.len() == 3);
            Ok(())
        })?;

        s.kubectl("scale kafkacluster/main --replicas 2")?;
        let refusal = s.await_condition("Stalled", "ScaleDownRefused")?;
        ensure!(refusal.contains("topic ledger has a replication factor of 3"), "{refusal}");
        s.kubectl("scale kafkacluster/main --replicas 3")?;
        s.await_healthy()?;
        ensure!(s.lives()? == before, "a broker was restarted");
        load.finish().map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn one_broker_grows_into_three_voters_and_back() -> Result<()> {
    scenario("grow", |s| {
        let topics = |factor: i32| json!([{"name": TOPIC, "partitions": 3, "replicationFactor": factor, "minInSyncReplicas": factor.min(2)}]);
        s.start(json!({"replicas": 1, "topics": topics(1)}))?;
        let (load, before) = (Load::start(&s.bootstrap(), TOPIC)?, s.lives()?);
        expect_factor(s, OFFSETS, 1)?;

        s.patch(json!({"replicas": 3, "topics": topics(3)}))?;
        s.await_healthy()?;
        ensure!(s.status()?["voters"] == json!([0, 1, 2]), "{}", s.status()?);
        expect_factor(s, OFFSETS, 3)?;
        expect_factor(s, TOPIC, 3)?;
        ensure!(s.lives()?["main-kafka-0"] == before["main-kafka-0"], "the first broker was restarted");

        // The founder comes back blank, and must join the cluster that it founded.
        let id = s.status()?["clusterId"].take();
        s.kubectl("delete pvc/data-main-kafka-0")?;
        s.await_healthy()?;
        ensure!(s.status()?["clusterId"] == id);

        s.patch(json!({"replicas": 1, "topics": topics(1)}))?;
        let refusal = s.await_condition("Stalled", "ScaleDownRefused")?;
        ensure!(refusal.contains("lower offsets.topic.replication.factor"), "{refusal}");
        s.patch(json!({"config": {"offsets.topic.replication.factor": 1}}))?;
        s.await_healthy()?;
        ensure!(s.status()?["voters"] == json!([0]) && s.lives()?.len() == 1, "{}", s.status()?);
        ensure!(s.list("pvc")?.len() == 3, "a claim was deleted");
        load.await_progress()?;

        // What the kept volumes hold is out of date, and must never be served.
        s.patch(
            json!({"replicas": 3, "topics": topics(3), "config": {"offsets.topic.replication.factor": null}}),
        )?;
        s.await_healthy()?;
        ensure!(s.status()?["voters"] == json!([0, 1, 2]), "{}", s.status()?);
        load.finish().map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn votes_move_until_they_sit_in_distinct_zones() -> Result<()> {
    scenario("zones", |s| {
        let hosts = run(r"kubectl get nodes --output jsonpath={..labels.kubernetes\.io/hostname}")?;
        let first = hosts.split(' ').next().unwrap_or_default();
        let key = "kubernetes.io/hostname";
        s.start(json!({"rack": {"topologyKey": key}, "podTemplate": {"nodeSelector": {key: first}}}))?;
        let load = Load::start(&s.bootstrap(), TOPIC)?;
        ensure!(s.status()?["voters"] == json!([0, 1, 2]));

        // The first three stay where their volumes are.
        s.patch(json!({"replicas": 5, "podTemplate": null}))?;
        s.await_healthy()?;
        ensure!(s.status()?["voters"] == json!([0, 3, 4]), "{}", s.status()?);
        s.patch(json!({"replicas": 3}))?;
        s.await_healthy()?;
        ensure!(s.status()?["voters"] == json!([0, 1, 2]), "{}", s.status()?);
        load.finish().map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_dead_broker_is_drained_but_not_of_an_only_copy() -> Result<()> {
    scenario("dead", |s| {
        let ledger = json!({"name": TOPIC, "partitions": 4});
        let single =
            json!({"name": "single", "partitions": 4, "replicationFactor": 1, "deletionPolicy": "Delete"});
        s.start(json!({"replicas": 4, "topics": [ledger, single]}))?;
        let load = Load::start(&s.bootstrap(), TOPIC)?;
        // The pod keeps its revision, so the operator has no reason to replace it.
        s.kubectl(&format!("set image pod/main-kafka-3 kafka={}", variable("KLAMM_TEST_BUSYBOX")?))?;
        s.await_condition("Available", "PartitionsOffline")?;

        s.patch(json!({"replicas": 3, "rollout": {"progressDeadlineSeconds": 1}}))?;
        eventually("all but the only copy to move", || {
            let message = s.await_condition("Stalled", "ProgressDeadlineExceeded")?;
            ensure!(
                message.contains("has no leader to copy from") && holders(s, TOPIC)? == [0, 1, 2],
                "{message}"
            );
            Ok(())
        })?;
        ensure!(s.lives()?.len() == 4, "the only copy was given up");
        s.patch(json!({"topics": [ledger]}))?;
        s.await_healthy()?;
        ensure!(s.lives()?.len() == 3);
        load.finish().map(drop)
    })
}
