//! What `read_committed` shows against a list of transactions, under random use and random failures.

use std::collections::BTreeMap;

use klamm_protocol::record::Outcome;
use proptest::prelude::*;

use super::cleaning::{compact, rules};
use super::model::{Fault, fault};
use super::transactions::{marker, read_committed, transactional};
use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Entry {
    Record(u8),
    Marker(Outcome),
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Write { producer: i64, entry: Entry, as_follower: bool },
    Truncate { back: i64 },
    Flush(Flush),
    Compact { max_keys: usize },
    Release,
    LoseCheckpoint,
}

fn step() -> impl Strategy<Value = Step> {
    let entry = prop_oneof![
        3 => (0..8_u8).prop_map(Entry::Record),
        1 => Just(Entry::Marker(Outcome::Commit)),
        1 => Just(Entry::Marker(Outcome::Abort)),
    ];
    prop_oneof![
        30 => (0..3_i64, entry, any::<bool>())
            .prop_map(|(producer, entry, as_follower)| Step::Write { producer, entry, as_follower }),
        2 => (0..12_i64).prop_map(|back| Step::Truncate { back }),
        2 => prop::sample::select(&[Flush::Rolled, Flush::All][..]).prop_map(Step::Flush),
        4 => (1..9_usize).prop_map(|max_keys| Step::Compact { max_keys }),
        1 => Just(Step::Release),
        1 => Just(Step::LoseCheckpoint),
    ]
}

struct World {
    disk: MemoryDisk,
    log: Log,
    now: i64,
    /// One for each offset.
    entries: Vec<(i64, Entry)>,
    /// Compaction has been told that this much is committed, so it is never cut.
    committed: Offset,
}

fn config() -> LogConfig {
    LogConfig { segment_bytes: 400, index_interval_bytes: 100, ..LogConfig::default() }
}

impl World {
    fn apply(&mut self, step: Step) -> Result<()> {
        let end = self.log.end_offset();
        match step {
            Step::Write { producer, entry, as_follower } => {
                let last = self.log.producer(ProducerId(producer)).and_then(Producer::last_sequence);
                let batch = match entry {
                    Entry::Record(key) => transactional(producer, 0, last.map_or(0, |last| last + 1), key),
                    Entry::Marker(outcome) => marker(producer, 0, outcome, 0),
                };
                self.entries.push((producer, entry));
                if as_follower {
                    self.log.replicate(&ReplicaBatches::verify(stored(&batch, end.0, EPOCH).into(), EPOCH)?)
                } else {
                    self.log.append(&batch, EPOCH).map(drop)
                }
            }
            Step::Truncate { back } => self.log.truncate_to((end + -back).max(self.committed)),
            Step::Flush(kind) => flush(&mut self.log, kind),
            Step::Compact { max_keys } => {
                flush(&mut self.log, Flush::All)?;
                self.committed = end;
                compact(&mut self.log, CompactionRules { max_keys, committed: end, ..rules(self.now) })
                    .map(drop)
            }
            Step::Release => self.log.release(),
            Step::LoseCheckpoint => {
                self.log.close()?;
                _ = self.disk.remove_file(&path("klamm-checkpoint"));
                try_open(&self.disk, config()).map(|(log, _)| self.log = log)
            }
        }
    }

    fn run(&mut self, step: Step, fault: Fault) {
        self.now += 1;
        if let Fault::Stop { calls, recovery_calls, power } = fault {
            let stop =
                |disk: &MemoryDisk| power.map_or_else(|| disk.kill_process(), |seed| disk.cut_power(seed));
            self.disk.fail_after(calls * 2);
            _ = self.apply(step);
            stop(&self.disk);
            self.disk.fail_after(recovery_calls);
            drop(try_open(&self.disk, config()));
            stop(&self.disk);
            self.log = try_open(&self.disk, config()).unwrap().0;
        } else {
            self.apply(step).unwrap();
        }
        assert!(self.log.end_offset() >= self.committed);
        self.entries.truncate(self.log.end_offset().0 as usize);
    }

    fn outcome_of(&self, offset: usize) -> Option<Outcome> {
        self.entries[offset..].iter().find_map(|later| match *later {
            (producer, Entry::Marker(outcome)) if producer == self.entries[offset].0 => Some(outcome),
            _ => None,
        })
    }

    fn check(&self, probe: usize) {
        let records = self.entries.iter().enumerate().filter_map(|(offset, (_, entry))| match entry {
            Entry::Record(key) => Some((offset as i64, *key, self.outcome_of(offset))),
            Entry::Marker(_) => None,
        });
        let open = records.clone().find(|(.., outcome)| outcome.is_none());
        let stable = open.map_or(self.log.end_offset(), |(offset, ..)| Offset(offset));
        assert_eq!(self.log.last_stable_offset(self.log.end_offset()), stable);

        let from = (probe % (self.entries.len() + 1)) as i64;
        let is_visible = |(offset, _, outcome): &(i64, u8, _)| {
            (from..stable.0).contains(offset) && *outcome == Some(Outcome::Commit)
        };
        let committed: Vec<_> = records.filter(is_visible).map(|(offset, key, _)| (offset, key)).collect();
        let seen = read_committed(&self.log, Offset(from), probe % 500);
        assert!(seen.iter().all(|record| committed.contains(record)), "{seen:?} is not within {committed:?}");
        let latest = |records: &[(i64, u8)]| BTreeMap::from_iter(records.iter().map(|(at, key)| (*key, *at)));
        assert_eq!(latest(&seen), latest(&committed));
        assert!(committed.iter().all(|record| record.0 < self.committed.0 || seen.contains(record)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn readers_see_committed_records_and_no_others(
        steps in prop::collection::vec((step(), fault(), 0..100_000_usize), 1..90),
    ) {
        let disk = blank_disk();
        let (log, _) = try_open(&disk, config()).unwrap();
        let mut world = World { disk, log, now: 0, entries: Vec::new(), committed: Offset(0) };
        for (step, fault, probe) in steps {
            world.run(step, fault);
            world.check(probe);
        }
    }
}
