//! Finding offsets by time and by leader epoch.

use std::sync::Arc;

use klamm_log::{Found, LogError};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, Timestamp};
use klamm_replication::divergence::EpochEnd;

use super::{Isolation, Partition};

#[derive(Clone, Copy, Debug)]
pub enum Lookup {
    Earliest,
    Latest,
    /// The first record that holds the largest timestamp.
    Newest,
    AtOrAfter(Timestamp),
    /// Something about tiered storage, of which there is none.
    Tiered,
}

impl Partition {
    /// Looks among the records that a consumer may see.
    pub async fn look_up(
        self: &Arc<Self>,
        lookup: Lookup,
        isolation: Isolation,
        epoch: LeaderEpoch,
    ) -> Result<Option<Found>, ErrorCode> {
        loop {
            let (search, knows_committed_end) = {
                let state = self.state.lock();
                let leader = state.leader(epoch)?;
                let (current, knows_committed_end) = (leader.epoch(), leader.knows_committed_end());
                let bound = state.visible_end(isolation);
                let untimed =
                    |offset: Offset, epoch| Ok(Some(Found { offset, timestamp: Timestamp::NONE, epoch }));
                let search = match lookup {
                    Lookup::Tiered => return Ok(None),
                    Lookup::Earliest => {
                        let start = state.log.start_offset();
                        return untimed(start, state.log.epoch_at(start).unwrap_or(LeaderEpoch::NONE));
                    }
                    Lookup::Latest if knows_committed_end => return untimed(bound, current),
                    // An earlier leader may have shown a later end, and ends must not go backwards.
                    Lookup::Latest => return Err(ErrorCode::OFFSET_NOT_AVAILABLE),
                    Lookup::Newest => state.log.find_max_timestamp(bound),
                    Lookup::AtOrAfter(timestamp) => state.log.find_timestamp(timestamp, bound),
                };
                (search, knows_committed_end)
            };
            match self.on_disk(move |_| search.run()).await {
                Err(LogError::Superseded) => {}
                Ok(None) if !knows_committed_end => return Err(ErrorCode::OFFSET_NOT_AVAILABLE),
                found => return found.map_err(|error| self.code_for(error)),
            }
        }
    }

    pub fn end_of_epoch(
        &self,
        asked: LeaderEpoch,
        current: LeaderEpoch,
    ) -> Result<Option<EpochEnd>, ErrorCode> {
        let state = self.state.lock();
        state.leader(current)?;
        Ok(state.end_of_epoch(asked))
    }
}
