//! A leader's append to a real file, as far as the page cache.

use std::sync::Arc;

use divan::Bencher;
use divan::counter::BytesCount;
use klamm_host::disk::OsDisk;
use klamm_log::{Log, LogConfig};
use klamm_protocol::record::{BatchBuilder, Codec};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp, TopicId};

fn main() {
    divan::main();
}

/// The fixed number of appends keeps the largest case within one segment.
#[divan::bench(args = [1, 16, 1000], sample_count = 50, sample_size = 10)]
fn records_of_1_kib(bencher: Bencher, records: i64) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder for the log");
    let (path, now) = (folder.path().join("bench-0"), Timestamp(0));
    let (mut log, _) =
        Log::open(Arc::new(OsDisk), path, TopicId([1; 16]), LogConfig::default(), now).expect("a new log");
    let mut builder = BatchBuilder::new(Codec::None);
    (0..records).for_each(|_| builder.push(now, None, Some(&[7; 1024])));
    let batch = builder.finish().expect("it has records");
    let mut appended = 0;
    bencher.counter(BytesCount::new(batch.header().size())).bench_local(|| {
        appended += records;
        log.append(&batch, LeaderEpoch(0)).expect("the disk has room")
    });
    assert_eq!(log.end_offset(), Offset(appended));
}
