//! What Prometheus and promtool make of a cluster under load.

use anyhow::ensure;
use klamm_tests::raw::{NewTopic, topic};
use klamm_tests::{Cluster, Prometheus};

use crate::clients::{Load, commit};
use crate::page::watch;

#[test]
#[ignore = "needs Prometheus"]
fn every_query_of_the_brokers_dashboards_gives_data_and_promtool_passes_the_pages() {
    let cluster = Cluster::of(3).start();
    cluster.create(topic("load", 3, 3).with("flush.ms", 1000));
    cluster.create_one(topic("table", 1, 3).with("cleanup.policy", "compact"));
    let _load = Load::start(&cluster, "load");
    let prometheus = watch(&cluster, &[]);
    for dashboard in ["klamm-cluster", "klamm-topics", "klamm-groups"] {
        prometheus.assert_fills(dashboard);
    }
    cluster.live_brokers().for_each(|node| Prometheus::lint(&node.get("/metrics").unwrap().body));
}

#[test]
#[ignore = "needs Prometheus"]
fn any_group_name_reaches_prometheus_unchanged_and_forges_nothing() {
    let names = [
        "a\"} 1\nforged{x=\"",
        "back\\slash\\",
        "\\n",
        "\r\t\0\u{7f}",
        "# HELP x",
        "группа 😀\u{2028}",
        "{{ $x }}",
    ];
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("a.b-c_d", 1, 1));
    names.iter().for_each(|name| commit(&cluster, name, &[(&partition, 0)]));
    let prometheus = watch(&cluster, &[]);
    cluster.eventually("Prometheus has each group", || {
        let found = prometheus.values(r#"kafka_consumergroup_lag{topic="a.b-c_d"}"#, "consumergroup")?;
        ensure!(found == names.map(str::to_owned).into(), "{found:?}");
        Ok(())
    });
    assert!(prometheus.query("forged").unwrap().is_empty());
    Prometheus::lint(&cluster.node(crate::A).get("/metrics").unwrap().body);
}
