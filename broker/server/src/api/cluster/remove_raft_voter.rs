use klamm_protocol::messages::remove_raft_voter::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: RemoveRaftVoterRequest) -> RemoveRaftVoterResponse {
    forward(cx, &request, None).await.unwrap_or_else(|refusal| RemoveRaftVoterResponse {
        error_code: refusal.code,
        error_message: Some(refusal.reason),
        ..Default::default()
    })
}
