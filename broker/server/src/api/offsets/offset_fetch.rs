use std::sync::Arc;

use klamm_coordinator::group::{Command, Reply};
use klamm_protocol::messages::offset_fetch::{
    GroupRequest, GroupResponse, OffsetFetchRequest, OffsetFetchResponse, PartitionResponse, TopicRequest,
    TopicResponse,
};
use klamm_protocol::{ErrorCode, Offset};

use crate::api::Context;
use crate::groups::for_each_group;

pub const FIRST_WITH_GROUP_ERROR: i16 = 2;
pub const FIRST_WITH_MANY_GROUPS: i16 = 8;

pub async fn handle(cx: &Context<'_>, request: OffsetFetchRequest) -> OffsetFetchResponse {
    if cx.version() >= FIRST_WITH_MANY_GROUPS {
        let answer = |group| fetch(cx, group, request.require_stable);
        let groups = for_each_group(request.groups, |group| &group.group_id, answer).await;
        return OffsetFetchResponse { groups, ..Default::default() };
    }
    let group = GroupRequest { group_id: request.group_id, topics: request.topics, ..Default::default() };
    let GroupResponse { topics, error_code, .. } = fetch(cx, group, request.require_stable).await;
    OffsetFetchResponse { topics, error_code, ..Default::default() }
}

async fn fetch(cx: &Context<'_>, request: GroupRequest, require_stable: bool) -> GroupResponse {
    let (group_id, request) = (request.group_id.clone(), Arc::new(request));
    let command =
        Command::FetchOffsets { request: Arc::clone(&request), version: cx.version(), require_stable };
    let error_code = match cx.broker.groups.ask(&group_id, command).await.and_then(Reply::offsets) {
        Ok(topics) => return GroupResponse { group_id, topics, error_code: ErrorCode::NONE },
        // Older Java clients give up on the first, and retry on the second.
        Err(ErrorCode::COORDINATOR_NOT_AVAILABLE) => ErrorCode::NOT_COORDINATOR,
        Err(error) => error,
    };
    let refused = request.topics.iter().flatten().map(|topic| refuse_topic(topic, error_code));
    let topics = if cx.version() < FIRST_WITH_GROUP_ERROR { refused.collect() } else { Vec::new() };
    GroupResponse { group_id, topics, error_code }
}

/// Without an error on each partition, a client would think that it has no offset, and reset its position.
pub fn refuse_topic(topic: &TopicRequest, error_code: ErrorCode) -> TopicResponse {
    let partitions = topic.partition_indexes.iter().map(|&partition_index| PartitionResponse {
        partition_index,
        committed_offset: Offset::NONE,
        metadata: Some(String::new()),
        error_code,
        ..Default::default()
    });
    TopicResponse { name: topic.name.clone(), topic_id: topic.topic_id, partitions: partitions.collect() }
}
