//! Deciding when to compact, and what.

use std::time::Duration;

use klamm_protocol::{Offset, Timestamp};

use super::Log;
use crate::compaction::{Aborted, CompactionJob, CompactionRules, Pass};
use crate::error::Result;
use crate::segment::Segment;

impl Log {
    /// Below this offset, no key has more than one record.
    pub fn compacted_below(&self) -> Offset {
        let mut ends = self.state.rolled.iter().map(|segment| segment.compacted.below);
        ends.rfind(|below| *below > Offset(0)).unwrap_or_default().max(self.start_offset())
    }

    /// The offset past the last tombstone of the segments in which one has outlived its horizon.
    pub fn overdue_tombstones_end(&self, now: Timestamp) -> Option<Offset> {
        self.state.rolled.iter().filter_map(|segment| segment.compacted.overdue_end(now)).max()
    }

    /// Whether the active segment holds records that compaction may no longer wait for.
    pub fn must_roll_to_compact(&self, rules: &CompactionRules) -> bool {
        let active = &self.state.active;
        let is_wanted = active.base.max(self.start_offset()) < rules.wanted_below;
        active.size() > 0 && (is_wanted || is_older(active, rules.max_lag, rules.now))
    }

    /// Starts a new segment, unless the active one is empty. Waits for the device.
    pub fn finish_segment(&mut self) -> Result<()> {
        self.folder.check_online()?;
        if self.state.active.size() > 0 { self.roll(self.end_offset()) } else { Ok(()) }
    }

    /// Plans one pass, if one is due. `secret` must be unknown to clients. Run one job at a time.
    pub fn compaction_job(&self, rules: CompactionRules, secret: [u8; 16]) -> Option<CompactionJob> {
        let (flushed, from) = (self.checkpointed?.segment, self.compacted_below());
        let stable = self.last_stable_offset(rules.committed);
        let is_settled = |segment: &&Segment| {
            let is_young = rules.now.since(segment.max_timestamp) < rules.min_lag;
            segment.base < flushed && segment.end <= stable && (segment.end <= from || !is_young)
        };
        let segments = || self.state.rolled.iter().take_while(is_settled);
        let dirty = || segments().filter(|segment| segment.end > from && segment.size() > 0);
        let [dirty_bytes, bytes] =
            [dirty().map(Segment::size).sum::<u64>(), segments().map(Segment::size).sum()];
        let is_urgent = from < rules.wanted_below
            || dirty_bytes as f64 >= bytes as f64 * rules.dirty_ratio
            || dirty().any(|segment| is_older(segment, rules.max_lag, rules.now));
        let mut overdue = segments().filter_map(|segment| segment.compacted.overdue_end(rules.now));
        if !(dirty_bytes > 0 && is_urgent || overdue.any(|end| end <= rules.compacted_everywhere)) {
            return None;
        }
        let last_batches = self.state.producers.iter().map(|(_, producer)| producer.landmark());
        let pass = Pass::new(rules, from, last_batches.collect(), secret);
        let aborted = Aborted::new(self.views_aborting(self.state.start()..stable));
        Some(CompactionJob::new(
            self.folder.lease(),
            self.config,
            segments().cloned().collect(),
            pass,
            aborted,
        ))
    }
}

fn is_older(segment: &Segment, age: Duration, now: Timestamp) -> bool {
    segment.first_timestamp.known().is_some_and(|first| now.since(first) > age)
}
