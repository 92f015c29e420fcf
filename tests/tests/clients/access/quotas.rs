//! A busy machine only makes clients slower, so each check here is of a least time, or of a pause of minutes.

use std::time::{Duration, Instant};

use klamm_protocol::{ErrorCode, Offset};
use klamm_tests::access::{LOGIN, PASSWORD};
use klamm_tests::raw::{Acks, Batch, Connection, Partition, StoredBatch, topic, topic_on};
use klamm_tests::{Cluster, ClusterBuilder, kcat};

use super::sasl;
use crate::{A, B};

const PRODUCE: &str = "producer_byte_rate";
const FETCH: &str = "consumer_byte_rate";

/// With a burst of one second.
fn start(builder: ClusterBuilder) -> Cluster {
    builder.logins(["alice", "bob"]).set("quota.window.num", 2).start()
}

/// Gives the pause in milliseconds.
fn write(connection: &mut Connection, partition: &Partition, bytes: usize) -> i32 {
    let batch = Batch::of(&["x".repeat(bytes)]).bytes();
    let response = connection.call(13, &partition.produce(Acks::All, batch)).unwrap();
    assert_eq!(response.responses[0].partition_responses[0].error_code, ErrorCode::NONE);
    response.throttle_time_ms
}

#[test]
fn a_users_connections_share_its_quota_and_others_go_free() {
    let cluster = start(Cluster::of(1));
    let partition = cluster.create_one(topic("orders", 1, 1));
    let (mut alice, mut admin) = (cluster.connect_as("alice"), cluster.connect());
    assert_eq!(write(&mut alice, &partition, 300_000), 0);
    admin.set_quota("user=alice", PRODUCE, Some(1000.0)).unwrap();
    let pause = write(&mut alice, &partition, 300_000);
    assert!((299_000..300_000).contains(&pause), "{pause}");
    let counted = cluster.node(A).metric(&format!("klamm_quota_pause_seconds_total{{quota=\"{PRODUCE}\"}}"));
    assert_eq!(counted.unwrap(), f64::from(pause) / 1000.0);
    alice.send(13, &partition.produce(Acks::All, Batch::of(&["unread"]).bytes())).unwrap();

    assert!(write(&mut cluster.connect_as("alice"), &partition, 1) > 100_000);
    assert_eq!(write(&mut cluster.connect_as("bob"), &partition, 300_000), 0);
    assert_eq!(
        cluster.connect_as("alice").call(18, &partition.fetch(Offset(0))).unwrap().throttle_time_ms,
        0
    );
    assert!(alice.is_silent().unwrap());
    assert_eq!(cluster.end(&partition), Offset(4));

    admin.set_quota("user=alice", PRODUCE, None).unwrap();
    assert_eq!(write(&mut cluster.connect_as("alice"), &partition, 300_000), 0);
    admin.set_quota("client-id=raw", PRODUCE, Some(1000.0)).unwrap();
    assert!(write(&mut cluster.connect_as("bob"), &partition, 300_000) > 100_000);
    assert!(write(&mut cluster.connect_as("alice"), &partition, 1) > 100_000);
}

#[test]
fn a_fetch_is_cut_to_the_quota_and_a_new_connection_does_not_escape_it() {
    let cluster = start(Cluster::of(2));
    let partition = cluster.create_one(topic_on("orders", &[A, B]));
    cluster.connect().set_quota("user", FETCH, Some(1000.0)).unwrap();
    for _ in 0..2 {
        write(&mut cluster.connect(), &partition, 300_000);
    }
    // Followers have no quota.
    cluster.wait_for_equal_replicas(&partition);

    let fetch = |user| cluster.connect_as(user).call(18, &partition.fetch(Offset(0))).unwrap();
    for user in ["alice", "bob"] {
        let mut first = fetch(user);
        let records = first.responses.remove(0).partitions.remove(0).records.into_bytes();
        assert_eq!(StoredBatch::split(&records).len(), 1);
        assert!((299_000..300_000).contains(&first.throttle_time_ms), "{}", first.throttle_time_ms);
        let second = fetch(user);
        assert!(second.responses.is_empty() && second.throttle_time_ms > 100_000, "{second:?}");
    }
}

#[test]
fn librdkafka_is_held_to_its_rates_and_loses_nothing() {
    let cluster = start(Cluster::of(1));
    cluster.create_one(topic("orders", 1, 1));
    for key in [PRODUCE, FETCH] {
        cluster.connect().set_quota("user=alice", key, Some(100_000.0)).unwrap();
    }
    let lines: String = (0..400).map(|line| format!("{line:01000}\n")).collect();
    let timed = |line: &str, input: &str| {
        let began = Instant::now();
        let output =
            kcat(cluster.node(A).address_of(LOGIN), &sasl("PLAIN", "alice", PASSWORD), line, input).unwrap();
        // Four seconds' worth, less the burst and the last request.
        assert!(began.elapsed() > Duration::from_millis(1900), "{line} took {:?}", began.elapsed());
        output
    };
    timed("-P -t orders -X batch.num.messages=10", &lines);
    assert!(timed("-C -t orders -c 400 -q", "") == lines);
}
