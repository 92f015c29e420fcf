//! What a GitOps tool relies on: early refusals, honest conditions, and quiet.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use crate::install::{HOME, NAMESPACE};
use crate::shell::{eventually, pipe, run};

fn expect_refusal(outcome: Result<String>, message: &str) -> Result<()> {
    match outcome {
        Err(refusal) if refusal.to_string().contains(message) => Ok(()),
        other => bail!("wanted a refusal with {message:?}, got {other:?}"),
    }
}

pub fn bad_manifests_are_refused_at_apply() -> Result<()> {
    let topic = |name: &str, factor: i32, minimum: i32| {
        let topic =
            json!({"name": name, "partitions": 1, "replicationFactor": factor, "minInSyncReplicas": minimum});
        json!({"topics": [topic]})
    };
    for (spec, message) in [
        (json!({"storage": {"size": "10GB"}}), "size must be a positive quantity"),
        (json!({"storage": {"size": "1Gi"}}), "size is below what is provisioned"),
        (json!({"storage": {"storageClassName": "other"}}), "storageClassName is immutable"),
        (json!({"controllers": 2}), "controllers must be 1, 3 or 5"),
        (json!({"controllers": 5}), "replicas must be at least controllers"),
        (
            json!({"listeners": [{"name": "a", "port": 9092}, {"name": "b", "port": 9092}]}),
            "ports must be unique",
        ),
        (json!({"listeners": [{"name": "a", "port": 9091}]}), "are reserved"),
        (json!({"listeners": [{"name": "controller", "port": 9092}]}), "are reserved"),
        (json!({"podTemplate": {"labels": {"klamm.io/cluster": "other"}}}), "are reserved"),
        (topic("__consumer_offsets", 3, 2), "reserved topic name"),
        (topic("a", 2, 3), "minInSyncReplicas exceeds replicationFactor"),
        (json!({"topics": [{"name": "a", "partitions": 1, "minInSyncReplicas": 4}]}), "exceeds replicas"),
        (topic("a", 4, 2), "replicationFactor exceeds replicas"),
    ] {
        expect_refusal(HOME.patch_object("kafkacluster/main", spec, "--dry-run=server"), message)?;
    }
    expect_refusal(
        HOME.kubectl("scale kafkacluster/main --replicas 2 --dry-run=server"),
        "exceeds replicas",
    )?;

    let create = |name: &str| {
        let topics: Vec<_> = (0..500).map(|n| json!({"name": format!("t{n}"), "partitions": 1})).collect();
        let spec = json!({
            "replicas": 1,
            "storage": {"size": "1Gi"},
            "resources": {"requests": {"cpu": 0.5}},
            "config": {"a": 1, "b": 0.5, "c": true, "d": "text"},
            "topics": topics,
        });
        let cluster = json!({
            "apiVersion": "klamm.io/v1alpha1",
            "kind": "KafkaCluster",
            "metadata": {"name": name},
            "spec": spec,
        });
        pipe(&cluster.to_string(), &format!("kubectl -n {NAMESPACE} create --dry-run=server --filename -"))
    };
    create(&"a".repeat(40))?;
    expect_refusal(create(&"a".repeat(41)), "at most 40 characters")?;
    expect_refusal(create("has.dot"), "DNS label")
}

pub fn what_cannot_be_done_is_reported_and_can_be_taken_back() -> Result<()> {
    let pods = || HOME.kubectl("get pods --selector klamm.io/cluster --output jsonpath={..metadata.uid}");
    let (pods_before, spec) = (pods()?, HOME.get("kafkacluster/main")?["spec"].take());
    for (field, value, reason, named) in [
        ("config", json!({"num.partitions": "many"}), "InvalidSpec", "num.partitions"),
        ("podTemplate", json!({"labels": {"not a label": "x"}}), "Refused", "not a label"),
    ] {
        HOME.patch(json!({field: value}))?;
        let message = HOME.await_condition("Stalled", reason)?;
        ensure!(message.contains(named), "{reason}: {message}");
        HOME.patch(json!({field: spec[field]}))?;
        HOME.await_condition("Ready", "Serving")?;
    }
    ensure!(pods()? == pods_before, "a broker was restarted");
    Ok(())
}

pub fn drift_is_undone_unless_paused() -> Result<()> {
    HOME.patch(json!({"paused": true}))?;
    HOME.await_condition("Paused", "Paused")?;
    HOME.kubectl("delete poddisruptionbudget main-kafka")?;
    let message = HOME.await_condition("Ready", "Paused")?;
    ensure!(message.contains("PodDisruptionBudget main-kafka"), "{message}");
    expect_refusal(HOME.kubectl("get poddisruptionbudget main-kafka"), "NotFound")?;
    HOME.patch(json!({"paused": Value::Null}))?;
    HOME.await_condition("Ready", "Serving")?;
    HOME.kubectl("get poddisruptionbudget main-kafka").map(drop)
}

/// The API server's own count of requests with this verb, so even an apply that changes nothing shows.
fn requests(verb: &str, resources: &[&str]) -> Result<f64> {
    let metrics = run("kubectl get --raw /metrics")?;
    let series = metrics.lines().filter(|line| {
        line.starts_with("apiserver_request_total{")
            && line.contains(&format!(",verb=\"{verb}\""))
            && resources.iter().any(|resource| line.contains(&format!(",resource=\"{resource}\"")))
    });
    series.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?)).sum()
}

pub fn an_idle_operator_writes_nothing_even_when_restarted() -> Result<()> {
    let writes = || {
        requests(
            "APPLY",
            &["kafkaclusters", "statefulsets", "services", "configmaps", "poddisruptionbudgets"],
        )
    };
    // Each pass reads the resource once, and nothing else does while this waits.
    let await_passes = || {
        let reads = requests("GET", &["kafkaclusters"])?;
        eventually("two more passes", || {
            ensure!(requests("GET", &["kafkaclusters"])? >= reads + 2.0);
            Ok(())
        })
    };
    HOME.await_condition("Degraded", "InSync")?;
    let before = writes()?;
    ensure!(before > 0.0, "the API server has counted no apply at all");
    // Without a clean stop, this would last the whole grace period.
    HOME.kubectl("delete pods --selector app.kubernetes.io/name=klamm-operator --grace-period 600")?;
    await_passes()?;
    let made = writes()? - before;
    ensure!(made == 0.0, "the operator made {made} writes");
    for line in HOME.kubectl("logs deployment/klamm-operator")?.lines() {
        ensure!(serde_json::from_str::<Value>(line)?["level"] == "INFO", "the operator logged {line}");
    }
    Ok(())
}
