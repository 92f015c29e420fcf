use klamm_coordinator::group::{Command, Reply};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::consumer_group_describe::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DescribedGroup,
};

use super::describe_groups::{GROUP_OPERATIONS, not_found};
use crate::api::Context;
use crate::groups::for_each_group;

pub async fn handle(
    cx: &Context<'_>,
    request: ConsumerGroupDescribeRequest,
) -> ConsumerGroupDescribeResponse {
    let mut groups = for_each_group(request.group_ids, |group| group, |group| describe(cx, group)).await;
    if request.include_authorized_operations {
        let found = groups.iter_mut().filter(|group| !group.error_code.is_error());
        found.for_each(|group| group.authorized_operations = GROUP_OPERATIONS);
    }
    ConsumerGroupDescribeResponse { groups, ..Default::default() }
}

/// A classic group counts as not found, upon which clients ask DescribeGroups.
async fn describe(cx: &Context<'_>, group_id: String) -> DescribedGroup {
    let answer = cx.broker.groups.ask(&group_id, Command::DescribeConsumer(group_id.clone())).await;
    answer.and_then(Reply::consumer_described).unwrap_or_else(|error_code| {
        let error_message = (error_code == ErrorCode::GROUP_ID_NOT_FOUND).then(|| not_found(&group_id));
        DescribedGroup { group_id, error_code, error_message, ..Default::default() }
    })
}
