//! Retention and compaction, judged by Kafka's tools and by Kafka's own files.

use std::fs;
use std::sync::Arc;

use anyhow::ensure;
use klamm_host::disk::OsDisk;
use klamm_log::{Log, LogConfig, Read, ReadRange};
use klamm_protocol::record::{Batches, Codec, InflateBuffer};
use klamm_protocol::{NodeId, Offset, Timestamp};
use klamm_tests::raw::{Batch, EARLIEST, NewTopic, Partition, StoredBatch, keyed, topic};
use klamm_tests::{Cluster, Program};

use crate::dump_log::dump;
use crate::tool::{field, install, run};

const NODE: NodeId = NodeId(0);

/// Writes a batch in each codec, of which compaction keeps a part, and gives the records that must stay.
fn fill(cluster: &Cluster, partition: &Partition) -> Vec<(i64, String)> {
    let mut kept = Vec::new();
    for codec in Codec::ALL {
        let noise: String = (0..300_u64).map(|n| (n * n * 2_654_435_761 % 9973).to_string()).collect();
        let records = ["shared=old".to_owned(), format!("{codec}={noise}"), format!("{codec}-deleted")];
        let first = cluster.append(partition, keyed(&records, codec)).unwrap().0;
        kept.extend((first..).zip(records).skip(1));
    }
    // Each batch fills a segment, and the last one leaves the others to compaction.
    for record in ["shared", "last"].map(|key| format!("{key}={}", "x".repeat(1300))) {
        kept.push((cluster.append(partition, keyed(&[&record], Codec::None)).unwrap().0, record));
    }
    kept
}

fn wait_for_records(cluster: &Cluster, partition: &Partition, count: usize) {
    cluster.eventually("the log is compacted", || {
        let stored = StoredBatch::split(&cluster.node(NODE).stored(partition)?);
        let stored: i32 = stored.iter().map(|batch| batch.count).sum();
        ensure!(stored as usize == count, "{stored} records");
        Ok(())
    });
}

fn eager(program: Program) -> Cluster {
    let builder = Cluster::of(1).program(program).set("log.cleaner.min.cleanable.ratio", 0);
    builder.set("log.cleaner.backoff.ms", 100).start()
}

#[test]
#[ignore = "needs Java"]
fn kafka_delete_records_raises_the_start() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("trimmed", 1, 1));
    cluster.append(&partition, Batch::of(&["a", "b", "c"]).bytes()).unwrap();
    let plan = r#"{"version": 1, "partitions": [{"topic": "trimmed", "partition": 0, "offset": 2}]}"#;
    fs::write(cluster.scratch().join("plan.json"), plan).unwrap();
    assert_eq!(field(&run(&cluster, "delete-records --offset-json-file plan.json"), "low_watermark"), "2");
    assert_eq!(cluster.connect().list_offset(&partition, EARLIEST).unwrap().offset, Offset(2));
}

#[test]
#[ignore = "needs Java"]
fn kafka_configs_turns_compaction_on_and_kafka_dump_log_reads_the_result() {
    let mut cluster = eager(Program::Klamm);
    let partition = cluster.create_one(topic("kept", 1, 1).with("internal.segment.bytes", 1500));
    let kept = fill(&cluster, &partition);
    run(&cluster, "configs --alter --topic kept --add-config cleanup.policy=compact");
    wait_for_records(&cluster, &partition, kept.len());
    cluster.stop(NODE);

    let segments = cluster.node(NODE).segments(&partition).unwrap();
    let indexes = segments.iter().flat_map(|log| ["index", "timeindex"].map(|kind| log.with_extension(kind)));
    let dumped = dump(&cluster, "--deep-iteration --print-data-log", indexes.chain(segments.clone()));
    let batches: Vec<_> = dumped.lines().filter(|line| line.starts_with("baseOffset:")).collect();
    assert!(
        batches.iter().all(|line| field(line, "isvalid") == "true") && !dumped.contains("ismatch"),
        "{dumped}"
    );
    assert_eq!(
        batches.iter().filter(|line| field(line, "deleteHorizonMs") != "OptionalLong.empty").count(),
        5
    );
    let records = dumped.lines().filter(|line| line.starts_with('|')).map(|line| {
        let value = line.contains("payload:").then(|| format!("={}", field(line, "payload")));
        (
            field(line, "offset").parse().unwrap(),
            format!("{}{}", field(line, "key"), value.unwrap_or_default()),
        )
    });
    assert_eq!(records.collect::<Vec<_>>(), kept);
}

#[test]
#[ignore = "needs Java"]
fn a_folder_that_apache_kafka_wrote_and_compacted_reads_back_whole() {
    install();
    let mut cluster = eager(Program::ApacheKafka);
    let theirs = topic("theirs", 1, 1).with("internal.segment.bytes", 1500).with("cleanup.policy", "compact");
    let partition = cluster.create_one(theirs);
    let kept = fill(&cluster, &partition);
    wait_for_records(&cluster, &partition, kept.len());
    cluster.stop(NODE);
    assert!(cluster.node(NODE).segments(&partition).unwrap().len() > 3);

    let folder = cluster.node(NODE).folder_of(&partition);
    let (log, recovery) =
        Log::open(Arc::new(OsDisk), folder, partition.topic_id, LogConfig::default(), Timestamp(0)).unwrap();
    assert!(!recovery.cut);
    let (mut records, mut from, mut buffer) = (Vec::new(), Offset(0), InflateBuffer::default());
    while from < log.end_offset() {
        let range = ReadRange {
            from,
            bound: log.end_offset(),
            max_bytes: 1 << 20,
            first_batch_whole: true,
            with_aborted: false,
        };
        let Read::Search(search) = log.read(range).unwrap() else { panic!("nothing to search at {from}") };
        for batch in Batches::new(&search.run().unwrap().unwrap().read().unwrap()).map(Result::unwrap) {
            for record in batch.records(&mut buffer).unwrap().map(Result::unwrap) {
                let parts: Vec<_> =
                    record.key.into_iter().chain(record.value).map(String::from_utf8_lossy).collect();
                records.push((record.offset.0, parts.join("=")));
            }
            from = batch.header().next_offset();
        }
    }
    assert_eq!(records, kept);
}
