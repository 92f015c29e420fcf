use std::sync::Arc;

use klamm_coordinator::group::{Command, Reply};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::list_groups::{ListGroupsRequest, ListGroupsResponse};

use crate::api::Context;

pub async fn handle(cx: &Context<'_>, request: ListGroupsRequest) -> ListGroupsResponse {
    let (shards, request) = (&cx.broker.groups.shards, Arc::new(request));
    let mut groups = Vec::new();
    for partition in shards.partitions() {
        match shards.ask_at(partition, Command::List(Arc::clone(&request))).await.and_then(Reply::listed) {
            Ok(listed) => groups.extend(listed),
            Err(error) => {
                // A list with a hole would pass for whole. Clients ask again on these two errors only.
                let loading = error == ErrorCode::COORDINATOR_LOAD_IN_PROGRESS;
                let error_code = if loading { error } else { ErrorCode::COORDINATOR_NOT_AVAILABLE };
                return ListGroupsResponse { error_code, ..Default::default() };
            }
        }
    }
    ListGroupsResponse { groups, ..Default::default() }
}
