use klamm_protocol::ErrorCode;
use klamm_protocol::messages::delete_topics::{
    DeleteTopicsRequest, DeleteTopicsResponse, TopicRequest, TopicResponse,
};

use crate::api::Context;
use crate::api::forward::forward;

pub async fn handle(cx: &Context<'_>, request: DeleteTopicsRequest) -> DeleteTopicsResponse {
    let before = cx.broker.image();
    let mut response = forward(cx, &request, Some(request.timeout_ms)).await.unwrap_or_else(|refusal| {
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
    });
    // A request that was sent again across a controller failover may have found its own work done.
    let after = cx.broker.image();
    let unknown = [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, ErrorCode::UNKNOWN_TOPIC_ID];
    for answer in response.responses.iter_mut().filter(|answer| unknown.contains(&answer.error_code)) {
        let topic =
            answer.name.as_ref().map_or(before.topic(answer.topic_id), |name| before.topic_named(name));
        if let Some(topic) = topic.filter(|topic| after.was_deleted(topic.id)) {
            *answer = TopicResponse {
                name: Some(topic.name.to_string()),
                topic_id: topic.id,
                ..Default::default()
            };
        }
    }
    response
}
