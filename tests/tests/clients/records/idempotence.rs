//! A producer's retries are stored once, whatever happens to the broker in between.

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_protocol::messages::init_producer_id::InitProducerIdRequest;
use klamm_protocol::{ErrorCode, Offset, ProducerEpoch, ProducerId};
use klamm_tests::raw::{Batch, NewTopic, succeeded, topic, topic_on};
use klamm_tests::{Cluster, Node, eventually};

use crate::cluster::replication::{start_for_divergence, strand_on_leader};
use crate::{A, B, C};

const OUT_OF_ORDER: Result<Offset, ErrorCode> = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);

fn new_producer(node: &Node) -> ProducerId {
    eventually("the broker hands out a producer id", || {
        let response = node.try_connect()?.call(5, &InitProducerIdRequest::default())?;
        succeeded(response.error_code)?;
        assert_eq!(response.producer_epoch, ProducerEpoch(0));
        Ok(response.producer_id)
    })
}

/// One record, whose value is its sequence number.
fn numbered(producer: ProducerId, sequence: i32) -> Bytes {
    Batch::of(&[sequence.to_string()]).by(producer, 0, sequence).bytes()
}

#[test]
fn the_last_five_batches_are_known_as_duplicates_and_a_gap_is_refused() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("once", 1, 1));
    let producer = new_producer(cluster.node(A));
    let send = |sequence| cluster.append(&partition, numbered(producer, sequence));

    for sequence in (0..6).chain(1..6) {
        assert_eq!(send(sequence), Ok(Offset(sequence.into())));
    }
    assert_eq!(send(0), OUT_OF_ORDER, "a duplicate from before the last five");
    assert_eq!(send(7), OUT_OF_ORDER, "a gap");
    let overlapping = Batch::of(&["5", "6"]).by(producer, 0, 5).bytes();
    assert_eq!(cluster.append(&partition, overlapping), OUT_OF_ORDER);
    assert_eq!(send(6), Ok(Offset(6)));
    assert_eq!(cluster.values(&partition), ["0", "1", "2", "3", "4", "5", "6"]);
}

#[test]
fn a_new_epoch_starts_at_zero_and_fences_the_old_one() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("epochs", 1, 1));
    let producer = new_producer(cluster.node(A));
    let send = |value, epoch, sequence| {
        cluster.append(&partition, Batch::of(&[value]).by(producer, epoch, sequence).bytes())
    };

    assert_eq!(send("old", 0, 0), Ok(Offset(0)));
    assert_eq!(send("carried on", 1, 1), OUT_OF_ORDER);
    assert_eq!(send("new", 1, 0), Ok(Offset(1)));
    assert_eq!(send("zombie", 0, 1), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
    assert_eq!(cluster.values(&partition), ["old", "new"]);
}

#[test]
fn sequences_survive_a_stop_and_a_kill_also_from_an_older_segment() {
    let mut cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("durable", 1, 1).with("segment.bytes", 1 << 20));
    let producer = new_producer(cluster.node(A));
    let restarts: [fn(&mut Cluster); 2] = [Cluster::stop_all, Cluster::kill_all];

    for (sequence, restart) in (0..).zip(restarts) {
        let first = cluster.append(&partition, numbered(producer, sequence)).unwrap();
        for _ in 0..3 {
            cluster.append(&partition, Batch::of(&["-".repeat(600_000)]).bytes()).unwrap();
        }
        let end = cluster.end(&partition);
        restart(&mut cluster);
        cluster.start_all();

        assert_eq!(cluster.append(&partition, numbered(producer, sequence + 2)), OUT_OF_ORDER);
        assert_eq!(cluster.append(&partition, numbered(producer, sequence)), Ok(first));
        assert_eq!(cluster.end(&partition), end);
    }
}

#[test]
fn a_new_leader_knows_what_the_old_one_stored() {
    let mut cluster = Cluster::of(3).start();
    let partition = cluster.create_one(topic_on("moved", &[A, B, C]));
    let producer = new_producer(cluster.node(A));
    for sequence in 0..3 {
        cluster.append(&partition, numbered(producer, sequence)).unwrap();
    }
    cluster.kill(A);

    assert_eq!(cluster.append(&partition, numbered(producer, 4)), OUT_OF_ORDER);
    for sequence in 0..4 {
        assert_eq!(cluster.append(&partition, numbered(producer, sequence)), Ok(Offset(sequence.into())));
    }
    assert_eq!(cluster.values(&partition), ["0", "1", "2", "3"]);
}

#[test]
fn a_batch_that_was_truncated_away_is_not_taken_for_a_duplicate() {
    let (mut cluster, partition) = start_for_divergence();
    let producer = new_producer(cluster.node(A));
    cluster.append(&partition, numbered(producer, 0)).unwrap();
    strand_on_leader(&mut cluster, &partition, numbered(producer, 1));
    let other = cluster.append(&partition, Batch::of(&["other"]).bytes()).unwrap();

    // A truncates, and then leads again in the same process.
    cluster.start(A);
    cluster.wait_for_equal_replicas(&partition);
    cluster.stop(B);

    assert_eq!(cluster.append(&partition, numbered(producer, 0)), Ok(Offset(0)));
    assert_eq!(cluster.append(&partition, numbered(producer, 1)), Ok(other + 1));
    assert_eq!(cluster.values(&partition)[other.0 as usize..], ["other", "1"]);
}

#[test]
fn producer_ids_never_repeat_across_brokers_and_restarts() {
    let mut cluster = Cluster::of(3).start();
    let mut seen = BTreeSet::new();
    let mut draw = |cluster: &Cluster| {
        for id in [A, B, C, A, B, C] {
            let producer = new_producer(cluster.node(id));
            assert!(producer.known().is_some() && seen.insert(producer), "{producer:?} after {seen:?}");
        }
    };
    draw(&cluster);
    cluster.kill_all();
    cluster.start_all();
    draw(&cluster);
}
