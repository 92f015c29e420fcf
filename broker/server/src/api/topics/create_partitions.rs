use klamm_protocol::messages::create_partitions::{
    CreatePartitionsRequest, CreatePartitionsResponse, TopicResponse,
};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: CreatePartitionsRequest) -> CreatePartitionsResponse {
    forward(cx, &request, Some(request.timeout_ms)).await.unwrap_or_else(|refusal| {
        let results = request.topics.into_iter().map(|topic| TopicResponse {
            name: topic.name,
            error_code: refusal.code,
            error_message: Some(refusal.reason.clone()),
        });
        CreatePartitionsResponse { results: results.collect(), ..Default::default() }
    })
}
