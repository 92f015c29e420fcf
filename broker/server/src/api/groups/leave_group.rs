use std::sync::Arc;

use klamm_coordinator::group::{Command, Reply};
use klamm_protocol::messages::leave_group::{
    LeaveGroupRequest, LeaveGroupResponse, MemberRequest, MemberResponse,
};

use crate::api::Context;

const FIRST_WITH_MANY_MEMBERS: i16 = 3;

pub async fn handle(cx: &Context<'_>, mut request: LeaveGroupRequest) -> LeaveGroupResponse {
    let single = cx.version() < FIRST_WITH_MANY_MEMBERS;
    if single {
        request.members = vec![MemberRequest { member_id: request.member_id.clone(), ..Default::default() }];
    }
    let request = Arc::new(request);
    let left = cx.broker.groups.ask(&request.group_id, Command::Leave(Arc::clone(&request))).await;
    match left.and_then(Reply::each) {
        Err(error_code) => LeaveGroupResponse { error_code, ..Default::default() },
        Ok(mut codes) if single => {
            LeaveGroupResponse { error_code: codes.pop().unwrap_or_default(), ..Default::default() }
        }
        Ok(codes) => {
            let members = request.members.iter().zip(codes).map(|(member, error_code)| MemberResponse {
                member_id: member.member_id.clone(),
                group_instance_id: member.group_instance_id.clone(),
                error_code,
            });
            LeaveGroupResponse { members: members.collect(), ..Default::default() }
        }
    }
}
