//! Reading a cluster's metrics, directly and through Prometheus.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use klamm_protocol::NodeId;
use klamm_tests::{Cluster, Node, Prometheus};
use serde_json::json;

/// Each series of a node, named as the page prints it.
pub fn series_of(node: &Node) -> Result<BTreeMap<String, f64>> {
    let page = node.get("/metrics")?;
    ensure!(page.status == 200, "{page:?}");
    let mut series = BTreeMap::new();
    for line in page.body.split_terminator('\n').filter(|line| !line.starts_with('#')) {
        let (name, value) = line.rsplit_once(' ').unwrap();
        assert_eq!(series.insert(name.to_owned(), value.parse().unwrap()), None, "{name} is there twice");
    }
    Ok(series)
}

/// Each series, with its value on every live broker that has it.
pub fn series_in(cluster: &Cluster) -> Result<BTreeMap<String, Vec<f64>>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for node in cluster.live_brokers() {
        series_of(node)?.into_iter().for_each(|(name, value)| all.entry(name).or_default().push(value));
    }
    Ok(all)
}

/// Waits until the node has these values. `None` stands for a series that it must not have.
#[track_caller]
pub fn expect(cluster: &Cluster, node: NodeId, wanted: &[(&str, Option<usize>)]) {
    cluster.eventually(&format!("node {node} has the expected series"), || {
        let series = series_of(cluster.node(node))?;
        for (name, value) in wanted {
            let found = series.get(*name).copied();
            ensure!(found == value.map(|value| value as f64), "{name} is {found:?}, not {value:?}");
        }
        Ok(())
    });
}

/// Scrapes the live brokers, with the labels that the chart's PodMonitor gives.
pub fn watch(cluster: &Cluster, rules: &[String]) -> Prometheus {
    let target = |node: &Node| {
        let labels = json!({"namespace": "test", "klamm_cluster": "main", "instance": node.id.to_string()});
        json!({"targets": [node.http_address().to_string()], "labels": labels})
    };
    let targets: Vec<_> = cluster.live_brokers().map(target).collect();
    Prometheus::start(json!([{"job_name": "klamm", "static_configs": targets}]), rules)
}
