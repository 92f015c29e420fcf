//! Committing and deleting offsets.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::messages::offset_commit::OffsetCommitRequest;
use klamm_protocol::messages::offset_delete::OffsetDeleteRequest;
use klamm_protocol::messages::txn_offset_commit::TxnOffsetCommitRequest;
use klamm_protocol::{
    ErrorCode, Generation, LeaderEpoch, Offset, PartitionId, PartitionIndex, Timestamp, TopicId,
};

use super::TopicsInUse;
use crate::group::record::StoredOffset;
use crate::group::shard::named;
use crate::group::{GroupShard, Record};
use crate::{Context, Effects, Topic, Topics};

/// From this version on, OffsetCommit and OffsetFetch name topics by id.
pub(super) const FIRST_WITH_TOPIC_IDS: i16 = 10;
const FIRST_WITH_MEMBER_EPOCHS: i16 = 9;
const FIRST_TRANSACTIONAL_WITH_IDS_AND_EPOCHS: i16 = 6;

/// Who a commit says that it comes from.
pub(in crate::group) struct Committer<'a> {
    pub member: &'a str,
    pub instance: Option<&'a str>,
    pub generation: Generation,
    pub in_transaction: bool,
    /// Whether the request's version has the consumer protocol's errors.
    pub knows_epochs: bool,
}

impl Committer<'_> {
    /// A producer need not say for which member it commits.
    pub fn is_anonymous_producer(&self) -> bool {
        self.in_transaction
            && self.generation.known().is_none()
            && self.member.is_empty()
            && self.instance.is_none()
    }
}

/// One partition of either kind of commit.
struct Wanted<'a> {
    topic: Result<Topic<'a>, ErrorCode>,
    partition: PartitionIndex,
    offset: Offset,
    leader_epoch: LeaderEpoch,
    metadata: Option<&'a str>,
}

/// The two requests have the same fields under different types.
macro_rules! wanted {
    ($request:expr, $topics:expr, $by_id:expr) => {
        $request.topics.iter().flat_map(|named| {
            let topic = resolve($topics, &named.name, named.topic_id, $by_id);
            named.partitions.iter().map(move |it| Wanted {
                topic,
                partition: it.partition_index,
                offset: it.committed_offset,
                leader_epoch: it.committed_leader_epoch,
                metadata: it.committed_metadata.as_deref(),
            })
        })
    };
}

pub(super) fn resolve<'a>(
    topics: &'a dyn Topics,
    name: &str,
    id: TopicId,
    by_id: bool,
) -> Result<Topic<'a>, ErrorCode> {
    if by_id {
        topics.by_id(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)
    } else {
        topics.by_name(name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }
}

impl GroupShard {
    pub(in crate::group) fn commit(
        &mut self,
        request: &OffsetCommitRequest,
        version: i16,
        cx: Context<'_>,
        effects: &mut Effects<Self>,
    ) -> Vec<ErrorCode> {
        let committer = Committer {
            member: &request.member_id,
            instance: request.group_instance_id.as_deref(),
            generation: request.generation_id_or_member_epoch,
            in_transaction: false,
            knows_epochs: version >= FIRST_WITH_MEMBER_EPOCHS,
        };
        let retention = u64::try_from(request.retention_time_ms).ok().map(Duration::from_millis);
        let wanted = wanted!(request, cx.topics, version >= FIRST_WITH_TOPIC_IDS);
        self.store_offsets(&request.group_id, &committer, wanted, retention, cx, effects)
    }

    /// The driver writes the records into the producer's transaction.
    pub(in crate::group) fn commit_in_transaction(
        &mut self,
        request: &TxnOffsetCommitRequest,
        version: i16,
        cx: Context<'_>,
        effects: &mut Effects<Self>,
    ) -> Vec<ErrorCode> {
        let recent = version >= FIRST_TRANSACTIONAL_WITH_IDS_AND_EPOCHS;
        let committer = Committer {
            member: &request.member_id,
            instance: request.group_instance_id.as_deref(),
            generation: request.generation_id_or_member_epoch,
            in_transaction: true,
            knows_epochs: recent,
        };
        self.store_offsets(
            &request.group_id,
            &committer,
            wanted!(request, cx.topics, recent),
            None,
            cx,
            effects,
        )
    }

    fn store_offsets<'a>(
        &mut self,
        id: &str,
        committer: &Committer<'_>,
        wanted: impl Iterator<Item = Wanted<'a>>,
        retention: Option<Duration>,
        cx: Context<'_>,
        effects: &mut Effects<Self>,
    ) -> Vec<ErrorCode> {
        let mut codes = Vec::new();
        let mut accepted = Vec::new();
        let mut name = Arc::<str>::default();
        for Wanted { topic, partition, offset, leader_epoch, metadata } in wanted {
            let metadata = metadata.unwrap_or_default();
            codes.push(match topic {
                Err(unknown) => unknown,
                Ok(topic) if !topic.has(partition) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
                Ok(_) if metadata.encode_utf16().count() > self.config.max_offset_metadata_bytes => {
                    ErrorCode::OFFSET_METADATA_TOO_LARGE
                }
                Ok(topic) => {
                    let offset = StoredOffset {
                        offset,
                        leader_epoch,
                        metadata: metadata.to_owned(),
                        commit_timestamp: cx.now.wall,
                        expire_timestamp: retention.map_or(Timestamp::NONE, |span| cx.now.wall + span),
                        topic_id: topic.id,
                    };
                    if *name != *topic.name {
                        name = topic.name.into();
                    }
                    accepted.push((Arc::clone(&name), partition, offset));
                    ErrorCode::NONE
                }
            });
        }

        let standalone = committer.generation.known().is_none();
        let admitted = if !standalone || accepted.is_empty() { Ok(()) } else { self.admit(id, cx.now) };
        let written = self.change(id, cx.now, effects, |group, turn| {
            let partitions =
                accepted.iter().map(|(_, index, it)| PartitionId { topic: it.topic_id, index: *index });
            match &group.consumer {
                Some(consumer) => consumer.ledger.check_commit(committer, partitions)?,
                None => group.classic.check_commit(committer, cx.now)?,
            }
            for (topic, partition, offset) in accepted {
                turn.write(Record::Offset {
                    group: turn.group.clone(),
                    topic,
                    partition,
                    value: Some(offset),
                });
            }
            Ok(())
        });
        let missing = match (standalone, committer.knows_epochs) {
            (true, _) => admitted,
            (false, true) => Err(ErrorCode::GROUP_ID_NOT_FOUND),
            (false, false) => Err(ErrorCode::ILLEGAL_GENERATION),
        };
        if let Err(error) = written.unwrap_or(missing) {
            let known = [ErrorCode::NONE, ErrorCode::OFFSET_METADATA_TOO_LARGE];
            codes.iter_mut().filter(|code| known.contains(code)).for_each(|code| *code = error);
        }
        codes
    }

    pub(in crate::group) fn delete_offsets(
        &mut self,
        request: &OffsetDeleteRequest,
        cx: Context<'_>,
        effects: &mut Effects<Self>,
    ) -> Result<Vec<ErrorCode>, ErrorCode> {
        let found = self.groups.get_key_value(named(&request.group_id)?);
        let (id, group) = found.ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?;
        let topics_in_use = group.topics_in_use();
        let mut codes = Vec::new();
        let mut doomed = BTreeSet::new();
        for wanted in &request.topics {
            let in_use = match &topics_in_use {
                TopicsInUse::NotConsumers => return Err(ErrorCode::NON_EMPTY_GROUP),
                TopicsInUse::Nobody { .. } => false,
                TopicsInUse::Topics(topics) => topics.contains(&wanted.name),
                TopicsInUse::Unreadable => true,
            };
            let topic = cx.topics.by_name(&wanted.name);
            for index in wanted.partitions.iter().map(|partition| partition.partition_index) {
                codes.push(if !topic.is_some_and(|topic| topic.has(index)) {
                    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
                } else if in_use {
                    ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC
                } else {
                    let pending = topic.is_some_and(|topic| group.pending.holds(topic, index));
                    if pending || group.offsets.get(&wanted.name, index).is_some() {
                        doomed.insert((wanted.name.as_str(), index));
                    }
                    ErrorCode::NONE
                });
            }
        }
        effects.divisible = true;
        effects
            .records
            .extend(doomed.into_iter().map(|(topic, index)| Record::no_offset(id, &topic.into(), index)));
        // The group may be bare now.
        self.change(&request.group_id, cx.now, effects, |group, turn| {
            group.sweep_by(cx.now.instant + turn.config.retention_check_interval);
        });
        Ok(codes)
    }
}
