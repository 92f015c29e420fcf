//! Taking a leader's replies as a follower.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use klamm_log::{LogError, ReplicaBatches};
use klamm_protocol::record::Batches;
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset};
use klamm_replication::FetchPosition;
use klamm_replication::divergence::{EpochEnd, truncation_point};
use tracing::info;

use super::{Advice, Holdings, News, Partition, Role, State};

pub enum LeaderReply {
    Records {
        records: Bytes,
        high_watermark: Offset,
        log_start: Offset,
        advice: Advice,
    },
    Diverged(EpochEnd),
    /// The leader's log starts after the end of this one.
    StartsAt(Offset),
}

impl Partition {
    /// Where to fetch from, while this broker follows.
    pub fn fetch_position(&self) -> Option<FetchPosition> {
        self.state.lock().fetch_position()
    }

    pub fn holdings(&self) -> Holdings {
        self.state.lock().holdings()
    }

    /// Takes the reply to a fetch from `asked`. One that a change of role has overtaken is dropped.
    /// If a throttle holds the next fetch back, this says until when.
    pub async fn replicate(
        self: &Arc<Self>,
        asked: FetchPosition,
        reply: LeaderReply,
    ) -> Result<Option<Instant>, ErrorCode> {
        let mut throttled_until = None;
        let outcome = match reply {
            LeaderReply::Records { records, high_watermark, log_start, advice } => {
                // First, since on a full disk it may make the room for the records.
                self.follow_start(asked, log_start).await?;
                let bytes = records.len();
                if bytes > 0 {
                    let only_markers = Batches::new(&records).flatten().all(|it| it.header().is_control());
                    self.claim_room(bytes, only_markers)?;
                }
                let appended = self.append_replicated(asked, records, high_watermark).await;
                self.state.lock().take_advice(asked, advice);
                throttled_until = self.pay_for_fetch(bytes, high_watermark);
                appended
            }
            LeaderReply::Diverged(leader) => self.on_disk(move |this| this.truncate(asked, leader)).await,
            LeaderReply::StartsAt(start) => self.on_disk(move |this| this.restart(asked, start)).await,
        };
        outcome.map_err(|error| self.code_for(error))?;
        self.flush_before_fetch().await?;
        Ok(throttled_until)
    }

    async fn follow_start(self: &Arc<Self>, asked: FetchPosition, start: Offset) -> Result<(), ErrorCode> {
        {
            let mut state = self.state.lock();
            if start <= state.log.start_offset() || state.fetch_position() != Some(asked) {
                return Ok(());
            }
            // The leader deletes only what is committed.
            state.high_watermark = state.high_watermark.max(start.min(asked.offset));
        }
        self.raise_start(move |_| Ok(start)).await.map(drop)
    }

    /// A replica that has reached the high watermark is about to be waited for, and is not held back.
    fn pay_for_fetch(&self, bytes: usize, high_watermark: Offset) -> Option<Instant> {
        let state = self.state.lock();
        let rate =
            state.terms.fetch_rate.filter(|_| !state.in_sync && state.log.end_offset() < high_watermark)?;
        let (mut throttle, now) = (self.surroundings.fetching.lock(), self.now());
        throttle.charge(bytes, rate, now);
        throttle.closed_until(now)
    }

    async fn append_replicated(
        self: &Arc<Self>,
        asked: FetchPosition,
        records: Bytes,
        high_watermark: Offset,
    ) -> Result<(), LogError> {
        let batches = ReplicaBatches::verify(records, asked.leader_epoch)?;
        {
            let mut state = self.state.lock();
            if !state.log.replicate_may_wait(&batches) {
                return state.append_replicated(asked, &batches, high_watermark);
            }
        }
        self.on_disk(move |this| this.state.lock().append_replicated(asked, &batches, high_watermark)).await
    }

    fn truncate(&self, asked: FetchPosition, leader: EpochEnd) -> Result<(), LogError> {
        let mut state = self.state.lock();
        if state.fetch_position() != Some(asked) {
            return Ok(());
        }
        let point = truncation_point(leader, state.end_of_epoch(leader.epoch), asked.offset);
        info!(
            topic = &*self.topic,
            partition = self.id.index.0,
            from = asked.offset.0,
            to = point.0,
            committed = (state.high_watermark - point).max(0),
            "cutting records that the leader does not have"
        );
        let cut = state.log.truncate_to(point);
        let end = state.log.end_offset();
        state.peers.forget_past(end);
        state.high_watermark = state.high_watermark.min(state.log.end_offset());
        state.upkeep.note_change();
        cut
    }

    fn restart(&self, asked: FetchPosition, start: Offset) -> Result<(), LogError> {
        let mut state = self.state.lock();
        if state.fetch_position() != Some(asked) {
            return Ok(());
        }
        info!(
            topic = &*self.topic,
            partition = self.id.index.0,
            start = start.0,
            "starting over at the leader's first offset"
        );
        state.log.restart_at(start)?;
        state.high_watermark = start;
        state.upkeep.note_change();
        Ok(())
    }
}

impl State {
    fn take_advice(&mut self, asked: FetchPosition, advice: Advice) {
        if matches!(self.role, Role::Follower(epoch) if epoch == asked.leader_epoch) {
            let known = self.peers.advice.compacted_everywhere;
            let compacted_everywhere = advice.compacted_everywhere.min(self.log.end_offset()).max(known);
            self.peers.advice = Advice { compacted_everywhere, ..advice };
        }
    }

    fn fetch_position(&self) -> Option<FetchPosition> {
        let Role::Follower(leader_epoch) = self.role else { return None };
        let last_epoch = self.log.last_batch_epoch().unwrap_or(LeaderEpoch::NONE);
        Some(FetchPosition { leader_epoch, offset: self.log.end_offset(), last_epoch })
    }

    fn append_replicated(
        &mut self,
        asked: FetchPosition,
        batches: &ReplicaBatches,
        high_watermark: Offset,
    ) -> Result<(), LogError> {
        if self.fetch_position() != Some(asked) {
            return Ok(());
        }
        self.log.replicate(batches)?;
        if self.log.end_offset() > asked.offset {
            self.upkeep.note_change();
        }
        let committed = high_watermark.min(self.log.end_offset());
        if committed > self.high_watermark {
            self.high_watermark = committed;
            self.log.note_committed(committed);
            self.watchers.tell(News::Committed);
        }
        Ok(())
    }
}
