//! A partition's files: rolling, and recovery after a crash.

use std::fs::{self, File};
use std::io::Write;

use klamm_protocol::{Offset, Timestamp};
use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, NewTopic, Partition, StoredBatch, topic};

use crate::A;
use crate::librdkafka::{numbered, read, texts, write};

/// The base offsets in the segments' names, each checked against the segment's first batch.
fn segment_starts(cluster: &Cluster, partition: &Partition) -> Vec<i64> {
    let start = |path: std::path::PathBuf| {
        let base = StoredBatch::split(&fs::read(&path).unwrap())[0].base_offset.0;
        assert_eq!(path.file_name().unwrap().to_str(), Some(&*format!("{base:020}.log")));
        base
    };
    cluster.node(A).segments(partition).unwrap().into_iter().map(start).collect()
}

#[test]
fn segments_roll_by_size_and_a_consumer_reads_across_them() {
    let mut cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("rolled", 1, 1).with("segment.bytes", 1 << 20));
    let values = numbered(&"x".repeat(10_000), 350);
    write(&cluster, &partition, &values, &[("batch.num.messages", "10")]);

    assert_eq!(segment_starts(&cluster, &partition).len(), 4);
    assert!(texts(&read(&cluster, &partition)) == values);
    cluster.stop(A);
    for segment in cluster.node(A).segments(&partition).unwrap() {
        assert!(fs::metadata(&segment).unwrap().len() <= 1 << 20, "{segment:?}");
        for (extension, entry_bytes) in [("index", 8), ("timeindex", 12)] {
            let bytes = fs::metadata(segment.with_extension(extension)).unwrap().len();
            assert!(
                bytes > 0 && bytes.is_multiple_of(entry_bytes),
                "the {extension} of {segment:?} has {bytes} bytes"
            );
        }
    }
    cluster.start(A);
    assert!(cluster.values(&partition) == values);
}

#[test]
fn segments_roll_by_the_age_of_their_records_and_when_an_index_is_full() {
    let cluster = Cluster::of(1).start();
    let aged = cluster.create_one(topic("aged", 1, 1).with("segment.ms", 60_000).with("retention.ms", -1));
    for time in [1000, 30_000, 61_000, 61_001, 100_000, 200_000] {
        cluster.append(&aged, Batch::of(&["tick"]).at(&[time]).bytes()).unwrap();
    }
    assert_eq!(segment_starts(&cluster, &aged), [0, 3, 5]);

    let indexed = cluster
        .create_one(topic("indexed", 1, 1).with("segment.index.bytes", 48).with("index.interval.bytes", 1));
    let values = numbered("entry", 30);
    for value in &values {
        cluster.append(&indexed, Batch::of(&[value]).bytes()).unwrap();
    }
    assert!(segment_starts(&cluster, &indexed).len() >= 4, "48 bytes index at most seven batches");
    assert_eq!(cluster.values(&indexed), values);
}

#[test]
fn a_torn_tail_is_cut_and_writes_go_on_from_the_last_whole_batch() {
    let mut cluster = Cluster::of(1).start();
    let mut next = Batch::of(&["never acknowledged"]).bytes().to_vec();
    next[..8].copy_from_slice(&2i64.to_be_bytes());
    next[12..16].fill(0);
    let mut damaged = next.clone();
    *damaged.last_mut().unwrap() ^= 1;
    let tails = [&next[..5], &next[..40], &next[..next.len() - 1], &damaged, &[0; 4096], &[0xff; 100]];
    let partitions = cluster.create(topic("torn", tails.len() as i32, 1));
    for partition in &partitions {
        cluster.append(partition, Batch::of(&["kept", "also kept"]).bytes()).unwrap();
    }

    cluster.kill(A);
    for (partition, tail) in partitions.iter().zip(tails) {
        let segment = cluster.node(A).segments(partition).unwrap().pop().unwrap();
        File::options().append(true).open(segment).unwrap().write_all(tail).unwrap();
    }
    cluster.start(A);

    for partition in &partitions {
        assert_eq!(cluster.append(partition, Batch::of(&["next"]).bytes()), Ok(Offset(2)), "{partition}");
        assert_eq!(cluster.values(partition), ["kept", "also kept", "next"]);
        let served = cluster.connect().fetch(partition, Offset(0)).unwrap().records.into_bytes();
        assert_eq!(cluster.node(A).stored(partition).unwrap(), served, "the file of {partition} holds more");
    }
}

#[test]
fn lost_indexes_are_rebuilt() {
    let mut cluster = Cluster::of(1).start();
    let partition =
        cluster.create_one(topic("reindexed", 1, 1).with("segment.bytes", 1 << 20).with("retention.ms", -1));
    for offset in 0..30 {
        cluster.append(&partition, Batch::of(&["x".repeat(100_000)]).at(&[1000 + offset]).bytes()).unwrap();
    }
    cluster.stop(A);
    let segments = cluster.node(A).segments(&partition).unwrap();
    let indexes = segments.iter().flat_map(|log| ["index", "timeindex"].map(|kind| log.with_extension(kind)));
    let indexes: Vec<_> = indexes.map(|path| (fs::read(&path).unwrap(), path)).collect();
    indexes.iter().for_each(|(_, path)| fs::remove_file(path).unwrap());
    cluster.start(A);

    let mut connection = cluster.connect_to_leader(&partition);
    for offset in 0..30 {
        assert_eq!(
            connection.list_offset(&partition, Timestamp(1000 + offset)).unwrap().offset,
            Offset(offset)
        );
        let fetched = connection.fetch(&partition, Offset(offset)).unwrap().records.into_bytes();
        assert_eq!(StoredBatch::split(&fetched)[0].base_offset, Offset(offset));
    }
    cluster.stop(A);
    for (before, path) in indexes {
        assert_eq!(fs::read(&path).unwrap(), before, "{path:?}");
    }
}
