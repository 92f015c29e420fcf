use klamm_protocol::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse,
};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(
    cx: &Context<'_>,
    request: AlterPartitionReassignmentsRequest,
) -> AlterPartitionReassignmentsResponse {
    let response = forward(cx, &request, Some(request.timeout_ms)).await;
    response.unwrap_or_else(|refusal| AlterPartitionReassignmentsResponse {
        allow_replication_factor_change: request.allow_replication_factor_change,
        error_code: refusal.code,
        error_message: Some(refusal.reason),
        ..Default::default()
    })
}
