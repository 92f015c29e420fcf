use klamm_metadata::Refusal;
use klamm_protocol::messages::delete_acls::{DeleteAclsRequest, DeleteAclsResponse, FilterResponse};

use super::describe_acls::check_enforced;
use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: DeleteAclsRequest) -> DeleteAclsResponse {
    let response = async {
        check_enforced(cx)?;
        forward(cx, &request, None).await
    };
    response.await.unwrap_or_else(|refusal| refuse(request, refusal))
}

pub fn refuse(request: DeleteAclsRequest, refusal: Refusal) -> DeleteAclsResponse {
    let (error_code, error_message) = (refusal.code, Some(refusal.reason));
    let answer = FilterResponse { error_code, error_message, matching_acls: Vec::new() };
    DeleteAclsResponse { filter_results: vec![answer; request.filters.len()], ..Default::default() }
}
