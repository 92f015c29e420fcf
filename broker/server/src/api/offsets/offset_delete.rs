use std::sync::Arc;

use klamm_coordinator::group::{Command, Reply};
use klamm_protocol::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteResponse, PartitionResponse, TopicResponse,
};

use crate::api::Context;

pub async fn handle(cx: &Context<'_>, request: OffsetDeleteRequest) -> OffsetDeleteResponse {
    let request = Arc::new(request);
    let command = Command::DeleteOffsets(Arc::clone(&request));
    let mut codes = match cx.broker.groups.ask(&request.group_id, command).await.and_then(Reply::each) {
        Ok(codes) => codes.into_iter(),
        Err(error_code) => return OffsetDeleteResponse { error_code, ..Default::default() },
    };
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut codes).map(|(partition, error_code)| {
            PartitionResponse { partition_index: partition.partition_index, error_code }
        });
        TopicResponse { name: topic.name.clone(), partitions: partitions.collect() }
    });
    OffsetDeleteResponse { topics: topics.collect(), ..Default::default() }
}
