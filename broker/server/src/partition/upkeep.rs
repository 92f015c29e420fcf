//! Flushing a log, and letting go of an idle one's files.

use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_log::{Flush, LogError};
use klamm_protocol::{ErrorCode, Offset, Timestamp};

use super::{Partition, Role, State};

/// By now the kernel has written the log's pages by itself, so the last fsync is cheap.
const IDLE_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Timers {
    used: bool,
    /// `None` once the log has been put to rest.
    last_used: Option<Instant>,
    unflushed_since: Option<Instant>,
}

impl Timers {
    pub fn note_use(&mut self) {
        self.used = true;
    }
}

impl Partition {
    /// Does what time has made due. It is called about once a second, and costs little if nothing is.
    pub async fn tend(self: &Arc<Self>, now: Instant) {
        let Some(flush) = self.state.lock().due_flush(now) else { return };
        let _turn = self.flushing.lock().await;
        let tended = self.on_disk(move |this| {
            this.flush(flush)?;
            let mut state = this.state.lock();
            if flush == Flush::All && !state.upkeep.used && !matches!(state.role, Role::Retired) {
                state.log.release()?;
                state.upkeep.last_used = None;
            }
            Ok(())
        });
        _ = tended.await.map_err(|error| self.code_for(error));
    }

    pub fn expire_producers(&self, now: Timestamp) {
        self.state.lock().log.expire_producers(now);
    }

    pub(super) async fn flush_records_below(self: &Arc<Self>, end: Offset) -> Result<(), ErrorCode> {
        let _turn = self.flushing.lock().await;
        if self.state.lock().flushed_end() >= end {
            return Ok(());
        }
        self.on_disk(|this| this.flush(Flush::Records).map_err(|error| this.code_for(error))).await
    }

    /// Holds the lock only around the fsync, not during it.
    fn flush(&self, what: Flush) -> Result<(), LogError> {
        let Some(job) = self.state.lock().log.flush_job(what)? else { return Ok(()) };
        let flushed = job.run()?;
        self.state.lock().log.note_flushed(flushed);
        Ok(())
    }
}

impl State {
    /// Whether `flush.messages` asks for an fsync before the next acknowledgement.
    pub(super) fn needs_flush(&self) -> bool {
        self.log.unflushed_records().unsigned_abs() >= self.terms.settings.flush_messages
    }

    fn flushed_end(&self) -> Offset {
        self.log.end_offset() + -self.log.unflushed_records()
    }

    fn due_flush(&mut self, now: Instant) -> Option<Flush> {
        let timers = &mut self.upkeep;
        if std::mem::take(&mut timers.used) || self.log.is_open() && timers.last_used.is_none() {
            timers.last_used = Some(now);
        }
        let unflushed = self.log.unflushed_records() > 0;
        timers.unflushed_since = unflushed.then(|| timers.unflushed_since.unwrap_or(now));
        if matches!(self.role, Role::Retired) {
            None
        } else if timers.last_used.is_some_and(|at| now - at >= IDLE_AFTER) {
            Some(Flush::All)
        } else if timers
            .unflushed_since
            .take_if(|at| now - *at >= self.terms.settings.flush_interval)
            .is_some()
        {
            Some(Flush::Records)
        } else {
            self.log.wants_flush().then_some(Flush::Rolled)
        }
    }
}
