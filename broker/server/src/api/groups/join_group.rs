use klamm_coordinator::group::{Client, Command, Reply};
use klamm_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};

use crate::api::Context;

pub fn member_client(cx: &Context<'_>) -> Client {
    Client {
        id: cx.header.client_id.clone().unwrap_or_default(),
        host: format!("/{}", cx.client.address.ip().to_canonical()),
    }
}

pub async fn handle(cx: &Context<'_>, request: JoinGroupRequest) -> JoinGroupResponse {
    let (group, member_id) = (request.group_id.clone(), request.member_id.clone());
    let command = Command::Join { request, version: cx.version(), client: member_client(cx) };
    let joined = cx.broker.groups.ask(&group, command).await.and_then(Reply::joined);
    joined.unwrap_or_else(|error_code| JoinGroupResponse { error_code, member_id, ..Default::default() })
}
