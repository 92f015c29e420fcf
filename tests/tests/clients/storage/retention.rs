//! Deleting a log's beginning: by time, by size and on request.

use anyhow::ensure;
use klamm_protocol::messages::delete_records::DeleteRecordsRequest;
use klamm_protocol::{ErrorCode, NodeId, Offset, Timestamp};
use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, EARLIEST, NewTopic, Partition, StoredBatch, topic, topic_on};

use crate::librdkafka::numbered;
use crate::{A, B, C};

const CHECK_INTERVAL: &str = "log.retention.check.interval.ms";

fn start(cluster: &Cluster, partition: &Partition) -> i64 {
    cluster.connect_to_leader(partition).list_offset(partition, EARLIEST).unwrap().offset.0
}

fn delete(cluster: &Cluster, partition: &Partition, offset: i64) -> Result<Offset, ErrorCode> {
    cluster.connect_to_leader(partition).delete_records(2, &partition.delete_records(Offset(offset))).unwrap()
}

fn wait_for_batches(cluster: &Cluster, partition: &Partition, nodes: &[NodeId], offsets: &[i64]) {
    cluster.eventually(&format!("the files hold the batches at {offsets:?}"), || {
        for &node in nodes {
            let stored = StoredBatch::split(&cluster.node(node).stored(partition)?);
            let stored: Vec<_> = stored.iter().map(|batch| batch.base_offset.0).collect();
            ensure!(stored == offsets, "node {node} has {stored:?}");
        }
        Ok(())
    });
}

#[test]
fn old_segments_go_on_every_replica_and_the_next_offset_outlives_the_last() {
    let mut cluster =
        Cluster::with_controllers(1, 2).set(CHECK_INTERVAL, 20).set("log.retention.hours", 1).start();
    let partition =
        cluster.create_one(topic_on("aging", &[A, B]).with("segment.ms", 60_000).with("retention.ms", -1));
    for time in [1000, 100_000] {
        cluster.append(&partition, Batch::of(&["old"]).at(&[time]).bytes()).unwrap();
    }
    cluster.append(&partition, Batch::of(&["new"]).bytes()).unwrap();
    cluster.configure(&partition, "retention.ms", 3_600_000);
    wait_for_batches(&cluster, &partition, &[A, B], &[2]);
    assert_eq!(start(&cluster, &partition), 2);
    let refused = cluster.connect_to_leader(&partition).fetch(&partition, Offset(1)).unwrap();
    assert_eq!(refused.error_code, ErrorCode::OFFSET_OUT_OF_RANGE);

    cluster.configure(&partition, "retention.ms", 1);
    wait_for_batches(&cluster, &partition, &[A, B], &[]);
    cluster.kill_all();
    cluster.start_all();
    assert_eq!(start(&cluster, &partition), 3);
    assert_eq!(cluster.append(&partition, Batch::of(&["next"]).bytes()), Ok(Offset(3)));

    let by_default = cluster.create_one(topic_on("by-default", &[A]));
    cluster.append(&by_default, Batch::of(&["old"]).at(&[1000]).bytes()).unwrap();
    wait_for_batches(&cluster, &by_default, &[A], &[]);
}

#[test]
fn a_log_keeps_at_least_its_retention_bytes_unless_it_is_only_compacted() {
    let cluster = Cluster::of(1).set(CHECK_INTERVAL, 20).set("log.retention.bytes", 2500).start();
    let sized = |name| topic(name, 1, 1).with("internal.segment.bytes", 1500);
    let compacted = cluster.create_one(sized("compacted").with("cleanup.policy", "compact"));
    let partition = cluster.create_one(sized("sized"));
    for key in 0..8 {
        let batch = klamm_tests::raw::keyed(&[format!("{key}={}", "x".repeat(1000))], Default::default());
        [&compacted, &partition].into_iter().for_each(|log| _ = cluster.append(log, batch.clone()).unwrap());
    }
    wait_for_batches(&cluster, &partition, &[A], &[5, 6, 7]);
    assert_eq!([&partition, &compacted].map(|log| start(&cluster, log)), [5, 0]);
    assert_eq!(delete(&cluster, &compacted, 1), Err(ErrorCode::POLICY_VIOLATION));
    cluster.configure(&compacted, "cleanup.policy", "compact,delete");
    wait_for_batches(&cluster, &compacted, &[A], &[5, 6, 7]);
}

#[test]
fn deleted_records_stay_deleted_through_failovers_and_on_a_replica_that_starts_inside_a_batch() {
    // A reply that waited for a long poll to end would time out.
    let mut cluster = Cluster::with_controllers(1, 3)
        .set("replica.fetch.wait.max.ms", 100_000)
        .set("replica.lag.time.max.ms", 100_000)
        .start();
    let partition = cluster.create_one(topic_on("trimmed", &[A, B, C]));
    cluster.stop(C);
    for _ in 0..2 {
        cluster.append(&partition, Batch::of(&numbered("record", 5)).bytes()).unwrap();
    }
    assert_eq!(
        [11, -2].map(|offset| delete(&cluster, &partition, offset)),
        [Err(ErrorCode::OFFSET_OUT_OF_RANGE); 2]
    );
    assert_eq!([7, 3].map(|offset| delete(&cluster, &partition, offset)), [Ok(Offset(7)); 2]);

    cluster.kill(A);
    assert_eq!((cluster.leader(&partition), start(&cluster, &partition)), (B, 7));
    cluster.start(C);
    cluster.wait_for_isr(&partition, &[B, C]);
    cluster.kill(B);
    assert_eq!((cluster.leader(&partition), start(&cluster, &partition)), (C, 7));
    let mut connection = cluster.connect_to_leader(&partition);
    assert_eq!(connection.fetch(&partition, Offset(6)).unwrap().error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
    let fetched = connection.fetch(&partition, Offset(7)).unwrap().records.into_bytes();
    assert_eq!(StoredBatch::split(&fetched)[0].values(), numbered("record", 5));
    assert_eq!(connection.list_offset(&partition, Timestamp(0)).unwrap().offset, Offset(7));

    cluster.start_all();
    cluster.wait_for_isr(&partition, &[A, B, C]);
    assert_eq!(delete(&cluster, &partition, -1), Ok(Offset(10)));
    wait_for_batches(&cluster, &partition, &[A, B, C], &[]);
}

#[test]
fn delete_records_waits_for_a_live_replica() {
    let mut cluster = Cluster::with_controllers(1, 2).set("broker.session.timeout.ms", 100_000).start();
    let partition = cluster.create_one(topic_on("awaited", &[A, B]));
    cluster.append(&partition, Batch::of(&["a", "b"]).bytes()).unwrap();
    cluster.pause(B);
    let hasty = DeleteRecordsRequest { timeout_ms: 100, ..partition.delete_records(Offset(1)) };
    assert_eq!(
        cluster.node(A).connect().delete_records(2, &hasty).unwrap(),
        Err(ErrorCode::REQUEST_TIMED_OUT)
    );
    cluster.resume(B);
    assert_eq!(delete(&cluster, &partition, 1), Ok(Offset(1)));
    assert_eq!(
        cluster.node(B).connect().delete_records(2, &hasty).unwrap(),
        Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)
    );
}
