//! A group's committed offsets, which need a right on the group and one on each topic.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::offset_commit::{self, OffsetCommitRequest};
use klamm_protocol::messages::offset_delete::{self, OffsetDeleteRequest};
use klamm_protocol::messages::offset_fetch::{self, GroupRequest, GroupResponse, OffsetFetchRequest};
use klamm_protocol::messages::txn_offset_commit::{self, TxnOffsetCommitRequest};
use klamm_security::Operation::{Delete, Describe, Read, Write};
use klamm_security::ResourceKind::{Group, Topic, TransactionalId};

use super::{Guarded, Permissions, Ruling, take_denied};
use crate::api::offsets::offset_fetch::{FIRST_WITH_GROUP_ERROR, FIRST_WITH_MANY_GROUPS, refuse_topic};

const FIRST_WITH_TOPIC_IDS: i16 = 10;
const FIRST_IN_TRANSACTION_WITH_TOPIC_IDS: i16 = 6;

/// Both commits answer a refusal of the whole on each partition.
macro_rules! commit {
    ($module:ident, $topics:expr, $may:ident, $whole:expr, $first_with_ids:expr) => {{
        let whole: Result<(), ErrorCode> = $whole;
        let refuse = |topic: &$module::TopicRequest| {
            let id = ($may.cx.version() >= $first_with_ids).then_some(topic.topic_id);
            let error_code = whole.and_then(|()| $may.check_topic(Read, &topic.name, id)).err()?;
            let partitions = topic.partitions.iter().map(|it| it.partition_index);
            let partitions =
                partitions.map(|partition_index| $module::PartitionResponse { partition_index, error_code });
            let (name, topic_id) = (topic.name.clone(), topic.topic_id);
            Some($module::TopicResponse { name, topic_id, partitions: partitions.collect() })
        };
        if $topics.is_empty() && whole.is_err() {
            return Ruling::Refuse(Default::default());
        }
        Ruling::<Self::Response>::itemized(&mut $topics, |it| &mut it.topics, refuse)
    }};
}

impl Guarded for OffsetCommitRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        commit!(offset_commit, self.topics, may, may.check(Read, Group, &self.group_id), FIRST_WITH_TOPIC_IDS)
    }
}

impl Guarded for TxnOffsetCommitRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        let transaction = may.check(Write, TransactionalId, &self.transactional_id);
        let whole = transaction.and_then(|()| may.check(Read, Group, &self.group_id));
        commit!(txn_offset_commit, self.topics, may, whole, FIRST_IN_TRANSACTION_WITH_TOPIC_IDS)
    }
}

impl Guarded for OffsetDeleteRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        if let Err(error_code) = may.check(Delete, Group, &self.group_id) {
            return Ruling::Refuse(Self::Response { error_code, ..Default::default() });
        }
        let denied = take_denied(&mut self.topics, |topic| {
            let error_code = may.check(Read, Topic, &topic.name).err()?;
            let partitions = topic.partitions.iter().map(|it| offset_delete::PartitionResponse {
                partition_index: it.partition_index,
                error_code,
            });
            Some(offset_delete::TopicResponse { name: topic.name.clone(), partitions: partitions.collect() })
        });
        Ruling::amend(|response: &mut Self::Response, _| {
            if !response.error_code.is_error() {
                response.topics.extend(denied);
            }
        })
    }
}

impl Guarded for OffsetFetchRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        if may.cx.version() < FIRST_WITH_MANY_GROUPS {
            return fetch_of_one_group(self, may);
        }
        // The handler answers for the first mention of a group only.
        let mut seen = BTreeSet::new();
        self.groups.retain(|group| seen.insert(group.group_id.clone()));
        let refuse = |group: &GroupRequest| {
            let error_code = may.check(Describe, Group, &group.group_id).err()?;
            Some(GroupResponse { group_id: group.group_id.clone(), topics: Vec::new(), error_code })
        };
        let ruling = Ruling::<Self::Response>::itemized(&mut self.groups, |it| &mut it.groups, refuse);
        let groups = self.groups.iter_mut();
        let mut denied: BTreeMap<_, _> =
            groups.map(|it| (it.group_id.clone(), take_denied_topics(&mut it.topics, Ok(()), may))).collect();
        ruling.censored(move |response, may| {
            for group in response.groups.iter_mut().filter(|group| !group.error_code.is_error()) {
                complete(&mut group.topics, denied.remove(&group.group_id).flatten(), may);
            }
        })
    }
}

fn fetch_of_one_group(
    request: &mut OffsetFetchRequest,
    may: &Permissions<'_>,
) -> Ruling<offset_fetch::OffsetFetchResponse> {
    let group = may.check(Describe, Group, &request.group_id);
    let denied = take_denied_topics(&mut request.topics, group, may);
    if let Err(error_code) = group {
        let topics = denied.filter(|_| may.cx.version() < FIRST_WITH_GROUP_ERROR).unwrap_or_default();
        return Ruling::Refuse(offset_fetch::OffsetFetchResponse {
            error_code,
            topics,
            ..Default::default()
        });
    }
    Ruling::amend(|response: &mut offset_fetch::OffsetFetchResponse, may| {
        if !response.error_code.is_error() || may.cx.version() < FIRST_WITH_GROUP_ERROR {
            complete(&mut response.topics, denied, may);
        }
    })
}

/// `None` if the request is for all of the group's topics.
fn take_denied_topics(
    topics: &mut Option<Vec<offset_fetch::TopicRequest>>,
    group: Result<(), ErrorCode>,
    may: &Permissions<'_>,
) -> Option<Vec<offset_fetch::TopicResponse>> {
    Some(take_denied(topics.as_mut()?, |topic| {
        let id = (may.cx.version() >= FIRST_WITH_TOPIC_IDS).then_some(topic.topic_id);
        let error_code = group.and_then(|()| may.check_topic(Describe, &topic.name, id)).err()?;
        Some(refuse_topic(topic, error_code))
    }))
}

fn complete(
    topics: &mut Vec<offset_fetch::TopicResponse>,
    denied: Option<Vec<offset_fetch::TopicResponse>>,
    may: &Permissions<'_>,
) {
    match denied {
        Some(denied) => topics.extend(denied),
        None if may.cx.version() < FIRST_WITH_TOPIC_IDS => topics.retain(|topic| may.sees_topic(&topic.name)),
        None => {
            topics.retain(|topic| may.image.topic(topic.topic_id).is_some_and(|it| may.sees_topic(&it.name)))
        }
    }
}
