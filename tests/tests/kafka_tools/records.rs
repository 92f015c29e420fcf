//! The Java producer and consumer, through the tools that wrap them.

use std::collections::BTreeMap;
use std::fs;

use anyhow::ensure;
use klamm_protocol::{NodeId, Offset};
use klamm_tests::Cluster;
use klamm_tests::raw::{NewTopic, StoredBatch, topic};
use serde_json::Value;

use crate::tool::{run, run_with_input, start};

#[test]
#[ignore = "needs Java"]
fn the_console_tools_move_records_through_a_group_that_kafka_consumer_groups_manages() {
    let cluster = Cluster::of(3).start();
    let partition = cluster.create_one(topic("lines", 1, 3));
    let consume = |count| {
        let line =
            format!("console-consumer --topic lines --group readers --from-beginning --max-messages {count}");
        let output = run(&cluster, &line);
        output.lines().filter(|line| line.starts_with("line ")).collect::<Vec<_>>().join(",")
    };

    run_with_input(&cluster, "console-producer --topic lines", "line 0\nline 1\nline 2\nline 3\nline 4\n");
    assert_eq!(cluster.end(&partition), Offset(5));
    assert_eq!(consume(3), "line 0,line 1,line 2");

    assert_eq!(run(&cluster, "consumer-groups --list").trim(), "readers");
    let described = run(&cluster, "consumer-groups --describe --group readers");
    let row = described.lines().find(|line| line.starts_with("readers")).unwrap_or_default();
    let columns: Vec<_> = row.split_whitespace().take(6).collect();
    assert_eq!(columns, ["readers", "lines", "0", "3", "5", "2"], "committed, end and lag in {described}");

    run(&cluster, "consumer-groups --group readers --topic lines --reset-offsets --shift-by -1 --execute");
    assert_eq!(consume(3), "line 2,line 3,line 4");
    assert_eq!(cluster.committed("readers", &partition), Offset(5));

    let deleted = run(&cluster, "consumer-groups --delete --group readers");
    assert!(deleted.contains("was successful"), "{deleted}");
    assert_eq!(cluster.committed("readers", &partition), Offset::NONE);
}

/// Java frames snappy and lz4 differently from librdkafka.
#[test]
#[ignore = "needs Java"]
fn every_codec_of_the_java_producer_is_accepted() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("packed", 1, 1));
    let codecs = ["gzip", "snappy", "lz4", "zstd"];
    let lines = |codec| format!("{codec} {}\n", "compressible ".repeat(100)).repeat(50);
    for codec in codecs {
        run_with_input(
            &cluster,
            &format!("console-producer --topic packed --compression-codec {codec}"),
            &lines(codec),
        );
    }

    let stored = cluster.node(cluster.leader(&partition)).stored(&partition).unwrap();
    let mut numbers: Vec<_> = StoredBatch::split(&stored).iter().map(|batch| batch.codec).collect();
    numbers.dedup();
    assert_eq!(numbers, [1, 2, 3, 4]);
    let read =
        run(&cluster, "console-consumer --topic packed --partition 0 --offset earliest --max-messages 200");
    assert!(read.contains(&codecs.map(lines).concat()));
}

#[test]
#[ignore = "needs Java"]
fn the_verifiable_producer_loses_and_doubles_nothing_through_failovers() {
    let mut cluster = Cluster::of(3).start();
    let partition = cluster.create_one(topic("verified", 1, 3).with("min.insync.replicas", 2));
    // The tool turns retries off, and with them idempotence.
    fs::write(cluster.scratch().join("producer.properties"), "enable.idempotence=true\nretries=2147483647\n")
        .unwrap();
    let options = "--topic verified --acks -1 --throughput 1000 --command-config producer.properties";
    let mut producer = start(
        &cluster,
        &format!("verifiable-producer {options} --bootstrap-server {}", cluster.bootstrap()),
        "",
    );
    let wait_for_progress = |cluster: &Cluster| {
        let goal = cluster.end(&partition) + 300;
        cluster.eventually("the producer goes on", || {
            assert!(!producer.has_ended());
            ensure!(cluster.end(&partition) >= goal);
            Ok(())
        });
    };

    for kill_controller in [false, true] {
        wait_for_progress(&cluster);
        let victim = if kill_controller { cluster.active_controller() } else { cluster.leader(&partition) };
        cluster.kill(victim);
        wait_for_progress(&cluster);
        cluster.start(victim);
        cluster.wait_for_isr(&partition, &[0, 1, 2].map(NodeId));
    }
    producer.terminate();
    producer.wait();

    let output = producer.output();
    let events: Vec<Value> = output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let named = |name: &'static str| events.iter().filter(move |event| event["name"] == name);
    // A send that races the tool's own shutdown fails before it leaves.
    let failed = named("producer_send_error").find(|event| !event["message"].to_string().contains("close"));
    assert_eq!(failed, None);
    let acknowledged: BTreeMap<_, _> = named("producer_send_success")
        .map(|event| (event["offset"].as_u64().unwrap(), event["value"].as_str().unwrap()))
        .collect();
    let values = cluster.values(&partition);
    assert!(acknowledged.len() >= 1200);
    assert!(
        acknowledged == (0..).zip(values.iter().map(String::as_str)).collect(),
        "stored is not what was acknowledged"
    );
    assert!(values.iter().enumerate().all(|(offset, value)| *value == offset.to_string()), "out of order");
}
