//! Compacting a replica's log, one short step at a time.

use std::sync::Arc;

use klamm_log::{CompactionJob, CompactionRules, LogError, Progress};
use klamm_protocol::{ErrorCode, Timestamp};
use tracing::{debug, warn};

use super::{Partition, Role, State, Surroundings};

/// As many as fit a hash table of 2^20 slots, which takes 25 MiB.
const MAX_KEYS: usize = 7 << 17;

impl Partition {
    /// Runs one pass if one is due, and tells whether it did.
    pub async fn compact(self: &Arc<Self>) -> Result<bool, ErrorCode> {
        let host = &self.surroundings.host;
        let (job, must_roll) = {
            let mut state = self.state.lock();
            let Some(rules) = state.compaction_rules(host.clock.wall()) else { return Ok(false) };
            (state.log.compaction_job(rules, host.random.id_bytes()), state.log.must_roll_to_compact(&rules))
        };
        let worked = job.is_some();
        let outcome = match job {
            Some(job) => self.run_pass(job).await,
            // The segment is compacted in a later round, once upkeep has flushed it.
            None if must_roll => self.on_disk(|this| this.state.lock().log.finish_segment()).await,
            None => Ok(()),
        };
        match outcome {
            Ok(()) => Ok(worked),
            Err(LogError::Superseded | LogError::Offline) => Ok(false),
            Err(error @ LogError::SyncFailed { .. }) => Err(self.code_for(error)),
            Err(error) => {
                warn!(topic = &*self.topic, partition = self.id.index.0, %error, "cannot compact a log; will retry");
                Err(error.code())
            }
        }
    }

    async fn run_pass(self: &Arc<Self>, mut job: CompactionJob) -> Result<(), LogError> {
        // The job ends on the disk pool, since dropping it may delete files.
        while let Some(unfinished) = self.on_disk(move |this| this.step(job)).await? {
            job = unfinished;
        }
        debug!(topic = &*self.topic, partition = self.id.index.0, "compacted a log");
        Ok(())
    }

    fn step(&self, mut job: CompactionJob) -> Result<Option<CompactionJob>, LogError> {
        let Surroundings { host, settings, room, .. } = &*self.surroundings;
        if !self.state.lock().terms.settings.compacted {
            return Err(LogError::Superseded);
        }
        // Compaction makes room, so it may use the reserve as the internal topics do.
        if !room.admits(CompactionJob::STEP_BYTES as u64, true, || host.disk.space(&settings.log_dir).ok()) {
            return Err(LogError::DiskFull { path: settings.log_dir.clone() });
        }
        let progress = job.step()?;
        if progress == Progress::SegmentReady {
            self.reshape()?;
            let sweep = self.state.lock().log.sweep_job();
            sweep.run()?;
        }
        Ok((progress != Progress::Done).then_some(job))
    }
}

impl State {
    fn compaction_rules(&mut self, now: Timestamp) -> Option<CompactionRules> {
        let settings = self.terms.settings;
        if !settings.compacted || !matches!(self.role, Role::Leader(_) | Role::Follower(_)) {
            return None;
        }
        self.review_advice(now);
        // A replica that is still catching up would otherwise compact again after every fetch.
        let wanted = Some(self.peers.advice.wanted_below).filter(|wanted| *wanted <= self.high_watermark);
        Some(CompactionRules {
            now,
            committed: self.high_watermark,
            compacted_everywhere: self.peers.advice.compacted_everywhere,
            wanted_below: wanted.unwrap_or_default(),
            dirty_ratio: settings.min_dirty_ratio,
            min_lag: settings.min_compaction_lag,
            max_lag: settings.max_compaction_lag,
            tombstone_life: settings.tombstone_life,
            max_keys: MAX_KEYS,
        })
    }
}
