use klamm_protocol::messages::add_raft_voter::{AddRaftVoterRequest, AddRaftVoterResponse};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: AddRaftVoterRequest) -> AddRaftVoterResponse {
    forward(cx, &request, Some(request.timeout_ms)).await.unwrap_or_else(|refusal| AddRaftVoterResponse {
        error_code: refusal.code,
        error_message: Some(refusal.reason),
        ..Default::default()
    })
}
