//! kafka-dump-log judges our files.

use std::path::PathBuf;

use klamm_protocol::NodeId;
use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, NewTopic, Partition, topic_on};

use crate::tool::{field, finish, run, start};

pub fn dump(cluster: &Cluster, options: &str, files: impl IntoIterator<Item = PathBuf>) -> String {
    let relative = |file: PathBuf| file.strip_prefix(cluster.scratch()).unwrap().display().to_string();
    let files: Vec<_> = files.into_iter().map(relative).collect();
    finish(start(cluster, &format!("dump-log {options} --files {}", files.join(",")), ""))
}

#[test]
#[ignore = "needs Java"]
fn kafka_dump_log_reads_the_segments_and_passes_both_indexes_of_leader_and_follower() {
    let replicas = [NodeId(0), NodeId(1)];
    let mut cluster = Cluster::with_controllers(1, 2).start();
    let partition = cluster
        .create_one(topic_on("dumped", &replicas).with("segment.bytes", 1 << 20).with("retention.ms", -1));
    let value = |offset: i64| format!("{offset}-{}", "x".repeat(3000));
    for first in (0..900).step_by(3) {
        // Times rise overall, but not within a batch nor from each batch to the next.
        let base = 1_700_000_000_000 + 10 * first - 50 * (first % 4);
        let batch = Batch::of(&[first, first + 1, first + 2].map(value)).at(&[base, base + 9, base + 4]);
        cluster.append(&partition, batch.bytes()).unwrap();
    }
    cluster.stop_all();
    let segments = replicas.map(|id| cluster.node(id).segments(&partition).unwrap());
    assert_eq!(segments.each_ref().map(Vec::len), [3, 3]);

    let records = dump(&cluster, "--deep-iteration --print-data-log", segments.concat());
    let batches: Vec<_> = records.lines().filter(|line| line.starts_with("baseOffset:")).collect();
    assert_eq!(batches.len(), 2 * 300);
    assert!(batches.iter().all(|line| field(line, "isvalid") == "true"));
    // The tool's own "non-consecutive offsets" is no guide: it says that of every segment but the first.
    let stored = records.lines().filter(|line| line.starts_with('|'));
    let stored =
        stored.map(|line| (field(line, "offset").parse().unwrap(), field(line, "payload").to_owned()));
    assert!(stored.eq((0..900).chain(0..900).map(|offset| (offset, value(offset)))));
    assert!(!records.contains("invalid bytes"));

    let all = || segments.iter().flatten();
    let indexes = || all().flat_map(|log| ["index", "timeindex"].map(|kind| log.with_extension(kind)));
    let sanity = dump(&cluster, "--index-sanity-check", indexes());
    assert_eq!(sanity.matches("passed sanity check").count(), 12, "{sanity}");

    // The tool checks each entry against the segment, and adds a line for whatever is wrong.
    let entries = dump(&cluster, "--max-message-size 1000000", indexes());
    let count = |start| entries.lines().filter(|line| line.starts_with(start)).count();
    let kinds = ["Dumping ", "offset: ", "timestamp: "];
    let complaints: Vec<_> =
        entries.lines().filter(|line| !kinds.iter().any(|kind| line.starts_with(kind))).collect();
    assert_eq!(complaints, [""; 0]);
    assert!(count("offset: ") >= 2 * 290 && count("timestamp: ") >= 2 * 100, "too few entries: {entries}");
}

#[test]
#[ignore = "needs Java"]
fn kafka_dump_log_decodes_our_group_and_offset_records() {
    let cluster = Cluster::of(1).set("offsets.topic.num.partitions", 1).start();
    let partition = cluster.create_one(topic_on("read", &[NodeId(0)]));
    cluster.append(&partition, Batch::of(&["a", "b"]).bytes()).unwrap();
    run(&cluster, "console-consumer --topic read --group readers --from-beginning --max-messages 2");

    let offsets = &Partition::listed_in(&cluster.connect().describe("__consumer_offsets").unwrap())[0];
    let decoded = dump(&cluster, "--offsets-decoder", cluster.node(NodeId(0)).segments(offsets).unwrap());
    let has_record =
        |parts: [&str; 2]| decoded.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    assert!(has_record([r#""group":"readers","topic":"read","partition":0"#, r#""offset":2,"#]), "{decoded}");
    assert!(
        has_record([r#""protocolType":"consumer","generation":1"#, r#""clientId":"console-consumer""#]),
        "{decoded}"
    );
}
