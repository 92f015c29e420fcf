//! One pass of compaction, in short steps that run without the log's lock.
//!
//! It maps the keys of the records that no pass has seen, then rewrites the segments oldest first. In
//! that order a key's older records are always gone before its tombstone is.
//!
//! It also settles transactions: aborted records go, and committed ones become ordinary records. A marker
//! then matters only to a replica that has not compacted so far, so it is kept like a tombstone.

mod aborted;
mod keys;
mod pass;
mod staged;

use std::collections::VecDeque;

use klamm_host::disk::Open;
use klamm_protocol::record::Batch;

pub(crate) use self::aborted::Aborted;
pub use self::pass::CompactionRules;
pub(crate) use self::pass::Pass;
use self::pass::Verdict;
use self::staged::Staged;
use crate::LogConfig;
use crate::error::{LogError, Result};
use crate::folder::{Kind, Lease};
use crate::scan::Scanner;
use crate::segment::{MAX_SPAN, Segment};

/// Dropping it abandons the pass. The segments that it has replaced stay so.
#[must_use]
pub struct CompactionJob {
    lease: Lease,
    config: LogConfig,
    pass: Pass,
    aborted: Aborted,
    /// The segments whose keys are yet to be mapped.
    unmapped: VecDeque<Segment>,
    /// The segments that are yet to be rewritten.
    remaining: VecDeque<Segment>,
    /// How far the first of either has been read.
    position: u64,
    output: Option<Staged>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Working,
    /// Call [`crate::Log::reshape`] before the next step.
    SegmentReady,
    Done,
}

impl CompactionJob {
    /// About how much a step reads, and so the most that it writes.
    pub const STEP_BYTES: usize = 2 << 20;

    pub(crate) fn new(
        lease: Lease,
        config: LogConfig,
        remaining: VecDeque<Segment>,
        pass: Pass,
        aborted: Aborted,
    ) -> Self {
        let is_dirty = |segment: &&Segment| segment.end > pass.mapped_end;
        let unmapped = remaining.iter().filter(is_dirty).cloned().collect();
        CompactionJob { lease, config, pass, aborted, unmapped, remaining, position: 0, output: None }
    }

    /// An error ends the job. [`LogError::Superseded`] says that its segments were cut or deleted.
    pub fn step(&mut self) -> Result<Progress> {
        self.lease.vouch(Ok(()))?;
        self.pass.work = 0;
        let outcome = if self.unmapped.is_empty() { self.rewrite() } else { self.map() };
        match self.lease.vouch(outcome) {
            Err(error) if error.is_not_found() && self.has_lost_segments() => Err(LogError::Superseded),
            outcome => outcome,
        }
    }

    fn has_lost_segments(&self) -> bool {
        self.remaining.front().is_some_and(|next| next.base < self.lease.folder.shape.lock().first_segment)
    }

    fn map(&mut self) -> Result<Progress> {
        let segment = &self.unmapped[0];
        let file = self.lease.folder.open(Kind::Log, segment.base, Open::Existing)?;
        let mut scanner = Scanner::new(&file, self.position, segment.size());
        while let Some((position, bytes)) = scanner.next_whole()? {
            let damaged = |source| file.damaged(position, source);
            let batch = Batch::parse(bytes).map_err(damaged)?;
            let is_aborted = self.aborted.holds(&self.lease.folder, batch.header())?;
            if !self.pass.map(&batch, is_aborted).map_err(damaged)? {
                self.unmapped.truncate(1);
                break;
            }
            self.pass.work += bytes.len();
            self.position = position + bytes.len() as u64;
            if self.pass.work >= Self::STEP_BYTES {
                return Ok(Progress::Working);
            }
        }
        self.unmapped.pop_front();
        self.position = 0;
        Ok(Progress::Working)
    }

    fn rewrite(&mut self) -> Result<Progress> {
        while self.remaining.pop_front_if(|segment| segment.size() == 0).is_some() {}
        let mapped_end = self.pass.mapped_end;
        let Some(segment) = self.remaining.front().filter(|segment| segment.base < mapped_end) else {
            return Ok(Progress::Done);
        };
        let output = match &mut self.output {
            Some(output) => output,
            none => none.insert(Staged::create(self.lease.clone(), segment)?),
        };
        let limit = self.config.segment_bytes.min(MAX_SPAN as u64 / 2);
        let interval = self.config.index_interval_bytes;
        let file = self.lease.folder.open(Kind::Log, segment.base, Open::Existing)?;
        let mut scanner = Scanner::new(&file, self.position, segment.size());
        let mut absorbs_next = false;
        while let Some((position, bytes)) = scanner.next_whole()? {
            let damaged = |source| file.damaged(position, source);
            let batch = Batch::parse(bytes).map_err(damaged)?;
            self.position = position + bytes.len() as u64;
            let is_last = self.position == segment.size();
            absorbs_next = is_last
                && self.remaining.get(1).is_some_and(|next| {
                    let size = output.segment.size() + bytes.len() as u64 + next.size();
                    let fits = size <= limit && output.segment.can_index(next.end);
                    fits && next.size() > 0 && next.base < mapped_end
                });
            let compacted = &mut output.segment.compacted;
            let is_aborted = self.aborted.holds(&self.lease.folder, batch.header())?;
            match self.pass.judge(&batch, is_aborted, is_last && !absorbs_next, compacted).map_err(damaged)? {
                Verdict::Keep => output.push(batch.header(), batch.body(), interval)?,
                Verdict::Settle => output.push(&batch.settled(), batch.body(), interval)?,
                Verdict::Replace(batch) => output.push(batch.header(), batch.body(), interval)?,
                Verdict::Drop => {}
            }
            self.pass.work += bytes.len();
            if self.pass.work >= Self::STEP_BYTES && !is_last {
                return Ok(Progress::Working);
            }
        }
        output.segment.compacted.below = mapped_end.min(segment.end);
        self.remaining.pop_front();
        self.position = 0;
        match self.output.take_if(|_| !absorbs_next) {
            Some(output) => output.commit().map(|()| Progress::SegmentReady),
            None => Ok(Progress::Working),
        }
    }
}
