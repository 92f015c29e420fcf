//! Committing, reading and deleting offsets.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::messages::offset_commit::OffsetCommitRequest;
use klamm_protocol::messages::offset_delete::OffsetDeleteRequest;
use klamm_protocol::messages::offset_fetch::{GroupRequest, PartitionResponse, TopicResponse};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, PartitionIndex, Timestamp, TopicId};

use super::classic::Subscription;
use super::record::StoredOffset;
use super::shard::named;
use super::{GroupShard, Record};
use crate::{Context, Effects, Topic, Topics};

/// From this version on, OffsetCommit and OffsetFetch name topics by id.
const FIRST_WITH_TOPIC_IDS: i16 = 10;
const FIRST_COMMIT_WITH_GROUP_NOT_FOUND: i16 = 9;

fn resolve<'a>(
    topics: &'a dyn Topics,
    name: &str,
    id: TopicId,
    version: i16,
) -> Result<Topic<'a>, ErrorCode> {
    if version >= FIRST_WITH_TOPIC_IDS {
        topics.by_id(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)
    } else {
        topics.by_name(name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }
}

impl GroupShard {
    pub(super) fn commit(
        &mut self,
        request: &OffsetCommitRequest,
        version: i16,
        cx: Context<'_>,
        effects: &mut Effects<Self>,
    ) -> Vec<ErrorCode> {
        let retention = u64::try_from(request.retention_time_ms).ok().map(Duration::from_millis);
        let mut codes = Vec::new();
        let mut accepted = Vec::new();
        for wanted in &request.topics {
            let topic = resolve(cx.topics, &wanted.name, wanted.topic_id, version);
            let name: Arc<str> = topic.map_or("", |topic| topic.name).into();
            for partition in &wanted.partitions {
                let metadata = partition.committed_metadata.as_deref().unwrap_or_default();
                codes.push(match topic {
                    Err(unknown) => unknown,
                    Ok(topic) if !topic.has(partition.partition_index) => {
                        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
                    }
                    Ok(_) if metadata.encode_utf16().count() > self.config.max_offset_metadata_bytes => {
                        ErrorCode::OFFSET_METADATA_TOO_LARGE
                    }
                    Ok(topic) => {
                        let offset = StoredOffset {
                            offset: partition.committed_offset,
                            leader_epoch: partition.committed_leader_epoch,
                            metadata: metadata.to_owned(),
                            commit_timestamp: cx.now.wall,
                            expire_timestamp: retention.map_or(Timestamp::NONE, |span| cx.now.wall + span),
                            topic_id: topic.id,
                        };
                        accepted.push((Arc::clone(&name), partition.partition_index, offset));
                        ErrorCode::NONE
                    }
                });
            }
        }

        let standalone = request.generation_id_or_member_epoch.known().is_none();
        let admitted =
            if !standalone || accepted.is_empty() { Ok(()) } else { self.admit(&request.group_id, cx.now) };
        let written = self.change(&request.group_id, cx.now, effects, |group, turn| {
            group.classic.check_commit(request, cx.now)?;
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
        let missing = match (standalone, version >= FIRST_COMMIT_WITH_GROUP_NOT_FOUND) {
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

    pub(super) fn fetch_offsets(
        &self,
        request: &GroupRequest,
        version: i16,
        topics: &dyn Topics,
    ) -> Vec<TopicResponse> {
        let offsets = self.groups.get(request.group_id.as_str()).map(|group| &group.offsets);
        let Some(wanted) = &request.topics else {
            let all =
                offsets.into_iter().flat_map(|offsets| offsets.topics()).filter_map(|(name, stored)| {
                    let topic = topics.by_name(name)?;
                    let current = stored.iter().filter(|(_, offset)| offset.belongs_to(topic));
                    let partitions = current.map(|(index, offset)| found(*index, offset)).collect();
                    Some(TopicResponse { name: name.to_string(), topic_id: topic.id, partitions })
                });
            return all.filter(|topic| !topic.partitions.is_empty()).collect();
        };

        // A stored offset is sent once, or a small request could ask for a huge response.
        let mut sent = BTreeSet::new();
        let answers = wanted.iter().map(|wanted| {
            let topic = resolve(topics, &wanted.name, wanted.topic_id, version);
            let partitions = wanted.partition_indexes.iter().filter_map(|&index| match topic {
                Ok(topic) => match offsets.and_then(|offsets| offsets.get(topic.name, index)) {
                    Some(offset) if offset.belongs_to(topic) => {
                        sent.insert((topic.id, index)).then(|| found(index, offset))
                    }
                    _ => Some(absent(index, ErrorCode::NONE)),
                },
                Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => Some(absent(index, ErrorCode::NONE)),
                Err(error) => Some(absent(index, error)),
            });
            let partitions = partitions.collect();
            TopicResponse { name: wanted.name.clone(), topic_id: wanted.topic_id, partitions }
        });
        answers.collect()
    }

    pub(super) fn delete_offsets(
        &mut self,
        request: &OffsetDeleteRequest,
        cx: Context<'_>,
        effects: &mut Effects<Self>,
    ) -> Result<Vec<ErrorCode>, ErrorCode> {
        let found = self.groups.get_key_value(named(&request.group_id)?);
        let (id, group) = found.ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?;
        let subscription = group.classic.subscription();
        let mut codes = Vec::new();
        let mut doomed = BTreeSet::new();
        for wanted in &request.topics {
            let in_use = match &subscription {
                Subscription::NotConsumers => return Err(ErrorCode::NON_EMPTY_GROUP),
                Subscription::Nobody { .. } => false,
                Subscription::Topics(topics) => topics.contains(&wanted.name),
                Subscription::Unreadable => true,
            };
            let topic = cx.topics.by_name(&wanted.name);
            for index in wanted.partitions.iter().map(|partition| partition.partition_index) {
                codes.push(if !topic.is_some_and(|topic| topic.has(index)) {
                    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
                } else if in_use {
                    ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC
                } else {
                    doomed.extend(
                        group.offsets.get(&wanted.name, index).map(|_| (wanted.name.as_str(), index)),
                    );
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

fn found(partition_index: PartitionIndex, offset: &StoredOffset) -> PartitionResponse {
    PartitionResponse {
        partition_index,
        committed_offset: offset.offset,
        committed_leader_epoch: offset.leader_epoch,
        metadata: Some(offset.metadata.clone()),
        error_code: ErrorCode::NONE,
    }
}

fn absent(partition_index: PartitionIndex, error_code: ErrorCode) -> PartitionResponse {
    PartitionResponse {
        partition_index,
        committed_offset: Offset::NONE,
        committed_leader_epoch: LeaderEpoch::NONE,
        metadata: Some(String::new()),
        error_code,
    }
}
