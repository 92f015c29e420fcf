//! Flushing a log, and letting go of an idle one's files.

use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_log::{Flush, LogError};
use klamm_protocol::{ErrorCode, Offset, Timestamp};

use super::{Partition, Role, State};

/// An idle log closes its file, and writes the index entries that it was gathering.
const RELEASE_AFTER: Duration = Duration::from_secs(2);
/// By now the kernel has written the log's pages by itself, so an fsync is cheap. It spares a rescan after a crash.
const CHECKPOINT_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Timers {
    changed: bool,
    /// `None` once the last change has been checkpointed.
    last_changed: Option<Instant>,
    unflushed_since: Option<Instant>,
}

impl Timers {
    pub fn note_change(&mut self) {
        self.changed = true;
    }
}

enum Chore {
    Flush(Flush),
    Release,
    Sweep,
    /// Only opening the log again mends it, and until then another replica should lead.
    GiveUp,
}

impl Partition {
    /// Does what time has made due. It is called about once a second, and costs little if nothing is.
    pub async fn tend(self: &Arc<Self>, now: Instant) {
        let Some(chore) = self.state.lock().due_chore(now) else { return };
        let _turn = self.flushing.lock().await;
        let done = self.on_disk(move |this| match chore {
            Chore::Flush(what) => this.flush(what),
            Chore::Sweep => this.sweep(),
            Chore::GiveUp => {
                this.surroundings.report_log_failure(LogError::Offline);
                Err(LogError::Offline)
            }
            Chore::Release => this.state.lock().log.release(),
        });
        _ = done.await.map_err(|error| self.code_for(error));
    }

    pub fn expire_producers(&self, now: Timestamp) {
        self.state.lock().log.expire_producers(now);
    }

    /// A follower's fetch acknowledges its whole log, so a topic that wants an fsync gets it first.
    pub async fn flush_before_fetch(self: &Arc<Self>) -> Result<(), ErrorCode> {
        let unflushed_end =
            Some(self.state.lock()).filter(|state| state.needs_flush()).map(|state| state.log.end_offset());
        let Some(end) = unflushed_end else { return Ok(()) };
        self.flush_records_below(end).await
    }

    pub(super) async fn flush_records_below(self: &Arc<Self>, end: Offset) -> Result<(), ErrorCode> {
        let _turn = self.flushing.lock().await;
        if self.state.lock().flushed_end() >= end {
            return Ok(());
        }
        self.on_disk(|this| this.flush(Flush::Records).map_err(|error| this.code_for(error))).await
    }

    /// A checkpoint that is newer than the deleted segments spares a rescan. A full disk must do without.
    fn sweep(self: &Arc<Self>) -> Result<(), LogError> {
        let flushed = self.flush(Flush::Rolled);
        let job = self.state.lock().log.sweep_job();
        flushed.and(job.run())
    }

    /// Holds the lock only around the fsync, not during it.
    fn flush(self: &Arc<Self>, what: Flush) -> Result<(), LogError> {
        let Some(job) = self.state.lock().log.flush_job(what)? else { return Ok(()) };
        let began = self.now();
        let flushed = job.run()?;
        self.surroundings.flushes.observe(self.now() - began);
        let state = &mut *self.state.lock();
        state.log.note_flushed(flushed);
        self.settle(state, self.now());
        Ok(())
    }
}

impl State {
    /// Whether `flush.messages` asks for an fsync before the next acknowledgement.
    pub(super) fn needs_flush(&self) -> bool {
        self.log.unflushed_records().unsigned_abs() >= self.terms.settings.flush_messages
    }

    pub(super) fn flushed_end(&self) -> Offset {
        self.log.end_offset() + -self.log.unflushed_records()
    }

    fn due_chore(&mut self, now: Instant) -> Option<Chore> {
        // A new leader may hold records whose fsync a kill cut off, and they are not committed without it.
        let is_awaited = self.needs_flush();
        let timers = &mut self.upkeep;
        if std::mem::take(&mut timers.changed) {
            timers.last_changed = Some(now);
        }
        let unflushed = self.log.unflushed_records() > 0;
        timers.unflushed_since = unflushed.then(|| timers.unflushed_since.unwrap_or(now));
        let flush_interval = self.terms.settings.flush_interval;
        if matches!(self.role, Role::Retired) {
            None
        } else if self.log.is_offline() {
            Some(Chore::GiveUp)
        } else if self.log.wants_sweep() {
            Some(Chore::Sweep)
        } else if self.log.wants_flush() {
            Some(Chore::Flush(Flush::Rolled))
        } else if is_awaited || timers.unflushed_since.take_if(|at| now - *at >= flush_interval).is_some() {
            Some(Chore::Flush(Flush::Records))
        } else if self.log.is_open() && timers.last_changed.is_none_or(|at| now - at >= RELEASE_AFTER) {
            Some(Chore::Release)
        } else {
            timers.last_changed.take_if(|at| now - *at >= CHECKPOINT_AFTER).map(|_| Chore::Flush(Flush::All))
        }
    }
}

#[cfg(test)]
mod tests {
    use klamm_host::Host;
    use klamm_host::disk::MemoryDisk;
    use klamm_log::{Log, LogConfig};
    use klamm_protocol::record::{BatchBuilder, Codec};
    use klamm_protocol::{LeaderEpoch, PartitionId, PartitionIndex, TopicId};

    use super::*;
    use crate::api::fixture;
    use crate::partition::Surroundings;

    #[test]
    fn an_offline_log_is_given_up_though_it_has_files_to_delete() {
        let host = Host { disk: Arc::new(MemoryDisk::new()), ..Host::real() };
        let id = PartitionId { topic: TopicId([9; 16]), index: PartitionIndex(0) };
        let (mut log, _) =
            Log::open(host.disk.clone(), "/t-0".into(), id.topic, LogConfig::default(), Timestamp(0))
                .unwrap();
        let mut batch = BatchBuilder::new(Codec::None);
        batch.push(Timestamp(0), None, None);
        log.append(&batch.finish().unwrap(), LeaderEpoch(0)).unwrap();
        log.start_job(Offset(1)).unwrap().unwrap().run().unwrap();
        log.reshape().unwrap();
        let surroundings = Arc::new(Surroundings::new(host, Arc::new(fixture::settings(&[]))));
        let partition = Partition::new(id, "t".into(), Arc::default(), surroundings, log, Offset(1));

        let mut state = partition.state.lock();
        assert!(matches!(state.due_chore(Instant::now()), Some(Chore::Sweep)));
        state.log.retire();
        assert!(matches!(state.due_chore(Instant::now()), Some(Chore::GiveUp)));
    }
}
