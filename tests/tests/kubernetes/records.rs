//! Records go through the cluster, and survive what is done to it.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::install::{BOOTSTRAP, EXAMPLE, HOME, kill_broker};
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

pub fn the_example_becomes_ready() -> Result<()> {
    HOME.kubectl(&format!("apply --filename {EXAMPLE}"))?;
    HOME.kubectl("wait --for=condition=Ready kafkacluster/main --timeout=3m").map(drop)
}

pub fn the_declared_topic_has_three_replicas_in_sync() -> Result<()> {
    HOME.partitions("orders")?;
    let output = run(&format!("{KAFKA} topics --bootstrap-server {BOOTSTRAP} --describe --topic orders"))?;
    let in_sync = output.split('\t').filter_map(|field| field.strip_prefix("Isr: "));
    ensure!(in_sync.map(|ids| ids.split(',').count()).eq([3; 6]), "{output}");
    let id = HOME.status()?["topics"][0]["topicId"].take();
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
    let mut topics = HOME.get("kafkacluster/main")?["spec"]["topics"].take();
    let ledger =
        json!({"name": load::TOPIC, "partitions": load::PARTITIONS, "config": {"segment.bytes": 1048576}});
    topics.as_array_mut().context("the example has no topics")?.push(ledger);
    HOME.patch(json!({"topics": topics}))?;
    HOME.await_condition("Ready", "Serving")?;

    let controller = || HOME.status()?["activeController"].as_i64().context("no controller is active");
    // Not the active controller, so that the two kills are different failures.
    let partition_leader = || {
        let (controller, topic) = (controller()?, HOME.partitions(load::TOPIC)?);
        topic
            .iter()
            .map(|partition| partition.leader)
            .find(|leader| *leader >= 0 && *leader != controller)
            .with_context(|| format!("no leader in {topic:?}"))
    };
    let load = Load::start(BOOTSTRAP, load::TOPIC)?;
    for victim in [&partition_leader as &dyn Fn() -> Result<i64>, &controller] {
        kill_broker(eventually("a broker to kill", victim)?)?;
        load.await_progress()?;
        HOME.await_healthy()?;
    }
    load.finish()
}

pub fn restarting_every_broker_keeps_everything(sent: usize) -> Result<()> {
    let before = HOME.status()?;
    HOME.kubectl("delete pods --selector klamm.io/cluster=main")?;
    HOME.await_healthy()?;
    nothing_is_lost(&before, sent, 200)
}

pub fn a_recreated_resource_finds_its_data(sent: usize) -> Result<()> {
    let before = HOME.status()?;
    HOME.kubectl("delete kafkacluster main --cascade=foreground")?;
    let left = HOME
        .kubectl("get pods,statefulsets,services,configmaps,pdb --selector klamm.io/cluster --output name")?;
    ensure!(left.is_empty(), "these outlived their cluster: {left}");
    the_example_becomes_ready()?;
    nothing_is_lost(&before, sent, 210)
}

fn nothing_is_lost(before: &Value, sent: usize, consumed: usize) -> Result<()> {
    let after = HOME.status()?;
    ensure!(
        after["clusterId"].is_string() && after["clusterId"] == before["clusterId"],
        "{before} became {after}"
    );
    ensure!(after["topics"][0] == before["topics"][0], "{before} became {after}");
    HOME.partitions("orders")?;
    load::audit(BOOTSTRAP, load::TOPIC, sent)?;
    expect_orders(&read_with_kcat()?, 0..consumed)?;
    // Without its committed offsets, the group would start again from the first order.
    produce_with_kcat(consumed..consumed + 10)?;
    consume_as_group(consumed..consumed + 10)
}
