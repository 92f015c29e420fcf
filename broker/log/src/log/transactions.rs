//! Letting transactions into a log, and telling how far it is free of undecided ones.
//!
//! A batch that opens a transaction which no coordinator knows of would hold readers back for good.
//! So the leader asks the coordinator first, and the answer is void if the transaction has ended since.

use klamm_protocol::record::{Marker, ValidBatch};
use klamm_protocol::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};

use super::{Appended, Log};
use crate::Producer;
use crate::error::{LogError, Result};

/// Past this many unknown producers that wait at once, the oldest ids lose their place.
const MAX_AWAITED: usize = 1024;

/// A producer that wants to write in a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Applicant {
    pub id: ProducerId,
    pub epoch: ProducerEpoch,
    /// The sequence number that must come first if the log does not know the producer.
    pub first_sequence: i32,
}

/// Where the log ended before the coordinator was asked. It holds under one leadership only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Question(Offset);

impl Log {
    /// `None` if the producer's transaction is open here, and the coordinator need not be asked.
    pub fn question_about(&mut self, applicant: Applicant) -> Option<Question> {
        match self.state.producers.get(applicant.id) {
            Some(known) if is_open_at(known, applicant.epoch) => return None,
            Some(_) => {}
            // Should the answer fail, the batches behind this one must not overtake it.
            None => {
                if self.awaited.len() >= MAX_AWAITED && !self.awaited.contains_key(&applicant.id) {
                    self.awaited.pop_first();
                }
                let first = self.awaited.entry(applicant.id).or_insert(applicant);
                if first.epoch != applicant.epoch || first.first_sequence > applicant.first_sequence {
                    *first = applicant;
                }
            }
        }
        Some(Question(self.end_offset()))
    }

    /// Appends a transactional batch, the coordinator having said yes to `question`.
    pub fn append_admitted(
        &mut self,
        batch: &ValidBatch,
        epoch: LeaderEpoch,
        question: Option<Question>,
    ) -> Result<Appended> {
        let header = batch.header();
        let (producer, sent) = (header.producer_id(), header.base_sequence());
        let known = self.state.producers.get(producer);
        let is_admitted = known.is_some_and(|known| is_open_at(known, header.producer_epoch()))
            || question.is_some_and(|Question(end)| known.is_none_or(|known| known.epoch_reused_from <= end))
            || self.state.producers.check(header)?.is_some();
        if !is_admitted {
            return Err(LogError::NotInTransaction(producer));
        }
        match self.awaited.get(&producer).map(|first| first.first_sequence) {
            Some(expected) if known.is_none() && sent > expected => {
                Err(LogError::OutOfOrderSequence { producer, sent, expected })
            }
            _ => self.append(batch, epoch).inspect(|_| _ = self.awaited.remove(&producer)),
        }
    }

    /// Appends a marker's batch. `raises_epoch` says that its producer's next transaction has a new epoch,
    /// by which that one's batches are told from late ones.
    pub fn append_marker(
        &mut self,
        batch: &ValidBatch,
        epoch: LeaderEpoch,
        raises_epoch: bool,
    ) -> Result<Appended> {
        if let Some(marker) = Marker::read(batch.header(), batch.body()) {
            self.state.producers.check_marker(&marker, raises_epoch)?;
        }
        let (appended, id) = (self.append(batch, epoch)?, batch.header().producer_id());
        self.awaited.remove(&id);
        if let Some(producer) = self.state.producers.get_mut(id).filter(|_| !raises_epoch) {
            producer.epoch_reused_from = appended.next_offset;
        }
        Ok(appended)
    }

    /// Appends a marker that leaves its producer's epoch as it is. `decision` rises with each transaction of
    /// one coordinator, so that a copy which the network has held up does not end the next.
    pub fn append_numbered_marker(
        &mut self,
        batch: &ValidBatch,
        epoch: LeaderEpoch,
        decision: Offset,
    ) -> Result<Appended> {
        let (producer, sent) = (batch.header().producer_id(), batch.header().producer_epoch());
        let coordinator = Marker::read(batch.header(), batch.body()).map(|marker| marker.coordinator_epoch);
        let known = self.state.producers.get(producer).filter(|it| Some(it.coordinator_epoch) == coordinator);
        let mut reused_from = None;
        if let Some(known) = known.filter(|known| decision <= known.last_decision) {
            if known.has_transaction() || decision < known.last_decision {
                return Err(LogError::StaleProducerEpoch { producer, sent, current: known.epoch });
            }
            // Its sender may still wait for a commit. It voids no answer about the next transaction.
            reused_from = Some(known.epoch_reused_from);
        }
        let appended = self.append_marker(batch, epoch, false)?;
        if let Some(known) = self.state.producers.get_mut(producer) {
            known.last_decision = decision;
            known.epoch_reused_from = reused_from.unwrap_or(known.epoch_reused_from);
        }
        Ok(appended)
    }

    /// Below this, every transaction's marker is committed.
    pub fn last_stable_offset(&self, high_watermark: Offset) -> Offset {
        let open = self.state.producers.open_transactions().next();
        let undecided = open.into_iter().chain(self.state.unsettled.earliest(high_watermark)).min();
        undecided.map_or(high_watermark, |first| first.max(self.start_offset()).min(high_watermark))
    }

    /// Lets the log forget what only a lower high watermark would need.
    pub fn note_committed(&mut self, high_watermark: Offset) {
        self.state.unsettled.forget_below(high_watermark);
    }

    pub fn open_transactions(&self) -> usize {
        self.state.producers.open_transactions().len()
    }

    pub fn producer(&self, id: ProducerId) -> Option<&Producer> {
        self.state.producers.get(id)
    }

    pub fn producers(&self) -> impl Iterator<Item = (&ProducerId, &Producer)> {
        self.state.producers.iter()
    }
}

fn is_open_at(producer: &Producer, epoch: ProducerEpoch) -> bool {
    producer.has_transaction() && producer.epoch == epoch
}
