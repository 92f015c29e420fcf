use klamm_protocol::messages::create_topics::{CreateTopicsRequest, CreateTopicsResponse, TopicResponse};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: CreateTopicsRequest) -> CreateTopicsResponse {
    forward(cx, &request, Some(request.timeout_ms)).await.unwrap_or_else(|refusal| {
        let topics = request.topics.into_iter().map(|topic| TopicResponse {
            name: topic.name,
            error_code: refusal.code,
            error_message: Some(refusal.reason.clone()),
            configs: Some(Vec::new()),
            ..Default::default()
        });
        CreateTopicsResponse { topics: topics.collect(), ..Default::default() }
    })
}
