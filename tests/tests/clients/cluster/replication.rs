//! The in-sync set, the high watermark, and followers that must catch up or cut back.

use anyhow::ensure;
use bytes::Bytes;
use klamm_protocol::{ErrorCode, NodeId, Offset};
use klamm_tests::raw::{Acks, Batch, NewTopic, Partition, StoredBatch, topic_on};
use klamm_tests::{Cluster, ClusterBuilder, PATIENCE};

use crate::records::fetch::{long_poll, values_in};
use crate::{A, B, C};

const FOLLOWER_FETCH_BYTES: usize = 10_000;

/// The controller will not notice a paused broker.
fn never_fenced(brokers: i32) -> ClusterBuilder {
    Cluster::with_controllers(1, brokers).set("broker.session.timeout.ms", 10 * PATIENCE.as_millis())
}

/// A partition that A leads and B follows, for [`strand_on_leader`].
pub fn start_for_divergence() -> (Cluster, Partition) {
    let cluster = Cluster::with_controllers(1, 2)
        .set("broker.session.timeout.ms", 9000)
        .set("replica.fetch.max.bytes", FOLLOWER_FETCH_BYTES)
        .start();
    let partition = cluster.create_one(topic_on("forked", &[A, B]));
    (cluster, partition)
}

/// Leaves A dead with a batch that nobody else has, and B the leader.
pub fn strand_on_leader(cluster: &mut Cluster, partition: &Partition, stranded: Bytes) {
    cluster.pause(B);
    // B's last fetch may still be answered. This fills that answer, and may or may not survive.
    let filler = Batch::of(&["-".repeat(FOLLOWER_FETCH_BYTES)]).bytes();
    for batch in [filler, stranded] {
        let answer = cluster.node(A).connect().produce(partition, Acks::Leader, batch).unwrap();
        assert_eq!(answer.error_code, ErrorCode::NONE);
    }
    cluster.kill(A);
    cluster.resume(B);
    assert_eq!(cluster.leader(partition), B);
}

#[test]
fn a_diverged_old_leader_truncates_until_the_replicas_are_equal() {
    let (mut cluster, partition) = start_for_divergence();
    cluster.append(&partition, Batch::of(&["agreed"]).bytes()).unwrap();
    strand_on_leader(&mut cluster, &partition, Batch::of(&["stranded"]).bytes());
    let holds_stranded = |cluster: &Cluster| {
        let batches = StoredBatch::split(&cluster.node(A).stored(&partition).unwrap());
        batches.iter().any(|batch| batch.values() == ["stranded"])
    };
    assert!(holds_stranded(&cluster));

    // B's log grows past A's, so only the epochs show that they differ.
    for value in ["new-0", "new-1", "new-2"] {
        cluster.append(&partition, Batch::of(&[value]).bytes()).unwrap();
    }
    let committed = cluster.values(&partition);
    cluster.start(A);
    cluster.wait_for_equal_replicas(&partition);
    assert!(!holds_stranded(&cluster));

    cluster.stop(B);
    assert_eq!(cluster.values(&partition), committed);
}

#[test]
fn a_write_is_neither_acknowledged_nor_visible_until_every_in_sync_replica_has_it() {
    let mut cluster = never_fenced(2).start();
    let partition = cluster.create_one(topic_on("held", &[A, B]));
    cluster.pause(B);

    let mut consumer = cluster.node(A).connect();
    let poll = consumer.send(18, &long_poll(&partition, Offset(0))).unwrap();
    let mut producer = cluster.node(A).connect();
    let mut impatient = partition.produce(Acks::All, Batch::of(&["timed out"]).bytes());
    impatient.timeout_ms = 100;
    let answer = &producer.call(13, &impatient).unwrap().responses[0].partition_responses[0];
    assert_eq!(answer.error_code, ErrorCode::REQUEST_TIMED_OUT);
    let write = producer.send(13, &partition.produce(Acks::All, Batch::of(&["waited"]).bytes())).unwrap();
    cluster.eventually("the leader has both batches", || {
        ensure!(StoredBatch::split(&cluster.node(A).stored(&partition)?).len() == 2);
        Ok(())
    });

    let ahead = cluster.node(A).connect().fetch(&partition, Offset(1)).unwrap();
    assert_eq!((ahead.error_code, ahead.high_watermark), (ErrorCode::NONE, Offset(0)));
    assert!(ahead.records.into_bytes().is_empty());
    assert!(producer.is_silent().unwrap() && consumer.is_silent().unwrap());

    cluster.resume(B);
    let answer = &producer.receive(write).unwrap().responses[0].partition_responses[0];
    assert_eq!((answer.error_code, answer.base_offset), (ErrorCode::NONE, Offset(1)));
    assert_eq!(values_in(&consumer.receive(poll).unwrap())[0], "timed out");
}

#[test]
fn the_leader_drops_a_stuck_follower_and_takes_it_back_once_it_has_caught_up() {
    let mut cluster = never_fenced(3).set("replica.lag.time.max.ms", 2000).start();
    let partition = cluster.create_one(topic_on("lagging", &[A, B, C]).with("min.insync.replicas", 2));
    let epoch = cluster.state(&partition).unwrap().leader_epoch;

    cluster.pause(C);
    assert_eq!(cluster.append(&partition, Batch::of(&["without C"]).bytes()), Ok(Offset(0)));
    cluster.wait_for_isr(&partition, &[A, B]);
    cluster.append(&partition, Batch::of(&["still without C"]).bytes()).unwrap();

    cluster.resume(C);
    let state = cluster.wait_for_isr(&partition, &[A, B, C]);
    assert_eq!(cluster.node(C).stored(&partition).unwrap(), cluster.node(A).stored(&partition).unwrap());
    assert_eq!((state.leader_id, state.leader_epoch), (A, epoch), "a change of ISR is no election");
}

#[test]
fn below_the_minimum_isr_nothing_is_committed() {
    let mut cluster = Cluster::with_controllers(1, 3).start();
    let partition = cluster.create_one(topic_on("guarded", &[A, B, C]).with("min.insync.replicas", 2));
    cluster.stop(C);
    assert_eq!(cluster.append(&partition, Batch::of(&["two are enough"]).bytes()), Ok(Offset(0)));
    cluster.stop(B);
    cluster.wait_for_isr(&partition, &[A]);

    assert_eq!(
        cluster.append(&partition, Batch::of(&["refused"]).bytes()),
        Err(ErrorCode::NOT_ENOUGH_REPLICAS)
    );
    let mut connection = cluster.node(A).connect();
    let lone = connection.produce(&partition, Acks::Leader, Batch::of(&["leader only"]).bytes()).unwrap();
    assert_eq!((lone.error_code, lone.base_offset), (ErrorCode::NONE, Offset(1)));
    assert_eq!(cluster.values(&partition), ["two are enough"]);

    cluster.start(C);
    cluster.wait_for_isr(&partition, &[A, C]);
    assert_eq!(cluster.append(&partition, Batch::of(&["enough again"]).bytes()), Ok(Offset(2)));
    assert_eq!(cluster.values(&partition), ["two are enough", "leader only", "enough again"]);
}

#[test]
fn a_replica_that_fell_behind_is_never_elected() {
    let mut cluster = Cluster::with_controllers(1, 2).start();
    let partition = cluster.create_one(topic_on("precious", &[A, B]));
    cluster.stop(B);
    cluster.append(&partition, Batch::of(&["only on A"]).bytes()).unwrap();
    cluster.stop(A);

    cluster.start(B);
    assert_eq!(cluster.state(&partition).unwrap().leader_id, NodeId::NONE);
    let answer =
        cluster.node(B).connect().produce(&partition, Acks::Leader, Batch::of(&["fork"]).bytes()).unwrap();
    assert_eq!(answer.error_code, ErrorCode::NOT_LEADER_OR_FOLLOWER);

    cluster.start(A);
    assert_eq!(cluster.values(&partition), ["only on A"]);
    cluster.wait_for_equal_replicas(&partition);
}

#[test]
fn a_broker_with_a_wiped_disk_refills_from_the_leader() {
    let mut cluster = Cluster::with_controllers(1, 2).start();
    let partition = cluster.create_one(topic_on("refilled", &[A, B]).with("segment.bytes", 1 << 20));
    let values = ["a", "b", "c", "d", "e"].map(|letter| letter.repeat(400_000));
    for value in &values {
        cluster.append(&partition, Batch::of(&[value]).bytes()).unwrap();
    }
    cluster.kill(A);
    cluster.wipe(A);
    cluster.start(A);

    assert_eq!(cluster.leader(&partition), B);
    cluster.wait_for_equal_replicas(&partition);
    cluster.stop(B);
    assert!(cluster.values(&partition) == values);
}
