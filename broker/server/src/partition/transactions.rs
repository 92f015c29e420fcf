//! A leader's part in transactions: admitting their batches, and ending them with markers.

use std::sync::Arc;

use klamm_log::{Applicant, Producer, Question};
use klamm_protocol::record::{Marker, ValidBatch};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, ProducerId};

use super::write::{Kind, Write};
use super::{Acks, Partition, Written};

/// Lets a producer write in its transaction, once its coordinator has agreed where it had to be asked.
#[derive(Clone, Copy, Debug)]
pub struct Permit {
    leadership: LeaderEpoch,
    question: Option<Question>,
}

impl Permit {
    pub fn needs_coordinator(&self) -> bool {
        self.question.is_some()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub marker: Marker,
    /// Whether the producer gets a new epoch with each transaction (KIP-890, part 2).
    pub raises_epoch: bool,
    /// Where the coordinator has stored the outcome. An administrator's abort has none.
    pub decision: Option<Offset>,
}

impl Partition {
    /// To be taken before the coordinator is asked.
    pub fn permit(&self, applicant: Applicant) -> Result<Permit, ErrorCode> {
        let mut state = self.state.lock();
        let leadership = state.leader(LeaderEpoch::NONE)?.epoch();
        Ok(Permit { leadership, question: state.log.question_about(applicant) })
    }

    pub async fn append_permitted(
        self: &Arc<Self>,
        batch: ValidBatch,
        acks: Acks,
        permit: Permit,
    ) -> Result<Written, ErrorCode> {
        let write =
            Write { batch, acks, epoch: permit.leadership, kind: Kind::Transactional(permit.question) };
        self.write(write).await.map_err(|error| match error {
            ErrorCode::FENCED_LEADER_EPOCH => ErrorCode::NOT_LEADER_OR_FOLLOWER,
            error => error,
        })
    }

    /// Appends under the leadership that `epoch` names, or under any if that is `NONE`.
    pub async fn append_marker(
        self: &Arc<Self>,
        ending: Ending,
        epoch: LeaderEpoch,
    ) -> Result<Written, ErrorCode> {
        let batch = ending.marker.to_batch(self.surroundings.host.clock.wall());
        let kind = Kind::Marker { raises_epoch: ending.raises_epoch, decision: ending.decision };
        self.write(Write { batch, acks: Acks::AllInSync, epoch, kind }).await
    }

    /// The epoch of the coordinator that last ended a transaction of this producer here.
    pub fn coordinator_epoch(&self, producer: ProducerId) -> LeaderEpoch {
        self.state.lock().log.producer(producer).map_or(LeaderEpoch::NONE, |known| known.coordinator_epoch)
    }

    pub fn describe_producers<T>(
        &self,
        describe: impl Fn(ProducerId, &Producer) -> T,
    ) -> Result<Vec<T>, ErrorCode> {
        let state = self.state.lock();
        state.leader(LeaderEpoch::NONE)?;
        Ok(state.log.producers().map(|(id, producer)| describe(*id, producer)).collect())
    }
}
