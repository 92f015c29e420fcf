//! The subscriptions and assignments that classic consumers wrap in bytes.

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_protocol::{PartitionId, PartitionIndex, Wire, from_bytes};

use super::record::by_topic;
use crate::Topics;
use crate::stored::write;

/// Later versions only add fields at the end.
const LAST_VERSION: i16 = 3;

#[derive(Wire)]
pub(super) struct Subscription {
    pub topics: Vec<String>,
    user_data: Option<Bytes>,
    #[wire(versions = 1..)]
    pub owned: Vec<NamedPartitions>,
    #[wire(versions = 2..)]
    generation: i32,
    #[wire(versions = 3..)]
    pub rack: Option<String>,
}

#[derive(Default, Wire)]
pub(super) struct Assignment {
    pub partitions: Vec<NamedPartitions>,
    pub user_data: Option<Bytes>,
}

#[derive(Wire)]
pub(super) struct NamedPartitions {
    topic: String,
    partitions: Vec<PartitionIndex>,
}

fn version(bytes: &[u8]) -> Option<i16> {
    Some(i16::from_be_bytes(*bytes.first_chunk()?).min(LAST_VERSION)).filter(|version| *version >= 0)
}

pub(super) fn read<T: Wire>(bytes: &[u8]) -> Option<T> {
    from_bytes(bytes.get(size_of::<i16>()..)?, version(bytes)?).ok()
}

/// The partitions in a classic consumer's assignment. One that cannot be read has none.
pub fn classic_assignment(bytes: &[u8]) -> impl Iterator<Item = (String, PartitionIndex)> + use<> {
    let named = read::<Assignment>(bytes).unwrap_or_default().partitions.into_iter();
    named.flat_map(|NamedPartitions { topic, partitions }| {
        partitions.into_iter().map(move |it| (topic.clone(), it))
    })
}

/// Only those that exist.
pub(super) fn resolve(named: &[NamedPartitions], topics: &dyn Topics) -> BTreeSet<PartitionId> {
    let known = named.iter().filter_map(|it| Some((topics.by_name(&it.topic)?, &it.partitions)));
    let each = known.flat_map(|(topic, indexes)| {
        indexes
            .iter()
            .filter(move |index| topic.has(**index))
            .map(move |&index| PartitionId { topic: topic.id, index })
    });
    each.collect()
}

/// In the version of the member's `subscription`.
pub(super) fn assignment<'a>(
    partitions: impl Iterator<Item = &'a PartitionId>,
    subscription: &[u8],
    topics: &dyn Topics,
) -> Bytes {
    let named = by_topic(partitions).filter_map(|(id, partitions)| {
        Some(NamedPartitions { topic: topics.by_id(id)?.name.to_owned(), partitions })
    });
    let assignment = Assignment { partitions: named.collect(), user_data: None };
    write(version(subscription).unwrap_or_default(), &assignment).unwrap_or_default()
}
