//! What clients have been told, and whether the promise still covers it.

use std::collections::{BTreeMap, BTreeSet};

use klamm_metadata::Image;
use klamm_protocol::{NodeId, Offset, ProducerEpoch, ProducerId};

use super::transactions::Fate;
use super::{Violation, partition_of};
use crate::machine::Crash;
use crate::shape::TopicShape;

/// Every record has its own, as its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordId {
    pub source: Source,
    /// Rises in the order of sending. A marker, which has no value, goes by its offset.
    pub serial: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Plain,
    Idempotent,
    Transactional,
    CommitMarker,
    AbortMarker,
}

pub struct Ledger {
    pub accounts: Vec<Account>,
    /// By their numbers.
    pub transactions: Vec<Fate>,
    /// What the coordinator has given to transactional producers.
    pub grants: BTreeSet<(ProducerId, ProducerEpoch)>,
}

/// One topic's part.
pub struct Account {
    pub topic: TopicShape,
    /// What has been acknowledged at `acks=all`, or shown to a consumer.
    pub committed: BTreeMap<Offset, RecordId>,
    offsets: BTreeMap<RecordId, Offset>,
    pub refused: BTreeSet<RecordId>,
    /// How many batches of the idempotent producer have been acknowledged, or for the coordinator, commits.
    pub acknowledged: u64,
    /// The last stable offset, as the `read_committed` consumer has last heard it.
    pub stable_end: Offset,
    /// Replicas that have lost data, and have not been in sync since.
    damaged: BTreeMap<NodeId, Crash>,
    /// Too many replicas have been damaged at once, so records may be lost.
    pub is_beyond_promise: bool,
    violation: Option<Violation>,
}

impl RecordId {
    pub fn to_bytes(self) -> Vec<u8> {
        [&[self.source as u8][..], &self.serial.to_be_bytes()].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<RecordId> {
        let (kind, serial) = bytes.split_first()?;
        let source = *[Source::Plain, Source::Idempotent, Source::Transactional].get(usize::from(*kind))?;
        Some(RecordId { source, serial: u32::from_be_bytes(serial.try_into().ok()?) })
    }
}

impl Ledger {
    pub fn new(topics: &[TopicShape]) -> Ledger {
        let account = |topic: &TopicShape| Account {
            topic: topic.clone(),
            committed: BTreeMap::new(),
            offsets: BTreeMap::new(),
            refused: BTreeSet::new(),
            acknowledged: 0,
            stable_end: Offset(0),
            damaged: BTreeMap::new(),
            is_beyond_promise: false,
            violation: None,
        };
        Ledger {
            accounts: topics.iter().map(account).collect(),
            transactions: Vec::new(),
            grants: BTreeSet::new(),
        }
    }

    pub fn verdict(&self) -> Result<(), Violation> {
        self.accounts.iter().find_map(|account| account.violation.clone()).map_or(Ok(()), Err)
    }

    pub fn acknowledged(&self) -> u64 {
        self.accounts.iter().map(|account| account.acknowledged).sum()
    }

    pub fn note_damage(&mut self, node: NodeId, crash: Crash, image: &Image) {
        for account in &mut self.accounts {
            account.damaged = account.damaged_after(node, crash, image);
            account.is_beyond_promise |= account.damaged.len() >= account.topic.min_in_sync;
        }
    }

    pub fn note_repairs(&mut self, image: &Image, is_registered: impl Fn(NodeId) -> bool) {
        for account in &mut self.accounts {
            let Some(partition) = partition_of(image, &account.topic.name) else { continue };
            let is_repaired = |node: &NodeId| {
                is_registered(*node) && (partition.isr.contains(node) || !partition.replicas.contains(node))
            };
            if partition.isr.len() >= account.topic.min_in_sync {
                account.damaged.retain(|node, _| !is_repaired(node));
            }
        }
    }
}

impl Account {
    /// Takes note that `id` is at `offset` for good.
    pub fn commit(&mut self, offset: Offset, id: RecordId) {
        if let Some(other) = self.committed.insert(offset, id).filter(|other| *other != id) {
            self.report_loss(format!("offset {offset} has held both {other:?} and {id:?}"));
        }
        if let Some(other) = self.offsets.insert(id, offset).filter(|other| *other != offset) {
            self.report_loss(format!("{id:?} has been at both offset {other} and offset {offset}"));
        }
    }

    /// For what only a loss of records can explain.
    pub fn report_loss(&mut self, symptom: String) {
        if !self.is_beyond_promise {
            self.report(symptom);
        }
    }

    pub fn report(&mut self, symptom: String) {
        self.violation.get_or_insert_with(|| Violation(format!("{}: {symptom}", self.topic.name)));
    }

    /// Whether the crash would take a topic that is meant to survive one beyond the promise.
    pub fn would_be_overwhelmed(&self, node: NodeId, crash: Crash, image: &Image) -> bool {
        self.topic.min_in_sync > 1 && self.damaged_after(node, crash, image).len() >= self.topic.min_in_sync
    }

    /// Whether the crash might leave only wiped replicas, among which only a person may elect a leader.
    pub fn would_be_erased(&self, node: NodeId, crash: Crash, image: &Image) -> bool {
        let wiped = self.damaged_after(node, crash, image).into_values().filter(|it| *it == Crash::Wipe);
        wiped.count() >= self.topic.replicas
    }

    fn damaged_after(&self, node: NodeId, crash: Crash, image: &Image) -> BTreeMap<NodeId, Crash> {
        let mut damaged = self.damaged.clone();
        let is_replica = partition_of(image, &self.topic.name).is_some_and(|it| it.replicas.contains(&node));
        if is_replica && (crash == Crash::Wipe || (crash == Crash::PowerCut && !self.topic.flushes)) {
            damaged.entry(node).and_modify(|worst| *worst = crash.max(*worst)).or_insert(crash);
        }
        damaged
    }
}
