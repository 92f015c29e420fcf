//! Prometheus scrapes the operator and the brokers as the chart's PodMonitors say, and evaluates
//! the chart's rules. This file plays the Prometheus operator's part, and finds the pods too, which Debian's
//! Prometheus cannot.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use klamm_tests::Prometheus;
use serde_json::{Value, json};

use crate::load::{Load, TOPIC};
use crate::scenario::{Scenario, image, scenario};
use crate::shell::{eventually, pipe, run};

const WITH_DEFINITIONS: &str = "--api-versions monitoring.coreos.com/v1/PodMonitor";

/// The monitoring objects that the chart would install.
fn rendered(s: &Scenario, flags: &str) -> Result<Vec<Value>> {
    let (release, namespace) = (&s.name, &s.operator.name);
    let manifests = run(&format!(
        "helm template {release} charts/klamm-operator --namespace {namespace} --kube-version 1.34.0 \
         --set crds.install=false --set watchNamespaces={{{release}}} {flags}"
    ))?;
    let objects =
        pipe(&manifests, "kubectl patch --local --filename - --type merge --patch {} --output json")?;
    let objects: Vec<Value> =
        serde_json::Deserializer::from_str(&objects).into_iter().collect::<Result<_, _>>()?;
    let kinds = ["PodMonitor", "PrometheusRule", "ConfigMap"];
    Ok(objects.into_iter().filter(|object| kinds.iter().any(|kind| object["kind"] == *kind)).collect())
}

fn targets_file(folder: &Path, monitor: &Value) -> PathBuf {
    folder.join(format!("{}.json", text(&monitor["metadata"]["name"])))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Lists the ports that a PodMonitor selects, with the labels that Prometheus's own discovery gives them.
fn discover(folder: &Path, monitor: &Value) -> Result<()> {
    let spec = &monitor["spec"];
    let namespace =
        spec["namespaceSelector"]["matchNames"].get(0).unwrap_or(&monitor["metadata"]["namespace"]);
    let selector = spec["selector"]["matchLabels"].as_object().context("no selector")?;
    let selector: Vec<_> = selector.iter().map(|(key, value)| format!("{key}={}", text(value))).collect();
    let pods = run(&format!(
        "kubectl get pods --namespace {} --selector {} --output json",
        text(namespace),
        selector.join(",")
    ))?;
    let mut targets = Vec::new();
    for pod in serde_json::from_str::<Value>(&pods)?["items"].as_array().context("no list")? {
        let mut ports = pod["spec"]["containers"][0]["ports"].as_array().into_iter().flatten();
        let port = ports
            .find(|port| port["name"] == spec["podMetricsEndpoints"][0]["port"])
            .context("no such port")?;
        let mut labels =
            json!({"namespace": namespace, "__meta_kubernetes_pod_name": pod["metadata"]["name"]});
        for (key, value) in pod["metadata"]["labels"].as_object().into_iter().flatten() {
            labels[format!("__meta_kubernetes_pod_label_{}", key.replace(['.', '/', '-'], "_"))] =
                value.clone();
        }
        let address = format!("{}:{}", text(&pod["status"]["podIP"]), port["containerPort"]);
        targets.push(json!({"targets": [address], "labels": labels}));
    }
    Ok(fs::write(targets_file(folder, monitor), json!(targets).to_string())?)
}

fn scrape_config(folder: &Path, monitor: &Value) -> Result<Value> {
    discover(folder, monitor)?;
    let endpoint = &monitor["spec"]["podMetricsEndpoints"][0];
    let steps = endpoint["relabelings"].to_string().replace("targetLabel", "target_label");
    Ok(json!({
        "job_name": monitor["metadata"]["name"],
        "honor_labels": endpoint["honorLabels"] == true,
        "file_sd_configs": [{"files": [targets_file(folder, monitor)], "refresh_interval": "1s"}],
        "relabel_configs": serde_json::from_str::<Value>(&steps.replace("sourceLabels", "source_labels"))?,
    }))
}

fn await_series(prometheus: &Prometheus, query: &str, count: usize) -> Result<()> {
    eventually(&format!("{count} series of {query}"), || {
        let found = prometheus.query(query)?;
        ensure!(found.len() == count, "there are {found:?}");
        Ok(())
    })
}

fn the_chart_ships_what_is_asked_for(s: &Scenario) -> Result<()> {
    ensure!(rendered(s, "")?.is_empty(), "it needs the Prometheus operator by default");
    let dashboards = rendered(s, "--set monitoring.dashboards=true")?;
    s.operator.apply(&dashboards[0])?;
    for name in ["cluster", "topics", "groups", "operator"].map(|name| format!("klamm-{name}.json")) {
        let shipped = Prometheus::shipped(&format!("dashboards/{name}"));
        ensure!(
            dashboards[0]["data"][&name].as_str().map(str::trim) == Some(shipped.trim()),
            "{name} differs"
        );
    }
    let flags = "--set monitoring.alerts=true,monitoring.disabledAlerts={KlammDiskLow},monitoring.runbookUrl=https://wiki.example/k";
    let rules = rendered(s, flags)?[0].to_string();
    ensure!(
        rules.contains("https://wiki.example/k#klammdisknearlyfull") && rules.contains("KlammRollBlocked")
    );
    ensure!(!rules.contains("KlammDiskLow") && !rules.contains("KlammConsumerGroup"), "{rules}");
    Ok(())
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn prometheus_sees_the_operator_and_its_brokers_through_the_charts_monitors() -> Result<()> {
    scenario("monitoring", |s| {
        the_chart_ships_what_is_asked_for(s)?;
        s.helm(&image()?, "--set replicas=2")?;
        s.start(json!({"rollout": {"unavoidableOutage": "Block"}}))?;
        let load = Load::start(&s.bootstrap(), TOPIC)?;
        let spec = json!({"clusterRef": {"name": "main"}, "partitions": 3, "replicationFactor": 1});
        s.apply(&json!({"apiVersion": "klamm.io/v1alpha1", "kind": "KafkaTopic", "metadata": {"name": "thin"}, "spec": spec}))?;

        let objects = rendered(
            s,
            &format!("{WITH_DEFINITIONS} --set monitoring.strimziLabels=true,monitoring.consumerAlerts=true"),
        )?;
        let of_kind = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
        let rules: Vec<_> = of_kind("PrometheusRule").map(|object| object["spec"].to_string()).collect();
        let folder = tempfile::tempdir()?;
        let configs = of_kind("PodMonitor").map(|monitor| scrape_config(folder.path(), monitor));
        let prometheus = Prometheus::start(configs.collect::<Result<_>>()?, &rules);
        let here = format!("namespace=\"{}\"", s.name);
        let strimzi =
            r#"strimzi_io_cluster="main", strimzi_io_name="main-kafka", kubernetes_pod_name=~"main-kafka-.""#;
        await_series(
            &prometheus,
            &format!("kafka_server_replicamanager_leadercount{{{here}, {strimzi}}}"),
            3,
        )?;
        await_series(&prometheus, "klamm_operator_leader", 2)?;
        let ready = format!(r#"klamm_operator_resource_condition{{{here}, condition="Ready"}} == 1"#);
        await_series(&prometheus, &ready, 2)?;
        prometheus.assert_fills("klamm-operator");
        prometheus.assert_fills("klamm-groups");
        await_series(&prometheus, r#"klamm_consumergroup_lag_gaps > 0"#, 0)?;

        let leader =
            prometheus.values("klamm_operator_leader == 1", "instance")?.pop_first().context("none leads")?;
        for (pods, pod) in [(&s.operator, leader.as_str()), (s, "main-kafka-0")] {
            let address = pods.get(&format!("pod/{pod}"))?["status"]["podIP"].take();
            let address = format!("{}:9404", address.as_str().context("the pod has no address")?);
            Prometheus::lint(&klamm_tests::Page::get(address.parse()?, "/metrics")?.body);
            let log = pods.kubectl(&format!("logs {pod}"))?;
            let is_json =
                |line| serde_json::from_str::<Value>(line).is_ok_and(|line| line["message"].is_string());
            ensure!(!log.is_empty() && log.lines().all(is_json), "{pod} logs {log}");
        }

        s.kubectl("annotate kafkacluster/main klamm.io/restart=once")?;
        let blocked = format!(
            r#"klamm_operator_roll_blocked_seconds{{{here}, name="main", reason="UnavoidableOutage"}}"#
        );
        await_series(&prometheus, &format!("{blocked} > 2"), 1)?;
        await_series(
            &prometheus,
            &format!(r#"ALERTS{{alertname="KlammResourceStalled", {here}, name="main"}}"#),
            1,
        )?;

        // The wait is in the resource's status, so the next leader goes on counting.
        s.operator.kubectl(&format!("delete pod {leader}"))?;
        s.operator.kubectl("rollout status deployment")?;
        of_kind("PodMonitor").try_for_each(|monitor| discover(folder.path(), monitor))?;
        await_series(
            &prometheus,
            &format!(r#"{blocked} > 2 unless on (instance) up{{instance="{leader}"}}"#),
            1,
        )?;
        await_series(&prometheus, &blocked, 1)?;
        s.kubectl("delete kafkatopic thin")?;
        await_series(&prometheus, r#"{name="thin"}"#, 0)?;
        load.finish().map(drop)
    })
}
