//! Transactions, case by case.

use klamm_protocol::record::{InflateBuffer, Marker, Outcome};
use klamm_protocol::{ErrorCode, to_bytes};

use super::cleaning::{compact, rules};
use super::*;

/// One record, whose key is `key` and whose value is its sequence number.
pub(super) fn transactional(producer: i64, epoch: i16, sequence: i32, key: u8) -> ValidBatch {
    let builder =
        BatchBuilder::new(Codec::None).producer(ProducerId(producer), ProducerEpoch(epoch), sequence);
    let mut builder = builder.transactional();
    builder.push(NOW, Some(&[key]), Some(&sequence.to_be_bytes()));
    builder.finish().unwrap()
}

pub(super) fn marker(producer: i64, epoch: i16, outcome: Outcome, coordinator: i32) -> ValidBatch {
    let (producer_id, producer_epoch) = (ProducerId(producer), ProducerEpoch(epoch));
    Marker { producer_id, producer_epoch, outcome, coordinator_epoch: LeaderEpoch(coordinator) }.to_batch(NOW)
}

/// The offsets and keys that a consumer with `read_committed` is left with, by the Java client's method.
pub(super) fn read_committed(log: &Log, from: Offset, max_bytes: usize) -> Vec<(i64, u8)> {
    let (mut seen, mut next, mut buffer) = (Vec::new(), from, InflateBuffer::default());
    let bound = log.last_stable_offset(log.end_offset());
    while let Some(slice) = slice(log, ReadRange { from: next, bound, max_bytes, ..super::from(0) }) {
        let (mut ahead, mut aborting) = (slice.aborted.clone(), Vec::new());
        for batch in Batches::new(&slice.read().unwrap()).map(Result::unwrap) {
            let header = batch.header();
            let producer = header.producer_id();
            batch.verify_crc().unwrap();
            let begun = ahead.extract_if(.., |abort| abort.first_offset <= header.last_offset());
            aborting.extend(begun.map(|abort| abort.producer));
            if Marker::read(header, batch.body()).is_some_and(|marker| marker.outcome == Outcome::Abort) {
                aborting.retain(|other| *other != producer);
            } else if !(header.is_control() || header.is_transactional() && aborting.contains(&producer)) {
                let records = batch.records(&mut buffer).unwrap().map(Result::unwrap);
                seen.extend(records.map(|record| (record.offset.0, record.key.unwrap()[0])));
            }
            next = header.next_offset();
        }
    }
    seen
}

fn ask(log: &mut Log, producer: i64, epoch: i16, first_sequence: i32) -> Option<Question> {
    log.question_about(Applicant { id: ProducerId(producer), epoch: ProducerEpoch(epoch), first_sequence })
}

/// Each word starts with a producer's digit. A letter writes that key, `+` commits, `-` aborts, and `|` rolls.
fn play(log: &mut Log, words: &str) {
    for word in words.split(' ').map(str::as_bytes) {
        let &[digit, act] = word else {
            log.finish_segment().unwrap();
            continue;
        };
        let producer = i64::from(digit - b'0');
        let last = log.producer(ProducerId(producer)).and_then(Producer::last_sequence);
        let sequence = last.map_or(0, |last| last + 1);
        let question = ask(log, producer, 0, sequence);
        match act {
            b'+' => log.append_marker(&marker(producer, 0, Outcome::Commit, 0), EPOCH, false),
            b'-' => log.append_marker(&marker(producer, 0, Outcome::Abort, 0), EPOCH, false),
            key => log.append_admitted(&transactional(producer, 0, sequence, key), EPOCH, question),
        }
        .unwrap();
    }
    flush(log, Flush::All).unwrap();
}

fn played(words: &str) -> (MemoryDisk, Log) {
    let (disk, mut log) = filled(0);
    play(&mut log, words);
    (disk, log)
}

fn visible(log: &Log) -> String {
    read_committed(log, log.start_offset(), usize::MAX).into_iter().map(|(_, key)| char::from(key)).collect()
}

fn marker_offsets(log: &Log) -> Vec<i64> {
    let all = read_all(log);
    let headers = Batches::new(&all).map(|batch| *batch.unwrap().header());
    headers.filter(|header| header.is_control()).map(|header| header.base_offset().0).collect()
}

fn code(outcome: Result<Appended>) -> ErrorCode {
    outcome.map_or_else(|error| error.code(), |_| ErrorCode::NONE)
}

#[test]
fn the_stable_offset_waits_for_the_oldest_marker_to_be_committed_also_after_a_restart() {
    let (disk, log) = played("1a 2b 1+ 3c 3- 2+ 1d");
    let stable = |log: &Log| [0, 2, 3, 5, 6, 7].map(|watermark| log.last_stable_offset(Offset(watermark)).0);
    assert_eq!(stable(&log), [0, 0, 1, 1, 6, 6]);
    assert_eq!(stable(&open(&disk).0), [0, 0, 1, 1, 6, 6]);
}

#[test]
fn a_scan_of_many_transactions_holds_readers_back_until_the_watermark_is_known() {
    let disk = blank_disk();
    let (mut log, _) = try_open(&disk, LogConfig::default()).unwrap();
    play(&mut log, &["1a 1+"; 1500].join(" "));
    assert_eq!([1, 2999, 3000].map(|watermark| log.last_stable_offset(Offset(watermark)).0), [0, 2998, 3000]);
}

#[test]
fn aborts_are_stored_as_kafka_stores_them() {
    let (disk, _log) = played("1a 2b 1- 2- 3c 3+");
    let entry = |fields: [i64; 4]| [&[0, 0], fields.map(i64::to_be_bytes).as_flattened()].concat();
    assert_eq!(get(&disk, &named(0, "txnindex")), [entry([1, 0, 2, 1]), entry([2, 1, 3, 4])].concat());
    assert_eq!(names(&played("1a 1+").0, ".txnindex"), [""; 0]);
}

#[test]
fn a_long_index_is_searched_from_any_offset() {
    let disk = blank_disk();
    let (mut log, _) = try_open(&disk, LogConfig::default()).unwrap();
    play(&mut log, &format!("2x {} 2-", ["1a 1- 1b 1+"; 500].join(" ")));
    log.release().unwrap();
    for from in (0..2000).step_by(97) {
        let want: Vec<_> =
            (from..2001).filter(|offset| offset % 4 == 3).map(|offset| (offset, b'b')).collect();
        assert_eq!(read_committed(&log, Offset(from), 20_000), want, "from {from}");
    }
    let one_batch = slice(&log, ReadRange { max_bytes: 1, ..from(1001) }).unwrap();
    assert_eq!(one_batch.aborted.iter().map(|abort| abort.first_offset.0).collect::<Vec<_>>(), [1001, 0]);
}

#[test]
fn a_lost_index_of_aborts_is_rebuilt_and_a_damaged_one_stops_compaction() {
    let (disk, mut log) = played("1a | 1b 1- 1c 1+ | 2d 2+");
    let name = named(1, "txnindex");
    let sound = get(&disk, &name);
    put(&disk, &name, &vec![0; sound.len()]);
    assert!(matches!(compact(&mut log, rules(0)), Err(LogError::DamagedIndex { .. })));
    disk.remove_file(&path(&name)).unwrap();
    assert_eq!(visible(&open(&disk).0), "cd");
    assert_eq!(get(&disk, &name), sound);
}

#[test]
fn an_answer_is_void_once_the_transaction_has_ended() {
    let (_, mut log) = filled(0);
    let late = ask(&mut log, 1, 0, 0);
    log.append_marker(&marker(1, 0, Outcome::Abort, 0), EPOCH, false).unwrap();
    for question in [None, late] {
        let outcome = log.append_admitted(&transactional(1, 0, 0, b'a'), EPOCH, question);
        assert_eq!(code(outcome), ErrorCode::INVALID_TXN_STATE);
    }
    play(&mut log, "1a");
    assert_eq!(ask(&mut log, 1, 0, 1), None);
    assert_eq!(code(log.append(&sequenced(1, 0, 1, 1), EPOCH)), ErrorCode::INVALID_TXN_STATE);

    // The marker that gives a producer its next epoch may come while that epoch's first batch waits.
    let early = ask(&mut log, 1, 1, 0);
    log.append_marker(&marker(1, 1, Outcome::Commit, 0), EPOCH, true).unwrap();
    let outcomes = [(0, 1), (1, 0)].map(|(epoch, sequence)| {
        code(log.append_admitted(&transactional(1, epoch, sequence, b'b'), EPOCH, early))
    });
    assert_eq!(outcomes, [ErrorCode::INVALID_PRODUCER_EPOCH, ErrorCode::NONE]);
}

#[test]
fn an_unknown_producers_batch_cannot_overtake_one_whose_answer_failed() {
    let (_, mut log) = filled(0);
    ask(&mut log, 1, 0, 4);
    let outcomes = [5, 4, 5].map(|sequence| {
        let question = ask(&mut log, 1, 0, sequence);
        code(log.append_admitted(&transactional(1, 0, sequence, b'a'), EPOCH, question))
    });
    assert_eq!(outcomes, [ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, ErrorCode::NONE, ErrorCode::NONE]);
}

#[test]
fn markers_from_the_past_are_refused() {
    for (case, is_open, epoch, coordinator, raises_epoch, want) in [
        ("an older producer", false, 4, 7, false, ErrorCode::INVALID_PRODUCER_EPOCH),
        ("an older coordinator", false, 5, 6, false, ErrorCode::TRANSACTION_COORDINATOR_FENCED),
        ("a repeat", false, 5, 7, true, ErrorCode::NONE),
        ("a repeat within the next transaction", true, 5, 7, true, ErrorCode::INVALID_PRODUCER_EPOCH),
        ("the next transaction's", true, 6, 7, true, ErrorCode::NONE),
        ("the same epoch, where that is kept", true, 5, 8, false, ErrorCode::NONE),
    ] {
        let (_, mut log) = filled(0);
        log.append_marker(&marker(1, 5, Outcome::Commit, 7), EPOCH, true).unwrap();
        if is_open {
            let question = ask(&mut log, 1, 5, 0);
            log.append_admitted(&transactional(1, 5, 0, b'a'), EPOCH, question).unwrap();
        }
        let outcome = log.append_marker(&marker(1, epoch, Outcome::Abort, coordinator), EPOCH, raises_epoch);
        assert_eq!(code(outcome), want, "{case}");
    }
}

#[test]
fn a_producer_with_an_open_transaction_is_never_forgotten() {
    let (mut log, _) = try_open(&blank_disk(), LogConfig { max_producers: 2, ..small() }).unwrap();
    play(&mut log, "1a 2b 2+ 3c 3+ 4d 4+ 5e 5+");
    log.expire_producers(Timestamp(i64::MAX));
    assert_eq!(log.producers().map(|(id, _)| id.0).collect::<Vec<_>>(), [1]);
    play(&mut log, "1-");
    assert_eq!(visible(&log), "bcde");
}

#[test]
fn compaction_stops_at_an_open_transaction_and_no_aborted_record_replaces_another() {
    let (_, mut log) = played("1a 1b 1+ | 1a 1- | 2b 2+ 3c |");
    compact(&mut log, rules(0)).unwrap();
    assert_eq!((visible(&log), log.compacted_below()), ("abb".into(), Offset(5)));
    play(&mut log, "3+ |");
    compact(&mut log, rules(0)).unwrap();
    assert_eq!(read_committed(&log, Offset(0), 1), [(0, b'a'), (5, b'b'), (7, b'c')]);
}

#[test]
fn a_marker_goes_only_when_no_replica_can_need_it() {
    let (disk, mut log) = played("1a | 1+ 1b 1- 1c 1+ |");
    compact(&mut log, rules(0)).unwrap();
    assert_eq!(names(&disk, ".txnindex"), [""; 0]);
    compact(&mut log, CompactionRules { compacted_everywhere: Offset(1), ..rules(9) }).unwrap();
    assert_eq!(marker_offsets(&log), [1, 3, 5]);
    compact(&mut log, rules(9)).unwrap();
    assert_eq!((marker_offsets(&log), visible(&log)), (vec![5], "ac".into()));
    assert!(!compact(&mut log, rules(99)).unwrap(), "a marker that must stay asks for pass after pass");
}

#[test]
fn an_old_snapshot_does_not_reopen_a_transaction_whose_marker_is_gone() {
    // The first segment is too large to merge with the second, whose snapshot has the transaction open.
    let (disk, mut log) = played("2a 2b 2c 2d 2e 2f 2g 2h 2i 2j 2+ 1k | 1+ 1l 1m 1n 1o 1p 1+ |");
    for now in [0, 9] {
        compact(&mut log, rules(now)).unwrap();
    }
    assert_eq!(marker_offsets(&log), [18]);
    disk.remove_file(&path(&named(12, "timeindex"))).unwrap();
    let (log, recovery) = open(&disk);
    assert!(recovery.scanned_bytes > 0);
    assert_eq!(log.last_stable_offset(log.end_offset()), log.end_offset());
}

#[test]
fn a_checkpoint_from_before_transactions_is_still_believed() {
    let (disk, mut log) = filled(25);
    log.append(&sequenced(1, 0, 0, 1), EPOCH).unwrap();
    log.close().unwrap();
    let state = checkpoint::load(&disk, Path::new(FOLDER)).unwrap().unwrap().state;
    let checked = [&1_u32.to_be_bytes()[..], &TOPIC.0, &to_bytes(&state, 0).unwrap()].concat();
    put(&disk, "klamm-checkpoint", &[&crc32c::crc32c(&checked).to_be_bytes()[..], &checked].concat());
    let (mut log, recovery) = open(&disk);
    assert_eq!((recovery, log.last_stable_offset(Offset(26))), (Recovery::default(), Offset(26)));
    assert!(log.append(&sequenced(1, 0, 0, 1), EPOCH).unwrap().duplicate);
}
