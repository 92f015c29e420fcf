use klamm_coordinator::group::{Command, Reply};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_groups::{
    DescribeGroupsRequest, DescribeGroupsResponse, DescribedGroup,
};

use crate::api::Context;
use crate::groups::for_each_group;

const FIRST_WITH_GROUP_NOT_FOUND: i16 = 6;
/// Read, delete, describe, describe configs and alter configs: without an authorizer, all that a group has.
pub const GROUP_OPERATIONS: i32 = 1 << 3 | 1 << 6 | 1 << 8 | 1 << 10 | 1 << 11;

pub async fn handle(cx: &Context<'_>, request: DescribeGroupsRequest) -> DescribeGroupsResponse {
    let mut groups = for_each_group(request.groups, |group| group, |group| describe(cx, group)).await;
    if request.include_authorized_operations {
        let found = groups.iter_mut().filter(|group| !group.error_code.is_error());
        found.for_each(|group| group.authorized_operations = GROUP_OPERATIONS);
    }
    DescribeGroupsResponse { groups, ..Default::default() }
}

/// Tools print this message as it is. A huge id is cut, since the message has the same limit.
pub fn not_found(group: &str) -> String {
    format!("Group {} not found.", &group[..group.floor_char_boundary(1024)])
}

async fn describe(cx: &Context<'_>, group_id: String) -> DescribedGroup {
    match cx
        .broker
        .groups
        .ask(&group_id, Command::Describe(group_id.clone()))
        .await
        .and_then(Reply::described)
    {
        Ok(group) => group,
        Err(error_code @ ErrorCode::GROUP_ID_NOT_FOUND) => {
            let dead = DescribedGroup { group_id, group_state: "Dead".to_owned(), ..Default::default() };
            if cx.version() < FIRST_WITH_GROUP_NOT_FOUND {
                return dead;
            }
            DescribedGroup { error_code, error_message: Some(not_found(&dead.group_id)), ..dead }
        }
        Err(error_code) => DescribedGroup { group_id, error_code, ..Default::default() },
    }
}
