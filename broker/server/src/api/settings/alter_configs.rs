use klamm_protocol::messages::alter_configs::{AlterConfigsRequest, AlterConfigsResponse, ResourceResponse};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: AlterConfigsRequest) -> AlterConfigsResponse {
    forward(cx, &request, None).await.unwrap_or_else(|refusal| {
        let responses = request.resources.into_iter().map(|resource| ResourceResponse {
            error_code: refusal.code,
            error_message: Some(refusal.reason.clone()),
            resource_type: resource.resource_type,
            resource_name: resource.resource_name,
        });
        AlterConfigsResponse { responses: responses.collect(), ..Default::default() }
    })
}
