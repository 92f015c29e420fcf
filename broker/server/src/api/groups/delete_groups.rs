use klamm_coordinator::group::Command;
use klamm_protocol::messages::delete_groups::{DeleteGroupsRequest, DeleteGroupsResponse, GroupResponse};

use crate::api::Context;
use crate::groups::for_each_group;

pub async fn handle(cx: &Context<'_>, request: DeleteGroupsRequest) -> DeleteGroupsResponse {
    let results = for_each_group(request.groups_names, |group| group, |group| delete(cx, group)).await;
    DeleteGroupsResponse { results, ..Default::default() }
}

async fn delete(cx: &Context<'_>, group_id: String) -> GroupResponse {
    let deleted = cx.broker.groups.ask(&group_id, Command::Delete(group_id.clone())).await;
    GroupResponse { group_id, error_code: deleted.err().unwrap_or_default(), error_message: None }
}
