use super::*;

const CHECKPOINT: &str = "klamm-checkpoint";

fn closed(batches: i64) -> MemoryDisk {
    let (disk, mut log) = filled(batches);
    log.close().unwrap();
    disk
}

fn flip(disk: &MemoryDisk, name: &str, position: u64) {
    let mut content = get(disk, name);
    content[position as usize] ^= 0x40;
    put(disk, name, &content);
}

#[test]
fn a_clean_reopen_scans_and_syncs_nothing() {
    let disk = closed(95);
    let before = disk.usage();
    let (mut log, recovery) = open(&disk);
    assert_eq!((recovery, log.end_offset(), log.size()), (Recovery::default(), Offset(95), 95 * BATCH));
    assert!(disk.usage().bytes_read - before.bytes_read < 20 * BATCH);
    log.close().unwrap();
    assert_eq!(disk.usage().syncs, before.syncs);
}

#[test]
fn closing_a_small_log_syncs_its_segment_its_checkpoint_and_the_folder() {
    let disk = closed(12);
    let (mut log, _) = open(&disk);
    for offset in 12..18 {
        log.append(&plain(offset), EPOCH).unwrap();
    }
    let before = disk.usage().syncs;
    log.close().unwrap();
    assert_eq!(disk.usage().syncs - before, 3);
}

#[test]
fn an_unclean_reopen_scans_only_what_was_not_flushed() {
    let (disk, mut log) = filled(25);
    flush(&mut log, Flush::Rolled).unwrap();
    assert_eq!((log.wants_flush(), log.unflushed_records()), (false, 5));
    disk.kill_process();
    assert_eq!(open(&disk).1, Recovery { cut: false, scanned_bytes: 5 * BATCH });
}

#[test]
fn a_torn_tail_is_cut_even_after_a_clean_stop() {
    for missing in [1, 50, 100] {
        let disk = closed(25);
        let content = get(&disk, &named(20, "log"));
        put(&disk, &named(20, "log"), &content[..content.len() - missing]);
        let (log, recovery) = open(&disk);
        assert_eq!((recovery.cut, log.end_offset()), (true, Offset(24)));
        assert_eq!(names(&disk, ".aside"), [""; 0]);
        assert_eq!(open(&disk).1, Recovery::default());
    }
    let disk = closed(25);
    flip(&disk, &named(20, "log"), 5 * BATCH - 5);
    assert_eq!(open(&disk).0.end_offset(), Offset(24));
}

#[test]
fn what_follows_a_damaged_batch_is_set_aside() {
    for (field, position) in [("base offset", 0), ("length", 9), ("magic", 16), ("value", 80)] {
        let (disk, _log) = filled(25);
        flip(&disk, &named(10, "log"), 3 * BATCH + position);
        let (damaged, later) = (get(&disk, &named(10, "log")), get(&disk, &named(20, "log")));
        let (log, recovery) = open(&disk);
        assert_eq!((recovery.cut, log.end_offset()), (true, Offset(13)), "{field}");
        assert_eq!(get(&disk, &named(10, "log.1000.aside")), damaged[3 * BATCH as usize..], "{field}");
        assert_eq!(get(&disk, &named(20, "log.1000.aside")), later, "{field}");
        assert_eq!(names(&disk, ".snapshot"), [named(10, "snapshot")]);
    }
}

#[test]
fn the_remains_of_a_failed_write_do_not_cost_the_next_segment() {
    let disk = closed(25);
    let sound = get(&disk, &named(10, "log"));
    put(&disk, &named(10, "log"), &[&sound[..], &stored(&plain(20), 20, EPOCH)[..70]].concat());
    let (log, recovery) = open(&disk);
    assert_eq!((recovery.cut, log.end_offset()), (false, Offset(25)));
    assert_eq!(get(&disk, &named(10, "log")), sound);
}

#[test]
fn a_segment_that_lost_its_end_ends_the_log() {
    let (disk, _log) = filled(25);
    put(&disk, &named(10, "log"), &get(&disk, &named(10, "log"))[..7 * BATCH as usize]);
    let (log, recovery) = open(&disk);
    assert_eq!((recovery.cut, log.end_offset()), (true, Offset(17)));
}

#[test]
fn missing_or_damaged_side_files_are_rebuilt() {
    let files = [named(10, "index"), named(20, "timeindex"), named(20, "index")];
    for name in files.iter().map(String::as_str).chain(["leader-epoch-checkpoint", "partition.metadata"]) {
        for damage in 0..3 {
            let disk = closed(24);
            let original = get(&disk, name);
            match damage {
                0 => disk.remove_file(&path(name)).unwrap(),
                1 => put(&disk, name, &original[..original.len() - 3]),
                _ => flip(&disk, name, 2),
            }
            let (log, recovery) = open(&disk);
            assert_eq!((recovery.cut, log.end_offset()), (false, Offset(24)), "{name}");
            assert_eq!(get(&disk, name), original, "{name}");
        }
    }
}

#[test]
fn producers_outlive_a_damaged_checkpoint_and_snapshot() {
    let (disk, mut log) = filled(0);
    for sequence in 0..25 {
        log.append(&sequenced(1, 0, sequence, 1), EPOCH).unwrap();
    }
    log.close().unwrap();
    flip(&disk, CHECKPOINT, 5);
    let (mut log, recovery) = open(&disk);
    assert_eq!(recovery, Recovery { cut: false, scanned_bytes: 25 * BATCH });
    flip(&disk, &named(20, "snapshot"), 20);
    log.truncate_to(Offset(21)).unwrap();
    assert!(log.append(&sequenced(1, 0, 16, 1), EPOCH).unwrap().duplicate);
    assert!(!log.append(&sequenced(1, 0, 21, 1), EPOCH).unwrap().duplicate);
}

#[test]
fn a_folder_from_apache_kafka_opens() {
    let disk = blank_disk();
    let at = |offset, epoch| stored(&plain(offset), offset, LeaderEpoch(epoch));
    let (compacted, active) = ([at(12, 0), at(17, 2)].concat(), [at(30, 2), at(31, 5)].concat());
    put(&disk, "partition.metadata", format!("version: 0\r\ntopic_id: {TOPIC}\r\n").as_bytes());
    put(&disk, &named(10, "log"), &compacted);
    put(&disk, &named(30, "log"), &active);
    put(&disk, &named(30, "index"), &[0; 800]);
    put(&disk, &named(30, "timeindex"), &[0; 1200]);
    // Producer 4, epoch 1, wrote sequences 7 and 8 at offsets 2 and 3, which retention has deleted.
    let numbers = [(1, 4), (4, 8), (1, 2), (8, 4), (3, 8), (1, 4), (NOW.0, 8), (-1, 4), (-1, 8)];
    let entries = numbers.map(|(number, size)| number.to_be_bytes()[8 - size..].to_vec()).concat();
    put(
        &disk,
        &named(10, "snapshot"),
        &[&[0, 1], &crc32c::crc32c(&entries).to_be_bytes()[..], &entries].concat(),
    );

    for scanned_bytes in [4 * BATCH, 0] {
        let (mut log, recovery) = open(&disk);
        assert_eq!(recovery, Recovery { cut: false, scanned_bytes });
        assert_eq!((log.start_offset(), log.end_offset()), (Offset(10), Offset(32)));
        assert_eq!(read_all(&log), [&compacted[..], &active].concat());
        assert_eq!(log.end_of_epoch(LeaderEpoch(2)), Some((LeaderEpoch(2), Offset(31))));
        assert_eq!(log.append(&sequenced(4, 1, 7, 2), LeaderEpoch(5)).unwrap().base_offset, Offset(2));
        assert_eq!(get(&disk, &named(30, "index")), []);
    }
}

#[test]
fn a_folder_that_is_not_ours_to_read_is_refused_untouched() {
    let disk = closed(3);
    let other = Log::open(Arc::new(disk.clone()), FOLDER.into(), TopicId([8; 16]), small(), NOW);
    assert!(matches!(other, Err(LogError::WrongTopic { found: TOPIC, .. })));

    let newer = [&crc32c::crc32c(&[0, 0, 0, 3]).to_be_bytes()[..], &[0, 0, 0, 3]].concat();
    for (name, content) in [(CHECKPOINT, &newer[..]), ("partition.metadata", b"version: 3\n")] {
        let disk = closed(3);
        put(&disk, name, content);
        assert!(matches!(try_open(&disk, small()), Err(LogError::UnknownVersion { version: 3, .. })));
        assert_eq!(get(&disk, name), content);
    }
    put(&disk, &named(0, "log.swap"), b"");
    assert!(matches!(try_open(&disk, small()), Err(LogError::UnfinishedCompaction { .. })));
}

#[test]
fn records_of_no_known_topic_are_not_adopted() {
    let (disk, _log) = filled(3);
    put(&disk, "partition.metadata", b"vers");
    assert_eq!(read_topic_id(&disk, Path::new(FOLDER)).unwrap(), None);
    let (log, recovery) = open(&disk);
    assert_eq!((recovery.cut, log.size()), (true, 0));
    assert_eq!(get(&disk, &named(0, "log.1000.aside")).len() as u64, 3 * BATCH);
}

/// Its layout follows from the order of the fields in several structs.
#[test]
fn the_checkpoints_format_does_not_drift() {
    let (disk, mut log) = filled(11);
    log.append(&sequenced(9, 2, 4, 2), EPOCH).unwrap();
    log.close().unwrap();
    let (offsets, times) = (named(0, "index"), named(0, "timeindex"));
    let crc = |name: &str| (crc32c::crc32c(&get(&disk, name)).into(), 4);
    let never_compacted = [(0, 4), (0, 8), (0, 8), (0, 8)];
    let no_aborts = [(0, 4), (0, 4), (i64::MAX, 8)];
    let fields: [&[(i64, usize)]; 14] = [
        &[(2, 4), (0x0707_0707_0707_0707, 8), (0x0707_0707_0707_0707, 8)],
        &[(1, 4), (0, 8), (10, 8), (1000, 4), (900, 4), (0, 8), (9, 8), (9, 8), (900, 4), (9, 8)],
        &[(24, 4), crc(&offsets), (36, 4), crc(&times)],
        &never_compacted,
        &no_aborts,
        &[(10, 8), (13, 8), (239, 4), (100, 4), (10, 8), (1000, 8), (12, 8), (0, 4), (1000, 8)],
        &[(0, 4), (0, 4), (12, 4), crc(&named(10, "timeindex"))],
        &never_compacted,
        &no_aborts,
        &[(1, 4), (3, 4), (0, 8)],
        &[(1, 4), (9, 8), (2, 2), (1000, 8)],
        &[(1, 4), (5, 4), (12, 8), (1, 4), (1000, 8)],
        &[(-1, 8), (-1, 8), (0, 8), (-1, 8), (-1, 4)],
        &[(0, 4), (0, 4)],
    ];
    let encode = |(number, size): (i64, usize)| number.to_be_bytes().into_iter().skip(8 - size);
    assert_eq!(get(&disk, CHECKPOINT)[4..], fields.concat().into_iter().flat_map(encode).collect::<Vec<_>>());
}
