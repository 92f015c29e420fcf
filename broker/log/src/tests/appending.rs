use std::time::Duration;

use klamm_protocol::{ErrorCode, PartitionIndex};

use super::*;

/// The batch's base offset and whether it was a duplicate.
fn send(log: &mut Log, batch: ValidBatch) -> Result<(i64, bool), ErrorCode> {
    log.append(&batch, EPOCH).map(|done| (done.base_offset.0, done.duplicate)).map_err(|error| error.code())
}

fn replicate(log: &mut Log, bytes: Vec<u8>) -> Result<()> {
    log.replicate(&ReplicaBatches::verify(Bytes::from(bytes), EPOCH)?)
}

#[test]
fn folder_names_go_both_ways() {
    assert_eq!(parse_folder_name(&folder_name("a-1", PartitionIndex(2))), Some(("a-1", PartitionIndex(2))));
    for other in ["lost+found", "a", "-1", "a-", "a-01", "a-+1", "a b-1", "a-0.1f-delete", "a-2147483648"] {
        assert_eq!(parse_folder_name(other), None, "{other}");
    }
}

#[test]
fn creating_leading_and_closing_an_unused_log_never_sync() {
    let (disk, mut log) = filled(0);
    let before = blank_disk().usage().syncs;
    log.start_epoch(EPOCH);
    log.close().unwrap();
    assert_eq!((disk.usage().syncs, disk.usage().open_files), (before, 0));
    assert_eq!(read_topic_id(&disk, Path::new(FOLDER)).unwrap(), Some(TOPIC));
    assert!(matches!(log.append(&plain(0), EPOCH), Err(LogError::Offline)));
}

#[test]
fn an_append_that_promises_not_to_wait_is_one_write() {
    let disk = blank_disk();
    let config = LogConfig { segment_bytes: 400 * BATCH, index_interval_bytes: 0, ..small() };
    let (mut log, _) = try_open(&disk, config).unwrap();
    let mut waited = Vec::new();
    for offset in 0..500 {
        let (batch, epoch, calls) =
            (plain(offset), LeaderEpoch(i32::from(offset >= 450)), disk.usage().calls);
        let may_wait = log.append_may_wait(&batch, epoch);
        log.append(&batch, epoch).unwrap();
        assert_eq!(disk.usage().calls - calls > 1, may_wait, "offset {offset}");
        waited.extend(may_wait.then_some(offset));
    }
    assert_eq!(waited, [0, 257, 400, 450], "to open, write the indexes, roll, and start an epoch");
    assert_eq!(get(&disk, "leader-epoch-checkpoint"), b"0\n2\n0 0\n1 450\n");
    assert_eq!((log.is_open(), disk.usage().open_files), (true, 1));
    log.release().unwrap();
    assert_eq!((log.is_open(), disk.usage().open_files), (false, 0));
}

#[test]
fn a_segment_rolls_by_size_age_and_index_size() {
    for (config, second) in [
        (small(), 10),
        (LogConfig { segment_age: Duration::from_millis(3), ..small() }, 4),
        (LogConfig { index_interval_bytes: 0, index_max_bytes: 48, ..small() }, 4),
    ] {
        let (disk, mut log) = filled(0);
        log.set_config(config);
        for offset in 0..=second {
            log.append(&plain(offset), EPOCH).unwrap();
        }
        assert_eq!(names(&disk, ".log"), [named(0, "log"), named(second, "log")], "{config:?}");
        assert!(log.wants_flush());
    }
    assert_eq!(send(&mut filled(0).1, sequenced(1, 0, 0, 30)), Err(ErrorCode::RECORD_LIST_TOO_LARGE));
}

#[test]
fn sequences_are_checked_as_kafka_does() {
    let (_, mut log) = filled(0);
    let out_of_order = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    for (case, epoch, sequence, records, outcome) in [
        ("a new producer starts anywhere", 1, i32::MAX - 1, 3, Ok((0, false))),
        ("a retry across the wrap", 1, i32::MAX - 1, 3, Ok((0, true))),
        ("an overlap is no retry", 1, i32::MAX, 2, out_of_order),
        ("a gap", 1, 2, 1, out_of_order),
        ("second", 1, 1, 1, Ok((3, false))),
        ("third", 1, 2, 1, Ok((4, false))),
        ("fourth", 1, 3, 1, Ok((5, false))),
        ("fifth", 1, 4, 1, Ok((6, false))),
        ("the oldest of five", 1, i32::MAX - 1, 3, Ok((0, true))),
        ("sixth", 1, 5, 1, Ok((7, false))),
        ("older than the window", 1, i32::MAX - 1, 3, out_of_order),
        ("an old epoch", 0, 6, 1, Err(ErrorCode::INVALID_PRODUCER_EPOCH)),
        ("a new epoch must start at 0", 2, 5, 1, out_of_order),
        ("a new epoch", 2, 0, 1, Ok((8, false))),
        ("the old epoch's batches are forgotten", 2, 5, 1, out_of_order),
    ] {
        assert_eq!(send(&mut log, sequenced(9, epoch, sequence, records)), outcome, "{case}");
    }
}

#[test]
fn producers_expire_and_are_bounded() {
    let (_, mut log) = filled(0);
    let config = LogConfig { max_producers: 8, ..small() };
    log.set_config(config);
    for producer in (0..9).rev() {
        send(&mut log, sequenced(producer, 0, 0, 1)).unwrap();
    }
    log.expire_producers(NOW + (config.producer_expiry - Duration::from_millis(1)));
    assert_eq!(send(&mut log, sequenced(6, 0, 0, 1)), Ok((2, true)));
    assert_eq!(send(&mut log, sequenced(8, 0, 0, 1)), Ok((9, false)), "it wrote longest ago");
    log.expire_producers(NOW + config.producer_expiry);
    assert_eq!(send(&mut log, sequenced(6, 0, 77, 1)), Ok((10, false)));
}

#[test]
fn a_full_disk_refuses_the_batch_and_leaves_the_log_as_it_was() {
    let (disk, mut log) = filled(2);
    let space = disk.space(Path::new(FOLDER)).unwrap();
    let used = disk.list(Path::new(FOLDER)).unwrap().iter().map(|entry| entry.len).sum::<u64>();
    disk.set_capacity(Some(used + BATCH / 2));
    assert!(matches!(log.append(&sequenced(1, 0, 0, 1), EPOCH), Err(LogError::DiskFull { .. })));
    assert_eq!(get(&disk, &named(0, "log")).len() as u64, 2 * BATCH);
    disk.set_capacity(Some(space.total));
    assert_eq!(send(&mut log, sequenced(1, 0, 0, 1)), Ok((2, false)));
}

#[test]
fn a_failed_sync_ends_all_writing() {
    let (disk, mut log) = filled(2);
    disk.fail_syncs(true);
    assert!(matches!(flush(&mut log, Flush::Records), Err(LogError::SyncFailed { .. })));
    disk.fail_syncs(false);
    assert!(matches!(log.append(&plain(2), EPOCH), Err(LogError::Offline)));
    assert!(matches!(log.close(), Err(LogError::Offline)));
}

#[test]
fn a_follower_takes_only_sound_batches_of_the_fetched_epoch() {
    let (_, mut log) = filled(0);
    let at = |offset| stored(&plain(0), offset, EPOCH);
    replicate(&mut log, [&at(0), &at(5), &at(6)[..80]].concat()).unwrap();
    replicate(&mut log, [at(6), stored(&plain(0), 7, EPOCH.next()), at(8)].concat()).unwrap();
    let mut flipped = at(8);
    flipped[70] ^= 1;
    for refused in [at(6), [at(8), at(7)].concat(), [at(7), flipped].concat(), at(i64::MAX)] {
        assert_eq!(replicate(&mut log, refused).unwrap_err().code(), ErrorCode::CORRUPT_MESSAGE);
    }
    assert_eq!(read_all(&log), [at(0), at(5), at(6)].concat());
}

#[test]
fn epochs_end_where_the_next_one_starts() {
    let (_, mut log) = filled(2);
    log.append(&plain(2), LeaderEpoch(6)).unwrap();
    log.start_epoch(LeaderEpoch(7));
    log.start_epoch(LeaderEpoch(9));
    let end = |epoch| log.end_of_epoch(LeaderEpoch(epoch)).map(|(epoch, end)| (epoch.0, end.0));
    let expected = [None, Some((1, 0)), Some((3, 2)), Some((3, 2)), Some((6, 3)), Some((9, 3)), None];
    assert_eq!([-1, 1, 3, 5, 7, 9, 10].map(end), expected);
    assert_eq!((log.last_batch_epoch(), log.latest_epoch()), (Some(LeaderEpoch(6)), Some(LeaderEpoch(9))));
    log.truncate_to(Offset(3)).unwrap();
    assert_eq!(log.latest_epoch(), Some(LeaderEpoch(6)));
}
