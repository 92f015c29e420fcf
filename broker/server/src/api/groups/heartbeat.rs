use klamm_coordinator::group::Command;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};

use crate::api::Context;

pub async fn handle(cx: &Context<'_>, request: HeartbeatRequest) -> HeartbeatResponse {
    let group = request.group_id.clone();
    let error_code = match cx.broker.groups.ask(&group, Command::Heartbeat(request)).await {
        // Clients take this one as fatal here, and every session starts afresh once loading ends.
        Ok(_) | Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS) => ErrorCode::NONE,
        Err(error) => error,
    };
    HeartbeatResponse { error_code, ..Default::default() }
}
