//! Appending as the leader.

use std::sync::Arc;

use klamm_log::{Appended, Question};
use klamm_protocol::record::ValidBatch;
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset};
use klamm_settings::TopicSettings;

use super::{Commit, News, Partition, Role, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    Leader,
    AllInSync,
}

pub(super) struct Write {
    pub batch: ValidBatch,
    pub acks: Acks,
    /// The leadership that must still hold, or `NONE` for any.
    pub epoch: LeaderEpoch,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Plain,
    Transactional(Option<Question>),
    Marker { raises_epoch: bool, decision: Option<Offset> },
}

pub struct Written {
    pub appended: Appended,
    pub log_start: Offset,
    pub commit: Commit,
    needs_flush: bool,
}

impl Partition {
    /// The settings that a batch must meet, if this broker may take it.
    pub fn settings_for_write(&self, acks: Acks) -> Result<TopicSettings, ErrorCode> {
        let state = self.state.lock();
        state.admit_write(acks, LeaderEpoch::NONE).map(|_| state.terms.settings)
    }

    /// Appends under the leadership that `epoch` names, or under any if that is `NONE`.
    pub async fn append(
        self: &Arc<Self>,
        batch: ValidBatch,
        acks: Acks,
        epoch: LeaderEpoch,
    ) -> Result<Written, ErrorCode> {
        self.write(Write { batch, acks, epoch, kind: Kind::Plain }).await
    }

    pub(super) async fn write(self: &Arc<Self>, write: Write) -> Result<Written, ErrorCode> {
        self.claim_room(write.batch.header().size(), matches!(write.kind, Kind::Marker { .. }))?;
        let warm = {
            let mut state = self.state.lock();
            let epoch = state.admit_write(write.acks, write.epoch)?;
            let may_wait = state.log.append_may_wait(&write.batch, epoch);
            (!may_wait).then(|| self.append_locked(&mut state, &write, epoch))
        };
        let cold = move |this: &Arc<Self>| {
            let mut state = this.state.lock();
            let epoch = state.admit_write(write.acks, write.epoch)?;
            this.append_locked(&mut state, &write, epoch)
        };
        let written = match warm {
            Some(written) => written?,
            None => self.on_disk(cold).await?,
        };
        if written.needs_flush {
            self.flush_records_below(written.appended.next_offset).await?;
        }
        Ok(written)
    }

    /// Resolves once all that the log now holds is committed under the leadership `epoch`.
    /// Gives the log's end with it.
    pub fn commit_of_log_end(&self, epoch: LeaderEpoch) -> Result<(Offset, Commit), ErrorCode> {
        let mut state = self.state.lock();
        state.leader(epoch)?;
        let end = state.log.end_offset();
        Ok((end, state.commit_of(end)))
    }

    fn append_locked(
        self: &Arc<Self>,
        state: &mut State,
        write: &Write,
        epoch: LeaderEpoch,
    ) -> Result<Written, ErrorCode> {
        let appended = match write.kind {
            Kind::Plain => state.log.append(&write.batch, epoch),
            Kind::Transactional(question) => state.log.append_admitted(&write.batch, epoch, question),
            Kind::Marker { raises_epoch: false, decision: Some(decision) } => {
                state.log.append_numbered_marker(&write.batch, epoch, decision)
            }
            Kind::Marker { raises_epoch, .. } => state.log.append_marker(&write.batch, epoch, raises_epoch),
        };
        let appended = appended.map_err(|error| self.code_for(error))?;
        let now = self.now();
        state.upkeep.note_change();
        if let Role::Leader(leader) = &mut state.role {
            leader.on_append(state.log.end_offset(), now);
        }
        state.watchers.tell(News::Appended);
        self.settle(state, now);
        let commit =
            if write.acks == Acks::AllInSync { state.commit_of(appended.next_offset) } else { Commit::DONE };
        Ok(Written {
            appended,
            log_start: state.log.start_offset(),
            commit,
            needs_flush: state.needs_flush(),
        })
    }
}

impl State {
    fn admit_write(&self, acks: Acks, claimed: LeaderEpoch) -> Result<LeaderEpoch, ErrorCode> {
        let leader = self.leader(claimed)?;
        if acks == Acks::AllInSync && !leader.has_enough_in_sync() {
            return Err(ErrorCode::NOT_ENOUGH_REPLICAS);
        }
        Ok(leader.epoch())
    }

    fn commit_of(&mut self, end: Offset) -> Commit {
        if end <= self.high_watermark { Commit::DONE } else { self.commits.wait_for(end) }
    }
}
