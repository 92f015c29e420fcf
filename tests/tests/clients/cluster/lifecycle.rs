//! A node as its operator meets it: probes, metrics, its data folder, and `klamm dev`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, ensure};
use klamm_protocol::{ErrorCode, Offset};
use klamm_tests::raw::{Batch, Connection, topic};
use klamm_tests::{Cluster, Port, Process, Program, eventually};
use rdkafka::producer::BaseRecord;

use crate::librdkafka::{Writer, consumer, text};
use crate::subscriber::Subscriber;
use crate::{A, B, C};

#[test]
fn a_node_at_rest_holds_little_memory() {
    let mebibytes = Cluster::of(1).start().node(A).private_memory();
    assert!(mebibytes < 20, "it holds {mebibytes} MiB");
}

#[test]
fn a_second_process_on_the_same_folder_is_refused_and_told_why() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("mine", 1, 1));
    let node = cluster.node(A);
    let ports: [Port; 4] = std::array::from_fn(|_| Port::reserve());
    let [client, replication, controller, http] = ports.each_ref().map(Port::address);
    let mut on_other_ports = node.command();
    for setting in [
        format!("listeners=CLIENT://{client},REPLICATION://{replication},CONTROLLER://{controller}"),
        format!("http.listener={http}"),
    ] {
        on_other_ports.arg("--override").arg(setting);
    }

    for (name, mut command) in [("same-ports", node.command()), ("other-ports", on_other_ports)] {
        let mut second = Process::start(&mut command, &cluster.scratch().join(name));
        assert_eq!(second.wait().code(), Some(1));
        let output = second.output();
        let message = output.lines().last().unwrap_or_default();
        assert!(
            message.contains(node.data().to_str().unwrap()) && message.contains("another process"),
            "{message}"
        );
    }
    assert_eq!(cluster.append(&partition, Batch::of(&["unharmed"]).bytes()), Ok(Offset(0)));
}

#[test]
fn a_node_is_live_at_once_and_ready_only_with_its_cluster() {
    let mut cluster = Cluster::of(3).prepare();
    cluster.launch(A);
    cluster.eventually("the lone node is live", || {
        ensure!(cluster.node(A).get("/livez")?.status == 200);
        Ok(())
    });
    assert_eq!(cluster.node(A).get("/readyz").unwrap().status, 503);
    assert_eq!(cluster.node(A).get("/elsewhere").unwrap().status, 404);

    cluster.start_all();
    let created = cluster.node(A).connect().create_topic(topic("at-once", 1, 3)).unwrap();
    assert_eq!(created.error_code, ErrorCode::NONE, "a ready cluster takes a topic");

    // Its partitions may still be served, so Kubernetes must not take it out of its Service.
    cluster.kill(B);
    cluster.kill(C);
    cluster.eventually("the node has no controller", || {
        ensure!(cluster.node(A).metric("kafka_controller_kafkacontroller_activecontrollercount")? == 0.0);
        Ok(())
    });
    for probe in ["/livez", "/readyz"] {
        assert_eq!(cluster.node(A).get(probe).unwrap().status, 200, "{probe}");
    }
    cluster.stop(A);
}

#[test]
fn a_node_that_still_waits_for_its_quorum_stops_when_asked() {
    let mut cluster = Cluster::of(3).prepare();
    cluster.launch(A);
    cluster.eventually("the node is live", || cluster.node(A).get("/livez"));
    cluster.stop(A);
    cluster.start_all();
}

#[test]
fn metrics_are_well_formed_and_show_a_missing_replica() {
    let mut cluster = Cluster::with_controllers(1, 2).start();
    let partitions = cluster.create(topic("watched", 2, 2));
    cluster.append(&partitions[0], Batch::of(&["counted"]).bytes()).unwrap();

    for id in [A, cluster.active_controller()] {
        let page = cluster.node(id).get("/metrics").unwrap();
        assert_eq!(page.status, 200);
        let typed: Vec<_> =
            page.body.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()).collect();
        let mut seen = BTreeSet::new();
        for line in page.body.lines().filter(|line| !line.starts_with('#')) {
            let (series, value) = line.rsplit_once(' ').unwrap();
            assert!(value.parse::<f64>().is_ok() && seen.insert(series), "{line}");
            assert!(typed.iter().any(|name| series.starts_with(name)), "{series} has no type");
        }
        assert!(!seen.is_empty());
    }

    const UNDER_REPLICATED: &str = "kafka_server_replicamanager_underreplicatedpartitions";
    assert_eq!(cluster.node(A).metric(UNDER_REPLICATED).unwrap(), 0.0);
    cluster.stop(B);
    cluster.eventually("both partitions count as under-replicated", || {
        ensure!(cluster.node(A).metric(UNDER_REPLICATED)? == 2.0);
        Ok(())
    });
}

#[test]
fn a_topics_traffic_is_counted_for_as_long_as_the_topic_exists() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("counted", 1, 1));
    let batch = Batch::of(&["a", "b", "c"]).bytes();
    cluster.append(&partition, batch.clone()).unwrap();
    for _ in 0..2 {
        cluster.values(&partition);
    }

    let counter = |name| {
        cluster.node(A).metric(&format!("kafka_server_brokertopicmetrics_{name}_total{{topic=\"counted\"}}"))
    };
    cluster.eventually("the traffic is counted", || {
        let counted = [counter("messagesin")?, counter("bytesin")?, counter("bytesout")?];
        ensure!(counted.map(|count| count as usize) == [3, batch.len(), 2 * batch.len()], "{counted:?}");
        Ok(())
    });

    assert_eq!(cluster.connect().delete_topic("counted").unwrap(), ErrorCode::NONE);
    cluster.eventually("the series are gone", || {
        ensure!(!cluster.node(A).get("/metrics")?.body.contains("\"counted\""));
        Ok(())
    });
}

/// `klamm dev` on free ports, since the user's own may be running. Returns its bootstrap servers.
fn start_dev(folder: &Path, nodes: usize, run: usize) -> (Process, String) {
    let mut command = Command::new(Program::Klamm.path());
    command.args(["dev", "--port", "0", "--nodes", &nodes.to_string(), "--data"]).arg(folder.join("data"));
    let process = Process::start(&mut command, &folder.join(format!("output-{run}")));
    const LABEL: &str = "Bootstrap servers: ";
    process.wait_for_output(LABEL);
    let bootstrap = eventually("the line is whole", || {
        Ok(process
            .output()
            .split_once(LABEL)
            .and_then(|(_, rest)| rest.split_once('\n'))
            .context("not yet")?
            .0
            .to_owned())
    });
    (process, bootstrap)
}

fn dev_keeps_its_data(nodes: usize) {
    let folder = tempfile::tempdir().unwrap();
    let values = ["before a stop", "before a kill", "last"];
    for (run, value) in values.iter().enumerate() {
        let (mut process, bootstrap) = start_dev(folder.path(), nodes, run);
        let first = bootstrap.split(',').next().unwrap().parse().unwrap();
        let mut connection = Connection::open(first).unwrap();
        eventually("the first node lists them all", || {
            ensure!(connection.metadata(&[])?.brokers.len() == nodes);
            Ok(())
        });

        let writer = Writer::new(&bootstrap, &[("enable.idempotence", "true")]);
        writer.send(BaseRecord::to("diary").partition(0).payload(value.as_bytes()));
        writer.flush();
        // A new group each time, which also needs an offsets topic that fits this many nodes.
        let reader = Subscriber::new(consumer(&bootstrap, &format!("run-{run}"), &[]), &["diary"]);
        for expected in &values[..=run] {
            let record = eventually("a record arrives", || {
                Ok(reader.poll(Duration::from_millis(100)).context("nothing")??)
            });
            assert_eq!(text(&record), *expected);
        }
        drop((reader, writer));

        if run == 0 {
            process.terminate();
            assert!(process.wait().success());
        }
    }
}

#[test]
fn klamm_dev_keeps_its_data_with_one_node() {
    dev_keeps_its_data(1);
}

#[test]
fn klamm_dev_keeps_its_data_with_three_nodes() {
    dev_keeps_its_data(3);
}
