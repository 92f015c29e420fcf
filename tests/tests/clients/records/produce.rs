//! What a write stores, and what is refused.

use anyhow::ensure;
use klamm_protocol::record::{BatchBuilder, Codec};
use klamm_protocol::{ErrorCode, Offset, PartitionIndex, Timestamp, TopicId};
use klamm_tests::Cluster;
use klamm_tests::raw::{Acks, Batch, NewTopic, Partition, StoredBatch, topic, topic_on};
use rdkafka::Message;
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use crate::librdkafka::{Writer, numbered, read, texts, write};
use crate::{A, B, C};

/// librdkafka and Java use the list to tell a record's own fault from its neighbour's.
#[test]
fn a_refusal_names_every_bad_record_up_to_a_limit() {
    let cluster = Cluster::of(1).start();
    let partitions = cluster.create(topic("keyed", 2, 1).with("cleanup.policy", "compact"));
    let batch = |records: &[(Option<&str>, i64)]| {
        let mut builder = BatchBuilder::new(Codec::None);
        for (key, time) in records {
            builder.push(Timestamp(*time), key.map(str::as_bytes), None);
        }
        builder.finish().unwrap().to_bytes()
    };
    let (good, keyless, future) = ((Some("key"), 1), (None, 1), (Some("key"), i64::MAX / 2));
    for (records, code, named) in [
        ([keyless, good, keyless, good], ErrorCode::INVALID_RECORD, [0, 2]),
        ([good, future, good, future], ErrorCode::INVALID_TIMESTAMP, [1, 3]),
        ([good, keyless, future, good], ErrorCode::INVALID_TIMESTAMP, [1, 2]),
    ] {
        let answer = cluster.connect().produce(&partitions[0], Acks::All, batch(&records)).unwrap();
        let indexes: Vec<_> = answer.record_errors.iter().map(|error| error.batch_index).collect();
        assert_eq!((answer.error_code, &indexes[..]), (code, &named[..]));
    }

    let [mut request, mut second] =
        [0, 1].map(|index| partitions[index].produce(Acks::All, batch(&vec![keyless; 12_000])));
    request.topic_data[0].partition_data.append(&mut second.topic_data[0].partition_data);
    let answers = &cluster.connect().call(13, &request).unwrap().responses[0].partition_responses;
    assert_eq!([0, 1].map(|index| answers[index].record_errors.len()), [10_000, 1]);
    assert_eq!(cluster.end(&partitions[0]), Offset(0));
}

#[test]
fn every_acks_level_stores_every_record_in_order_on_every_replica() {
    let cluster = Cluster::of(3).start();
    for acks in ["0", "1", "all"] {
        let partition = cluster.create_one(topic(&format!("acks-{acks}"), 1, 3));
        let values = numbered(acks, 500);
        let writer = Writer::new(&cluster.bootstrap(), &[("acks", acks), ("batch.num.messages", "20")]);
        values.iter().for_each(|value| writer.send_text(&partition, value));
        writer.flush();

        cluster.eventually("the records are committed", || {
            ensure!(cluster.end(&partition) >= Offset(500), "with acks={acks}");
            Ok(())
        });
        assert_eq!(texts(&read(&cluster, &partition)), values, "with acks={acks}");
        cluster.wait_for_equal_replicas(&partition);
    }
}

#[test]
fn every_codec_is_stored_compressed_and_reads_back() {
    let cluster = Cluster::of(1).start();
    let values = numbered(&"compressible ".repeat(20), 300);
    let plain_bytes: usize = values.iter().map(String::len).sum();
    for (number, codec) in [(1, "gzip"), (2, "snappy"), (3, "lz4"), (4, "zstd")] {
        let partition = cluster.create_one(topic(codec, 1, 1));
        let settings = [("compression.codec", codec), ("linger.ms", "10000"), ("batch.num.messages", "100")];
        write(&cluster, &partition, &values, &settings);

        // librdkafka sends plain batches, silently, unless it likes the advertised versions.
        let stored = cluster.node(A).stored(&partition).unwrap();
        assert!(stored.len() < plain_bytes / 4, "{codec} left {} of {plain_bytes} bytes", stored.len());
        assert!(StoredBatch::split(&stored).iter().all(|batch| batch.codec == number), "{codec}");
        assert_eq!(texts(&read(&cluster, &partition)), values, "{codec}");
    }
}

#[test]
fn keys_headers_nulls_times_and_large_records_come_back_as_sent() {
    let cluster = Cluster::of(1).start();
    let partition =
        cluster.create_one(topic("shapes", 1, 1).with("max.message.bytes", 8 << 20).with("retention.ms", -1));
    let large: Vec<u8> = (0..5_000_000u32).map(|i| (i.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let bytes = |text: &'static str| Some(text.as_bytes());
    let cases = [
        (
            bytes("key"),
            bytes("value"),
            vec![("a", bytes("1")), ("a", bytes("again")), ("null", None), ("ü", bytes(""))],
        ),
        (None, bytes("no key"), vec![]),
        (bytes("tombstone"), None, vec![]),
        (None, None, vec![]),
        (bytes(""), bytes(""), vec![]),
        (Some(&[0, 0xff, 0x80][..]), Some(&large[..]), vec![("size", bytes("large"))]),
        (bytes("after"), bytes("the large one"), vec![]),
    ];
    let time_of = |index: usize| 1_700_000_000_000 - index as i64;

    let writer = Writer::new(&cluster.bootstrap(), &[("message.max.bytes", "8000000")]);
    for (index, (key, value, headers)) in cases.iter().enumerate() {
        let headers =
            headers.iter().fold(OwnedHeaders::new(), |all, &(key, value)| all.insert(Header { key, value }));
        let mut record = BaseRecord::to("shapes").timestamp(time_of(index)).headers(headers);
        (record.key, record.payload) = (*key, *value);
        writer.send(record);
    }
    writer.flush();

    let records = read(&cluster, &partition);
    assert_eq!(records.len(), cases.len());
    for (index, (record, (key, value, headers))) in records.iter().zip(&cases).enumerate() {
        assert_eq!(record.key(), *key);
        assert!(record.payload() == *value, "the value of record {index}");
        assert_eq!(record.timestamp(), rdkafka::Timestamp::CreateTime(time_of(index)));
        let got =
            record.headers().into_iter().flat_map(Headers::iter).map(|header| (header.key, header.value));
        assert_eq!(got.collect::<Vec<_>>(), *headers);
    }
}

#[test]
fn a_log_append_time_topic_stamps_the_brokers_clock() {
    let cluster = Cluster::of(1).start();
    let partition =
        cluster.create_one(topic("stamped", 1, 1).with("message.timestamp.type", "LogAppendTime"));
    let before = rdkafka::Timestamp::now().to_millis().unwrap();
    let answer =
        cluster.connect().produce(&partition, Acks::All, Batch::of(&["old"]).at(&[1]).bytes()).unwrap();

    assert!(answer.log_append_time_ms.0 >= before, "{answer:?}");
    let stamped = read(&cluster, &partition)[0].timestamp();
    assert_eq!(stamped, rdkafka::Timestamp::LogAppendTime(answer.log_append_time_ms.0));
}

#[test]
fn a_refused_write_gets_kafkas_code_and_stores_nothing() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("strict", 1, 1).with("max.message.bytes", 1000));
    let good = Batch::of(&["good"]).bytes();
    let mut damaged = good.to_vec();
    *damaged.last_mut().unwrap() ^= 1;
    let no_such_index = Partition { index: PartitionIndex(1), ..partition.clone() };
    let no_such_id = Partition { topic_id: TopicId([7; 16]), ..partition.clone() };

    let mut connection = cluster.connect();
    for (target, batch, code) in [
        (&partition, damaged.into(), ErrorCode::CORRUPT_MESSAGE),
        (&partition, Batch::of(&["x".repeat(1000)]).bytes(), ErrorCode::MESSAGE_TOO_LARGE),
        (&partition, [&good[..], &good[..]].concat().into(), ErrorCode::INVALID_RECORD),
        (
            &partition,
            Batch::of(&["from the future"]).at(&[i64::MAX / 2]).bytes(),
            ErrorCode::INVALID_TIMESTAMP,
        ),
        (&no_such_index, good.clone(), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (&no_such_id, good.clone(), ErrorCode::UNKNOWN_TOPIC_ID),
    ] {
        assert_eq!(connection.produce(target, Acks::All, batch).unwrap().error_code, code);
    }
    let mut two_acks = partition.produce(Acks::All, good.clone());
    two_acks.acks = 2;
    let answer = &connection.call(13, &two_acks).unwrap().responses[0].partition_responses[0];
    assert_eq!(answer.error_code, ErrorCode::INVALID_REQUIRED_ACKS);

    assert_eq!(cluster.append(&partition, good), Ok(Offset(0)));
}

#[test]
fn without_acks_a_write_gets_no_response_and_a_failure_closes_the_connection() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("silent", 1, 1));
    let mut connection = cluster.connect();

    connection.send(13, &partition.produce(Acks::None, Batch::of(&["first"]).bytes())).unwrap();
    let next = connection.produce(&partition, Acks::All, Batch::of(&["second"]).bytes()).unwrap();
    assert_eq!(next.base_offset, Offset(1));

    let missing = Partition { index: PartitionIndex(9), ..partition };
    connection.send(13, &missing.produce(Acks::None, Batch::of(&["lost"]).bytes())).unwrap();
    connection.expect_close().unwrap();
}

#[test]
fn pipelined_writes_take_effect_and_are_answered_in_order() {
    let cluster = Cluster::of(3).start();
    let partition = cluster.create_one(topic("pipelined", 1, 3));
    let mut connection = cluster.connect_to_leader(&partition);
    let values = numbered("write", 201);

    // Those that need only the leader are ready before the ones ahead of them.
    let acks = [Acks::All, Acks::Leader].into_iter().cycle();
    let send =
        |(value, acks)| connection.send(13, &partition.produce(acks, Batch::of(&[value]).bytes())).unwrap();
    let pending: Vec<_> = values.iter().zip(acks).map(send).collect();
    for (offset, pending) in (0..).zip(pending) {
        let answer = &connection.receive(pending).unwrap().responses[0].partition_responses[0];
        assert_eq!((answer.error_code, answer.base_offset), (ErrorCode::NONE, Offset(offset)));
    }
    assert_eq!(cluster.values(&partition), values);
}

#[test]
fn only_the_leader_takes_a_write_and_the_others_point_to_it() {
    let cluster = Cluster::of(3).start();
    let partition = cluster.create_one(topic_on("led", &[A, B]));
    for other in [B, C] {
        let request = partition.produce(Acks::All, Batch::of(&["misdirected"]).bytes());
        let response = cluster.node(other).connect().call(13, &request).unwrap();
        let answer = &response.responses[0].partition_responses[0];
        assert_eq!(
            (answer.error_code, answer.current_leader.leader_id),
            (ErrorCode::NOT_LEADER_OR_FOLLOWER, A)
        );
        let endpoints: Vec<_> =
            response.node_endpoints.iter().map(|node| (node.node_id, node.port)).collect();
        assert_eq!(endpoints, [(A, cluster.node(A).address().port().into())]);
    }
    assert_eq!(cluster.end(&partition), Offset(0));
}
