//! How quickly a large log opens on a real disk.

use std::time::Instant;

use klamm_host::disk::OsDisk;

use super::*;

#[test]
#[ignore = "writes 10 GB to the temporary folder"]
fn a_log_of_ten_gigabytes_reopens_at_once_and_after_a_kill_scans_only_what_was_not_flushed() {
    let folder = tempfile::tempdir().unwrap();
    let open = || {
        let began = Instant::now();
        let opened =
            Log::open(Arc::new(OsDisk), folder.path().join("large-0"), TOPIC, LogConfig::default(), NOW);
        (opened.unwrap(), began.elapsed())
    };
    let mut builder = BatchBuilder::new(Codec::None);
    (0..16).for_each(|_| builder.push(NOW, None, Some(&[b'v'; 1000])));
    let batch = builder.finish().unwrap();
    let fill = |log: &mut Log, size| {
        while log.size() < size {
            log.append(&batch, EPOCH).unwrap();
            flush(log, Flush::Rolled).unwrap();
        }
    };

    let ((mut log, _), _) = open();
    fill(&mut log, 10_000_000_000);
    let flushed = log.size();
    log.close().unwrap();
    let ((mut log, recovery), time) = open();
    println!("a clean reopen of {flushed} bytes took {time:?}");
    assert_eq!((log.size(), recovery), (flushed, Recovery::default()));

    fill(&mut log, flushed + 100_000_000);
    let size = log.size();
    drop(log);
    let ((log, recovery), time) = open();
    println!("after a kill, scanning {} of {size} bytes took {time:?}", recovery.scanned_bytes);
    assert_eq!((log.size(), recovery), (size, Recovery { cut: false, scanned_bytes: size - flushed }));
}
