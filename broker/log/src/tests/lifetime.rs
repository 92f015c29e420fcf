//! Retention and compaction against a list of records, under random use and random failures.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::cleaning::{Kept, keyed, records, rules};
use super::model::{Fault, fault};
use super::*;

#[derive(Clone, Debug)]
enum Step {
    /// Each record is a key, whether it has a value, and how old it is.
    Append {
        records: Vec<(u8, bool, i64)>,
        codec: Codec,
        idempotent: bool,
    },
    Roll,
    Truncate {
        back: i64,
    },
    Retain {
        age: u64,
        bytes: u64,
        uncommitted: i64,
    },
    RaiseStart {
        by: i64,
        applied: bool,
    },
    PlanCompaction {
        max_keys: usize,
        uncommitted: i64,
        held_back: i64,
    },
    Compact {
        steps: usize,
        applied: bool,
    },
    Sweep,
    PlanFlush,
    RunPlannedFlush,
    Close,
}

fn step() -> impl Strategy<Value = Step> {
    let record = (0..6_u8, prop::bool::weighted(0.7), 0..9_i64);
    let codec = prop::sample::select(&[Codec::None, Codec::None, Codec::Lz4, Codec::Zstd][..]);
    prop_oneof![
        20 => (prop::collection::vec(record, 1..5), codec, any::<bool>())
            .prop_map(|(records, codec, idempotent)| Step::Append { records, codec, idempotent }),
        2 => Just(Step::Roll),
        1 => (0..20_i64).prop_map(|back| Step::Truncate { back }),
        1 => (0..80_u64, 0..3000_u64, 0..9_i64).prop_map(|(age, bytes, uncommitted)| Step::Retain { age, bytes, uncommitted }),
        2 => (0..12_i64, any::<bool>()).prop_map(|(by, applied)| Step::RaiseStart { by, applied }),
        5 => (1..9_usize, 0..9_i64, 0..20_i64)
            .prop_map(|(max_keys, uncommitted, held_back)| Step::PlanCompaction { max_keys, uncommitted, held_back }),
        10 => (1..12_usize, any::<bool>()).prop_map(|(steps, applied)| Step::Compact { steps, applied }),
        2 => Just(Step::Sweep),
        2 => Just(Step::PlanFlush),
        2 => Just(Step::RunPlannedFlush),
        1 => Just(Step::Close),
    ]
}

struct World {
    disk: MemoryDisk,
    log: Log,
    now: i64,
    flush: Option<FlushJob>,
    compaction: Option<CompactionJob>,
    /// All that the log may hold.
    records: Vec<Kept>,
    /// The start offset lies between these.
    start: (Offset, Offset),
    /// The records from here on may be gone after this step.
    certain_below: Offset,
    durable_below: Offset,
    /// The highest limits that any compaction was given.
    committed: Offset,
    everywhere: Offset,
    producers: i64,
}

fn config() -> LogConfig {
    LogConfig { segment_bytes: 400, index_interval_bytes: 100, ..LogConfig::default() }
}

impl World {
    fn apply(&mut self, step: &Step) -> Result<()> {
        let (start, end) = (self.log.start_offset(), self.log.end_offset());
        self.certain_below = end;
        match *step {
            Step::Append { ref records, codec, idempotent } => {
                let kept = (0..).zip(records).map(|(n, (key, has_value, age))| Kept {
                    offset: end + n,
                    timestamp: Timestamp(self.now - age),
                    key: vec![*key],
                    value: has_value.then(|| (end + n).to_string().into_bytes()),
                });
                let kept: Vec<_> = kept.collect();
                self.producers += 1;
                let batch = keyed(&kept, codec, idempotent.then_some(ProducerId(self.producers)));
                self.records.extend(kept);
                self.certain_below = self.log.append(&batch, EPOCH)?.next_offset;
            }
            Step::Roll => self.log.finish_segment()?,
            Step::Truncate { back } => {
                let offset = (end + -back).max(Offset(0));
                // A batch has up to four records and goes whole, and a gap before it goes too.
                let last_safe = self.records.iter().rfind(|record| record.offset < offset + -3);
                self.certain_below = last_safe.map_or(Offset(0), |record| record.offset.next());
                self.durable_below = self.durable_below.min(self.certain_below);
                self.start.0 = self.start.0.min(offset);
                if offset < self.start.1 {
                    (self.certain_below, self.durable_below) = (Offset(0), Offset(0));
                }
                self.log.truncate_to(offset)?;
                assert!(self.log.end_offset() <= offset);
            }
            Step::Retain { age, bytes, uncommitted } => {
                let retention =
                    Retention { age: Some(std::time::Duration::from_millis(age)), bytes: Some(bytes) };
                let committed = end + -uncommitted;
                let from = self.log.retained_from(retention, committed, Timestamp(self.now));
                assert!(from == start || (start..=committed).contains(&from));
                self.raise_start(from, true)?;
            }
            Step::RaiseStart { by, applied } => self.raise_start((start + by).min(end), applied)?,
            Step::PlanCompaction { max_keys, uncommitted, held_back } => {
                self.compaction = None;
                self.log.reshape()?;
                flush(&mut self.log, Flush::Rolled)?;
                let (committed, compacted_everywhere) = (end + -uncommitted, end + -held_back);
                self.committed = self.committed.max(committed);
                self.everywhere = self.everywhere.max(compacted_everywhere);
                let rules = CompactionRules { max_keys, committed, compacted_everywhere, ..rules(self.now) };
                self.compaction = self.log.compaction_job(rules, [1; 16]);
            }
            Step::Compact { steps, applied } => {
                for _ in 0..steps {
                    let Some(mut job) = self.compaction.take() else { break };
                    self.log.reshape()?;
                    match job.step() {
                        Ok(Progress::Done) | Err(LogError::Superseded) => {}
                        progress => self.compaction = progress.map(|_| Some(job))?,
                    }
                }
                if applied {
                    self.log.reshape()?;
                }
            }
            Step::Sweep => self.log.sweep_job().run()?,
            Step::PlanFlush => self.flush = self.log.flush_job(Flush::All)?,
            Step::RunPlannedFlush => {
                if let Some(job) = self.flush.take() {
                    self.log.note_flushed(job.run()?);
                }
            }
            Step::Close => {
                self.log.close()?;
                self.compaction = None;
                let (log, recovery) = try_open(&self.disk, config())?;
                assert!(!recovery.cut);
                self.log = log;
            }
        }
        Ok(())
    }

    fn raise_start(&mut self, start: Offset, applied: bool) -> Result<()> {
        self.start.1 = self.start.1.max(start);
        self.log.start_job(start)?.map_or(Ok(()), StartJob::run)?;
        if applied {
            self.log.reshape()?;
            self.start.0 = self.start.0.max(start);
        }
        Ok(())
    }

    fn run(&mut self, step: &Step, fault: Fault) {
        self.now += 1;
        match fault {
            Fault::None => {}
            Fault::Full(room) => {
                let used: u64 =
                    self.disk.list(Path::new(FOLDER)).unwrap().iter().map(|entry| entry.len).sum();
                self.disk.set_capacity(Some(used + room));
            }
            Fault::Stop { calls, .. } => self.disk.fail_after(calls * 2),
        }
        let outcome = self.apply(step);
        self.disk.set_capacity(None);
        if outcome.is_ok() {
            self.durable_below = self.log.end_offset() + -self.log.unflushed_records();
        }
        match (fault, outcome) {
            (Fault::Stop { recovery_calls, power, .. }, _) => {
                let stop = |disk: &MemoryDisk| {
                    power.map_or_else(|| disk.kill_process(), |seed| disk.cut_power(seed))
                };
                self.disk.fail_after(0);
                self.compaction = None;
                stop(&self.disk);
                self.disk.fail_after(recovery_calls);
                drop(try_open(&self.disk, config()));
                stop(&self.disk);
                if power.is_some() {
                    self.certain_below = self.certain_below.min(self.durable_below);
                }
                self.reopen();
            }
            (Fault::Full(_), Err(LogError::DiskFull { .. })) => {
                if self.log.flush_job(Flush::Rolled).is_err() {
                    self.reopen();
                }
            }
            (_, outcome) => outcome.unwrap(),
        }
    }

    fn reopen(&mut self) {
        self.compaction = None;
        self.log = try_open(&self.disk, config()).unwrap().0;
        assert_eq!(names(&self.disk, ".cleaned"), [""; 0]);
    }

    fn check(&mut self, probe: i64) {
        let (start, end, held) = (self.log.start_offset(), self.log.end_offset(), records(&self.log));
        assert!(end >= self.certain_below, "the log ends at {end}, before {}", self.certain_below);
        assert!(
            start >= self.start.0 || self.certain_below == Offset(0) && start == end,
            "{start} went back"
        );
        assert!(start <= self.start.1.max(self.start.0));
        self.start.0 = start;
        assert!(held.is_sorted_by(|a, b| a.offset < b.offset));
        assert!(held.iter().all(|record| self.records.contains(record)), "a record appeared or changed");
        for gone in
            self.records.iter().filter(|old| (start..end).contains(&old.offset) && !held.contains(old))
        {
            let mut same_key = self.records.iter().filter(|other| other.key == gone.key);
            let is_replaced =
                same_key.any(|other| gone.offset < other.offset && other.offset < self.committed);
            let is_spent = gone.value.is_none() && gone.offset < self.everywhere;
            assert!(is_replaced || is_spent, "{gone:?} is lost");
            let revives = held
                .iter()
                .rfind(|other| other.key == gone.key)
                .is_some_and(|last| last.offset < gone.offset);
            assert!(!revives, "losing {gone:?} revives an older record");
        }
        let mut keys = BTreeSet::new();
        let mut compacted = held.iter().filter(|record| record.offset < self.log.compacted_below());
        assert!(compacted.all(|record| keys.insert(&record.key)));
        let last =
            Batches::new(&read_all(&self.log)).last().map(|batch| batch.unwrap().header().next_offset());
        assert!(start == end || last == Some(end), "readers never reach the end");

        let target = Timestamp(self.now - probe % 40);
        let found = self.log.find_timestamp(target, end).run().unwrap().map(|found| found.offset);
        assert_eq!(found, held.iter().find(|record| record.timestamp >= target).map(|record| record.offset));
        let newest = held.iter().rev().max_by_key(|record| record.timestamp).map(|record| record.offset);
        assert_eq!(self.log.find_max_timestamp(end).run().unwrap().map(|found| found.offset), newest);
        self.records = held;
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn cleaning_removes_only_what_it_may(steps in prop::collection::vec((step(), fault(), 0..1000_i64), 1..90)) {
        let disk = blank_disk();
        let (log, _) = try_open(&disk, config()).unwrap();
        let (flush, compaction, records, start) = Default::default();
        let [certain_below, durable_below, committed, everywhere] = Default::default();
        let mut world = World {
            disk, log, now: 100, flush, compaction, records, start, certain_below, durable_below, committed, everywhere,
            producers: 0,
        };
        for (step, fault, probe) in steps {
            world.run(&step, fault);
            world.check(probe);
        }
    }
}
