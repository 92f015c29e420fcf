//! DeleteTopics.

use std::time::Instant;

use klamm_protocol::messages::delete_topics::{self, DeleteTopicsRequest, DeleteTopicsResponse};
use klamm_protocol::{ErrorCode, TopicId};

use super::check_timeout;
use crate::decide::refusals::{once_each, unknown_topic};
use crate::{Command, Decider, Record, Refusal};

impl Command for DeleteTopicsRequest {
    type Reply = DeleteTopicsResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let by_name = self.topic_names.into_iter().map(|name| (Some(name), TopicId::ZERO));
        let by_either = self.topics.into_iter().map(|topic| (topic.name, topic.topic_id));
        let found: Vec<_> =
            by_name.chain(by_either).map(|(name, id)| decider.find_to_delete(name, id)).collect();
        let responses = once_each(&found, |(key, _)| key).map(|(((name, topic_id), found), unique)| {
            let outcome = check_timeout(self.timeout_ms).and(unique).and(found.clone());
            if outcome.is_ok() {
                tracing::info!(topic = name.as_deref(), id = %topic_id, "deleted a topic");
                decider.emit(Record::DeleteTopic(*topic_id));
            }
            let (error_code, error_message) = Refusal::fields(outcome);
            delete_topics::TopicResponse {
                name: name.clone(),
                topic_id: *topic_id,
                error_code,
                error_message,
            }
        });
        let responses = responses.collect();
        decider.log_ends.retain(|id, _| decider.image.topic(id.topic).is_some());
        decider.steps.try_again();
        DeleteTopicsResponse { responses, ..Default::default() }
    }
}

impl Decider {
    /// The topic's name and id, as far as they are known, and whether it may be deleted.
    fn find_to_delete(
        &self,
        name: Option<String>,
        id: TopicId,
    ) -> ((Option<String>, TopicId), Result<(), Refusal>) {
        let found = match (&name, id.known()) {
            _ if !self.policy.delete_topics => {
                Err(Refusal::new(ErrorCode::TOPIC_DELETION_DISABLED, "delete.topic.enable is false."))
            }
            (Some(name), None) => self.image.topic_named(name).ok_or_else(unknown_topic),
            (None, Some(id)) => self
                .image
                .topic(id)
                .ok_or_else(|| Refusal::new(ErrorCode::UNKNOWN_TOPIC_ID, "No topic has this id.")),
            _ => Err(Refusal::new(ErrorCode::INVALID_REQUEST, "Give either a topic's name or its id.")),
        };
        match found {
            Ok(topic) => ((Some(topic.name.to_string()), topic.id), Ok(())),
            Err(refusal) => ((name, id), Err(refusal)),
        }
    }
}
