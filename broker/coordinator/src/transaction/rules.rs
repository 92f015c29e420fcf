//! What each request does to one transactional id.

use std::time::Duration;

use klamm_protocol::record::Outcome;
use klamm_protocol::{ErrorCode, ProducerId, Timestamp};

use super::state::{Status, Transaction};
use super::{Partitions, Producer, Reply, Step, TransactionVersion};

pub(super) enum Ruling {
    /// It does no harm even from a coordinator that has been deposed, and has yet to hear so.
    Answer(Reply),
    /// From such a coordinator it would be wrong. So would any error.
    Verdict(Reply),
    Store(Transaction, Reply),
    /// To be ruled on again once the markers that are under way are written.
    Wait,
    /// Likewise, after this abort of what was open.
    AbortAndWait(Transaction),
}

const NEEDS_ID: Ruling = Ruling::Answer(Reply::NeedsProducerId);

pub(super) fn rule(
    current: Option<&Transaction>,
    step: &Step,
    spare: Option<ProducerId>,
    now: Timestamp,
) -> Result<Ruling, ErrorCode> {
    let known = || current.ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING);
    match *step {
        Step::Init { timeout, producer } => init(current, timeout, producer, spare, now),
        Step::Add { producer, ref partitions, version } => known()?.add(producer, partitions, version, now),
        Step::Verify { producer, ref partitions } => known()?.verify(producer, partitions),
        Step::End { producer, outcome, version: TransactionVersion::SharedEpoch } => {
            known()?.end_in_shared_epoch(producer, outcome, now)
        }
        Step::End { producer, outcome, version: TransactionVersion::OwnEpoch } => {
            known()?.end_own_epoch(producer, outcome, spare, now)
        }
    }
}

fn init(
    current: Option<&Transaction>,
    timeout: Duration,
    claimed: Option<Producer>,
    spare: Option<ProducerId>,
    now: Timestamp,
) -> Result<Ruling, ErrorCode> {
    let mut next = None;
    if let Some(current) = current {
        let is_retry = claimed.is_some() && claimed == current.previous;
        if !is_retry && claimed.is_some_and(|claimed| current.check(claimed).is_err()) {
            return Err(ErrorCode::PRODUCER_FENCED);
        }
        next = Some(match current.status {
            Status::Prepare(_) => return Ok(Ruling::Wait),
            Status::Ongoing => return Ok(Ruling::AbortAndWait(current.fenced(claimed, now))),
            Status::Empty | Status::Complete(_) if is_retry => current.producer,
            Status::Empty | Status::Complete(_) => current.producer.bumped(),
        });
    }
    let Some(producer) = next.filter(|next| next.is_usable()).or(spare.map(Producer::fresh)) else {
        return Ok(NEEDS_ID);
    };
    let empty = Transaction {
        producer,
        next_id: None,
        previous: claimed,
        timeout,
        status: Status::Empty,
        partitions: Partitions::default(),
        started: Timestamp::NONE,
        updated: now,
        version: TransactionVersion::SharedEpoch,
    };
    Ok(grant(empty))
}

fn grant(next: Transaction) -> Ruling {
    let holder = next.holder();
    Ruling::Store(next, Reply::Granted(holder))
}

impl Transaction {
    fn check(&self, producer: Producer) -> Result<(), ErrorCode> {
        if producer == self.holder() && producer.is_usable() {
            Ok(())
        } else if producer.id == self.producer.id || producer.id == self.holder().id {
            Err(ErrorCode::PRODUCER_FENCED)
        } else {
            Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
        }
    }

    fn missing(&self, partitions: &Partitions) -> Partitions {
        partitions.iter().filter(|(topic, index)| !self.partitions.contains(topic, *index)).collect()
    }

    fn add(
        &self,
        producer: Producer,
        partitions: &Partitions,
        version: TransactionVersion,
        now: Timestamp,
    ) -> Result<Ruling, ErrorCode> {
        self.check(producer)?;
        let added = Reply::Missing(Partitions::default());
        let started = match self.status {
            Status::Prepare(_) => return Ok(Ruling::Wait),
            Status::Ongoing if self.missing(partitions).is_empty() => {
                return Ok(match version {
                    TransactionVersion::OwnEpoch => Ruling::Answer(added),
                    TransactionVersion::SharedEpoch => Ruling::Verdict(added),
                });
            }
            Status::Ongoing => self.started,
            Status::Empty | Status::Complete(_) => now,
        };
        let status = Status::Ongoing;
        let mut next = Transaction { status, previous: None, started, updated: now, version, ..self.clone() };
        next.partitions.extend(partitions.iter());
        Ok(Ruling::Store(next, added))
    }

    /// It never waits: a write that comes during a Prepare is a late one of the transaction that is ending.
    fn verify(&self, producer: Producer, partitions: &Partitions) -> Result<Ruling, ErrorCode> {
        self.check(producer)?;
        let missing = self.missing(partitions);
        match self.status {
            Status::Prepare(_) => Err(ErrorCode::CONCURRENT_TRANSACTIONS),
            // The leader that asks knows of any later coordinator that has ended the transaction.
            _ if missing.is_empty() => Ok(Ruling::Answer(Reply::Missing(missing))),
            _ => Ok(Ruling::Verdict(Reply::Missing(missing))),
        }
    }

    fn end_in_shared_epoch(
        &self,
        producer: Producer,
        outcome: Outcome,
        now: Timestamp,
    ) -> Result<Ruling, ErrorCode> {
        self.check(producer)?;
        match self.status {
            Status::Ongoing => {
                let (status, version) = (Status::Prepare(outcome), TransactionVersion::SharedEpoch);
                Ok(grant(Transaction { status, version, updated: now, ..self.clone() }))
            }
            Status::Prepare(decided) if decided == outcome => Ok(Ruling::Wait),
            Status::Complete(decided) if decided == outcome => Ok(Ruling::Verdict(Reply::Granted(producer))),
            _ => Err(ErrorCode::INVALID_TXN_STATE),
        }
    }

    fn end_own_epoch(
        &self,
        producer: Producer,
        outcome: Outcome,
        spare: Option<ProducerId>,
        now: Timestamp,
    ) -> Result<Ruling, ErrorCode> {
        let is_retry = self.previous == Some(producer);
        match self.status {
            Status::Prepare(decided) | Status::Complete(decided) if is_retry && decided != outcome => {
                // A commit that comes after a timeout is no bug, and Kafka Streams recovers from being fenced.
                return Err(match outcome {
                    Outcome::Commit => ErrorCode::PRODUCER_FENCED,
                    Outcome::Abort => ErrorCode::INVALID_TXN_STATE,
                });
            }
            Status::Prepare(_) if is_retry => return Ok(Ruling::Wait),
            Status::Complete(_) if is_retry && self.producer.is_usable() => {
                return Ok(Ruling::Answer(Reply::Granted(self.producer)));
            }
            // A timeout took the last epoch, and had no client to give a new id to.
            Status::Complete(_) if is_retry => {
                let renewed =
                    |id| Transaction { producer: Producer::fresh(id), updated: now, ..self.clone() };
                return Ok(spare.map(renewed).map_or(NEEDS_ID, grant));
            }
            _ => self.check(producer)?,
        }
        let started = match (self.status, outcome) {
            (Status::Prepare(_), _) => return Ok(Ruling::Wait),
            (Status::Ongoing, _) => self.started,
            // The client cannot know whether a write of its own began a transaction, or still will.
            (_, Outcome::Abort) => now,
            (_, Outcome::Commit) => return Err(ErrorCode::INVALID_TXN_STATE),
        };
        let mut next = Transaction { started, ..self.prepared_in_next_epoch(outcome, Some(producer), now) };
        if !next.producer.is_usable() {
            let Some(id) = spare else { return Ok(NEEDS_ID) };
            next.next_id = Some(id);
        }
        Ok(grant(next))
    }

    fn prepared_in_next_epoch(
        &self,
        outcome: Outcome,
        previous: Option<Producer>,
        now: Timestamp,
    ) -> Transaction {
        Transaction {
            producer: self.producer.bumped(),
            previous,
            status: Status::Prepare(outcome),
            version: TransactionVersion::OwnEpoch,
            updated: now,
            ..self.clone()
        }
    }

    /// Aborted against the producer's will. Only as `survivor` may it come back for the next epoch.
    pub fn fenced(&self, survivor: Option<Producer>, now: Timestamp) -> Transaction {
        self.prepared_in_next_epoch(Outcome::Abort, survivor, now)
    }

    pub fn completed(&self, outcome: Outcome, now: Timestamp) -> Transaction {
        Transaction {
            producer: self.holder(),
            next_id: None,
            status: Status::Complete(outcome),
            partitions: Partitions::default(),
            updated: now,
            ..*self
        }
    }
}
