//! Figures whose right value a test can know.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::ensure;
use klamm_protocol::record::Codec;
use klamm_protocol::{ErrorCode, Offset};
use klamm_tests::raw::{Acks, Batch, NewTopic, keyed, topic, topic_on};
use klamm_tests::{Cluster, PATIENCE};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::clients::{config, write};
use crate::page::{expect, series_of};
use crate::{A, B};

#[test]
fn requests_are_counted_and_timed_and_so_are_their_errors() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("t", 1, 1).with("max.message.bytes", 200));
    // Each comes by a connection of its own.
    (0..40).for_each(|_| write(&cluster, &partition, 1));
    let mut connection = cluster.connect();
    let refused = connection.produce(&partition, Acks::All, Batch::of(&["x".repeat(300)]).bytes()).unwrap();
    assert_eq!(refused.error_code, ErrorCode::MESSAGE_TOO_LARGE);
    assert_eq!(connection.fetch(&partition, Offset(0)).unwrap().error_code, ErrorCode::NONE);
    assert_eq!(connection.fetch(&partition, Offset(99)).unwrap().error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
    let mut waiting = partition.fetch(Offset(40));
    waiting.max_wait_ms = 300;
    connection.call(18, &waiting).unwrap();
    connection.metadata(&["no", "none"]).unwrap();

    let of_topic = |name| format!(r#"kafka_server_brokertopicmetrics_{name}requests_total{{topic="t"}}"#);
    let errors = |api, error| format!(r#"klamm_request_errors_total{{api="{api}",error="{error}"}}"#);
    let wanted = [
        (r#"klamm_requests_total{api="Produce"}"#, Some(41)),
        (r#"klamm_request_duration_seconds_count{api="Produce"}"#, Some(41)),
        (r#"klamm_request_duration_seconds_count{api="Fetch"}"#, Some(3)),
        (r#"klamm_request_duration_seconds_count{api="CreateTopics"}"#, Some(1)),
        (&errors("Produce", "MESSAGE_TOO_LARGE"), Some(1)),
        (&errors("Fetch", "OFFSET_OUT_OF_RANGE"), Some(1)),
        (&errors("Metadata", "UNKNOWN_TOPIC_OR_PARTITION"), Some(1)),
        (&errors("Produce", "NONE"), None),
        (&of_topic("totalproduce"), Some(41)),
        (&of_topic("failedproduce"), Some(1)),
        (&of_topic("totalfetch"), Some(2)),
        (&of_topic("failedfetch"), Some(1)),
    ];
    expect(&cluster, A, &wanted);
    let series = series_of(cluster.node(A)).unwrap();
    assert!(series[r#"klamm_request_duration_seconds_sum{api="Fetch"}"#] >= 0.3);
    assert!(series[r#"klamm_request_duration_seconds_bucket{api="Fetch",le="0.25"}"#] < 3.0);
}

#[test]
fn a_move_shows_the_bytes_that_it_has_yet_to_copy() {
    let mut cluster = Cluster::with_controllers(1, 2).start();
    let partition = cluster.create_one(topic_on("moved", &[A]));
    (0..5).for_each(|_| write(&cluster, &partition, 10));
    let size = cluster.node(A).stored(&partition).unwrap().len();
    cluster.stop(B);
    cluster.connect().call(1, &partition.reassign(Some(&[A, B]))).unwrap();
    expect(&cluster, A, &[("klamm_move_remaining_bytes", Some(size))]);
    let controller = cluster.active_controller();
    let behind = r#"klamm_broker_replicas_out_of_sync{broker="1"}"#;
    expect(&cluster, controller, &[("klamm_partitions_moving", Some(1)), (behind, Some(0))]);

    cluster.start(B);
    let copied = r#"klamm_topic_replication_bytes_total{topic="moved"}"#;
    expect(&cluster, A, &[("klamm_move_remaining_bytes", Some(0)), (copied, Some(size))]);
    expect(&cluster, controller, &[("klamm_partitions_moving", Some(0))]);
}

#[test]
fn the_compaction_backlog_is_the_finished_segments_until_the_cleaner_runs() {
    let mut cluster =
        Cluster::of(1).set("log.cleaner.enable", false).set("log.cleaner.backoff.ms", 50).start();
    let partition = cluster
        .create_one(topic("table", 1, 1).with("cleanup.policy", "compact").with("segment.bytes", 1 << 20));
    let record = format!("key={}", "x".repeat(600_000));
    (0..3).for_each(|_| _ = cluster.append(&partition, keyed(&[&record], Codec::None)).unwrap());
    let backlog = r#"klamm_topic_compaction_backlog_bytes{topic="table"}"#;
    expect(&cluster, A, &[(backlog, Some(cluster.node(A).stored(&partition).unwrap().len() / 3 * 2))]);
    cluster.stop(A);
    cluster.node(A).set("log.cleaner.enable", true);
    cluster.start(A);
    expect(&cluster, A, &[(backlog, Some(0))]);
}

#[test]
fn an_open_transaction_shows_until_it_ends() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("t", 1, 1));
    write(&cluster, &partition, 4);
    let producer: BaseProducer = config(&cluster).set("transactional.id", "open").create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    producer.send(BaseRecord::<(), _>::to("t").payload("x")).unwrap();
    producer.flush(PATIENCE).unwrap();
    write(&cluster, &partition, 2);
    let wanted = |open, lag, first| {
        [
            ("klamm_open_transactions", Some(open)),
            ("klamm_stable_offset_lag", Some(lag)),
            (r#"kafka_cluster_partition_laststableoffsetlag{topic="t",partition="0"}"#, Some(lag)),
            (r#"klamm_partition_first_unstable_offset{topic="t",partition="0"}"#, first),
        ]
    };
    expect(&cluster, A, &wanted(1, 3, Some(4)));
    producer.commit_transaction(PATIENCE).unwrap();
    expect(&cluster, A, &wanted(0, 0, None));
}

#[test]
fn the_figures_of_the_process_and_its_disk_are_in_their_units() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
    let (before, cluster) = (now(), Cluster::of(1).start());
    let node = cluster.node(A);
    let series = series_of(node).unwrap();
    // The kernel tells the time of its boot in whole seconds.
    assert!((before - 2.0..now() + 2.0).contains(&series["process_start_time_seconds"]), "{series:?}");
    assert!(
        (0.0..(now() - before) * series["process_threads"]).contains(&series["process_cpu_seconds_total"])
    );
    assert!((1e6..1e9).contains(&series["process_resident_memory_bytes"]));
    let disk = rustix::fs::statvfs(node.data()).unwrap();
    assert_eq!(series["klamm_disk_size_bytes"], (disk.f_blocks * disk.f_frsize) as f64);
    let _connections: Vec<_> = (0..100).map(|_| node.connect()).collect();
    cluster.eventually("the connections count", || {
        ensure!(node.metric("kafka_server_socket_server_metrics_connection_count")? == 100.0);
        ensure!((100.0..200.0).contains(&node.metric("process_open_fds")?));
        Ok(())
    });
}
