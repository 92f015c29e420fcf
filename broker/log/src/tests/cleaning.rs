//! Retention and compaction, case by case.

use std::time::Duration;

use klamm_protocol::record::InflateBuffer;

use super::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Kept {
    pub offset: Offset,
    pub timestamp: Timestamp,
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

pub(super) fn keyed(records: &[Kept], codec: Codec, producer: Option<ProducerId>) -> ValidBatch {
    let mut builder = BatchBuilder::new(codec);
    if let Some(producer) = producer {
        builder = builder.producer(producer, ProducerEpoch(0), 0);
    }
    records
        .iter()
        .for_each(|record| builder.push(record.timestamp, Some(&record.key), record.value.as_deref()));
    builder.finish().unwrap()
}

/// What a consumer sees.
pub(super) fn records(log: &Log) -> Vec<Kept> {
    let (mut all, mut buffer) = (Vec::new(), InflateBuffer::default());
    for batch in Batches::new(&read_all(log)).map(Result::unwrap) {
        batch.verify_crc().unwrap();
        all.extend(batch.records(&mut buffer).unwrap().map(Result::unwrap).map(|record| Kept {
            offset: record.offset,
            timestamp: record.timestamp,
            key: record.key.unwrap_or_default().to_vec(),
            value: record.value.map(<[u8]>::to_vec),
        }));
    }
    all.retain(|record| record.offset >= log.start_offset());
    all
}

pub(super) fn rules(now: i64) -> CompactionRules {
    CompactionRules {
        now: Timestamp(now),
        committed: Offset(i64::MAX),
        compacted_everywhere: Offset(i64::MAX),
        wanted_below: Offset(0),
        dirty_ratio: 0.0,
        min_lag: Duration::ZERO,
        max_lag: Duration::MAX,
        tombstone_life: Duration::from_millis(5),
        max_keys: 1000,
    }
}

/// Appends a batch for each word, and rolls at each `|`. A letter is a key, and a capital its tombstone.
fn write(log: &mut Log, words: &str, codec: Codec) {
    let record = |letter: u8| Kept {
        offset: Offset(0),
        timestamp: NOW,
        key: vec![letter.to_ascii_lowercase()],
        value: letter.is_ascii_lowercase().then(|| b"value".to_vec()),
    };
    for word in words.split(' ') {
        match word {
            "|" => log.finish_segment().unwrap(),
            _ => {
                _ = log.append(&keyed(&Vec::from_iter(word.bytes().map(record)), codec, None), EPOCH).unwrap()
            }
        }
    }
    flush(log, Flush::All).unwrap();
}

fn written(words: &str) -> (MemoryDisk, Log) {
    let (disk, mut log) = filled(0);
    write(&mut log, words, Codec::None);
    (disk, log)
}

fn letters(log: &Log) -> String {
    let letter = |record: Kept| {
        if record.value.is_some() { record.key[0] } else { record.key[0].to_ascii_uppercase() }
    };
    records(log).into_iter().map(letter).map(char::from).collect()
}

/// Tells if a pass was due.
pub(super) fn compact(log: &mut Log, rules: CompactionRules) -> Result<bool> {
    let Some(mut job) = log.compaction_job(rules, [1; 16]) else { return Ok(false) };
    while job.step()? != Progress::Done {
        log.reshape()?;
        log.sweep_job().run()?;
    }
    Ok(true)
}

fn raise_start(log: &mut Log, start: i64) {
    log.start_job(Offset(start)).unwrap().unwrap().run().unwrap();
    log.reshape().unwrap();
    log.sweep_job().run().unwrap();
}

#[test]
fn retention_takes_whole_segments_up_to_the_first_that_stays_and_never_uncommitted_ones() {
    let (_, mut log) = filled(35);
    let mut from = |age: Option<u64>, bytes, committed| {
        let retention = Retention { age: age.map(Duration::from_millis), bytes };
        log.retained_from(retention, Offset(committed), Timestamp(40)).0
    };
    assert_eq!(from(None, None, 35), 0);
    assert_eq!([21, 20, 5].map(|age| from(Some(age), None, 35)), [10, 20, 35]);
    assert_eq!([2501, 2500, 1, 0].map(|bytes| from(None, Some(bytes), 35)), [0, 10, 30, 35]);
    assert_eq!([19, 20, 34].map(|committed| from(Some(0), Some(0), committed)), [10, 20, 30]);
}

#[test]
fn records_without_timestamps_age_from_when_they_are_first_seen() {
    let (_, mut log) = filled(0);
    log.append(&plain(-1), EPOCH).unwrap();
    let retention = Retention { age: Some(Duration::from_millis(10)), bytes: None };
    assert_eq!(
        [500, 510, 511].map(|now| log.retained_from(retention, Offset(1), Timestamp(now)).0),
        [0, 0, 1]
    );
}

#[test]
fn a_full_disk_gets_its_space_back_and_the_start_survives_a_power_cut() {
    let (disk, mut log) = filled(35);
    flush(&mut log, Flush::All).unwrap();
    disk.set_capacity(Some(0));
    raise_start(&mut log, 25);
    assert_eq!(names(&disk, ".log"), [named(20, "log"), named(30, "log")]);
    disk.set_capacity(None);
    disk.cut_power(1);
    let (mut log, recovery) = open(&disk);
    assert_eq!((log.start_offset(), recovery.cut), (Offset(25), false));

    raise_start(&mut log, 35);
    assert_eq!((log.size(), log.end_offset(), log.last_batch_epoch()), (0, Offset(35), Some(EPOCH)));
}

#[test]
fn a_planned_slice_outlives_its_segment_and_a_planned_search_asks_to_be_planned_again() {
    let (_, mut log) = filled(25);
    let (planned, Ok(Read::Search(search))) = (slice(&log, from(0)).unwrap(), log.read(from(0))) else {
        panic!()
    };
    let (bytes, lookup) = (planned.read().unwrap(), log.find_timestamp(Timestamp(0), Offset(25)));
    raise_start(&mut log, 20);
    assert!(planned.is_current() && planned.read().unwrap() == bytes);
    assert!(matches!((search.run(), lookup.run()), (Err(LogError::Superseded), Err(LogError::Superseded))));
}

#[test]
fn a_log_that_restarts_below_its_deleted_segments_stores_no_checkpoint_of_before() {
    let (disk, mut log) = filled(1);
    raise_start(&mut log, 1);
    log.truncate_to(Offset(0)).unwrap();
    log.close().unwrap();
    let (log, recovery) = open(&disk);
    assert_eq!((log.start_offset(), log.end_offset(), recovery), (Offset(0), Offset(0), Recovery::default()));
}

#[test]
fn a_follower_starts_inside_a_batch() {
    let (disk, mut log) = filled(3);
    log.restart_at(Offset(12)).unwrap();
    let batches = ReplicaBatches::verify(stored(&sequenced(1, 0, 0, 5), 10, EPOCH).into(), EPOCH).unwrap();
    log.replicate(&batches).unwrap();
    assert!(matches!(log.replicate(&batches), Err(LogError::MisplacedBatch { .. })));
    disk.kill_process();
    let (log, _) = open(&disk);
    assert_eq!((log.start_offset(), log.end_offset(), records(&log).len()), (Offset(12), Offset(15), 3));
}

#[test]
fn compaction_keeps_each_keys_last_record_in_its_codec_and_merges_segments() {
    for codec in Codec::ALL {
        let (disk, mut log) = filled(0);
        write(&mut log, "abc a | bd | da | a", codec);
        assert!(compact(&mut log, rules(1000)).unwrap());
        assert_eq!(Vec::from_iter(records(&log).iter().map(|record| record.offset.0)), [2, 4, 6, 7, 8]);
        assert!(Batches::new(&read_all(&log)).all(|batch| batch.unwrap().header().codec() == Ok(codec)));
        assert_eq!(names(&disk, ".log"), [named(0, "log"), named(8, "log")]);
        log.close().unwrap();
        let (mut log, recovery) = open(&disk);
        assert_eq!((letters(&log).as_str(), recovery), ("cbdaa", Recovery::default()));
        assert!(!compact(&mut log, rules(1000)).unwrap(), "the log remembers that it is compacted");
    }
}

#[test]
fn a_pass_waits_for_the_ratio_the_lags_and_the_high_watermark() {
    let (_, mut log) = written("a b c d e | a");
    compact(&mut log, rules(1000)).unwrap();
    write(&mut log, "|", Codec::None);
    let (ms, lazy) = (Duration::from_millis, CompactionRules { dirty_ratio: 0.5, ..rules(1010) });
    let due = |rules| log.compaction_job(rules, [1; 16]).is_some();
    assert!(!due(lazy) && due(CompactionRules { dirty_ratio: 0.16, ..lazy }));
    assert!(due(CompactionRules { wanted_below: Offset(6), ..lazy }));
    assert_eq!([10, 9].map(|lag| due(CompactionRules { max_lag: ms(lag), ..lazy })), [false, true]);
    assert_eq!([11, 10].map(|lag| due(CompactionRules { min_lag: ms(lag), ..rules(1010) })), [false, true]);
    assert_eq!(
        [5, 6].map(|end| due(CompactionRules { committed: Offset(end), ..rules(1010) })),
        [false, true]
    );
}

#[test]
fn a_tombstone_goes_after_its_horizon_once_every_replica_is_past_it() {
    let (_, mut log) = written("ab | A |");
    assert!(compact(&mut log, rules(2000)).unwrap());
    assert_eq!((letters(&log).as_str(), records(&log)[1].timestamp), ("bA", NOW));
    assert!(!compact(&mut log, rules(2004)).unwrap());
    assert!(!compact(&mut log, CompactionRules { compacted_everywhere: Offset(2), ..rules(9000) }).unwrap());
    assert_eq!(log.overdue_tombstones_end(Timestamp(2005)), Some(Offset(3)));
    assert!(compact(&mut log, CompactionRules { compacted_everywhere: Offset(3), ..rules(2005) }).unwrap());
    assert_eq!(letters(&log), "b");
    let last = *Batches::new(&read_all(&log)).last().unwrap().unwrap().header();
    assert_eq!((last.record_count(), last.next_offset()), (0, Offset(3)), "readers still reach the end");
}

#[test]
fn a_small_map_takes_several_passes_to_the_same_end() {
    let (_, mut log) = written("abcdef abc | def fa |");
    let mut passes = 0;
    while compact(&mut log, CompactionRules { max_keys: 2, ..rules(1000) }).unwrap() {
        passes += 1;
    }
    assert_eq!((letters(&log).as_str(), passes), ("bcdefa", 7));
}

#[test]
fn a_replica_copied_from_a_compacted_log_knows_each_producers_last_batch() {
    let (_, mut log) = written("a");
    let batch = keyed(&records(&log), Codec::Gzip, Some(ProducerId(4)));
    log.append(&batch, EPOCH).unwrap();
    write(&mut log, "a |", Codec::None);
    compact(&mut log, rules(1000)).unwrap();
    let (_, mut copy) = filled(0);
    copy.replicate(&ReplicaBatches::verify(read_all(&log).into(), EPOCH).unwrap()).unwrap();
    assert_eq!(letters(&copy), "a");
    assert!(copy.append(&batch, EPOCH).unwrap().duplicate);
}

#[test]
fn compaction_gives_up_cleanly_on_a_full_disk() {
    let (disk, mut log) = written("ab | a |");
    disk.set_capacity(Some(0));
    assert!(matches!(compact(&mut log, rules(1000)), Err(LogError::DiskFull { .. })));
    assert_eq!((letters(&log).as_str(), names(&disk, ".cleaned").len()), ("aba", 0));
    disk.set_capacity(None);
    assert!(compact(&mut log, rules(1000)).unwrap());
    assert_eq!(letters(&log), "ba");
}

#[test]
fn a_crash_at_any_call_of_a_compaction_leaves_the_old_segments_or_the_new_and_nothing_to_scan() {
    for calls in 0.. {
        for seed in 0..8 {
            let (disk, mut log) = written("ab c | Ad | bc | e");
            disk.fail_after(calls);
            let finished = compact(&mut log, rules(1000)).is_ok();
            if seed == 0 {
                disk.kill_process()
            } else {
                disk.cut_power(seed)
            }
            let (log, recovery) = open(&disk);
            let state = (letters(&log), names(&disk, ".log").len());
            assert!(
                state == ("Adbce".into(), 2) || !finished && state == ("abcAdbce".into(), 4),
                "{state:?}"
            );
            assert!(!recovery.cut && recovery.scanned_bytes < BATCH, "{recovery:?} after {calls} calls");
            if finished && seed == 7 {
                return;
            }
        }
    }
}

#[test]
fn a_replica_that_copies_a_compacted_log_learns_where_each_epoch_starts() {
    let (_disk, mut log) = written("a a");
    let record = [Kept { offset: Offset(0), timestamp: NOW, key: vec![b'a'], value: Some(vec![]) }];
    for _ in 0..3 {
        log.append(&keyed(&record, Codec::None, None), EPOCH.next()).unwrap();
    }
    log.finish_segment().unwrap();
    flush(&mut log, Flush::All).unwrap();
    assert!(compact(&mut log, rules(0)).unwrap());
    assert_eq!(letters(&log), "a");

    let (_disk, mut copy) = filled(0);
    copy.replicate(&crate::ReplicaBatches::verify(read_all(&log).into(), EPOCH.next()).unwrap()).unwrap();
    assert_eq!(copy.end_of_epoch(EPOCH), Some((EPOCH, Offset(2))));
}
