//! The operator's figures. It fails only if something does not work, never for a time.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::census::Census;
use crate::load::{Load, TOPIC};
use crate::scenario::{OPERATOR, Scenario, cluster, next_image, scenario_alone};
use crate::shell::eventually;

const TOPICS: usize = 1000;
const READY: &str = "wait --for=condition=Ready --timeout=3m kafkacluster/main";

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

/// The most that was ever resident. The lab's pods are processes of this machine.
fn peak_megabytes(s: &Scenario) -> Result<f64> {
    let id = s
        .operator
        .kubectl(&format!("get pods {OPERATOR} --output jsonpath={{..containerStatuses[0].containerID}}"))?;
    let (_, id) = id.split_once("://").context("the operator has no container")?;
    let mut processes = fs::read_dir("/proc")?.flatten().map(|entry| entry.path());
    let process = processes
        .find(|path| fs::read_to_string(path.join("cgroup")).is_ok_and(|groups| groups.contains(id)));
    let status =
        fs::read_to_string(process.context("the operator does not run on this machine")?.join("status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("no peak is known")?.trim().parse::<f64>()? * 1024.0 / 1e6)
}

#[test]
#[ignore = "needs the lab; run tests/kubernetes --benchmark"]
fn figures() -> Result<()> {
    scenario_alone("benchmark", |s| {
        let start = seconds(|| {
            s.apply(&cluster(json!({"config": null, "rollout": null, "resources": null})))?;
            s.kubectl(READY).map(drop)
        })?;

        let (load, census) = (Load::start(&s.bootstrap(), TOPIC)?, Census::start(s)?);
        let roll = seconds(|| {
            s.patch(json!({"image": next_image()?}))?;
            s.kubectl(READY).map(drop)
        })?;
        ensure!(census.one_at_a_time()?.len() == 3, "not every broker was restarted");
        load.finish()?;

        let topic = |number: usize| {
            json!({
                "apiVersion": "klamm.io/v1alpha1",
                "kind": "KafkaTopic",
                "metadata": {"name": format!("topic-{number}")},
                "spec": {"clusterRef": {"name": "main"}, "partitions": 3, "config": {"retention.ms": 86400000}},
            })
        };
        let list =
            json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..TOPICS).map(topic))});
        let mut applying = 0.0;
        let topics = seconds(|| {
            applying = seconds(|| s.pipe(&list.to_string(), "create --filename -").map(drop))?;
            eventually("every topic to be ready", || {
                let states = s.kubectl(r#"get kafkatopics --output jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}"#)?;
                let ready = states.matches("True").count();
                ensure!(ready == TOPICS, "{ready} are");
                Ok(())
            })
        })?;
        ensure!(s.partitions(&format!("topic-{}", TOPICS - 1))?.iter().all(|it| it.in_sync.len() == 3));

        println!("\n| Measure | Result | Target |\n| --- | --- | --- |");
        println!("| A new three-broker cluster, from `kubectl apply` to Ready | {start:.1} s | 15 s |");
        println!("| Rolling three brokers under load | {roll:.1} s | 60 s |");
        println!(
            "| 1,000 `KafkaTopic`s, from `kubectl create` to Ready | {topics:.1} s, of which kubectl ran {applying:.1} s | 60 s |"
        );
        println!("| The operator's peak resident memory | {:.1} MB | 50 MB |", peak_megabytes(s)?);
        // `kubectl delete --all` would take them one by one, for minutes.
        s.kubectl(&format!("delete --raw /apis/klamm.io/v1alpha1/namespaces/{}/kafkatopics", s.name))
            .map(drop)
    })
}
