use klamm_metadata::Refusal;
use klamm_protocol::messages::create_acls::{CreateAclsRequest, CreateAclsResponse, CreationResponse};

use super::describe_acls::check_enforced;
use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: CreateAclsRequest) -> CreateAclsResponse {
    let response = async {
        check_enforced(cx)?;
        forward(cx, &request, None).await
    };
    response.await.unwrap_or_else(|refusal| refuse(request, refusal))
}

pub fn refuse(request: CreateAclsRequest, refusal: Refusal) -> CreateAclsResponse {
    let answer = CreationResponse { error_code: refusal.code, error_message: Some(refusal.reason) };
    CreateAclsResponse { results: vec![answer; request.creations.len()], ..Default::default() }
}
