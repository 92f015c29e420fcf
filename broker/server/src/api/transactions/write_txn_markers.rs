use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::messages::write_txn_markers::{
    MarkerRequest, MarkerResponse, PartitionResponse, TopicResponse, WriteTxnMarkersRequest,
    WriteTxnMarkersResponse,
};
use klamm_protocol::record::{Marker, Outcome};
use klamm_protocol::{ErrorCode, LeaderEpoch, OFFSETS_TOPIC, PartitionIndex, TRANSACTIONS_TOPIC};
use tokio::time::{Instant, timeout_at};

use crate::api::Context;
use crate::broker::Broker;
use crate::partition::{Commit, Ending};

/// One partition whose replicas lag holds up the answers for all, and the sender tries again anyway.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_TRANSACTION_VERSION_THAT_RAISES_EPOCHS: i8 = 2;

pub async fn handle(cx: &Context<'_>, request: WriteTxnMarkersRequest) -> WriteTxnMarkersResponse {
    write(cx.broker, request).await
}

/// Appends every marker first, so that the followers work while the reply waits.
pub async fn write(broker: &Arc<Broker>, request: WriteTxnMarkersRequest) -> WriteTxnMarkersResponse {
    let mut commits = Vec::new();
    for asked in &request.markers {
        for topic in &asked.topics {
            let epochs = topic.leader_epochs.iter().chain(std::iter::repeat(&LeaderEpoch::NONE));
            for (index, epoch) in topic.partition_indexes.iter().zip(epochs) {
                commits.push(append(broker, &topic.name, *index, *epoch, asked).await);
            }
        }
    }
    let deadline = Instant::from_std(broker.host.clock.now() + COMMIT_TIMEOUT);
    let mut codes = Vec::with_capacity(commits.len());
    for commit in commits {
        let committed = timeout_at(deadline, async { commit?.await }).await;
        codes.push(committed.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT)).err().unwrap_or_default());
    }
    let mut codes = codes.into_iter();
    let markers = request.markers.into_iter().map(|asked| {
        let topics = asked.topics.into_iter().map(|topic| {
            let partitions = topic.partition_indexes.into_iter().zip(&mut codes);
            let partitions = partitions
                .map(|(partition_index, error_code)| PartitionResponse { partition_index, error_code });
            TopicResponse { name: topic.name, partitions: partitions.collect() }
        });
        MarkerResponse { producer_id: asked.producer_id, topics: topics.collect() }
    });
    WriteTxnMarkersResponse { markers: markers.collect() }
}

async fn append(
    broker: &Broker,
    topic: &str,
    index: PartitionIndex,
    epoch: LeaderEpoch,
    asked: &MarkerRequest,
) -> Result<Commit, ErrorCode> {
    let partition = broker.partition_named(topic, index)?;
    let marker = Marker {
        producer_id: asked.producer_id.known().ok_or(ErrorCode::INVALID_REQUEST)?,
        producer_epoch: asked.producer_epoch.known().ok_or(ErrorCode::INVALID_PRODUCER_EPOCH)?,
        outcome: if asked.transaction_result { Outcome::Commit } else { Outcome::Abort },
        coordinator_epoch: asked.coordinator_epoch,
    };
    let raises_epoch = asked.transaction_version >= FIRST_TRANSACTION_VERSION_THAT_RAISES_EPOCHS;
    let ending = Ending { marker, raises_epoch, decision: asked.decision.known() };
    match topic {
        OFFSETS_TOPIC => {
            // The shard appends under its own leadership, which must be the one that is meant.
            partition.commit_of_log_end(epoch)?;
            broker.groups.shards.end_transaction(index, ending).await
        }
        TRANSACTIONS_TOPIC => Err(ErrorCode::INVALID_TOPIC_EXCEPTION),
        _ => Ok(partition.append_marker(ending, epoch).await?.commit),
    }
}

pub fn refused_marker(marker: MarkerRequest) -> MarkerResponse {
    let refuse = |partition_index| PartitionResponse {
        partition_index,
        error_code: ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
    };
    let topics = marker.topics.into_iter().map(|topic| TopicResponse {
        name: topic.name,
        partitions: topic.partition_indexes.into_iter().map(refuse).collect(),
    });
    MarkerResponse { producer_id: marker.producer_id, topics: topics.collect() }
}
