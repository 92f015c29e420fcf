//! The records of a consumer group, in Kafka's formats.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::messages::join_group::Protocol;
use klamm_protocol::{Generation, PartitionId, PartitionIndex, Timestamp, TopicId, Wire, from_stored};

use super::reconcile::{Progress, Stage};
use crate::RecordError;
use crate::stored::{read, write};

const EPOCH_TYPE: i16 = 3;
const PROFILE_TYPE: i16 = 5;
const TARGET_EPOCH_TYPE: i16 = 6;
const TARGET_TYPE: i16 = 7;
const PROGRESS_TYPE: i16 = 8;
const MATCHES_TYPE: i16 = 16;
const VERSION: i16 = 0;

/// One key of a group, with its value or without. Strings are member ids, but for the pattern.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Epoch(Option<Epoch>),
    TargetEpoch(Option<TargetEpoch>),
    Profile(String, Option<Arc<Profile>>),
    /// The partitions that a member is to end up with, in order.
    Target(String, Option<Vec<PartitionId>>),
    Progress(String, Option<Progress>),
    Matches(String, Option<Arc<Matches>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct Epoch {
    /// Rises with every change that needs a new target.
    pub epoch: Generation,
    /// Of the ids and sizes of the subscribed topics.
    #[wire(tag = 0)]
    pub topics_hash: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct TargetEpoch {
    /// The group's epoch for which the target was made.
    pub epoch: Generation,
    /// When it was made, or when the last member left.
    #[wire(tag = 0)]
    pub timestamp: Timestamp,
}

/// What a member says of itself.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct Profile {
    pub instance: Option<String>,
    pub rack: Option<String>,
    pub client_id: String,
    pub client_host: String,
    /// In order.
    pub topics: Vec<String>,
    #[wire(default = Some(String::new()))]
    pub regex: Option<String>,
    pub rebalance_timeout_ms: i32,
    pub assignor: Option<String>,
    /// For a member that speaks the classic protocol.
    #[wire(tag = 0)]
    pub classic: Option<ClassicProfile>,
    /// The pattern's matches that this member may describe, in order, unless that is all of them.
    /// The tag is Klamm's own, and Kafka's tools skip it.
    #[wire(tag = 10000)]
    pub visible: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ClassicProfile {
    pub session_timeout_ms: i32,
    pub protocols: Vec<Protocol>,
}

/// The topics that a regular expression matched.
#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct Matches {
    /// In order.
    pub topics: Vec<String>,
    pub version: i64,
    pub timestamp: Timestamp,
}

#[derive(Wire)]
struct MemberKey {
    group: String,
    member: String,
}

#[derive(Wire)]
#[wire(flexible = 0..)]
struct StoredTarget {
    topics: Vec<StoredTopic>,
}

#[derive(Wire)]
#[wire(flexible = 0..)]
struct StoredProgress {
    epoch: Generation,
    previous_epoch: Generation,
    stage: i8,
    assigned: Vec<StoredTopic>,
    revoking: Vec<StoredTopic>,
}

#[derive(Wire)]
struct StoredTopic {
    id: TopicId,
    partitions: Vec<PartitionIndex>,
    /// Since when the member has had each. A target has none.
    #[wire(tag = 0)]
    epochs: Option<Vec<Generation>>,
}

impl Entry {
    pub(in crate::group) fn encode(&self, group: &str) -> Result<(Bytes, Option<Bytes>), RecordError> {
        fn value(value: Option<&impl Wire>) -> Result<Option<Bytes>, RecordError> {
            value.map(|value| write(VERSION, value)).transpose()
        }
        let group = group.to_owned();
        let key =
            |kind, member: &String| write(kind, &MemberKey { group: group.clone(), member: member.clone() });
        Ok(match self {
            Entry::Epoch(epoch) => (write(EPOCH_TYPE, &group)?, value(epoch.as_ref())?),
            Entry::TargetEpoch(epoch) => (write(TARGET_EPOCH_TYPE, &group)?, value(epoch.as_ref())?),
            Entry::Profile(member, profile) => (key(PROFILE_TYPE, member)?, value(profile.as_deref())?),
            Entry::Target(member, target) => {
                (key(TARGET_TYPE, member)?, value(target.as_deref().map(StoredTarget::of).as_ref())?)
            }
            Entry::Progress(member, progress) => {
                (key(PROGRESS_TYPE, member)?, value(progress.as_ref().map(StoredProgress::of).as_ref())?)
            }
            Entry::Matches(pattern, matches) => (key(MATCHES_TYPE, pattern)?, value(matches.as_deref())?),
        })
    }

    /// Returns the group's id too.
    pub(in crate::group) fn decode(
        kind: i16,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<(String, Entry), RecordError> {
        fn stored<T: Wire>(kind: i16, value: Option<&[u8]>) -> Result<Option<T>, RecordError> {
            value.map(|value| read(kind, value, VERSION)).transpose()
        }
        let member = || from_stored::<MemberKey>(key, 0).map(|key| key.member);
        let entry = match kind {
            EPOCH_TYPE => Entry::Epoch(stored(kind, value)?),
            TARGET_EPOCH_TYPE => Entry::TargetEpoch(stored(kind, value)?),
            PROFILE_TYPE => Entry::Profile(member()?, stored(kind, value)?.map(Arc::new)),
            TARGET_TYPE => Entry::Target(member()?, stored(kind, value)?.map(StoredTarget::partitions)),
            PROGRESS_TYPE => Entry::Progress(member()?, stored(kind, value)?.map(StoredProgress::progress)),
            MATCHES_TYPE => Entry::Matches(member()?, stored(kind, value)?.map(Arc::new)),
            _ => return Err(RecordError::UnknownType(kind)),
        };
        Ok((from_stored(key, 0)?, entry))
    }
}

impl Profile {
    pub(super) fn pattern(&self) -> Option<&str> {
        self.regex.as_deref().filter(|regex| !regex.is_empty())
    }
}

/// Partitions that come in order, by topic.
pub(super) fn by_topic<'a>(
    partitions: impl IntoIterator<Item = &'a PartitionId>,
) -> impl Iterator<Item = (TopicId, Vec<PartitionIndex>)> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    partitions
        .into_iter()
        .for_each(|partition| topics.entry(partition.topic).or_default().push(partition.index));
    topics.into_iter()
}

impl StoredTarget {
    fn of(target: &[PartitionId]) -> StoredTarget {
        let topics = by_topic(target).map(|(id, partitions)| StoredTopic { id, partitions, epochs: None });
        StoredTarget { topics: topics.collect() }
    }

    fn partitions(self) -> Vec<PartitionId> {
        StoredTopic::flatten(self.topics, Generation::NONE).into_keys().collect()
    }
}

impl StoredProgress {
    fn of(progress: &Progress) -> StoredProgress {
        let topics = |held: &BTreeMap<PartitionId, Generation>| {
            let mut epochs = held.values().copied();
            let topics = by_topic(held.keys()).map(|(id, partitions)| {
                let epochs = Some(epochs.by_ref().take(partitions.len()).collect());
                StoredTopic { id, partitions, epochs }
            });
            topics.collect()
        };
        StoredProgress {
            epoch: progress.epoch,
            previous_epoch: progress.previous_epoch,
            stage: progress.stage as i8,
            assigned: topics(&progress.assigned),
            revoking: topics(&progress.revoking),
        }
    }

    fn progress(self) -> Progress {
        let known = [Stage::Stable, Stage::Revoking].into_iter().find(|stage| *stage as i8 == self.stage);
        Progress {
            epoch: self.epoch,
            previous_epoch: self.previous_epoch,
            // From this stage, the next heartbeat works everything out afresh.
            stage: known.unwrap_or(Stage::Waiting),
            assigned: StoredTopic::flatten(self.assigned, self.epoch),
            revoking: StoredTopic::flatten(self.revoking, self.epoch),
        }
    }
}

impl StoredTopic {
    fn flatten(topics: Vec<StoredTopic>, fallback: Generation) -> BTreeMap<PartitionId, Generation> {
        let each = topics.into_iter().flat_map(|StoredTopic { id: topic, partitions, epochs }| {
            let epochs = epochs.into_iter().flatten().chain(std::iter::repeat(fallback));
            partitions.into_iter().map(move |index| PartitionId { topic, index }).zip(epochs)
        });
        each.collect()
    }
}
