//! Writing, reading, finding and deleting records.

use bytes::Bytes;
use klamm_protocol::messages::fetch::FetchRequest;
use klamm_protocol::messages::*;
use klamm_protocol::record::{BatchBuilder, Codec};
use klamm_protocol::{LeaderEpoch, Offset, ProducerId, Timestamp};
use klamm_tests::raw::{Acks, Batch, NewTopic, StoredBatch, succeeded, topic};

use crate::session::{Session, with_strangers};

fn batch(codec: Codec, times: &[i64]) -> Bytes {
    let mut builder = BatchBuilder::new(codec);
    times.iter().for_each(|&time| builder.push(Timestamp(time), None, Some(b"value")));
    builder.finish().unwrap().to_bytes()
}

/// Overwrites bytes of a good batch, and mends its CRC.
fn patched(at: usize, bytes: &[u8]) -> Bytes {
    let mut batch = batch(Codec::None, &[1000]).to_vec();
    batch[at..at + bytes.len()].copy_from_slice(bytes);
    let crc = crc32c::crc32c(&batch[21..]);
    batch[17..21].copy_from_slice(&crc.to_be_bytes());
    batch.into()
}

pub fn script(s: &mut Session) {
    reading(s);
    bad_batches(s);
    idempotence(s);
    topic_rules(s);
}

fn reading(s: &mut Session) {
    let log = s.create(topic("log", 1, 1));
    for (case, partition) in with_strangers(&log) {
        let write = partition.produce(Acks::All, batch(Codec::None, &[1000, 3000, 2000]));
        (0..=13).for_each(|version| s.ask(case, version, &write));
        s.ask_every_version(case, &partition.fetch(Offset(4)));
        s.ask_every_version(case, &partition.list_offset(Timestamp(1500)));
        s.ask_every_version(case, &partition.end_of_epoch(LeaderEpoch(0)));
    }
    for time in [-7, -6, -5, -4, -3, -2, -1, 0, 9000] {
        s.ask_every_version(&format!("at {time}"), &log.list_offset(Timestamp(time)));
    }
    for offset in [-1, 33, 34] {
        s.ask_every_version(&format!("from {offset}"), &log.fetch(Offset(offset)));
    }
    let from_start = log.fetch(Offset(0));
    s.ask_every_version("one byte", &FetchRequest { max_bytes: 1, ..from_start.clone() });
    s.ask_every_version("committed", &FetchRequest { isolation_level: 1, ..from_start.clone() });
    s.ask("unknown session", 18, &FetchRequest { session_id: 5, session_epoch: 1, ..from_start });
    let mut session_id = 0;
    let open = FetchRequest { session_epoch: 0, ..log.fetch(Offset(33)) };
    s.ask_then("new session", 18, &open, |_, answer| session_id = answer.session_id);
    for session_epoch in [1, 5] {
        let request = FetchRequest { session_id, session_epoch, ..Default::default() };
        s.ask(&format!("session epoch {session_epoch}"), 18, &request);
    }
    for (case, partition) in with_strangers(&log) {
        for offset in [4, 2, 99, -2, -1] {
            let request = partition.delete_records(Offset(offset));
            s.ask_every_version(&format!("{case} before {offset}"), &request);
        }
    }
    s.ask("deleted", 18, &log.fetch(Offset(0)));
    s.ask("deleted", 11, &log.list_offset(Timestamp(-2)));
}

fn bad_batches(s: &mut Session) {
    let log = s.create(topic("bad", 1, 1));
    let good = batch(Codec::None, &[1000]);
    for (case, bytes) in [
        ("empty", Bytes::new()),
        ("cut short", good.slice(..65)),
        ("two batches", good.repeat(2).into()),
        ("bad crc", [&good[..good.len() - 2], b"!\0"].concat().into()),
        ("magic 3", patched(16, &[3])),
        ("base offset", patched(7, &[1])),
        ("control", patched(22, &[0x20])),
        ("transactional", patched(22, &[0x10])),
        ("last delta", patched(26, &[1])),
        ("no records", patched(60, &[0])),
        ("no sequence", patched(43, &[0; 10])),
        ("future", batch(Codec::None, &[i64::MAX / 2])),
        ("unknown codec", patched(22, &[7])),
        ("not gzip", patched(22, &[1])),
        ("offset delta", patched(64, &[2])),
    ] {
        s.ask(case, 13, &log.produce(Acks::All, bytes));
    }
    s.ask("zstd", 6, &log.produce(Acks::All, batch(Codec::Zstd, &[1000])));
    s.ask("acks 2", 13, &produce::ProduceRequest { acks: 2, ..log.produce(Acks::All, good) });
}

fn idempotence(s: &mut Session) {
    let request = init_producer_id::InitProducerIdRequest::default();
    s.cluster.eventually("ids are at hand", || succeeded(s.cluster.connect().call(0, &request)?.error_code));
    s.ask_every_version("good", &request);
    s.ask("no epoch", 5, &init_producer_id::InitProducerIdRequest { producer_id: ProducerId(1), ..request });
    let log = s.create(topic("once", 1, 1));
    let steps = [(0, 0), (0, 0), (0, 1), (0, 5), (1, 3), (1, 0), (0, 2)];
    for (step, (epoch, sequence)) in steps.into_iter().enumerate() {
        // A retry is known by its numbers alone, whatever its records are.
        let bytes = Batch::of(&[&step.to_string()]).at(&[1000]).by(ProducerId(1), epoch, sequence).bytes();
        s.ask(&format!("idempotent step {step}"), 13, &log.produce(Acks::All, bytes));
    }
}

fn topic_rules(s: &mut Session) {
    for (name, key, value) in [
        ("as-sent", "compression.type", "producer"),
        ("lz4", "compression.type", "lz4"),
        ("small", "max.message.bytes", "70"),
        ("keyed", "cleanup.policy", "compact"),
        ("recent", "message.timestamp.before.max.ms", "1000"),
        ("stamped", "message.timestamp.type", "LogAppendTime"),
    ] {
        let log = s.create(topic(name, 1, 1).with(key, value));
        for (base, codec) in (1..).map(|n| n * 100).zip(Codec::ALL) {
            let case = format!("{codec} in {name}");
            s.ask(&case, 13, &log.produce(Acks::All, batch(codec, &[base, base + 20, base + 10])));
            if name != "stamped" {
                s.ask(&case, 11, &log.list_offset(Timestamp(base + 5)));
                s.ask(&format!("newest {case}"), 11, &log.list_offset(Timestamp(-3)));
            }
        }
        // Two compressors need not give the same bytes.
        let stored = s.cluster.connect().fetch(&log, Offset(0)).unwrap().records.into_bytes();
        let batches = StoredBatch::split(&stored);
        let shapes: Vec<_> =
            batches.iter().map(|it| [it.base_offset.0, it.codec.into(), it.count.into()]).collect();
        s.note(format!("batches in {name}"), &shapes);
    }
}
