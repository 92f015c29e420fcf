use std::sync::Arc;

use klamm_coordinator::group::{Command, Reply};
use klamm_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitResponse, PartitionResponse, TopicResponse,
};

use crate::api::Context;

pub async fn handle(cx: &Context<'_>, request: OffsetCommitRequest) -> OffsetCommitResponse {
    let request = Arc::new(request);
    let command = Command::Commit { request: Arc::clone(&request), version: cx.version() };
    let mut codes = match cx.broker.groups.ask(&request.group_id, command).await.and_then(Reply::each) {
        Ok(codes) => codes,
        Err(error) => vec![error; request.topics.iter().map(|topic| topic.partitions.len()).sum()],
    }
    .into_iter();
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut codes).map(|(partition, error_code)| {
            PartitionResponse { partition_index: partition.partition_index, error_code }
        });
        TopicResponse { name: topic.name.clone(), topic_id: topic.topic_id, partitions: partitions.collect() }
    });
    OffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}
