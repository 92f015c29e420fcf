use super::*;

#[test]
fn a_read_near_the_tail_makes_no_call_and_an_older_one_searches() {
    let disk = blank_disk();
    let (mut log, _) =
        try_open(&disk, LogConfig { index_interval_bytes: 0, ..LogConfig::default() }).unwrap();
    for offset in 0..2000 {
        log.append(&plain(offset), EPOCH).unwrap();
    }
    for offset in (0..1990).step_by(8) {
        let range = ReadRange { bound: Offset(offset + 10), ..from(offset) };
        let before = disk.usage();
        let is_planned = matches!(log.read(range).unwrap(), Read::Slice(_));
        assert_eq!((is_planned, disk.usage()), (offset >= 2000 - 256, before), "offset {offset}");
        let slice = slice(&log, range).unwrap();
        assert_eq!((slice.position, slice.len as u64), (offset as u64 * BATCH, 10 * BATCH));
        let limited = super::slice(&log, ReadRange { max_bytes: 399, ..range }).unwrap();
        assert_eq!((limited.len, limited.more), (300, true));
        let found = log.find_timestamp(Timestamp(offset), Offset(2000)).run().unwrap();
        assert_eq!(found.unwrap().offset, Offset(offset));
        assert!(disk.usage().bytes_read - before.bytes_read < 100_000, "the indexes spare a scan");
    }
}

#[test]
fn an_offset_outside_the_log_is_out_of_range() {
    let (_, mut log) = filled(3);
    log.restart_at(Offset(50)).unwrap();
    assert!(matches!(log.read(from(50)), Ok(Read::Nothing)));
    for offset in [49, 51, i64::MIN, i64::MAX] {
        assert!(matches!(log.read(from(offset)), Err(LogError::OutOfRange { .. })));
    }
}

#[test]
fn what_was_planned_before_a_truncation_knows_it() {
    let (_, mut log) = filled(25);
    let planned = slice(&log, from(22)).unwrap();
    let Ok(Read::Search(search)) = log.read(from(12)) else { panic!("a rolled segment needs a search") };
    let by_time = log.find_max_timestamp(Offset(25));
    log.truncate_to(Offset(25)).unwrap();
    assert!(planned.is_current(), "nothing was removed");
    log.truncate_to(Offset(5)).unwrap();
    assert!(!planned.is_current());
    assert!(matches!(planned.read(), Err(LogError::Superseded)));
    assert!(matches!(search.run(), Err(LogError::Superseded)));
    assert!(matches!(by_time.run(), Err(LogError::Superseded)));
    let planned = slice(&log, from(0)).unwrap();
    log.retire();
    assert!(!planned.is_current());
}

#[test]
fn an_index_that_goes_bad_in_use_does_not_mislead() {
    let (disk, log) = filled(15);
    put(&disk, &named(0, "index"), &[[0, 0, 0, 1, 0, 0, 3, 32]; 3].concat());
    put(&disk, &named(0, "timeindex"), &[[0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 9]; 3].concat());
    assert_eq!(slice(&log, from(4)).unwrap().position, 4 * BATCH);
    assert_eq!(log.find_timestamp(Timestamp(4), Offset(15)).run().unwrap().unwrap().offset, Offset(4));
    disk.remove_file(&path(&named(0, "index"))).unwrap();
    assert_eq!(slice(&log, from(4)).unwrap().position, 4 * BATCH);
}

#[test]
fn the_bytes_from_an_offset_span_segments() {
    let (_, log) = filled(25);
    let bytes = [-1, 0, 5, 20, 25, 99].map(|offset| log.bytes_from(Offset(offset)));
    assert_eq!(bytes, [25, 25, 20, 5, 0, 0].map(|batches| batches * BATCH));
}
