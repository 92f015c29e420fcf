use klamm_metadata::decide::MAX_PARTITIONS;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::elect_leaders::{
    ElectLeadersRequest, ElectLeadersResponse, PartitionResponse, TopicResponse,
};

use super::Context;
use super::forward::forward;

pub async fn handle(cx: &Context<'_>, request: ElectLeadersRequest) -> ElectLeadersResponse {
    // Four bytes name a partition, and many more answer for it.
    let named: usize = request.topic_partitions.iter().flatten().map(|topic| topic.partitions.len()).sum();
    if named > MAX_PARTITIONS {
        return ElectLeadersResponse { error_code: ErrorCode::INVALID_REQUEST, ..Default::default() };
    }
    forward(cx, &request, Some(request.timeout_ms)).await.unwrap_or_else(|refusal| {
        let error_code = refusal.code;
        let refuse = |partition_id| PartitionResponse { partition_id, error_code, error_message: None };
        let results = request.topic_partitions.into_iter().flatten().map(|topic| TopicResponse {
            topic: topic.topic,
            partition_result: topic.partitions.into_iter().map(refuse).collect(),
        });
        ElectLeadersResponse { error_code, replica_election_results: results.collect(), ..Default::default() }
    })
}
