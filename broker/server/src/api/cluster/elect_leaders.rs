use klamm_metadata::decide::MAX_PARTITIONS;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::elect_leaders::{
    ElectLeadersRequest, ElectLeadersResponse, PartitionResponse, TopicResponse,
};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: ElectLeadersRequest) -> ElectLeadersResponse {
    // Four bytes name a partition, and many more answer for it.
    let named: usize = request.topic_partitions.iter().flatten().map(|topic| topic.partitions.len()).sum();
    if named > MAX_PARTITIONS {
        return ElectLeadersResponse { error_code: ErrorCode::INVALID_REQUEST, ..Default::default() };
    }
    let response = forward(cx, &request, Some(request.timeout_ms)).await;
    response.unwrap_or_else(|refusal| refuse(request, refusal.code))
}

/// Answers for each partition too, since version 0 has no error code for the whole.
pub fn refuse(request: ElectLeadersRequest, error_code: ErrorCode) -> ElectLeadersResponse {
    let refuse = |partition_id| PartitionResponse { partition_id, error_code, error_message: None };
    let mut room = MAX_PARTITIONS;
    let results = request.topic_partitions.into_iter().flatten().map(|topic| {
        let partition_result: Vec<_> = topic.partitions.into_iter().take(room).map(refuse).collect();
        room -= partition_result.len();
        TopicResponse { topic: topic.topic, partition_result }
    });
    ElectLeadersResponse { error_code, replica_election_results: results.collect(), ..Default::default() }
}
