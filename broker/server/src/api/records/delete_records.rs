use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::messages::delete_records::{
    DeleteRecordsRequest, DeleteRecordsResponse, PartitionRequest, PartitionResponse, TopicResponse,
};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, is_internal_topic};
use tokio::time::{Instant, timeout_at};

use crate::api::Context;
use crate::partition::Partition;

type Deletion = Result<(Arc<Partition>, LeaderEpoch, Offset), ErrorCode>;

/// Deletes on every partition first, so that the followers work while the reply waits.
pub async fn handle(cx: &Context<'_>, request: DeleteRecordsRequest) -> DeleteRecordsResponse {
    let patience = Duration::from_millis(u64::try_from(request.timeout_ms).unwrap_or(0));
    let deadline = Instant::from_std(cx.broker.host.clock.now() + patience);
    let mut deletions = Vec::new();
    for topic in &request.topics {
        for asked in &topic.partitions {
            deletions.push(delete(cx, &topic.name, asked).await);
        }
    }
    let (mut deletions, mut topics) = (deletions.into_iter(), Vec::new());
    for topic in request.topics {
        let mut partitions = Vec::new();
        for (asked, deletion) in topic.partitions.iter().zip(&mut deletions) {
            let (low_watermark, error_code) = await_followers(deletion, deadline).await;
            partitions.push(PartitionResponse {
                partition_index: asked.partition_index,
                low_watermark,
                error_code,
            });
        }
        topics.push(TopicResponse { name: topic.name, partitions });
    }
    DeleteRecordsResponse { topics, ..Default::default() }
}

async fn delete(cx: &Context<'_>, topic: &str, asked: &PartitionRequest) -> Deletion {
    if is_internal_topic(topic) && cx.broker.image().topic_named(topic).is_some() {
        return Err(ErrorCode::INVALID_TOPIC_EXCEPTION);
    }
    let partition = cx.broker.partition_named(topic, asked.partition_index)?;
    let (epoch, start) = partition.delete_records(asked.offset).await?;
    Ok((partition, epoch, start))
}

async fn await_followers(deletion: Deletion, deadline: Instant) -> (Offset, ErrorCode) {
    let reached = async {
        let (partition, epoch, start) = deletion?;
        partition.low_watermark_at(start, epoch).await
    };
    match timeout_at(deadline, reached).await.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT)) {
        Ok(low_watermark) => (low_watermark, ErrorCode::NONE),
        Err(code) => (Offset::NONE, code),
    }
}
