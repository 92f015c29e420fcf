//! What a GitOps tool relies on: early refusals, honest conditions, and quiet.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use crate::install::{NAMESPACE, await_condition, get, kubectl, patch};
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
        expect_refusal(patch(spec, "--dry-run=server"), message)?;
    }
    expect_refusal(kubectl("scale kafkacluster/main --replicas 2 --dry-run=server"), "exceeds replicas")?;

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
    let pods = || kubectl("get pods --selector klamm.io/cluster --output jsonpath={..metadata.uid}");
    let (pods_before, spec) = (pods()?, get("kafkacluster/main")?["spec"].take());
    let orders = json!({"name": "orders", "partitions": 7, "minInSyncReplicas": 2});
    for (field, value, reason, named) in [
        ("storage", json!({"size": "20Gi"}), "ResizeUnsupported", "data-main-kafka-0"),
        ("controllers", json!(1), "VoterChangeUnsupported", "set controllers to 3"),
        ("topics", json!([orders]), "TopicChangeUnsupported", "topic orders: partitions is 6, not 7"),
        ("config", json!({"num.partitions": "many"}), "InvalidSpec", "num.partitions"),
        ("resources", json!({"requests": {"cpu": 0.2}}), "RestartRequired", "main-kafka-2"),
        ("podTemplate", json!({"labels": {"not a label": "x"}}), "Refused", "not a label"),
    ] {
        patch(json!({field: value}), "")?;
        let message = await_condition("Stalled", reason)?;
        ensure!(message.contains(named), "{reason}: {message}");
        patch(json!({field: spec[field]}), "")?;
        await_condition("Ready", "Serving")?;
    }
    ensure!(pods()? == pods_before, "a broker was restarted");
    Ok(())
}

pub fn drift_is_undone_unless_paused() -> Result<()> {
    patch(json!({"paused": true}), "")?;
    await_condition("Paused", "Paused")?;
    kubectl("delete poddisruptionbudget main-kafka")?;
    let message = await_condition("Ready", "Paused")?;
    ensure!(message.contains("PodDisruptionBudget main-kafka"), "{message}");
    expect_refusal(kubectl("get poddisruptionbudget main-kafka"), "NotFound")?;
    patch(json!({"paused": Value::Null}), "")?;
    await_condition("Ready", "Serving")?;
    kubectl("get poddisruptionbudget main-kafka").map(drop)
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
    await_condition("Degraded", "InSync")?;
    let before = writes()?;
    ensure!(before > 0.0, "the API server has counted no apply at all");
    // Without a clean stop, this would last the whole grace period.
    kubectl("delete pods --selector app.kubernetes.io/name=klamm-operator --grace-period 600")?;
    await_passes()?;
    let made = writes()? - before;
    ensure!(made == 0.0, "the operator made {made} writes");
    for line in kubectl("logs deployment/klamm-operator")?.lines() {
        ensure!(serde_json::from_str::<Value>(line)?["level"] == "INFO", "the operator logged {line}");
    }
    Ok(())
}
