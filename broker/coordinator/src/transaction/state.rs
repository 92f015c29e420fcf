//! What is stored of one transactional id.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_protocol::record::Outcome;
use klamm_protocol::{PartitionIndex, ProducerEpoch, ProducerId, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    pub id: ProducerId,
    pub epoch: ProducerEpoch,
}

impl Producer {
    pub(super) fn fresh(id: ProducerId) -> Producer {
        Producer { id, epoch: ProducerEpoch(0) }
    }

    pub(super) fn bumped(self) -> Producer {
        Producer { epoch: self.epoch.next(), ..self }
    }

    /// The highest epoch is for markers alone, so that any producer can still be fenced.
    pub(super) fn is_usable(self) -> bool {
        self.epoch.0 < i16::MAX
    }
}

/// Which rules a request asks for, by its version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionVersion {
    /// One epoch spans many transactions.
    SharedEpoch,
    /// Each end raises the epoch, so no late request can reach the next transaction (KIP-890, part 2).
    OwnEpoch,
}

impl TransactionVersion {
    /// As Kafka stores and sends it.
    pub fn level(self) -> i8 {
        match self {
            TransactionVersion::SharedEpoch => 0,
            TransactionVersion::OwnEpoch => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Empty,
    Ongoing,
    Prepare(Outcome),
    Complete(Outcome),
}

impl Status {
    /// In the order of their stored numbers.
    pub const ALL: [Status; 6] = [
        Status::Empty,
        Status::Ongoing,
        Status::Prepare(Outcome::Commit),
        Status::Prepare(Outcome::Abort),
        Status::Complete(Outcome::Commit),
        Status::Complete(Outcome::Abort),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Status::Empty => "Empty",
            Status::Ongoing => "Ongoing",
            Status::Prepare(Outcome::Commit) => "PrepareCommit",
            Status::Prepare(Outcome::Abort) => "PrepareAbort",
            Status::Complete(Outcome::Commit) => "CompleteCommit",
            Status::Complete(Outcome::Abort) => "CompleteAbort",
        }
    }
}

/// A set of partitions, by topic name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partitions(BTreeMap<String, BTreeSet<PartitionIndex>>);

impl Partitions {
    pub fn insert(&mut self, topic: &str, index: PartitionIndex) {
        match self.0.get_mut(topic) {
            Some(indexes) => _ = indexes.insert(index),
            None => _ = self.0.insert(topic.to_owned(), BTreeSet::from([index])),
        }
    }

    pub fn contains(&self, topic: &str, index: PartitionIndex) -> bool {
        self.0.get(topic).is_some_and(|indexes| indexes.contains(&index))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, PartitionIndex)> {
        self.0.iter().flat_map(|(topic, indexes)| indexes.iter().map(move |index| (&**topic, *index)))
    }

    pub fn by_topic(&self) -> impl Iterator<Item = (String, Vec<PartitionIndex>)> {
        self.0.iter().map(|(topic, indexes)| (topic.clone(), indexes.iter().copied().collect()))
    }

    /// No less than the list takes in a record or a request.
    pub fn bytes(&self) -> usize {
        const TOPIC_OVERHEAD: usize = 32;
        let size = |(topic, indexes): (&String, &BTreeSet<_>)| {
            TOPIC_OVERHEAD + topic.len() + indexes.len() * size_of::<PartitionIndex>()
        };
        self.0.iter().map(size).sum()
    }
}

impl<'a> Extend<(&'a str, PartitionIndex)> for Partitions {
    fn extend<I: IntoIterator<Item = (&'a str, PartitionIndex)>>(&mut self, partitions: I) {
        partitions.into_iter().for_each(|(topic, index)| self.insert(topic, index));
    }
}

impl<'a> FromIterator<(&'a str, PartitionIndex)> for Partitions {
    fn from_iter<I: IntoIterator<Item = (&'a str, PartitionIndex)>>(partitions: I) -> Partitions {
        let mut all = Partitions::default();
        all.extend(partitions);
        all
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Transaction {
    /// In a Prepare, what the markers carry.
    pub producer: Producer,
    /// In a Prepare that uses up the epochs: the id that the client goes on with.
    pub next_id: Option<ProducerId>,
    /// What the client may still call itself, having missed a reply or a timeout. It is forgotten
    /// once the client shows that it knows better, or another takes its place.
    pub previous: Option<Producer>,
    pub timeout: Duration,
    pub status: Status,
    pub partitions: Partitions,
    pub started: Timestamp,
    pub updated: Timestamp,
    pub version: TransactionVersion,
}

impl Transaction {
    /// What the client must call itself from now on.
    pub fn holder(&self) -> Producer {
        self.next_id.map_or(self.producer, Producer::fresh)
    }

    pub fn timeout_ms(&self) -> i32 {
        i32::try_from(self.timeout.as_millis()).unwrap_or(i32::MAX)
    }
}
