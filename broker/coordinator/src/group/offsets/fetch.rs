//! Reading committed offsets.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::messages::offset_fetch::{GroupRequest, PartitionResponse, TopicResponse};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, PartitionIndex};

use super::commit::{FIRST_WITH_TOPIC_IDS, resolve};
use crate::group::record::StoredOffset;
use crate::group::{Group, GroupShard};
use crate::{Topic, Topics};

impl GroupShard {
    pub(in crate::group) fn fetch_offsets(
        &self,
        request: &GroupRequest,
        version: i16,
        require_stable: bool,
        topics: &dyn Topics,
    ) -> Result<Vec<TopicResponse>, ErrorCode> {
        let blank = Group::default();
        let group = self.groups.get(request.group_id.as_str()).unwrap_or(&blank);
        group.consumer.iter().try_for_each(|consumer| consumer.ledger.check_fetch(request))?;
        let Some(wanted) = &request.topics else { return Ok(group.all_offsets(require_stable, topics)) };

        // A stored offset is sent once, or a small request could ask for a huge response.
        let mut sent = BTreeSet::new();
        let answers = wanted.iter().map(|wanted| {
            let topic = resolve(topics, &wanted.name, wanted.topic_id, version >= FIRST_WITH_TOPIC_IDS);
            let partitions = wanted.partition_indexes.iter().filter_map(|&index| match topic {
                Ok(topic) => match group.offset(topic, index, require_stable) {
                    Some(answer) => sent.insert((topic.id, index)).then_some(answer),
                    None => Some(absent(index, ErrorCode::NONE)),
                },
                Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => Some(absent(index, ErrorCode::NONE)),
                Err(error) => Some(absent(index, error)),
            });
            let partitions = partitions.collect();
            TopicResponse { name: wanted.name.clone(), topic_id: wanted.topic_id, partitions }
        });
        Ok(answers.collect())
    }
}

impl Group {
    fn offset(
        &self,
        topic: Topic<'_>,
        index: PartitionIndex,
        require_stable: bool,
    ) -> Option<PartitionResponse> {
        if require_stable && self.pending.holds(topic, index) {
            return Some(absent(index, ErrorCode::UNSTABLE_OFFSET_COMMIT));
        }
        let offset = self.offsets.get(topic.name, index).filter(|offset| offset.belongs_to(topic))?;
        Some(found(index, offset))
    }

    fn all_offsets(&self, require_stable: bool, topics: &dyn Topics) -> Vec<TopicResponse> {
        let mut keys = BTreeMap::<&str, BTreeSet<_>>::new();
        for (name, partitions) in self.offsets.topics() {
            keys.insert(name, partitions.map(|(index, _)| index).collect());
        }
        for (name, index) in self.pending.keys() {
            keys.entry(name).or_default().insert(index);
        }
        let all = keys.into_iter().filter_map(|(name, indexes)| {
            let topic = topics.by_name(name)?;
            let partitions =
                indexes.into_iter().filter_map(|index| self.offset(topic, index, require_stable));
            Some(TopicResponse {
                name: name.to_owned(),
                topic_id: topic.id,
                partitions: partitions.collect(),
            })
        });
        all.filter(|topic| !topic.partitions.is_empty()).collect()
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
