//! Finding offsets by time and by leader epoch.

use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, Timestamp};
use klamm_tests::raw::{Batch, EARLIEST, LATEST, MAX_TIMESTAMP, NewTopic, topic, topic_on};
use klamm_tests::{Cluster, PATIENCE};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer;
use rdkafka::producer::BaseRecord;

use crate::librdkafka::{Writer, consumer};
use crate::{A, B};

#[test]
fn a_time_finds_the_first_record_at_or_after_it_also_after_a_restart() {
    let mut cluster = Cluster::of(1).start();
    let partition =
        cluster.create_one(topic("times", 1, 1).with("retention.ms", -1).with("index.interval.bytes", 1));
    for times in [[1000, 3000, 2000], [2500, 9000, 4000], [9000, 5000, 6000]] {
        cluster.append(&partition, Batch::of(&["a", "b", "c"]).at(&times).bytes()).unwrap();
    }
    let check = |cluster: &Cluster| {
        let mut connection = cluster.connect_to_leader(&partition);
        for (asked, offset, time) in [
            (EARLIEST, 0, -1),
            (LATEST, 9, -1),
            (MAX_TIMESTAMP, 4, 9000),
            (Timestamp(0), 0, 1000),
            (Timestamp(1000), 0, 1000),
            (Timestamp(2000), 1, 3000),
            (Timestamp(3001), 4, 9000),
            (Timestamp(9000), 4, 9000),
            (Timestamp(9001), -1, -1),
        ] {
            let found = connection.list_offset(&partition, asked).unwrap();
            assert_eq!(
                (found.error_code, found.offset.0, found.timestamp.0),
                (ErrorCode::NONE, offset, time),
                "{asked:?}"
            );
        }
    };
    check(&cluster);
    cluster.stop(A);
    cluster.start(A);
    check(&cluster);
}

#[test]
fn librdkafka_finds_a_time_inside_a_compressed_batch() {
    let cluster = Cluster::of(1).start();
    cluster.create(topic("packed", 1, 1).with("retention.ms", -1));
    let writer = Writer::new(&cluster.bootstrap(), &[("compression.codec", "zstd"), ("linger.ms", "10000")]);
    for index in 0..100 {
        writer.send(BaseRecord::to("packed").payload(&[b'x'; 100][..]).timestamp(1000 + 10 * index));
    }
    writer.flush();

    let consumer = consumer(&cluster.bootstrap(), "seeker", &[]);
    let mut times = TopicPartitionList::new();
    times.add_partition_offset("packed", 0, rdkafka::Offset::Offset(1415)).unwrap();
    let found = consumer.offsets_for_times(times, PATIENCE).unwrap();
    assert_eq!(found.elements()[0].offset(), rdkafka::Offset::Offset(42));
    assert_eq!(consumer.fetch_watermarks("packed", 0, PATIENCE).unwrap(), (0, 100));
}

#[test]
fn each_leader_epoch_ends_where_the_next_began() {
    let mut cluster = Cluster::with_controllers(1, 2).start();
    let partition = cluster.create_one(topic_on("reigns", &[A, B]));
    let reign = |cluster: &Cluster, values: &[&str]| {
        cluster.append(&partition, Batch::of(values).bytes()).unwrap();
        cluster.state(&partition).unwrap().leader_epoch
    };
    let first = reign(&cluster, &["a", "b"]);
    cluster.stop(A);
    let second = reign(&cluster, &["c", "d", "e"]);
    cluster.start(A);
    cluster.wait_for_isr(&partition, &[A, B]);
    cluster.stop(B);
    let third = reign(&cluster, &["f"]);

    // A wrote the first and the third itself, and knows the second only from B's batches.
    let mut connection = cluster.node(A).connect();
    for (asked, epoch, end) in
        [(first, first, 2), (second, second, 5), (third, third, 6), (third.next(), LeaderEpoch::NONE, -1)]
    {
        let answer = &connection.call(4, &partition.end_of_epoch(asked)).unwrap().topics[0].partitions[0];
        assert_eq!(
            (answer.error_code, answer.leader_epoch, answer.end_offset),
            (ErrorCode::NONE, epoch, Offset(end))
        );
    }
    assert_eq!(connection.list_offset(&partition, EARLIEST).unwrap().leader_epoch, first);
    assert_eq!(connection.list_offset(&partition, LATEST).unwrap().leader_epoch, third);
    let checkpoint = cluster.node(A).folder_of(&partition).join("leader-epoch-checkpoint");
    cluster.stop(A);
    assert_eq!(
        std::fs::read_to_string(checkpoint).unwrap(),
        format!("0\n3\n{first} 0\n{second} 2\n{third} 5\n")
    );
}
