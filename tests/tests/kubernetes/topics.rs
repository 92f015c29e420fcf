//! Topics from their declaration to their deletion, as Kafka's clients see them.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::install::HOME;
use crate::kafka_admin::KafkaAdmin;
use crate::load::{Load, PARTITIONS, TOPIC};
use crate::namespace::Namespace;
use crate::scenario::{Scenario, scenario};
use crate::shell::{KCAT, eventually, expect_refusal, pipe, run};

/// A topic of the cluster in `home`, with one partition unless `spec` says otherwise.
pub fn topic(home: &Namespace, name: &str, mut spec: Value) -> Value {
    spec["clusterRef"] = json!({"name": "main", "namespace": home.name});
    spec["partitions"] = spec.get("partitions").cloned().unwrap_or(1.into());
    json!({"apiVersion": "klamm.io/v1alpha1", "kind": "KafkaTopic", "metadata": {"name": name}, "spec": spec})
}

/// Returns the message.
fn await_topic(s: &Namespace, name: &str, reason: &str) -> Result<String> {
    s.await_reason(&format!("kafkatopic/{name}"), "Ready", reason)
}

fn edit(s: &Namespace, name: &str, spec: Value, reason: &str) -> Result<String> {
    s.patch_object(&format!("kafkatopic/{name}"), spec, "")?;
    await_topic(s, name, reason)
}

fn await_event(s: &Namespace, reason: &str, text: &str) -> Result<()> {
    eventually(&format!("an Event {reason} with {text:?}"), || {
        let events = s.events(reason)?;
        ensure!(events.iter().any(|message| message.contains(text)), "there are {events:?}");
        Ok(())
    })
}

fn await_gone(object: &str) -> Result<()> {
    run(&format!("kubectl wait --for=delete --timeout=3m {object}")).map(drop)
}

fn records(s: &Namespace, topic: &str) -> Result<String> {
    run(&format!("{KCAT} -C -b {} -t {topic} -o beginning -e -q", s.bootstrap()))
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn topics_follow_their_declarations() -> Result<()> {
    scenario("declared", |s| {
        s.apply(&topic(s, "orders", json!({"partitions": 2})))?;
        await_topic(s, "orders", "ClusterNotFound")?;
        s.start(json!({"topics": null}))?;
        s.kubectl("wait --for=condition=Ready --timeout=3m kafkatopic/orders")?;
        let admin = KafkaAdmin::of(s)?;
        let partitions = s.partitions("orders")?;
        ensure!(
            partitions.len() == 2 && partitions.iter().all(|it| it.replicas.len() == 3),
            "{partitions:?}"
        );

        an_existing_topic_is_adopted_and_changed(s, &admin).context("adoption")?;
        a_topic_has_one_owner(s, &admin).context("ownership")?;
        an_entry_is_kept_or_deleted_by_its_policy(s, &admin).context("entries")?;
        a_tenant_stays_within_its_prefix(s, &admin).context("tenants")?;
        a_paused_cluster_keeps_its_topics(s, &admin).context("pause")
    })
}

fn an_existing_topic_is_adopted_and_changed(s: &Scenario, admin: &KafkaAdmin) -> Result<()> {
    admin.create("old", 3, ("segment.ms", "7000000"))?;
    pipe("kept\n", &format!("{KCAT} -P -b {} -t old -X enable.idempotence=true", s.bootstrap()))?;
    s.apply(&topic(s, "old", json!({"partitions": 2})))?;
    ensure!(await_topic(s, "old", "PartitionsCannotDecrease")?.contains("set partitions to 3"));

    let config = json!({"retention.ms": 604800000, "min.cleanable.dirty.ratio": 0.25, "preallocate": true});
    edit(s, "old", json!({"partitions": 4, "config": config}), "AsDeclared")?;
    ensure!(s.partitions("old")?.len() == 4);
    await_event(s, "PartitionsAdded", "topic old: grew from 3 to 4 partitions")?;
    expect_refusal(s.patch_object("kafkatopic/old", json!({"partitions": 3}), ""), "cannot decrease")?;
    let mut settings = json!({
        "retention.ms": "604800000",
        "min.cleanable.dirty.ratio": "0.25",
        "preallocate": "true",
        "segment.ms": "7000000",
    });
    admin.await_settings("old", settings.clone())?;

    admin.configure("old", &[("retention.ms", "999999999"), ("segment.ms", "8000000")])?;
    settings["segment.ms"] = "8000000".into();
    admin.await_settings("old", settings)?;

    let message = edit(s, "old", json!({"config": {"retention.mss": 1}}), "InvalidTopic")?;
    ensure!(message.contains("retention.mss"), "{message}");
    await_event(s, "InvalidTopic", "retention.mss")?;
    ensure!(
        edit(s, "old", json!({"config": null, "replicationFactor": 4}), "TooFewBrokers")?
            .contains("3 broker")
    );
    edit(s, "old", json!({"replicationFactor": null}), "AsDeclared")?;
    admin.await_settings("old", json!({"segment.ms": "8000000"}))?;
    ensure!(records(s, "old")? == "kept\n");
    Ok(())
}

fn a_topic_has_one_owner(s: &Scenario, admin: &KafkaAdmin) -> Result<()> {
    let before = s.get("kafkatopic/old")?;
    ensure!(
        before["metadata"]["finalizers"].is_null() && before["status"]["topicId"].is_string(),
        "{before}"
    );
    let rival = topic(s, "rival", json!({"topicName": "old", "partitions": 5, "deletionPolicy": "Delete"}));
    s.apply(&rival)?;
    ensure!(await_topic(s, "rival", "Conflict")?.ends_with(&format!("KafkaTopic {}/old", s.name)));
    s.kubectl("delete kafkatopic/rival")?;
    ensure!(s.partitions("old")?.len() == 4);

    s.apply(&rival)?;
    s.kubectl("delete kafkatopic/old")?;
    await_topic(s, "rival", "AsDeclared")?;
    ensure!(s.get("kafkatopic/rival")?["status"]["topicId"] == before["status"]["topicId"]);
    ensure!(records(s, "old")? == "kept\n");
    s.kubectl("delete kafkatopic/rival")?;
    admin.await_deletion("old")
}

fn an_entry_is_kept_or_deleted_by_its_policy(s: &Scenario, admin: &KafkaAdmin) -> Result<()> {
    let kept = json!({"name": "kept", "partitions": 1, "config": {"cleanup.policy": "compact"}});
    let doomed = json!({"name": "doomed", "partitions": 1, "deletionPolicy": "Delete"});
    s.patch(
        json!({"topics": [kept, doomed, {"name": "orders", "partitions": 2, "deletionPolicy": "Delete"}]}),
    )?;
    let message = s.await_condition("Stalled", "Conflict")?;
    ensure!(message.contains("topic orders: the topic belongs to KafkaTopic"), "{message}");
    admin.await_settings("kept", json!({"cleanup.policy": "compact"}))?;
    ensure!(admin.has("doomed")?);
    s.patch(json!({"topics": null}))?;
    s.await_condition("Ready", "Serving")?;
    admin.await_deletion("doomed")?;
    ensure!(admin.has("kept")? && admin.has("orders")?);
    Ok(())
}

fn a_tenant_stays_within_its_prefix(s: &Scenario, admin: &KafkaAdmin) -> Result<()> {
    let tenant = &s.tenant;
    tenant.apply(&topic(s, "shop.a", json!({})))?;
    tenant.apply(&topic(s, "kept", json!({"deletionPolicy": "Delete"})))?;
    ensure!(await_topic(tenant, "shop.a", "NotAllowed")?.contains("tenants"));
    ensure!(!admin.has("shop.a")?);
    s.patch(json!({"tenants": [{"namespace": tenant.name, "prefix": "shop."}]}))?;
    await_topic(tenant, "shop.a", "AsDeclared")?;
    await_event(tenant, "NotAllowed", "\"kept\" must start with shop.")?;
    tenant.kubectl("delete kafkatopic/kept")?;
    ensure!(admin.has("shop.a")? && admin.has("kept")?);
    Ok(())
}

fn a_paused_cluster_keeps_its_topics(s: &Scenario, admin: &KafkaAdmin) -> Result<()> {
    edit(s, "orders", json!({"deletionPolicy": "Delete"}), "AsDeclared")?;
    s.patch(json!({"paused": true}))?;
    edit(s, "orders", json!({"partitions": 3}), "Paused")?;
    s.kubectl("delete kafkatopic/orders --wait=false")?;
    ensure!(await_topic(s, "orders", "Paused")?.contains("yet to be deleted"));
    s.patch_object("kafkatopic/orders", json!({"deletionPolicy": "Retain"}), "")?;
    await_gone(&format!("--namespace {} kafkatopic/orders", s.name))?;
    s.patch(json!({"paused": false}))?;
    await_event(s, "TopicRetained", "topic orders")?;
    ensure!(admin.has("orders")? && s.partitions("orders")?.len() == 2);
    Ok(())
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn the_replication_factor_rises_and_falls_under_load() -> Result<()> {
    const BALLAST: usize = 6000;
    scenario("factor", |s| {
        let entry = |factor: i32| json!([{"name": "ballast", "partitions": 1, "replicationFactor": factor}]);
        let has = |factor: usize| {
            eventually(&format!("{factor} replicas in sync"), || {
                let all: Vec<_> = s.partitions(TOPIC)?.into_iter().chain(s.partitions("ballast")?).collect();
                ensure!(
                    all.iter().all(|it| it.replicas.len() == factor && it.in_sync.len() == factor),
                    "{all:?}"
                );
                Ok(())
            })
        };
        s.apply(&topic(s, TOPIC, json!({"partitions": PARTITIONS, "replicationFactor": 1})))?;
        s.start(json!({"topics": entry(1), "rebalance": {"throttleBytesPerSecond": 1000}}))?;
        await_topic(s, TOPIC, "AsDeclared")?;
        let (admin, ballast) = (KafkaAdmin::of(s)?, format!("{}\n", "x".repeat(999)).repeat(BALLAST));
        pipe(&ballast, &format!("{KCAT} -P -b {} -t ballast", s.bootstrap()))?;
        let load = Load::start(&s.bootstrap(), TOPIC)?;

        // At this rate the ballast would take more than an hour, so each interruption meets a running move.
        let begin = || {
            s.patch(json!({"topics": entry(3)}))?;
            ensure!(s.await_condition("Reconciling", "MovingReplicas")?.contains("topic ballast: 0 of 1"));
            eventually("the move to begin", || {
                ensure!(s.partitions("ballast")?[0].replicas.len() == 3);
                Ok(())
            })
        };
        begin()?;
        s.patch(json!({"topics": entry(1)}))?;
        has(1)?;

        begin()?;
        s.patch_object("kafkatopic/ledger", json!({"replicationFactor": 3, "minInSyncReplicas": 3}), "")?;
        await_event(s, "MovingReplicas", "topic ledger")?;
        s.kill_operator()?;
        s.kill(&format!("pod/main-kafka-{}", s.status()?["activeController"]), &s.operator)?;
        load.await_progress()?;
        ensure!(s.partitions("ballast")?[0].in_sync.len() < 3, "the throttle did not hold");
        s.patch(json!({"rebalance": null}))?;
        await_topic(s, TOPIC, "AsDeclared")?;
        s.await_healthy()?;
        has(3)?;
        admin.await_settings(TOPIC, json!({"min.insync.replicas": "3"}))?;
        load.await_progress()?;

        s.patch_object("kafkatopic/ledger", json!({"replicationFactor": 2, "minInSyncReplicas": 2}), "")?;
        s.patch(json!({"topics": entry(2)}))?;
        s.kill_operator()?;
        await_topic(s, TOPIC, "AsDeclared")?;
        has(2)?;
        ensure!(s.get("kafkatopic/ledger")?["status"]["replicationFactor"] == 2);
        ensure!(records(s, "ballast")? == ballast, "the ballast has changed");
        load.finish().map(drop)
    })
}

fn one_broker_with_a_tenant(s: &Scenario) -> Result<KafkaAdmin> {
    s.start(json!({"replicas": 1, "tenants": [{"namespace": s.tenant.name}]}))?;
    for (namespace, name, policy) in
        [(&s.tenant, "a", "Delete"), (&s.tenant, "b", "Retain"), (s, "c", "Delete")]
    {
        namespace.apply(&topic(s, name, json!({"deletionPolicy": policy})))?;
        await_topic(namespace, name, "AsDeclared")?;
    }
    KafkaAdmin::of(s)
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_namespace_with_topics_or_a_cluster_terminates() -> Result<()> {
    scenario("namespaces", |s| {
        let admin = one_broker_with_a_tenant(s)?;
        run(&format!("kubectl delete namespace {}", s.tenant.name))?;
        admin.await_deletion("a")?;
        ensure!(admin.has("b")? && admin.has("c")?);
        // A new operator finds one of its namespaces missing.
        s.kill_operator()?;
        edit(s, "c", json!({"partitions": 2}), "AsDeclared")?;
        run(&format!("kubectl delete namespace {}", s.name)).map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_finalizer_lets_go_of_a_cluster_that_is_paused_for_long_or_gone() -> Result<()> {
    scenario("escapes", |s| {
        let admin = one_broker_with_a_tenant(s)?;
        s.patch(json!({"paused": true}))?;
        s.kubectl("delete kafkatopic/c --wait=false")?;
        run(&format!("kubectl delete namespace {}", s.tenant.name))?;
        await_topic(s, "c", "Paused")?;
        s.kubectl("delete kafkacluster/main --cascade=foreground")?;
        await_gone(&format!("--namespace {} kafkatopic/c", s.name))?;
        await_event(s, "FinalizerReleased", "there is no KafkaCluster")?;
        drop(admin);
        s.start(json!({"replicas": 1}))?;
        let admin = KafkaAdmin::of(s)?;
        ensure!(admin.has("a")? && admin.has("c")?);
        Ok(())
    })
}

pub fn a_topic_resource_becomes_ready() -> Result<()> {
    HOME.apply(&topic(&HOME, "guarded", json!({"deletionPolicy": "Delete"})))?;
    await_topic(&HOME, "guarded", "AsDeclared")?;
    await_event(&HOME, "TopicCreated", "topic guarded")
}

/// This touches every namespace, so it belongs to the test that has Kubernetes to itself.
pub fn deleting_the_definition_deletes_no_topic() -> Result<()> {
    ensure!(HOME.get("kafkatopic/guarded")?["metadata"]["finalizers"] == json!(["klamm.io/delete-topic"]));
    run("kubectl delete --filename crds/kafkatopics.yaml")?;
    run("kubectl apply --server-side --filename crds/kafkatopics.yaml")?;
    await_event(&HOME, "FinalizerReleased", "kafkatopics.klamm.io is being deleted")?;
    HOME.partitions("guarded").map(drop)
}
