use klamm_protocol::messages::offset_for_leader_epoch::{
    OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse, PartitionRequest, PartitionResponse,
    TopicResponse,
};

use crate::api::Context;

pub async fn handle(cx: &Context<'_>, request: OffsetForLeaderEpochRequest) -> OffsetForLeaderEpochResponse {
    let topics = request.topics.into_iter().map(|topic| TopicResponse {
        partitions: topic.partitions.iter().map(|asked| end_of_epoch(cx, &topic.topic, asked)).collect(),
        topic: topic.topic,
    });
    OffsetForLeaderEpochResponse { topics: topics.collect(), ..Default::default() }
}

fn end_of_epoch(cx: &Context<'_>, topic: &str, asked: &PartitionRequest) -> PartitionResponse {
    let blank = PartitionResponse { partition: asked.partition, ..Default::default() };
    let partition = cx.broker.partition_named(topic, asked.partition);
    match partition
        .and_then(|partition| partition.end_of_epoch(asked.leader_epoch, asked.current_leader_epoch))
    {
        Ok(Some(found)) => PartitionResponse { leader_epoch: found.epoch, end_offset: found.end, ..blank },
        Ok(None) => blank,
        Err(error_code) => PartitionResponse { error_code, ..blank },
    }
}
