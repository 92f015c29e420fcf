use klamm_protocol::messages::delete_topics::{
    DeleteTopicsRequest, DeleteTopicsResponse, TopicRequest, TopicResponse,
};

use super::Context;
use super::forward::forward;

pub async fn handle(cx: &Context<'_>, request: DeleteTopicsRequest) -> DeleteTopicsResponse {
    forward(cx, &request, Some(request.timeout_ms)).await.unwrap_or_else(|refusal| {
        let named = request
            .topic_names
            .into_iter()
            .map(|name| TopicRequest { name: Some(name), ..Default::default() });
        let responses = named.chain(request.topics).map(|topic| TopicResponse {
            name: topic.name,
            topic_id: topic.topic_id,
            error_code: refusal.code,
            error_message: Some(refusal.reason.clone()),
        });
        DeleteTopicsResponse { responses: responses.collect(), ..Default::default() }
    })
}
