//! Records go through the cluster, and survive what is done to it.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::install::{
    BOOTSTRAP, EXAMPLE, await_condition, await_healthy, get, kill_broker, kubectl, patch, status,
};
use crate::load::{self, Load};
use crate::shell::{KCAT, eventually, pipe, run};

const KAFKA: &str = "tests/apache-kafka/apache-kafka";

fn orders(numbers: Range<usize>) -> String {
    numbers.map(|number| format!("order-{number:04}\n")).collect()
}

/// Kafka's tools can exit with 0 after a failure, so it is their output that counts.
fn expect_orders(output: &str, numbers: Range<usize>) -> Result<()> {
    let mut lines: Vec<_> = output.lines().filter(|line| line.starts_with("order-")).collect();
    lines.sort_unstable();
    ensure!(
        lines.iter().copied().eq(orders(numbers.clone()).lines()),
        "wanted orders {numbers:?}, got:\n{output}"
    );
    Ok(())
}

fn consume_as_group(numbers: Range<usize>) -> Result<()> {
    let output = run(&format!(
        "{KAFKA} console-consumer --bootstrap-server {BOOTSTRAP} --topic orders --group billing \
         --from-beginning --max-messages {} --timeout-ms 90000",
        numbers.len()
    ))?;
    expect_orders(&output, numbers)
}

fn produce_with_kcat(numbers: Range<usize>) -> Result<()> {
    pipe(&orders(numbers), &format!("{KCAT} -P -b {BOOTSTRAP} -t orders -X enable.idempotence=true"))
        .map(drop)
}

fn read_with_kcat() -> Result<String> {
    run(&format!("{KCAT} -C -b {BOOTSTRAP} -t orders -o beginning -e -q"))
}

/// DNS and the Service's rules follow readiness a moment later.
fn metadata(topic: &str) -> Result<Value> {
    let output =
        eventually("the bootstrap Service", || run(&format!("kcat -L -J -b {BOOTSTRAP} -t {topic}")))?;
    Ok(serde_json::from_str::<Value>(&output)?["topics"][0].take())
}

pub fn the_example_becomes_ready() -> Result<()> {
    kubectl(&format!("apply --filename {EXAMPLE}"))?;
    kubectl("wait --for=condition=Ready kafkacluster/main --timeout=3m").map(drop)
}

pub fn the_declared_topic_has_three_replicas_in_sync() -> Result<()> {
    metadata("orders")?;
    let output = run(&format!("{KAFKA} topics --bootstrap-server {BOOTSTRAP} --describe --topic orders"))?;
    let in_sync = output.split('\t').filter_map(|field| field.strip_prefix("Isr: "));
    ensure!(in_sync.map(|ids| ids.split(',').count()).eq([3; 6]), "{output}");
    let id = status()?["topics"][0]["topicId"].take();
    ensure!(output.contains(id.as_str().context("the status has no topic id")?), "{output}");
    ensure!(output.contains("min.insync.replicas=2"), "{output}");
    Ok(())
}

pub fn stock_clients_move_records() -> Result<()> {
    pipe(
        &orders(0..100),
        &format!("{KAFKA} console-producer --bootstrap-server {BOOTSTRAP} --topic orders"),
    )?;
    produce_with_kcat(100..200)?;
    expect_orders(&read_with_kcat()?, 0..200)?;
    consume_as_group(0..200)
}

/// Returns how many records the load wrote.
pub fn killed_brokers_lose_and_duplicate_nothing() -> Result<usize> {
    let mut topics = get("kafkacluster/main")?["spec"]["topics"].take();
    let ledger =
        json!({"name": load::TOPIC, "partitions": load::PARTITIONS, "config": {"segment.bytes": 1048576}});
    topics.as_array_mut().context("the example has no topics")?.push(ledger);
    patch(json!({"topics": topics}), "")?;
    await_condition("Ready", "Serving")?;

    let controller = || status()?["activeController"].as_i64().context("no controller is active");
    // Not the active controller, so that the two kills are different failures.
    let partition_leader = || {
        let (controller, topic) = (controller()?, metadata(load::TOPIC)?);
        let mut leaders =
            topic["partitions"].as_array().into_iter().flatten().filter_map(|p| p["leader"].as_i64());
        leaders
            .find(|leader| *leader >= 0 && *leader != controller)
            .with_context(|| format!("no leader in {topic}"))
    };
    let load = Load::start()?;
    load.await_progress()?;
    for victim in [&partition_leader as &dyn Fn() -> Result<i64>, &controller] {
        kill_broker(eventually("a broker to kill", victim)?)?;
        load.await_progress()?;
        await_healthy()?;
    }
    load.await_progress()?;
    let sent = load.finish()?;
    load::audit(sent)?;
    Ok(sent)
}

pub fn restarting_every_broker_keeps_everything(sent: usize) -> Result<()> {
    let before = status()?;
    kubectl("delete pods --selector klamm.io/cluster=main")?;
    await_healthy()?;
    nothing_is_lost(&before, sent, 200)
}

pub fn a_recreated_resource_finds_its_data(sent: usize) -> Result<()> {
    let before = status()?;
    kubectl("delete kafkacluster main --cascade=foreground")?;
    let left =
        kubectl("get pods,statefulsets,services,configmaps,pdb --selector klamm.io/cluster --output name")?;
    ensure!(left.is_empty(), "these outlived their cluster: {left}");
    the_example_becomes_ready()?;
    nothing_is_lost(&before, sent, 210)
}

fn nothing_is_lost(before: &Value, sent: usize, consumed: usize) -> Result<()> {
    let after = status()?;
    ensure!(
        after["clusterId"].is_string() && after["clusterId"] == before["clusterId"],
        "{before} became {after}"
    );
    ensure!(after["topics"][0] == before["topics"][0], "{before} became {after}");
    metadata("orders")?;
    load::audit(sent)?;
    expect_orders(&read_with_kcat()?, 0..consumed)?;
    // Without its committed offsets, the group would start again from the first order.
    produce_with_kcat(consumed..consumed + 10)?;
    consume_as_group(consumed..consumed + 10)
}
