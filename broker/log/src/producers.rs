//! What a log remembers of idempotent producers.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::record::{BatchHeader, sequence_after};
use klamm_protocol::{Offset, ProducerEpoch, ProducerId, Timestamp, Wire};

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

#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub(crate) struct Producer {
    pub epoch: ProducerEpoch,
    pub timestamp: Timestamp,
    /// Oldest first. Empty after a transaction marker has raised the epoch.
    pub batches: Vec<Written>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub(crate) struct Producers {
    by_id: BTreeMap<ProducerId, Producer>,
}

impl Producers {
    /// Gives the earlier copy of a duplicate, and `None` for a batch that may be appended.
    pub fn check(&self, header: &BatchHeader) -> Result<Option<Written>> {
        let producer = header.producer_id();
        let Some(known) = self.by_id.get(&producer) else { return Ok(None) };
        let (epoch, sent) = (header.producer_epoch(), header.base_sequence());
        if epoch < known.epoch {
            return Err(LogError::StaleProducerEpoch { producer, sent: epoch, current: known.epoch });
        }
        let batches = if epoch == known.epoch { &known.batches[..] } else { &[] };
        let range = (header.last_sequence(), header.last_offset_delta());
        if let Some(original) =
            batches.iter().find(|batch| (batch.last_sequence, batch.offset_delta) == range)
        {
            return Ok(Some(*original));
        }
        let expected = batches.last().map_or(0, |batch| sequence_after(batch.last_sequence, 1));
        if sent == expected {
            Ok(None)
        } else {
            Err(LogError::OutOfOrderSequence { producer, sent, expected })
        }
    }

    /// Takes in a batch that is in the log.
    pub fn note(&mut self, header: &BatchHeader, max_producers: usize) {
        let Some(id) = header.producer_id().known() else { return };
        let written = Written {
            last_sequence: header.last_sequence(),
            last_offset: header.last_offset(),
            offset_delta: header.last_offset_delta(),
            timestamp: header.max_timestamp(),
        };
        self.remember(
            id,
            header.producer_epoch(),
            written.timestamp,
            (!header.is_control()).then_some(written),
        );
        if self.by_id.len() > max_producers {
            self.keep_latest(max_producers - max_producers / 8);
        }
    }

    pub fn remember(&mut self, id: ProducerId, epoch: ProducerEpoch, at: Timestamp, batch: Option<Written>) {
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
    }

    pub fn expire(&mut self, now: Timestamp, after: Duration) {
        self.by_id.retain(|_, producer| now.since(producer.timestamp) < after);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ProducerId, &Producer)> {
        self.by_id.iter()
    }

    /// Goes by offset, so that no producer's clock decides who is forgotten.
    fn keep_latest(&mut self, count: usize) {
        let last_write = |producer: &Producer| producer.batches.last().map(|batch| batch.last_offset);
        let mut ages: Vec<_> = self.by_id.iter().map(|(id, producer)| (last_write(producer), *id)).collect();
        ages.sort_unstable();
        for (_, id) in ages.iter().rev().skip(count) {
            self.by_id.remove(id);
        }
    }
}
