//! The shipped rules, evaluated by Prometheus on a real cluster.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use klamm_tests::raw::{NewTopic, topic, topic_on};
use klamm_tests::{Cluster, Prometheus};

use crate::clients::Load;
use crate::page::watch;
use crate::{A, B, C};

const FILES: [&str; 3] = ["cluster.yaml", "consumers.yaml", "operator.yaml"];
/// The test machine's disk is as full as it is.
const FIRING: &str = r#"ALERTS{alertstate="firing", alertname!~"KlammDisk.*"}"#;

fn rules(file: &str) -> String {
    Prometheus::shipped(&format!("alerts/{file}"))
}

/// Each minute becomes a second.
fn hastened(rules: &str) -> String {
    let before = std::iter::once(' ').chain(rules.chars());
    let swap = |(before, unit): (char, char)| if before.is_ascii_digit() && unit == 'm' { 's' } else { unit };
    before.zip(rules.chars()).map(swap).collect()
}

#[track_caller]
fn expect_names(cluster: &Cluster, prometheus: &Prometheus, query: &str, wanted: &[&str]) {
    cluster.eventually(&format!("{query} gives {wanted:?}"), || {
        let found = prometheus.values(query, "alertname")?;
        ensure!(found.iter().eq(BTreeSet::from_iter(wanted)), "it gives {found:?}");
        Ok(())
    });
}

#[test]
#[ignore = "needs Prometheus"]
fn promtool_passes_the_unit_tests_of_the_rules() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("alerts");
    let output =
        Command::new("promtool").args(["test", "rules"]).args(FILES).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn each_alert_has_a_unit_test_and_links_to_its_entry_in_the_runbook() {
    let read = |path: &str| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    let mut names = BTreeSet::new();
    for file in FILES {
        let (rules, tests) = (rules(file), read(&format!("alerts/{file}")));
        for alert in rules.split("- alert: ").skip(1) {
            let name = alert.lines().next().unwrap();
            assert!(
                alert.contains(&format!("docs/runbook.md#{}\n", name.to_lowercase())),
                "{name} has no link"
            );
            assert!(tests.contains(&format!("alertname=\"{name}\"")), "{name} has no test");
            names.insert(name.to_owned());
        }
    }
    let runbook = read("../docs/runbook.md");
    assert_eq!(
        names,
        runbook.lines().filter_map(|line| line.strip_prefix("### ")).map(str::to_owned).collect()
    );
}

#[test]
#[ignore = "needs Prometheus"]
fn a_stalled_consumer_and_stopped_brokers_fire_their_alerts_and_no_others() {
    let mut cluster = Cluster::of(3).start();
    cluster.create(topic("load", 3, 3).with("min.insync.replicas", 2));
    cluster.create_one(topic_on("lonely", &[C]));
    cluster.create_one(topic_on("strict", &[A, B, C]).with("min.insync.replicas", 3));
    let load = Load::start(&cluster, "load");
    let prometheus = watch(&cluster, &[hastened(&rules(FILES[0])), hastened(&rules(FILES[1]))]);
    cluster.eventually("the group commits", || {
        ensure!(!prometheus.query("changes(klamm:consumergroup_offset:max[1m]) > 0")?.is_empty());
        Ok(())
    });

    load.stall(true);
    expect_names(&cluster, &prometheus, FIRING, &["KlammConsumerGroupStalled"]);
    assert!(prometheus.values(FIRING, "consumergroup").unwrap().iter().all(|group| group == "readers"));
    load.stall(false);
    expect_names(&cluster, &prometheus, FIRING, &[]);
    drop(load);

    cluster.stop(C);
    let of_c = ["KlammNodeDown", "KlammReplicasOutOfSync"];
    let of_partitions = ["KlammPartitionsOffline", "KlammPartitionsUnderMinIsr"];
    expect_names(&cluster, &prometheus, FIRING, &[of_c, of_partitions].concat());
    expect_names(
        &cluster,
        &prometheus,
        r#"ALERTS{instance="2", alertname!~"KlammDisk.*"} or ALERTS{broker="2"}"#,
        &of_c,
    );

    // With the quorum goes the one who counts offline partitions.
    cluster.stop(B);
    expect_names(
        &cluster,
        &prometheus,
        &format!(r#"{FIRING} unless ALERTS{{alertname=~".*MinIsr"}}"#),
        &["KlammNoActiveController", "KlammNodeDown"],
    );
    cluster.start_all();
    expect_names(&cluster, &prometheus, FIRING, &[]);
}

#[test]
#[ignore = "needs Prometheus"]
fn a_roll_under_load_starts_only_the_waits_that_are_meant_for_it() {
    let mut cluster = Cluster::of(3).set("min.insync.replicas", 2).start();
    cluster.create(topic("load", 3, 3));
    cluster.coordinator("readers");
    let _load = Load::start(&cluster, "load");
    let prometheus = watch(&cluster, &[rules(FILES[0]), rules(FILES[1])]);
    for node in [A, B, C] {
        cluster.stop(node);
        let noticed =
            format!(r#"ALERTS{{instance="{node}", alertname="KlammNodeDown"}} or ALERTS{{broker="{node}"}}"#);
        expect_names(&cluster, &prometheus, &noticed, &["KlammNodeDown", "KlammReplicasOutOfSync"]);
        cluster.start(node);
        expect_names(&cluster, &prometheus, &noticed, &[]);
    }
    expect_names(&cluster, &prometheus, &format!("count_over_time({FIRING}[1h])"), &[]);
    let even_pending = r#"count_over_time(ALERTS{alertname=~"KlammPartitions.*|KlammUnclean.*"}[1h])"#;
    expect_names(&cluster, &prometheus, even_pending, &[]);
}
