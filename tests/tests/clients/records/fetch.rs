//! What a fetch returns, and when.

use std::time::{Duration, Instant};

use klamm_protocol::messages::fetch::{FetchRequest, FetchResponse};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset};
use klamm_tests::raw::{Batch, Partition, StoredBatch, topic, topic_on};
use klamm_tests::{Cluster, PATIENCE};

use crate::{A, B};

/// The values in a response, partition after partition.
pub fn values_in(response: &FetchResponse) -> Vec<String> {
    let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
    let batches =
        partitions.flat_map(|partition| StoredBatch::split(&partition.records.clone().into_bytes()));
    batches.flat_map(|batch| batch.values()).collect()
}

/// A fetch that would outwait the client, so only a wake-up can answer it.
pub fn long_poll(partition: &Partition, offset: Offset) -> FetchRequest {
    FetchRequest { max_wait_ms: 10 * PATIENCE.as_millis() as i32, ..partition.fetch(offset) }
}

#[test]
fn a_fetch_starts_at_the_batch_that_holds_the_offset_and_knows_the_bounds() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("bounds", 1, 1));
    for batch in [["a", "b"], ["c", "d"], ["e", "f"]] {
        cluster.append(&partition, Batch::of(&batch).bytes()).unwrap();
    }
    let mut connection = cluster.connect();

    assert_eq!(values_in(&connection.call(18, &partition.fetch(Offset(3))).unwrap()), ["c", "d", "e", "f"]);
    let at_end = connection.fetch(&partition, Offset(6)).unwrap();
    assert_eq!(at_end.error_code, ErrorCode::NONE);
    assert_eq!(
        (at_end.log_start_offset, at_end.high_watermark, at_end.last_stable_offset),
        (Offset(0), Offset(6), Offset(6))
    );
    assert!(at_end.records.into_bytes().is_empty());
    for outside in [Offset(7), Offset(-5), Offset(i64::MAX)] {
        let response = connection.call(18, &long_poll(&partition, outside)).unwrap();
        assert_eq!(
            response.responses[0].partitions[0].error_code,
            ErrorCode::OFFSET_OUT_OF_RANGE,
            "{outside}"
        );
    }
}

#[test]
fn limits_hold_except_that_the_first_batch_always_comes_whole() {
    let cluster = Cluster::of(1).start();
    let partitions = cluster.create(topic("limits", 2, 1));
    let value = |name: &str| name.repeat(1000);
    for (partition, name) in [(0, "a"), (0, "b"), (0, "c"), (1, "x")] {
        cluster.append(&partitions[partition], Batch::of(&[value(name)]).bytes()).unwrap();
    }
    let mut connection = cluster.connect();

    for (max_bytes, partition_max_bytes, names) in [
        (1 << 20, 1 << 20, "abcx"),
        (1 << 20, 2500, "abx"),
        (2500, 1 << 20, "ab"),
        (1, 1 << 20, "a"),
        (1 << 20, 1, "a"),
    ] {
        let mut request = FetchRequest { max_bytes, ..partitions[0].fetch(Offset(0)) };
        let wanted = &mut request.topics[0].partitions;
        wanted.push(partitions[1].fetch_from(Offset(0)));
        wanted.iter_mut().for_each(|partition| partition.partition_max_bytes = partition_max_bytes);
        let got: String =
            values_in(&connection.call(18, &request).unwrap()).iter().map(|value| &value[..1]).collect();
        assert_eq!(got, names, "with {max_bytes} bytes in all and {partition_max_bytes} a partition");
    }
}

#[test]
fn a_long_poll_is_woken_by_a_replicated_write() {
    let cluster = Cluster::of(3).start();
    let partition = cluster.create_one(topic("woken", 1, 3));
    let mut consumer = cluster.connect_to_leader(&partition);
    for (offset, value) in (0..).zip(["first", "second", "third"]) {
        let poll = consumer.send(18, &long_poll(&partition, Offset(offset))).unwrap();
        assert_eq!(cluster.end(&partition), Offset(offset));
        assert!(consumer.is_silent().unwrap(), "an answer came before any record");

        cluster.append(&partition, Batch::of(&[value]).bytes()).unwrap();
        assert_eq!(values_in(&consumer.receive(poll).unwrap()), [value]);
    }
}

#[test]
fn a_long_poll_waits_for_its_minimum_or_its_time() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("patient", 1, 1));
    let mut consumer = cluster.connect();
    let large = "x".repeat(1000);

    let poll =
        consumer.send(18, &FetchRequest { min_bytes: 1000, ..long_poll(&partition, Offset(0)) }).unwrap();
    cluster.append(&partition, Batch::of(&["small"]).bytes()).unwrap();
    cluster.append(&partition, Batch::of(&[&large]).bytes()).unwrap();
    assert_eq!(values_in(&consumer.receive(poll).unwrap()), ["small", &large]);

    let began = Instant::now();
    let unmet = FetchRequest { min_bytes: 100_000, max_wait_ms: 200, ..partition.fetch(Offset(1)) };
    assert_eq!(values_in(&consumer.call(18, &unmet).unwrap()), [large]);
    assert!(began.elapsed() >= Duration::from_millis(190), "it waited only {:?}", began.elapsed());
}

#[test]
fn a_long_poll_ends_when_its_topic_is_deleted() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("doomed", 1, 1));
    let mut consumer = cluster.connect();
    let poll = consumer.send(18, &long_poll(&partition, Offset(0))).unwrap();
    assert_eq!(cluster.connect().delete_topic("doomed").unwrap(), ErrorCode::NONE);

    let code = consumer.receive(poll).unwrap().responses[0].partitions[0].error_code;
    let gone = [
        ErrorCode::UNKNOWN_TOPIC_ID,
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        ErrorCode::NOT_LEADER_OR_FOLLOWER,
    ];
    assert!(gone.contains(&code), "{code}");
}

#[test]
fn a_fetch_under_another_leader_epoch_is_told_so() {
    let mut cluster = Cluster::with_controllers(1, 2).start();
    let partition = cluster.create_one(topic_on("epochs", &[A, B]));
    cluster.stop(A);
    let mut connection = cluster.connect_to_leader(&partition);
    let current = cluster.state(&partition).unwrap().leader_epoch;

    for (epoch, code) in [
        (LeaderEpoch(current.0 - 1), ErrorCode::FENCED_LEADER_EPOCH),
        (current, ErrorCode::NONE),
        (current.next(), ErrorCode::UNKNOWN_LEADER_EPOCH),
    ] {
        let mut request = partition.fetch(Offset(0));
        request.topics[0].partitions[0].current_leader_epoch = epoch;
        assert_eq!(connection.call(18, &request).unwrap().responses[0].partitions[0].error_code, code);
    }
}

#[test]
fn a_large_read_leaves_by_sendfile() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("zero-copy", 1, 1));
    let values: Vec<_> = ["a", "b", "c", "d"].map(|letter| letter.repeat(900_000)).into();
    for value in &values {
        cluster.append(&partition, Batch::of(&[value]).bytes()).unwrap();
    }
    assert!(cluster.values(&partition) == values);

    cluster.eventually("the metric counts the bytes", || {
        let sent = cluster.node(A).metric("klamm_sendfile_bytes_total")?;
        anyhow::ensure!(sent >= 3_600_000.0, "it counts {sent}");
        Ok(())
    });
}
