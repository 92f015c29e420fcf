use std::collections::BTreeSet;

use klamm_metadata::Refusal;
use klamm_protocol::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse, UserResponse,
};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(
    cx: &Context<'_>,
    request: AlterUserScramCredentialsRequest,
) -> AlterUserScramCredentialsResponse {
    forward(cx, &request, None).await.unwrap_or_else(|refusal| refuse(request, refusal))
}

pub fn refuse(
    request: AlterUserScramCredentialsRequest,
    refusal: Refusal,
) -> AlterUserScramCredentialsResponse {
    let deleted = request.deletions.into_iter().map(|it| it.name);
    let users: BTreeSet<_> = deleted.chain(request.upsertions.into_iter().map(|it| it.name)).collect();
    let results = users.into_iter().map(|user| UserResponse {
        user,
        error_code: refusal.code,
        error_message: Some(refusal.reason.clone()),
    });
    AlterUserScramCredentialsResponse { results: results.collect(), ..Default::default() }
}
