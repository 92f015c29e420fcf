use std::fs;

use klamm_protocol::record::Outcome;
use klamm_tests::raw::{Batch, NewTopic, topic};
use klamm_tests::{Cluster, PATIENCE};
use serde_json::{Value, json};

use super::{bare, column, finish};
use crate::A;

#[test]
fn dump_log_shows_a_segment_and_its_indexes_and_finds_damage() {
    let mut cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("dumped", 1, 1).with("index.interval.bytes", 1));
    cluster.append(&partition, Batch::of(&["a", "b\n"]).bytes()).unwrap();
    let producer = cluster.transactor("writer", 5 * PATIENCE);
    cluster.write_as(&producer, &partition, 0, &["c"]);
    cluster.end_as(&producer, 4, Outcome::Abort);
    cluster.settled_values(&partition);
    cluster.stop(A);

    let segment = cluster.node(A).segments(&partition).unwrap().remove(0);
    let dump = |kind, options| {
        finish(bare(&format!("dump-log {options} {}", segment.with_extension(kind).display())), "")
    };
    let items = |kind| {
        dump(kind, "-o json --files")
            .ok()
            .lines()
            .map(|line| line.parse::<Value>().unwrap())
            .collect::<Value>()
    };
    let (batches, index) = (items("log"), items("index"));
    assert_eq!(
        (column(&batches, "last_offset"), column(&batches, "marker")),
        (json!([1, 2, 3]), json!([null, null, "abort"]))
    );
    assert_eq!((column(&index, "offset"), &index[1]["position"]), (json!([2, 3]), &batches[2]["position"]));
    assert_eq!(items("timeindex")[0]["timestamp"].as_i64().map(|time| time > 0), Some(true));
    assert_eq!(column(&items("txnindex"), "first_offset"), json!([2]));
    let text = dump("log", "--print-data-log").ok();
    assert!(
        text.lines().any(|line| line.starts_with("  offset: 1 ") && line.ends_with("value: b\\n")),
        "{text}"
    );

    let sound = fs::read(&segment).unwrap();
    let mut flipped = sound.clone();
    flipped[66] ^= 1;
    for (bytes, words) in
        [(&flipped[..], ["byte 0", "CRC"]), (&sound[..sound.len() - 1], ["byte", "cut short"])]
    {
        fs::write(&segment, bytes).unwrap();
        let shown = dump("log", "--print-data-log").fails(1, &words);
        assert!(shown.contains("value: c"), "{shown}");
    }
    dump("snapshot", "--files").fails(1, &["cannot open"]);
}
