use klamm_protocol::messages::unregister_broker::{UnregisterBrokerRequest, UnregisterBrokerResponse};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: UnregisterBrokerRequest) -> UnregisterBrokerResponse {
    forward(cx, &request, None).await.unwrap_or_else(|refusal| UnregisterBrokerResponse {
        error_code: refusal.code,
        error_message: Some(refusal.reason),
        ..Default::default()
    })
}
