//! Raising the log's start: by retention, by DeleteRecords, or after the leader.

use std::sync::Arc;
use std::time::Duration;

use klamm_log::{LogError, Retention};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, Timestamp};

use super::{News, Partition, Role, State};

/// A follower that dies sends no word of it.
const LIVENESS_CHECK: Duration = Duration::from_millis(100);

impl Partition {
    /// Deletes the segments that the topic's settings or the log's start no longer keep.
    pub async fn enforce_retention(self: &Arc<Self>, now: Timestamp) {
        let start = {
            let state = &mut *self.state.lock();
            // Until metadata has given it a role, a replica has only the default settings.
            if !matches!(state.role, Role::Leader(_) | Role::Follower(_)) {
                return;
            }
            let settings = &state.terms.settings;
            let retention = Retention { age: settings.retention_age, bytes: settings.retention_bytes };
            let start = state.log.retained_from(retention, state.high_watermark, now);
            if start == state.log.start_offset() && !state.log.holds_dead_segment() {
                return;
            }
            start
        };
        _ = self.raise_start(move |_| Ok(start)).await;
    }

    /// Deletes the records below `offset`, or all committed ones. Gives the leadership and the new start.
    pub async fn delete_records(
        self: &Arc<Self>,
        offset: Offset,
    ) -> Result<(LeaderEpoch, Offset), ErrorCode> {
        let epoch = self.state.lock().leader(LeaderEpoch::NONE)?.epoch();
        let choose = move |state: &State| {
            state.leader(epoch).map_err(|_| ErrorCode::NOT_LEADER_OR_FOLLOWER)?;
            if state.terms.settings.compacted && !state.terms.settings.deletes {
                return Err(ErrorCode::POLICY_VIOLATION);
            }
            let offset = if offset == Offset::NONE { state.high_watermark } else { offset };
            offset
                .known()
                .filter(|offset| *offset <= state.high_watermark)
                .ok_or(ErrorCode::OFFSET_OUT_OF_RANGE)
        };
        Ok((epoch, self.raise_start(choose).await?))
    }

    /// Waits until the log of every live replica starts at `start` or later. Gives the lowest start.
    pub async fn low_watermark_at(&self, start: Offset, epoch: LeaderEpoch) -> Result<Offset, ErrorCode> {
        loop {
            let reported = self.start_reported.notified();
            let low_watermark = {
                let state = self.state.lock();
                let leader = state.leader(epoch).map_err(|_| ErrorCode::NOT_LEADER_OR_FOLLOWER)?;
                let followers = state.peers.lowest_start(leader, &*self.surroundings);
                followers.into_iter().fold(state.log.start_offset(), Ord::min)
            };
            if low_watermark >= start {
                return Ok(low_watermark);
            }
            _ = tokio::time::timeout(LIVENESS_CHECK, reported).await;
        }
    }

    /// Nobody sees the new start before it is durable. Upkeep deletes the files soon after.
    pub(super) async fn raise_start(
        self: &Arc<Self>,
        choose: impl FnOnce(&State) -> Result<Offset, ErrorCode> + Send + 'static,
    ) -> Result<Offset, ErrorCode> {
        self.on_disk(move |this| {
            let failed = |error: LogError| this.code_for(error);
            let (start, job) = {
                let mut state = this.state.lock();
                let start = choose(&state)?.min(state.high_watermark);
                (start, state.log.start_job(start).map_err(failed)?)
            };
            job.map_or(Ok(()), |job| job.run()).and_then(|()| this.reshape()).map(|()| start).map_err(failed)
        })
        .await
    }

    /// Puts in force what a job has made durable, and lets the other replicas know.
    pub(super) fn reshape(&self) -> Result<(), LogError> {
        let state = &mut *self.state.lock();
        let before = state.holdings();
        state.log.reshape()?;
        let after = state.holdings();
        if after.log_start != before.log_start {
            state.watchers.tell(News::Trimmed);
        }
        if after != before && matches!(state.role, Role::Follower(_)) {
            self.surroundings.unreported.lock().insert(self.id);
        }
        Ok(())
    }
}
