use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use anyhow::Context;
use klamm_protocol::Offset;
use klamm_protocol::record::{Codec, Outcome};
use klamm_tests::raw::{Batch, NewTopic, StoredBatch, topic, topic_on};
use klamm_tests::{Cluster, PATIENCE, Process, eventually};
use rdkafka::Message;
use rdkafka::message::Headers;
use rdkafka::producer::BaseRecord;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{command, json, klamm, produce, start};
use crate::librdkafka::{Writer, numbered, read, texts};
use crate::{A, B, C};

fn lines(values: &[String]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

#[test]
fn librdkafka_reads_keys_headers_and_tombstones_in_every_codec() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("mixed", 1, 1));
    for (codec, acks) in Codec::ALL.into_iter().zip(["all", "-1", "1", "1", "0"]) {
        let options = format!(
            "--compression-codec {codec} --acks {acks} --header by=me --header empty= --linger-ms 60000"
        );
        produce(&cluster, &format!("--topic mixed -k : --null-marker NULL {options}"), "k:a:b\r\nk:NULL\n")
            .ok();
    }
    cluster.eventually("the last, unacknowledged batch is in", || {
        anyhow::ensure!(cluster.end(&partition) == Offset(10));
        Ok(())
    });
    for (record, value) in
        read(&cluster, &partition).iter().zip([Some(&b"a:b"[..]), None].into_iter().cycle())
    {
        let headers: Vec<_> =
            record.headers().unwrap().iter().map(|header| (header.key, header.value)).collect();
        assert_eq!((record.key(), record.payload()), (Some(&b"k"[..]), value));
        assert_eq!(headers, [("by", Some(&b"me"[..])), ("empty", Some(&[][..]))]);
    }
    let stored = StoredBatch::split(&cluster.node(A).stored(&partition).unwrap());
    assert_eq!(stored.iter().map(|batch| batch.codec).collect::<Vec<_>>(), [0, 1, 2, 3, 4]);
    let printed =
        klamm(&cluster, "consume -t mixed -p 0 --offset 7 -n 2 --print-offset --print-headers --print-key");
    assert_eq!(printed.ok(), "7\tby=me,empty=\tk\tnull\n8\tby=me,empty=\tk\ta:b\n");
}

#[test]
fn a_key_goes_where_javas_hash_puts_it_and_records_without_one_fill_batch_after_batch() {
    let cluster = Cluster::of(1).start();
    let [ours, theirs, loose] = ["ours", "theirs", "loose"].map(|name| cluster.create(topic(name, 7, 1)));
    let keys: Vec<_> = (0..60).map(|length| "é".repeat(length % 9) + &length.to_string()).collect();
    produce(&cluster, "-t ours -k =", &keys.iter().map(|key| format!("{key}={key}\n")).collect::<String>())
        .ok();
    let writer = Writer::new(&cluster.bootstrap(), &[("partitioner", "murmur2")]);
    keys.iter()
        .for_each(|key| writer.send(BaseRecord::to("theirs").key(key.as_bytes()).payload(key.as_bytes())));
    writer.flush();
    for (ours, theirs) in ours.iter().zip(&theirs) {
        assert_eq!(cluster.values(ours), cluster.values(theirs));
    }

    produce(&cluster, "-t loose --batch-size 1400 --linger-ms 60000", &lines(&vec!["x".repeat(400); 21]))
        .ok();
    assert!(loose.iter().all(|partition| cluster.end(partition) == Offset(3)));
    produce(&cluster, "-t loose -k = --partition 6", "a=1\nb=2\n").ok();
    assert_eq!(cluster.end(&loose[6]), Offset(5));
}

#[test]
fn a_record_without_a_key_overfills_no_batch_of_records_with_keys() {
    let cluster = Cluster::of(1).start();
    let partitions = cluster.create(topic("tight", 2, 1).with("max.message.bytes", 1000));
    let keys = ["a", "b", "c", "d", "e", "f", "g", "h", "NULL"];
    let input = lines(&keys.map(|key| format!("{key}={}", "x".repeat(600))));
    produce(&cluster, "-t tight -k = --null-marker NULL --batch-size 900 --linger-ms 60000", &input).ok();
    let counts: Vec<_> = partitions.iter().map(|partition| cluster.end(partition).0).collect();
    assert!(counts.iter().sum::<i64>() == 9 && counts.iter().all(|count| *count > 1), "{counts:?}");
}

#[test]
fn reading_starts_and_stops_where_it_is_told() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("timed", 1, 1).with("retention.ms", -1));
    let day = 86_400_000;
    cluster
        .append(&partition, Batch::of(&["a", "b", "c", "d"]).at(&[0, day, 2 * day, 3 * day]).bytes())
        .unwrap();
    for (outcome, value) in [(Outcome::Abort, "aborted"), (Outcome::Commit, "committed")] {
        let producer = cluster.transactor("writer", 5 * PATIENCE);
        cluster.write_as(&producer, &partition, 0, &[value]);
        cluster.end_as(&producer, 4, outcome);
    }
    cluster.settled_values(&partition);
    cluster.connect().delete_records(2, &partition.delete_records(Offset(1))).unwrap().unwrap();
    for (options, want) in [
        ("--from-beginning --until-end", "b c d aborted committed"),
        ("--from-beginning --until-end --isolation-level read_committed", "b c d committed"),
        ("--from-time 1970-01-02T00:00:01 --max-messages 2", "c d"),
        ("--from-time 2200-01-01 --until-end", ""),
        ("--partition 0 --offset 0 --max-messages 1", "b"),
        ("--timeout-ms 1", ""),
    ] {
        let printed = klamm(&cluster, &format!("consume --topic timed {options}")).ok();
        assert_eq!(printed.lines().collect::<Vec<_>>().join(" "), want, "{options}");
    }
    assert_eq!(
        json(&cluster, "consume -t timed --from-beginning -n 1"),
        json!({"topic": "timed", "partition": 0, "offset": 1, "timestamp": day, "key": null, "value": "b", "headers": []})
    );
    klamm(&cluster, "consume -t timed -p 0 --offset 99").fails(1, &["past the end", "8"]);
    klamm(&cluster, "consume -t timed -p 1").fails(1, &["has 1 partitions"]);
    klamm(&cluster, "consume -t timed --offset 3").fails(1, &["--partition"]);
}

#[test]
fn bad_input_stops_after_what_came_before_it() {
    let cluster = Cluster::of(1).set("auto.create.topics.enable", false).start();
    let partition = cluster.create_one(topic("strict", 1, 1).with("max.message.bytes", 1000));
    produce(&cluster, "-t strict -k :", "a:1\nno key\nb:2\n").fails(1, &["line 2"]);
    produce(&cluster, "-t strict", &"x".repeat(2000)).fails(1, &["max.message.bytes"]);
    produce(&cluster, "-t strict -p 1", "x").fails(1, &["has 1 partitions"]);
    produce(&cluster, "-t missing", "x").fails(1, &["\"missing\"", "klamm topics --list"]);
    assert_eq!(cluster.values(&partition), ["1"]);
}

#[test]
fn a_closed_pipe_ends_a_consumer_quietly() {
    let cluster = Cluster::of(1).set("auto.create.topics.enable", true).start();
    produce(&cluster, "-t long", &lines(&vec!["x".repeat(1000); 1000])).ok();
    let mut consume = command(&cluster, "consume -t long --from-beginning");
    let mut child = consume.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), String::from_utf8_lossy(&ended.stderr)), (Some(0), "".into()));
}

#[test]
fn kafkas_properties_split_and_print_keys() {
    let cluster = Cluster::of(1).start();
    cluster.create(topic("keyed", 1, 1));
    produce(&cluster, "-t keyed --property parse.key=true --property key.separator=:", "a:1\n").ok();
    produce(&cluster, "-t keyed --reader-property parse.key=true --reader-property null.marker=-", "b\t-\n")
        .ok();
    produce(&cluster, "-t keyed --property key.separator=:", "c:3\n").ok();
    let options = "--property print.key=true --formatter-property key.separator== --property null.literal=?";
    assert_eq!(
        klamm(&cluster, &format!("consume -t keyed --from-beginning -e {options}")).ok(),
        "a=1\nb=?\n?=c:3\n"
    );
}

#[test]
fn a_signal_ends_a_consumer_whose_broker_is_silent_or_whose_output_is_full() {
    let mut cluster = Cluster::of(1).start();
    cluster.create(topic("long", 1, 1));
    produce(&cluster, "-t long", &"x".repeat(500_000)).ok();
    let mut consume = command(&cluster, "consume -t long --from-beginning");
    let mut blocked = consume.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    blocked.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let mut member = start(&cluster, "member", "consume -t long -g audit --from-beginning --retry-for 600");
    member.wait_for_output("x\n");
    cluster.pause(A);

    member.terminate();
    kill_process(Pid::from_child(&blocked), Signal::INT).unwrap();
    assert_eq!(member.wait().code(), Some(143));
    let ended = eventually("the blocked consumer ends", || blocked.try_wait()?.context("it still runs"));
    assert_eq!(ended.code(), Some(130));
}

#[test]
fn neither_end_loses_or_repeats_a_record_when_the_leader_is_killed() {
    let mut cluster = Cluster::with_controllers(1, 3).start();
    let partition = cluster.create_one(topic_on("steady", &[A, B, C]).with("min.insync.replicas", 2));
    let values = numbered("record", 6000);
    let mut consumer = start(&cluster, "read", "consume -t steady --from-beginning -n 6000");
    let (input, mut feed) = std::io::pipe().unwrap();
    let mut producing = command(&cluster, "produce -t steady --batch-size 200");
    let mut producer = Process::start(producing.stdin(input), &cluster.scratch().join("written"));
    feed.write_all(lines(&values[..3000]).as_bytes()).unwrap();
    consumer.wait_for_output(&values[0]);
    cluster.kill(A);
    feed.write_all(lines(&values[3000..]).as_bytes()).unwrap();
    drop(feed);
    assert!(producer.wait().success() && consumer.wait().success());
    assert_eq!(texts(&read(&cluster, &partition)), values);
    assert_eq!(consumer.output(), lines(&values));
}
