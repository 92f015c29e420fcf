//! What a GitOps tool relies on: honest conditions, and quiet.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::install::HOME;
use crate::shell::{eventually, expect_refusal, run};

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
            &[
                "kafkaclusters",
                "kafkatopics",
                "kafkausers",
                "secrets",
                "statefulsets",
                "services",
                "configmaps",
                "poddisruptionbudgets",
            ],
        )
    };
    // Each pass reads the resource once, and nothing else does while this waits.
    let await_passes = || {
        let reads = requests("GET", &["kafkaclusters"])?;
        eventually("two more passes over the cluster, its topics and its users", || {
            ensure!(requests("GET", &["kafkaclusters"])? >= reads + 6.0);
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
        // Every other kind of write is logged as an event.
        let entry: Value = serde_json::from_str(line)?;
        ensure!(entry["level"] == "INFO" && entry["message"] != "event", "the operator logged {line}");
    }
    Ok(())
}
