//! A bad frame closes its own connection and harms nothing else, in 1 GiB of address space.

use std::thread;

use bytes::BytesMut;
use klamm_protocol::messages::create_topics::CreateTopicsRequest;
use klamm_protocol::messages::fetch::{FetchPartition, FetchRequest};
use klamm_protocol::messages::metadata::MetadataRequest;
use klamm_protocol::{ApiKey, ErrorCode, Offset, PartitionIndex, Request, encode_request};
use klamm_tests::Cluster;
use klamm_tests::raw::{Acks, Batch, Connection, NewTopic, Partition, StoredBatch, topic};

/// The default of `socket.request.max.bytes`.
const LARGEST_FRAME: usize = 100 << 20;

/// A capped broker, and a well-behaved client that stays connected to it.
struct Scene {
    cluster: Cluster,
    bystander: Connection,
    partition: Partition,
}

impl Scene {
    fn start() -> Self {
        let cluster = Cluster::of(1).address_space(1 << 30).start();
        let partition = cluster.create_one(topic("bystander", 1, 1));
        Self { bystander: cluster.connect(), cluster, partition }
    }

    #[track_caller]
    fn assert_unharmed(&mut self, value_bytes: usize) {
        let value = "x".repeat(value_bytes);
        let written =
            self.bystander.produce(&self.partition, Acks::All, Batch::of(&[&value]).bytes()).unwrap();
        assert_eq!(written.error_code, ErrorCode::NONE);
        let fetched = self.bystander.fetch(&self.partition, written.base_offset).unwrap();
        assert!(StoredBatch::split(&fetched.records.into_bytes())[0].values() == [value]);
    }

    #[track_caller]
    fn assert_closed_after(&mut self, case: &str, bytes: &[u8]) {
        let mut connection = self.cluster.connect();
        // The broker may close before it has read everything.
        let _ = connection.send_bytes(bytes);
        connection.expect_close().unwrap_or_else(|error| panic!("{case}: {error:#}"));
        self.assert_unharmed(10);
    }
}

fn size(bytes: usize) -> [u8; 4] {
    (bytes as i32).to_be_bytes()
}

fn framed(content: &[u8]) -> Vec<u8> {
    [&size(content.len()), content].concat()
}

/// A frame with correlation id 1 and no client id.
fn request(key: ApiKey, version: i16, body: &[u8]) -> Vec<u8> {
    framed(&[&key.0.to_be_bytes()[..], &version.to_be_bytes(), &[0, 0, 0, 1, 0xff, 0xff], body].concat())
}

/// Header and body, without the size.
fn encoded<R: Request>(version: i16, request: &R) -> Vec<u8> {
    let mut frame = BytesMut::new();
    encode_request(&mut frame, 1, version, "raw", request).unwrap();
    frame[4..].to_vec()
}

/// Requests of several shapes, each in a plain and in a flexible version.
fn valid_requests(partition: &Partition) -> Vec<Vec<u8>> {
    let produce = partition.produce(Acks::All, Batch::of(&["value"]).bytes());
    let create = CreateTopicsRequest {
        topics: vec![topic("new", 1, 1).with("segment.ms", 60_000)],
        validate_only: true,
        ..Default::default()
    };
    let (fetch, commit) = (partition.fetch(Offset(0)), partition.commit("group", 1));
    vec![
        encoded(3, &produce),
        encoded(13, &produce),
        encoded(11, &fetch),
        encoded(18, &fetch),
        encoded(4, &create),
        encoded(7, &create),
        encoded(2, &commit),
        encoded(9, &commit),
        encoded(13, &MetadataRequest::default()),
    ]
}

#[test]
fn an_oversized_or_nonsensical_frame_closes_its_connection() {
    let mut scene = Scene::start();
    let huge = i32::MAX.to_be_bytes();
    let cases: [(&str, &[u8]); 16] = [
        ("a negative size", &[0xff; 4]),
        ("the largest size", &huge),
        ("one byte over the limit", &size(LARGEST_FRAME + 1)),
        ("an empty frame", &size(0)),
        ("HTTP", b"GET / HTTP/1.1\r\nHost: broker\r\n\r\n"),
        ("a TLS hello", &[0x16, 3, 1, 2, 0, 1, 0, 1, 0xfc, 3, 3]),
        ("an unknown API", &request(ApiKey(9999), 0, &[])),
        ("a negative API", &request(ApiKey(-1), 0, &[])),
        ("a version too high", &request(ApiKey::METADATA, 999, &[0; 8])),
        ("a negative version", &request(ApiKey::METADATA, -1, &[0; 8])),
        ("a client id longer than the frame", &framed(&[0, 3, 0, 1, 0, 0, 0, 1, 0x7f, 0xff, b'x'])),
        ("two billion topics in four bytes", &request(ApiKey::METADATA, 1, &huge)),
        (
            "four billion topics in a varint",
            &request(ApiKey::METADATA, 9, &[0, 0xff, 0xff, 0xff, 0xff, 0x0f]),
        ),
        ("a varint without end", &request(ApiKey::METADATA, 9, &[0x80; 64])),
        ("a tag longer than the frame", &request(ApiKey::METADATA, 9, &[1, 0, 0xff, 0xff, 0xff, 0xff, 0x07])),
        ("a topic name longer than the frame", &request(ApiKey::METADATA, 1, &[0, 0, 0, 1, 0x7f, 0xff])),
    ];
    for (case, bytes) in cases {
        scene.assert_closed_after(case, bytes);
    }
}

#[test]
fn a_request_cut_short_anywhere_closes_its_connection_and_has_no_effect() {
    let mut scene = Scene::start();
    let target = scene.cluster.create_one(topic("target", 1, 1));
    for whole in valid_requests(&target) {
        for kept in 0..whole.len() {
            scene.assert_closed_after(&format!("{kept} bytes of {whole:x?}"), &framed(&whole[..kept]));

            // The same bytes from a client that promised all of them, and then left.
            let mut connection = scene.cluster.connect();
            connection.send_bytes(&framed(&whole)[..4 + kept]).unwrap();
            connection.finish_sending().unwrap();
            connection.expect_close().unwrap();
        }
    }
    assert_eq!(scene.cluster.end(&target), Offset(0));
}

#[test]
fn a_request_with_any_byte_damaged_harms_nobody_else() {
    let mut scene = Scene::start();
    let target = scene.cluster.create_one(topic("target", 1, 1));
    scene.cluster.coordinator("group");
    for whole in valid_requests(&target) {
        for position in 0..whole.len() {
            for byte in [0x7f, 0x80, 0xff] {
                let mut damaged = whole.clone();
                damaged[position] = byte;
                // It may be answered, refused, or turned into a long poll.
                scene.cluster.connect().send_bytes(&framed(&damaged)).unwrap();
            }
            scene.assert_unharmed(10);
        }
    }
}

#[test]
fn connections_that_each_claim_the_largest_frame_hold_up_nobody() {
    let mut scene = Scene::start();
    let claims: Vec<_> = (0..200)
        .map(|_| {
            let mut connection = scene.cluster.connect();
            connection.send_bytes(&[&size(LARGEST_FRAME)[..], &[0, 0, 0, 9, 0, 0, 0, 1]].concat()).unwrap();
            connection
        })
        .collect();
    // Connections are accepted in order, so the broker has met all of those once it answers this.
    scene.bystander = scene.cluster.connect();
    for value_bytes in [10, 900_000, 10] {
        scene.assert_unharmed(value_bytes);
    }
    drop(claims);
    scene.assert_unharmed(900_000);
}

#[test]
fn more_of_the_largest_frames_than_fit_in_memory_are_read_in_turn() {
    let mut scene = Scene::start();
    // A Produce that claims more topics than even this frame can hold.
    let mut body = vec![0; LARGEST_FRAME - 10];
    body[8..12].copy_from_slice(&i32::MAX.to_be_bytes());
    let frame = &request(ApiKey::PRODUCE, 3, &body);

    thread::scope(|threads| {
        for _ in 0..12 {
            let mut connection = scene.cluster.connect();
            threads.spawn(move || {
                let _ = connection.send_bytes(frame);
                connection.expect_close().unwrap();
            });
        }
        scene.assert_unharmed(10);
    });
    scene.assert_unharmed(900_000);
}

#[test]
fn a_frame_that_would_decode_to_gigabytes_closes_its_connection() {
    let mut scene = Scene::start();
    // Each empty topic name takes two bytes on the wire, and dozens in memory.
    let names = 40_000_000;
    let body = [&size(names)[..], &vec![0; 2 * names]].concat();
    scene.assert_closed_after("forty million topics", &request(ApiKey::METADATA, 1, &body));
}

#[test]
fn a_request_whose_answer_would_take_gigabytes_closes_its_connection() {
    let mut scene = Scene::start();
    let one_topic = |partitions, each| {
        [&size(1)[..], &[0, 1, b't'], &size(partitions), &vec![0; each * partitions]].concat()
    };
    let offset_fetch = [&[0, 1, b'g'][..], &one_topic(8_000_000, 4)].concat();
    scene.assert_closed_after("eight million offsets", &request(ApiKey::OFFSET_FETCH, 1, &offset_fetch));
    let produce = [&[0xff, 0xff, 0, 1, 0, 0, 0, 0][..], &one_topic(200_001, 8)].concat();
    scene.assert_closed_after("more writes than partitions", &request(ApiKey::PRODUCE, 8, &produce));
}

#[test]
fn long_polls_do_not_keep_their_padding() {
    let mut scene = Scene::start();
    let quiet = scene.cluster.create_one(topic("quiet", 1, 1));
    let mut poll = encoded(11, &FetchRequest { max_wait_ms: 600_000, ..quiet.fetch(Offset(0)) });
    poll.resize(LARGEST_FRAME, 0);
    let poll = framed(&poll);
    let mut parked: Vec<_> = (0..12).map(|_| scene.cluster.connect()).collect();
    parked.iter_mut().for_each(|connection| connection.send_bytes(&poll).unwrap());
    scene.cluster.append(&quiet, Batch::of(&["awaited"]).bytes()).unwrap();
    for mut connection in parked {
        assert!(connection.receive_frame().unwrap().windows(7).any(|bytes| bytes == b"awaited"));
    }
    scene.assert_unharmed(900_000);
}

#[test]
fn a_session_of_far_more_partitions_than_exist_is_not_kept() {
    let mut scene = Scene::start();
    for (partitions, then) in [(1000, ErrorCode::NONE), (2000, ErrorCode::FETCH_SESSION_ID_NOT_FOUND)] {
        let mut opening = FetchRequest { session_epoch: 0, ..scene.partition.fetch(Offset(0)) };
        opening.topics[0].partitions = (0..partitions)
            .map(|index| FetchPartition { partition: PartitionIndex(index), ..Default::default() })
            .collect();
        let opened = scene.bystander.call(11, &opening).unwrap();
        assert_eq!(opened.responses[0].partitions.len(), partitions as usize);
        let next = FetchRequest { session_id: opened.session_id, session_epoch: 1, ..Default::default() };
        assert_eq!(scene.bystander.call(11, &next).unwrap().error_code, then);
    }
}
