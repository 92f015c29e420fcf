use klamm_protocol::messages::describe_quorum::{DescribeQuorumRequest, DescribeQuorumResponse};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: DescribeQuorumRequest) -> DescribeQuorumResponse {
    forward(cx, &request, None).await.unwrap_or_else(|refusal| DescribeQuorumResponse {
        error_code: refusal.code,
        error_message: Some(refusal.reason),
        ..Default::default()
    })
}
