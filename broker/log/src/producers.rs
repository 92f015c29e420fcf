//! What a log remembers of producers: their epochs, their last batches and their open transactions.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::record::{BatchHeader, Marker, sequence_after};
use klamm_protocol::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, Timestamp, Wire};

use crate::error::{LogError, Result};

/// As many as a producer may have in flight.
const REMEMBERED_BATCHES: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Wire)]
pub(crate) struct Written {
    pub last_sequence: i32,
    pub last_offset: Offset,
    pub offset_delta: i32,
    pub timestamp: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct Producer {
    pub epoch: ProducerEpoch,
    pub timestamp: Timestamp,
    /// Oldest first. Empty after a transaction marker has raised the epoch.
    pub(crate) batches: Vec<Written>,
    /// The first offset of its open transaction.
    #[wire(versions = 1.., default = Offset::NONE)]
    pub open_since: Offset,
    #[wire(versions = 1.., default = Offset::NONE)]
    pub(crate) last_marker: Offset,
    /// Past its last marker that left its epoch as it was, if this log appended that as the leader.
    #[wire(versions = 1..)]
    pub(crate) epoch_reused_from: Offset,
    /// Its coordinator's name for that marker's transaction, likewise.
    #[wire(versions = 1.., default = Offset::NONE)]
    pub(crate) last_decision: Offset,
    /// That of its last marker.
    #[wire(versions = 1.., default = LeaderEpoch::NONE)]
    pub coordinator_epoch: LeaderEpoch,
}

impl Producer {
    pub fn last_sequence(&self) -> Option<i32> {
        self.batches.last().map(|batch| batch.last_sequence)
    }

    pub(crate) fn has_transaction(&self) -> bool {
        self.open_since.known().is_some()
    }

    /// The last offset of the batch from which a new replica learns its epoch and its sequence.
    pub(crate) fn landmark(&self) -> Offset {
        self.batches.last().map_or(self.last_marker, |batch| batch.last_offset)
    }

    fn check_epoch(&self, producer: ProducerId, sent: ProducerEpoch, must_rise: bool) -> Result<()> {
        if sent < self.epoch || must_rise && sent == self.epoch {
            return Err(LogError::StaleProducerEpoch { producer, sent, current: self.epoch });
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub(crate) struct Producers {
    by_id: BTreeMap<ProducerId, Producer>,
    /// The open transactions, by their first offsets.
    #[wire(versions = 1..)]
    open: BTreeMap<Offset, ProducerId>,
}

impl Producers {
    /// Gives the earlier copy of a duplicate, and `None` for a batch that may be appended.
    pub fn check(&self, header: &BatchHeader) -> Result<Option<Written>> {
        let producer = header.producer_id();
        let Some(known) = self.by_id.get(&producer) else { return Ok(None) };
        let (epoch, sent) = (header.producer_epoch(), header.base_sequence());
        known.check_epoch(producer, epoch, false)?;
        if !has_sequence(header) {
            return Ok(None);
        }
        let batches = if epoch == known.epoch { &known.batches[..] } else { &[] };
        let range = (header.last_sequence(), header.last_offset_delta());
        if let Some(original) =
            batches.iter().find(|batch| (batch.last_sequence, batch.offset_delta) == range)
        {
            return Ok(Some(*original));
        }
        let expected = batches.last().map_or(0, |batch| sequence_after(batch.last_sequence, 1));
        if sent != expected {
            Err(LogError::OutOfOrderSequence { producer, sent, expected })
        } else if known.has_transaction() && !header.is_transactional() {
            Err(LogError::InTransaction(producer))
        } else {
            Ok(None)
        }
    }

    /// With `raises_epoch`, a marker at the epoch of an open transaction is an earlier one's, come late.
    pub fn check_marker(&self, marker: &Marker, raises_epoch: bool) -> Result<()> {
        let producer = marker.producer_id;
        let Some(known) = self.by_id.get(&producer) else { return Ok(()) };
        let must_rise = raises_epoch && known.has_transaction() && known.epoch.next() > known.epoch;
        known.check_epoch(producer, marker.producer_epoch, must_rise)?;
        if marker.coordinator_epoch < known.coordinator_epoch {
            let (sent, current) = (marker.coordinator_epoch, known.coordinator_epoch);
            return Err(LogError::StaleCoordinator { producer, sent, current });
        }
        Ok(())
    }

    /// Takes in a batch that is in the log. Gives the first offset of the transaction that it ends.
    pub fn note(
        &mut self,
        header: &BatchHeader,
        marker: Option<Marker>,
        max_producers: usize,
    ) -> Option<Offset> {
        let id = header.producer_id().known()?;
        let written = Written {
            last_sequence: header.last_sequence(),
            last_offset: header.last_offset(),
            offset_delta: header.last_offset_delta(),
            timestamp: header.max_timestamp(),
        };
        let batch = has_sequence(header).then_some(written);
        let producer = self.remember(id, header.producer_epoch(), written.timestamp, batch);
        if let Some(marker) = marker {
            (producer.last_marker, producer.coordinator_epoch) =
                (written.last_offset, marker.coordinator_epoch);
            producer.last_decision = Offset::NONE;
        }
        let ended = self.note_transaction(header, marker);
        if self.by_id.len() - self.open.len() > max_producers {
            self.keep_latest(max_producers - max_producers / 8);
        }
        ended
    }

    /// The part of [`Producers::note`] that opens and ends the transactions of known producers.
    pub fn note_transaction(&mut self, header: &BatchHeader, marker: Option<Marker>) -> Option<Offset> {
        if marker.is_none() {
            if header.is_transactional() && !header.is_control() {
                self.open_transaction(header.producer_id(), header.base_offset());
            }
            return None;
        }
        let producer = self.by_id.get_mut(&header.producer_id())?;
        let first = std::mem::replace(&mut producer.open_since, Offset::NONE).known()?;
        self.open.remove(&first);
        Some(first)
    }

    pub fn open_transaction(&mut self, id: ProducerId, first: Offset) {
        if let Some(producer) = self.by_id.get_mut(&id).filter(|producer| !producer.has_transaction()) {
            producer.open_since = first;
            self.open.insert(first, id);
        }
    }

    /// Gives the first offset of the oldest.
    pub fn forget_transactions(&mut self) -> Option<Offset> {
        self.by_id.values_mut().for_each(|producer| producer.open_since = Offset::NONE);
        std::mem::take(&mut self.open).into_keys().next()
    }

    pub fn remember(
        &mut self,
        id: ProducerId,
        epoch: ProducerEpoch,
        at: Timestamp,
        batch: Option<Written>,
    ) -> &mut Producer {
        let producer = self.by_id.entry(id).or_default();
        if producer.epoch != epoch {
            producer.batches.clear();
        }
        (producer.epoch, producer.timestamp) = (epoch, at);
        if let Some(batch) = batch {
            if producer.batches.len() >= REMEMBERED_BATCHES {
                producer.batches.remove(0);
            }
            producer.batches.reserve_exact(1);
            producer.batches.push(batch);
        }
        producer
    }

    pub fn expire(&mut self, now: Timestamp, after: Duration) {
        self.by_id.retain(|_, producer| producer.has_transaction() || now.since(producer.timestamp) < after);
    }

    pub fn get(&self, id: ProducerId) -> Option<&Producer> {
        self.by_id.get(&id)
    }

    pub fn get_mut(&mut self, id: ProducerId) -> Option<&mut Producer> {
        self.by_id.get_mut(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ProducerId, &Producer)> {
        self.by_id.iter()
    }

    /// The first offset of each open transaction, oldest first.
    pub fn open_transactions(&self) -> impl ExactSizeIterator<Item = Offset> {
        self.open.keys().copied()
    }

    /// Goes by offset, so that no producer's clock decides who is forgotten.
    fn keep_latest(&mut self, count: usize) {
        let idle = self.by_id.iter().filter(|(_, producer)| !producer.has_transaction());
        let mut ages: Vec<_> =
            idle.map(|(id, producer)| (producer.landmark().max(producer.last_marker), *id)).collect();
        ages.sort_unstable();
        for (_, id) in ages.iter().rev().skip(count) {
            self.by_id.remove(id);
        }
    }
}

/// What a broker writes in a producer's name has none: markers, and offsets that it commits.
fn has_sequence(header: &BatchHeader) -> bool {
    !header.is_control() && header.base_sequence() >= 0
}
