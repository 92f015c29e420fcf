use std::sync::Arc;

use klamm_coordinator::group::Command;
use klamm_protocol::messages::txn_offset_commit::{
    PartitionResponse, TopicResponse, TxnOffsetCommitRequest, TxnOffsetCommitResponse,
};
use klamm_protocol::{ErrorCode, OFFSETS_TOPIC};

use crate::api::Context;
use crate::api::permits::{self, Claim};
use crate::shards::Transaction;

const FIRST_VERSION_WITH_ABORTABLE: i16 = 4;
const FIRST_VERSION_THAT_ADDS_ITS_PARTITION: i16 = 5;

pub async fn handle(cx: &Context<'_>, request: TxnOffsetCommitRequest) -> TxnOffsetCommitResponse {
    let request = Arc::new(request);
    let count = request.topics.iter().map(|topic| topic.partitions.len()).sum();
    let mut codes = commit(cx, &request).await.unwrap_or_else(|error| vec![error; count]).into_iter();
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut codes).map(|(partition, error_code)| {
            PartitionResponse { partition_index: partition.partition_index, error_code }
        });
        TopicResponse { name: topic.name.clone(), topic_id: topic.topic_id, partitions: partitions.collect() }
    });
    TxnOffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}

async fn commit(
    cx: &Context<'_>,
    request: &Arc<TxnOffsetCommitRequest>,
) -> Result<Vec<ErrorCode>, ErrorCode> {
    let (shards, version) = (&cx.broker.groups.shards, cx.version());
    let (producer_id, producer_epoch) = (request.producer_id, request.producer_epoch);
    let index = shards.partition_of(&request.group_id)?;
    let partition =
        cx.broker.partition_named(OFFSETS_TOPIC, index).map_err(|_| ErrorCode::NOT_COORDINATOR)?;
    let claim = Claim {
        transactional_id: &request.transactional_id,
        producer_id,
        producer_epoch,
        adds_partitions: version >= FIRST_VERSION_THAT_ADDS_ITS_PARTITION,
        knows_abortable: version >= FIRST_VERSION_WITH_ABORTABLE,
    };
    let committed = async {
        let permit = permits::obtain(cx.broker, claim, &[(&partition, 0)]).await.remove(0)?;
        let command = Command::CommitInTransaction { request: Arc::clone(request), version };
        shards
            .ask_within(index, command, Some(Transaction { producer_id, producer_epoch, permit }))
            .await?
            .each()
    };
    committed.await.map_err(|error| match error {
        ErrorCode::NOT_LEADER_OR_FOLLOWER => ErrorCode::NOT_COORDINATOR,
        ErrorCode::NOT_ENOUGH_REPLICAS => ErrorCode::COORDINATOR_NOT_AVAILABLE,
        ErrorCode::MESSAGE_TOO_LARGE => ErrorCode::INVALID_COMMIT_OFFSET_SIZE,
        error => error,
    })
}
