use klamm_coordinator::group::{Command, Reply};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

use crate::api::Context;

const FIRST_WITH_PROTOCOL: i16 = 5;

pub async fn handle(cx: &Context<'_>, request: SyncGroupRequest) -> SyncGroupResponse {
    let refuse = |error_code| SyncGroupResponse { error_code, ..Default::default() };
    if cx.version() >= FIRST_WITH_PROTOCOL
        && (request.protocol_type.is_none() || request.protocol_name.is_none())
    {
        return refuse(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
    }
    let group = request.group_id.clone();
    match cx.broker.groups.ask(&group, Command::Sync(request)).await.and_then(Reply::synced) {
        Ok(response) => response,
        // Clients do not expect this one here. The join that they go back to is told to wait.
        Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS) => refuse(ErrorCode::REBALANCE_IN_PROGRESS),
        Err(error) => refuse(error),
    }
}
