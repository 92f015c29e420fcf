use klamm_protocol::messages::list_partition_reassignments::{
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(
    cx: &Context<'_>,
    request: ListPartitionReassignmentsRequest,
) -> ListPartitionReassignmentsResponse {
    let response = forward(cx, &request, Some(request.timeout_ms)).await;
    response.unwrap_or_else(|refusal| ListPartitionReassignmentsResponse {
        error_code: refusal.code,
        error_message: Some(refusal.reason),
        ..Default::default()
    })
}
