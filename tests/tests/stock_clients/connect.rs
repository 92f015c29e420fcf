//! Kafka Connect in distributed mode, with an exactly-once source and a sink.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use anyhow::{Result, ensure};
use klamm_protocol::NodeId;
use klamm_tests::raw::{NewTopic, topic};
use klamm_tests::{Cluster, PATIENCE, Page, Port, Process};
use serde_json::{Value, json};

use crate::program;
use crate::tail::Tail;

#[test]
#[ignore = "needs Java"]
fn records_keep_moving_while_brokers_and_a_worker_are_killed() {
    let mut cluster = Cluster::of(3).start();
    let numbers = cluster.create(topic("numbers", 1, 3).with("min.insync.replicas", 2));
    let mut committed = Tail::new(&cluster, &numbers, "read_committed");
    let mut workers = vec![Worker::start(&cluster), Worker::start(&cluster)];
    for worker in &workers {
        cluster.eventually("the worker has joined", || {
            assert!(!worker.process.has_ended(), "the worker has failed");
            worker.get("/health")
        });
    }
    let source = json!({"connector.class": "NumberSource", "exactly.once.support": "required"});
    let sink = json!({"connector.class": "FileSink", "topics": "numbers"});
    for (name, settings) in [("source", source), ("sink", sink)] {
        cluster.eventually("the connector is created", || workers[0].configure(name, &settings));
    }
    wait_for_progress(&cluster, &workers[0], &mut committed);

    for victim in [0, 1, 2].map(NodeId) {
        cluster.kill(victim);
        wait_for_progress(&cluster, &workers[0], &mut committed);
        cluster.start(victim);
        cluster.wait_until_whole();
    }

    // The other worker fences it, and goes on from the offset in its last committed transaction.
    let status = workers[0].get("/connectors/source/status").unwrap();
    let runs_source = |worker: &Worker| status["tasks"][0]["worker_id"] == worker.port.address().to_string();
    workers.retain(|worker| !runs_source(worker));
    assert_eq!(workers.len(), 1, "{status}");
    wait_for_progress(&cluster, &workers[0], &mut committed);
}

/// Waits until more numbers than were in flight have gone from the source to the sink. The topic
/// must hold each number once and in order. The sink may repeat some.
#[track_caller]
fn wait_for_progress(cluster: &Cluster, worker: &Worker, committed: &mut Tail) {
    let goal = committed.records().len() as u64 + 300;
    cluster.eventually("numbers reach the sink", || {
        for connector in ["source", "sink"] {
            let status = worker.get(&format!("/connectors/{connector}/status"))?;
            assert_ne!(status["tasks"][0]["state"], "FAILED", "{status}");
        }
        let records = committed.records();
        for (expected, (_, number)) in (0..).zip(records) {
            assert_eq!(*number, expected, "the next number in the topic");
        }
        ensure!(records.len() as u64 >= goal, "the topic has {} of {goal}", records.len());
        let sunk = fs::read_to_string(cluster.scratch().join("sunk"))?;
        let sunk: BTreeSet<u64> = sunk.lines().map(str::parse).collect::<Result<_, _>>()?;
        let missing = (0..goal).find(|number| !sunk.contains(number));
        ensure!(missing.is_none(), "the sink lacks {missing:?}");
        Ok(())
    });
}

struct Worker {
    process: Process,
    port: Port,
}

impl Worker {
    fn start(cluster: &Cluster) -> Self {
        let port = Port::reserve();
        let file = format!("worker-{}.properties", port.address().port());
        let settings = [
            &format!("bootstrap.servers={}", cluster.bootstrap()),
            &format!("listeners=http://{}", port.address()),
            "group.id=connect",
            "config.storage.topic=connect-configs",
            "offset.storage.topic=connect-offsets",
            "status.storage.topic=connect-status",
            "key.converter=org.apache.kafka.connect.storage.StringConverter",
            "value.converter=org.apache.kafka.connect.storage.StringConverter",
            "exactly.once.source.support=enabled",
            "consumer.isolation.level=read_committed",
            // The rest only saves time.
            "plugin.discovery=service_load",
            "scheduled.rebalance.max.delay.ms=0",
            "heartbeat.interval.ms=500",
            "consumer.heartbeat.interval.ms=500",
            "consumer.session.timeout.ms=10000",
        ];
        fs::write(cluster.scratch().join(&file), settings.join("\n")).unwrap();
        Self { process: program::start(cluster, "connect", &[&file], Stdio::null()), port }
    }

    fn get(&self, path: &str) -> Result<Value> {
        let page = Page::get(self.port.address(), path)?;
        ensure!(page.status == 200, "{path} gives {page:?}");
        Ok(serde_json::from_str(&page.body)?)
    }

    fn configure(&self, connector: &str, settings: &Value) -> Result<()> {
        let (address, body) = (self.port.address(), settings.to_string());
        let head =
            format!("Host: {address}\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        write!(stream, "PUT /connectors/{connector}/config HTTP/1.0\r\n{head}\r\n\r\n{body}")?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        ensure!(matches!(response.split(' ').nth(1), Some("200" | "201")), "{response}");
        Ok(())
    }
}
