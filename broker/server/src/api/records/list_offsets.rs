use std::collections::BTreeMap;

use klamm_protocol::messages::list_offsets::{
    ListOffsetsRequest, ListOffsetsResponse, PartitionRequest, PartitionResponse, TopicResponse,
};
use klamm_protocol::{ErrorCode, Timestamp};

use crate::api::Context;
use crate::partition::{Isolation, Lookup};

const FIRST_VERSION_WITH_OFFSET_NOT_AVAILABLE: i16 = 5;

pub async fn handle(cx: &Context<'_>, request: ListOffsetsRequest) -> ListOffsetsResponse {
    let mut mentions = BTreeMap::<_, usize>::new();
    for topic in &request.topics {
        for partition in &topic.partitions {
            *mentions.entry((&topic.name, partition.partition_index)).or_default() += 1;
        }
    }
    let mut topics = Vec::new();
    for topic in &request.topics {
        let mut partitions = Vec::new();
        for asked in &topic.partitions {
            let blank = PartitionResponse { partition_index: asked.partition_index, ..Default::default() };
            let answer = match mentions[&(&topic.name, asked.partition_index)] {
                1 => look_up(cx, &topic.name, asked, Isolation::of_level(request.isolation_level)).await,
                _ => Err(ErrorCode::INVALID_REQUEST),
            };
            partitions.push(match answer {
                Ok(Some(found)) => PartitionResponse {
                    offset: found.offset,
                    timestamp: found.timestamp,
                    leader_epoch: found.epoch,
                    ..blank
                },
                Ok(None) => blank,
                Err(ErrorCode::OFFSET_NOT_AVAILABLE)
                    if cx.version() < FIRST_VERSION_WITH_OFFSET_NOT_AVAILABLE =>
                {
                    PartitionResponse { error_code: ErrorCode::LEADER_NOT_AVAILABLE, ..blank }
                }
                Err(error_code) => PartitionResponse { error_code, ..blank },
            });
        }
        topics.push(TopicResponse { name: topic.name.clone(), partitions });
    }
    ListOffsetsResponse { topics, ..Default::default() }
}

async fn look_up(
    cx: &Context<'_>,
    topic: &str,
    asked: &PartitionRequest,
    isolation: Isolation,
) -> Result<Option<klamm_log::Found>, ErrorCode> {
    let lookup = lookup_for(asked.timestamp, cx.version()).ok_or(ErrorCode::UNSUPPORTED_VERSION)?;
    cx.broker
        .partition_named(topic, asked.partition_index)?
        .look_up(lookup, isolation, asked.current_leader_epoch)
        .await
}

/// Negative timestamps are questions of their own, each allowed from some version on.
fn lookup_for(timestamp: Timestamp, version: i16) -> Option<Lookup> {
    match (timestamp.0, version) {
        (0.., _) => Some(Lookup::AtOrAfter(timestamp)),
        (-1, _) => Some(Lookup::Latest),
        (-2, _) | (-4, 8..) => Some(Lookup::Earliest),
        (-3, 7..) => Some(Lookup::Newest),
        (-5, 9..) | (-6, 11..) => Some(Lookup::Tiered),
        _ => None,
    }
}
