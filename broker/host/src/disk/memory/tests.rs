use std::collections::BTreeSet;

use super::*;

fn write(disk: &MemoryDisk, path: &str, bytes: &[u8]) -> io::Result<Arc<dyn File>> {
    let file = disk.open(Path::new(path), Open::OrCreate)?;
    file.write_all_at(&mut [IoSlice::new(bytes)], file.size()?)?;
    Ok(file)
}

fn read(disk: &dyn Disk, path: &str) -> Option<Vec<u8>> {
    disk.read(Path::new(path), 100).unwrap()
}

/// Every content that `/file` may have after `work` and a power cut.
fn outcomes(work: impl Fn(&MemoryDisk, u64)) -> BTreeSet<Option<Vec<u8>>> {
    let outcome = |seed| {
        let disk = MemoryDisk::new();
        work(&disk, seed);
        disk.cut_power(seed);
        read(&disk, "/file")
    };
    (0..300).map(outcome).collect()
}

fn contents<const N: usize>(all: [&[u8]; N]) -> BTreeSet<Option<Vec<u8>>> {
    all.iter().map(|bytes| Some(bytes.to_vec())).collect()
}

#[test]
fn a_power_cut_keeps_synced_bytes_and_drops_or_tears_the_rest() {
    let seen = outcomes(|disk, _| {
        write(disk, "/file", b"a").unwrap().sync().unwrap();
        disk.sync_folder(Path::new("/")).unwrap();
        write(disk, "/file", b"bc").unwrap();
    });
    assert_eq!(seen, contents([b"a", b"ab", b"abc", b"a\0\0", b"ab\0"]));
}

#[test]
fn a_torn_overwrite_leaves_each_byte_old_or_new() {
    let seen = outcomes(|disk, _| {
        <dyn Disk>::replace(disk, Path::new("/file"), b"ab").unwrap();
        write(disk, "/file", b"").unwrap().write_all_at(&mut [IoSlice::new(b"XY")], 0).unwrap();
    });
    assert_eq!(seen, contents([b"ab", b"Xb", b"XY"]));
}

#[test]
fn a_synced_file_in_an_unsynced_folder_may_vanish() {
    let seen = outcomes(|disk, _| write(disk, "/file", b"a").unwrap().sync().unwrap());
    assert_eq!(seen, BTreeSet::from([None, Some(b"a".to_vec())]));
}

#[test]
fn replacing_a_file_is_atomic_wherever_it_stops() {
    let seen = outcomes(|disk, seed| {
        <dyn Disk>::replace(disk, Path::new("/file"), b"old").unwrap();
        disk.fail_after(seed % 7);
        assert_eq!(<dyn Disk>::replace(disk, Path::new("/file"), b"new").is_ok(), seed % 7 == 6);
    });
    assert_eq!(seen, contents([b"old", b"new"]));
}

#[test]
fn handles_and_locks_end_with_the_process() {
    let disk = MemoryDisk::new();
    let first = write(&disk, "/lock", b"a").unwrap();
    assert!(first.try_lock().unwrap());
    assert!(!write(&disk, "/lock", b"").unwrap().try_lock().unwrap());
    disk.kill_process();
    assert!(first.size().is_err());
    assert!(write(&disk, "/lock", b"").unwrap().try_lock().unwrap());
    assert!(write(&disk, "/lock", b"").unwrap().try_lock().unwrap(), "closing a file unlocks it");
    assert_eq!(read(&disk, "/lock").unwrap(), b"a");
}

#[test]
fn a_full_disk_takes_part_of_a_write_until_room_is_made() {
    let disk = MemoryDisk::new();
    disk.set_capacity(Some(4));
    disk.create_folder(Path::new("/old/data")).unwrap();
    write(&disk, "/old/data/file", b"abc").unwrap();
    assert_eq!(write(&disk, "/file", b"de").err().unwrap().kind(), ErrorKind::StorageFull);
    assert_eq!(read(&disk, "/file").unwrap(), b"d");
    disk.rename(Path::new("/old"), Path::new("/gone")).unwrap();
    disk.remove_folder(Path::new("/gone")).unwrap();
    assert_eq!(disk.space(Path::new("/")).unwrap(), Space { total: 4, free: 3 });
}
