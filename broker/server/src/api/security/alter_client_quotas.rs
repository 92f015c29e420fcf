use klamm_metadata::Refusal;
use klamm_protocol::messages::alter_client_quotas::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, EntryResponse,
};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: AlterClientQuotasRequest) -> AlterClientQuotasResponse {
    forward(cx, &request, None).await.unwrap_or_else(|refusal| refuse(request, refusal))
}

pub fn refuse(request: AlterClientQuotasRequest, refusal: Refusal) -> AlterClientQuotasResponse {
    let entries = request.entries.into_iter().map(|entry| EntryResponse {
        error_code: refusal.code,
        error_message: Some(refusal.reason.clone()),
        entity: entry.entity,
    });
    AlterClientQuotasResponse { entries: entries.collect(), ..Default::default() }
}
