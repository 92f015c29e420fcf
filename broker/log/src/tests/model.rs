//! The log against a list of batches, under random use and random failures.

use klamm_protocol::record::{Batch, BatchHeader};
use proptest::prelude::*;

use super::*;

#[derive(Clone, Debug)]
enum Step {
    Append { producer: i64, timestamps: Vec<i64>, codec: Codec },
    Replicate { producer: i64, gaps: Vec<i64> },
    StartEpoch,
    Truncate { back: i64 },
    Restart { shift: i64 },
    Flush(Flush),
    PlanFlush(Flush),
    RunPlannedFlush,
    Release,
    Close,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    None,
    /// The disk has room for this many more bytes during the step.
    Full(u64),
    /// The process ends after this many calls, and again in recovery; with a seed, by a power cut.
    Stop {
        calls: u64,
        recovery_calls: u64,
        power: Option<u64>,
    },
}

fn step() -> impl Strategy<Value = Step> {
    let flush = || prop::sample::select(&[Flush::Rolled, Flush::Records, Flush::All][..]);
    let codec = prop::sample::select(&[Codec::None, Codec::None, Codec::Zstd][..]);
    let gap = prop_oneof![30 => Just(0), 4 => 1..4_i64, 1 => Just(1 << 31)];
    prop_oneof![
        16 => (-1..3_i64, prop::collection::vec(0..50_i64, 1..4), codec)
            .prop_map(|(producer, timestamps, codec)| Step::Append { producer, timestamps, codec }),
        8 => (-1..3_i64, prop::collection::vec(gap, 1..5)).prop_map(|(producer, gaps)| Step::Replicate { producer, gaps }),
        3 => Just(Step::StartEpoch),
        4 => (0..16_i64).prop_map(|back| Step::Truncate { back }),
        1 => (-30..30_i64).prop_map(|shift| Step::Restart { shift }),
        3 => flush().prop_map(Step::Flush),
        3 => flush().prop_map(Step::PlanFlush),
        3 => Just(Step::RunPlannedFlush),
        1 => Just(Step::Release),
        1 => Just(Step::Close),
    ]
}

pub(super) fn fault() -> impl Strategy<Value = Fault> {
    prop_oneof![
        10 => Just(Fault::None),
        2 => (0..300_u64).prop_map(Fault::Full),
        3 => (0..50_u64, 0..80_u64, prop::option::weighted(0.7, any::<u64>()))
            .prop_map(|(calls, recovery_calls, power)| Fault::Stop { calls, recovery_calls, power }),
    ]
}

#[derive(Clone)]
struct Stored {
    batch: ValidBatch,
    header: BatchHeader,
    bytes: Vec<u8>,
    timestamps: Vec<i64>,
}

struct World {
    disk: MemoryDisk,
    log: Log,
    epoch: LeaderEpoch,
    planned: Option<FlushJob>,
    batches: Vec<Stored>,
    /// How many batches must survive a power cut.
    durable: usize,
}

fn config() -> LogConfig {
    LogConfig { segment_bytes: 500, index_interval_bytes: 100, ..LogConfig::default() }
}

impl World {
    fn push(&mut self, producer: i64, offset: Offset, timestamps: &[i64], codec: Codec) -> Stored {
        let last = self.batches.iter().rfind(|stored| stored.header.producer_id().0 == producer);
        let sequence = last.map_or(0, |stored| stored.header.last_sequence() + 1);
        let mut builder = BatchBuilder::new(codec).producer(ProducerId(producer), ProducerEpoch(0), sequence);
        timestamps.iter().for_each(|time| builder.push(Timestamp(*time), None, Some(b"value")));
        let batch = builder.finish().unwrap();
        let bytes = stored(&batch, offset.0, self.epoch);
        let header = BatchHeader::parse(&bytes).unwrap();
        self.batches.push(Stored { batch, header, bytes, timestamps: timestamps.to_vec() });
        self.batches[self.batches.len() - 1].clone()
    }

    /// Leaves in `batches` all that the log may hold, and gives how many it must hold even on failure.
    fn apply(&mut self, step: &Step) -> (usize, Result<()>) {
        let (held, end) = (self.batches.len(), self.log.end_offset());
        let outcome = match step {
            Step::Append { producer, timestamps, codec } => {
                let stored = self.push(*producer, end, timestamps, *codec);
                let appended = self.log.append(&stored.batch, self.epoch);
                appended.map(|appended| assert_eq!((appended.base_offset, appended.duplicate), (end, false)))
            }
            Step::Replicate { producer, gaps } => {
                let (mut bytes, mut next) = (Vec::new(), end);
                for (index, gap) in gaps.iter().enumerate() {
                    let gap = if index == 0 { *gap } else { gap % 4 };
                    let stored = self.push(*producer, next + gap, &[next.0 % 60], Codec::None);
                    next = stored.header.next_offset();
                    bytes.extend(stored.bytes);
                }
                self.log.replicate(&ReplicaBatches::verify(bytes.into(), self.epoch).unwrap())
            }
            Step::StartEpoch => {
                self.epoch = self.epoch.next();
                self.log.start_epoch(self.epoch);
                Ok(())
            }
            Step::Truncate { back } => {
                let offset = (end + -back).max(Offset(0));
                let kept = self.batches.partition_point(|stored| stored.header.next_offset() <= offset);
                let outcome = self.log.truncate_to(offset);
                assert!(outcome.is_err() || self.log.end_offset() <= offset);
                return self.shorten(kept, outcome);
            }
            Step::Restart { shift } => {
                let offset = (end + *shift).max(Offset(0));
                let outcome = self.log.restart_at(offset);
                assert!(
                    outcome.is_err() || (self.log.start_offset(), self.log.end_offset()) == (offset, offset)
                );
                return self.shorten(0, outcome);
            }
            Step::Flush(kind) => flush(&mut self.log, *kind).map(|()| {
                assert!(*kind == Flush::Rolled || self.log.unflushed_records() == 0);
            }),
            Step::PlanFlush(kind) => self.log.flush_job(*kind).map(|job| self.planned = job),
            Step::RunPlannedFlush => match self.planned.take() {
                Some(job) => job.run().map(|flushed| self.log.note_flushed(flushed)),
                None => Ok(()),
            },
            Step::Release => self.log.release(),
            Step::Close => {
                self.log.close().and_then(|()| try_open(&self.disk, config())).map(|(log, recovery)| {
                    assert_eq!(recovery, Recovery::default());
                    self.log = log;
                    self.durable = held;
                })
            }
        };
        (if outcome.is_ok() { self.batches.len() } else { held }, outcome)
    }

    fn shorten(&mut self, kept: usize, outcome: Result<()>) -> (usize, Result<()>) {
        self.durable = self.durable.min(kept);
        if outcome.is_ok() {
            self.batches.truncate(kept);
        }
        (kept, outcome)
    }

    fn run(&mut self, step: &Step, fault: Fault) {
        match fault {
            Fault::None => {}
            Fault::Full(room) => {
                let used =
                    self.disk.list(Path::new(FOLDER)).unwrap().iter().map(|entry| entry.len).sum::<u64>();
                self.disk.set_capacity(Some(used + room));
            }
            Fault::Stop { calls, .. } => self.disk.fail_after(calls),
        }
        let (certain, outcome) = self.apply(step);
        self.disk.set_capacity(None);
        if outcome.is_ok() {
            // Whatever the log itself calls flushed is a promise.
            let flushed = self.log.end_offset() + -self.log.unflushed_records();
            let flushed = self.batches.partition_point(|stored| stored.header.next_offset() <= flushed);
            self.durable = self.durable.max(flushed);
        }
        match (fault, outcome) {
            (Fault::Stop { recovery_calls, power, .. }, _) => {
                let stop = |disk: &MemoryDisk| {
                    power.map_or_else(|| disk.kill_process(), |seed| disk.cut_power(seed))
                };
                stop(&self.disk);
                self.disk.fail_after(recovery_calls);
                drop(try_open(&self.disk, config()));
                stop(&self.disk);
                self.reopen(if power.is_some() { self.durable } else { certain });
            }
            (Fault::Full(_), Err(LogError::DiskFull { .. })) => match self.log.flush_job(Flush::Rolled) {
                Err(_offline) => self.reopen(certain),
                Ok(_) => self.batches.truncate(certain),
            },
            (_, outcome) => outcome.unwrap(),
        }
    }

    fn reopen(&mut self, at_least: usize) {
        self.log = try_open(&self.disk, config()).unwrap().0;
        let end = self.log.end_offset();
        let size = self.log.size();
        self.batches.retain(|stored| size > 0 && stored.header.next_offset() <= end);
        assert!(self.batches.len() >= at_least, "{} batches are left of {at_least}", self.batches.len());
    }

    fn check(&mut self, probe: i64) {
        let all: Vec<u8> = self.batches.iter().flat_map(|stored| &stored.bytes).copied().collect();
        assert_eq!(read_all(&self.log), all);
        assert_eq!(self.log.size(), all.len() as u64);
        assert_eq!(
            self.log.last_batch_epoch(),
            self.batches.last().map(|stored| stored.header.leader_epoch())
        );
        for pair in self.batches.windows(2) {
            let (epoch, next) = (pair[0].header.leader_epoch(), &pair[1].header);
            assert_eq!(self.log.epoch_at(pair[0].header.last_offset()), Some(epoch));
            if epoch != next.leader_epoch() {
                let (found, end) = self.log.end_of_epoch(epoch).unwrap();
                assert!(found == epoch && pair[0].header.next_offset() <= end && end <= next.base_offset());
            }
        }
        for producer in 0..3 {
            let own = self.batches.iter().rev().filter(|stored| stored.header.producer_id().0 == producer);
            for stored in own.take(5) {
                let retry = self.log.append(&stored.batch, self.epoch).unwrap();
                let original = (true, stored.header.base_offset(), stored.header.max_timestamp());
                assert_eq!((retry.duplicate, retry.base_offset, retry.timestamp), original);
            }
        }
        let bound = self.log.end_offset() + -(probe % 5);
        self.check_slice(probe, bound);
        self.check_timestamps(probe, bound);
    }

    fn check_slice(&self, probe: i64, bound: Offset) {
        let from = (self.log.end_offset() + -(probe % 23)).max(self.log.start_offset());
        let (max_bytes, first_batch_whole) = (probe as usize % 401, probe % 2 == 0);
        let within = |stored: &&Stored| (from..bound).contains(&stored.header.last_offset());
        let visible: Vec<u8> =
            self.batches.iter().filter(within).flat_map(|stored| &stored.bytes).copied().collect();
        let first = Batch::parse(&visible).map(|batch| batch.header().size()).ok();
        let first = first.filter(|size| first_batch_whole || *size <= max_bytes);
        let planned =
            slice(&self.log, ReadRange { from, bound, max_bytes, first_batch_whole, with_aborted: false });
        assert_eq!(planned.is_some(), first.is_some());
        if let Some((planned, first)) = planned.zip(first) {
            assert!((first..=first.max(max_bytes)).contains(&planned.len));
            let bytes = planned.read().unwrap();
            assert!(visible.starts_with(&bytes));
            assert_eq!(
                Batches::new(&bytes).map(|batch| batch.unwrap().header().size()).sum::<usize>(),
                bytes.len()
            );
            assert!(planned.more || planned.len == visible.len());
        }
    }

    fn check_timestamps(&self, probe: i64, bound: Offset) {
        let records = self.batches.iter().flat_map(|stored| {
            let (base, epoch) = (stored.header.base_offset(), stored.header.leader_epoch());
            (0..).zip(&stored.timestamps).map(move |(n, time)| Found {
                offset: base + n,
                timestamp: Timestamp(*time),
                epoch,
            })
        });
        let first_at = |target| {
            records.clone().find(|found| found.timestamp >= target).filter(|found| found.offset < bound)
        };
        let target = Timestamp(probe % 61);
        assert_eq!(self.log.find_timestamp(target, bound).run().unwrap(), first_at(target));
        let largest = records.clone().map(|found| found.timestamp).max();
        assert_eq!(self.log.find_max_timestamp(bound).run().unwrap(), largest.and_then(first_at));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_log_is_its_list_of_batches(steps in prop::collection::vec((step(), fault(), 0..100_000_i64), 1..70)) {
        let disk = blank_disk();
        let (log, _) = try_open(&disk, config()).unwrap();
        let mut world = World { disk, log, epoch: EPOCH, planned: None, batches: Vec::new(), durable: 0 };
        for (step, fault, probe) in steps {
            world.run(&step, fault);
            world.check(probe);
        }
    }
}
