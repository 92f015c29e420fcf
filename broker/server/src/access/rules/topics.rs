//! Finding, making and deleting topics. To a client that may not describe a topic, it looks the same whether
//! the topic exists or not.

use std::collections::BTreeSet;

use klamm_protocol::messages::create_partitions::{self, CreatePartitionsRequest, CreatePartitionsResponse};
use klamm_protocol::messages::create_topics::{self, CreateTopicsRequest, CreateTopicsResponse};
use klamm_protocol::messages::delete_topics::{self, DeleteTopicsRequest, DeleteTopicsResponse};
use klamm_protocol::messages::describe_topic_partitions::{
    self, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse,
};
use klamm_protocol::messages::metadata::{self, MetadataRequest, MetadataResponse};
use klamm_protocol::{ErrorCode, TopicId};
use klamm_security::Operation::{Alter, Create, Delete, Describe, DescribeConfigs};
use klamm_security::ResourceKind::Topic;

use super::cluster::narrow_cluster_operations;
use super::{Guarded, Permissions, Ruling, denial_message, take_denied};
use crate::auto_create;

fn check_create(may: &Permissions<'_>, name: &str) -> Result<(), ErrorCode> {
    if may.allows_on_cluster(Create) { Ok(()) } else { may.check(Create, Topic, name) }
}

impl Guarded for MetadataRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<MetadataResponse> {
        let wants_all = self.topics.as_ref().is_none_or(|topics| topics.is_empty());
        let by_id = self.topics.iter().flatten().any(|topic| topic.topic_id.known().is_some());
        // Only the response tells which topics are missing, so they are created from here.
        let creates =
            std::mem::take(&mut self.allow_auto_topic_creation) && may.cx.broker.settings.topics.auto_create;
        Ruling::amend(move |response: &mut MetadataResponse, may| {
            if response.error_code.is_error() {
                return;
            }
            if wants_all {
                response.topics.retain(|topic| topic.name.as_ref().is_some_and(|name| may.sees_topic(name)));
            }
            response.topics.iter_mut().for_each(|topic| censor_metadata(topic, by_id, creates, may));
            narrow_cluster_operations(&mut response.cluster_authorized_operations, may);
            let missing =
                response.topics.iter().filter(|it| it.error_code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
            if creates {
                auto_create::request(may.cx.broker, missing.filter_map(|topic| topic.name.as_deref()));
            }
        })
    }
}

fn censor_metadata(topic: &mut metadata::TopicResponse, by_id: bool, creates: bool, may: &Permissions<'_>) {
    let Some(name) = &topic.name else { return };
    if let Err(error_code) = may.check(Describe, Topic, name) {
        let (name, topic_id) =
            if by_id { (None, topic.topic_id) } else { (topic.name.take(), TopicId::ZERO) };
        *topic = metadata::TopicResponse { error_code, name, topic_id, ..Default::default() };
    } else if creates
        && topic.error_code.is_error()
        && let Err(error_code) = check_create(may, name)
    {
        (topic.error_code, topic.topic_authorized_operations) = (error_code, i32::MIN);
    } else {
        may.narrow(&mut topic.topic_authorized_operations, Topic, name);
    }
}

impl Guarded for DescribeTopicPartitionsRequest {
    /// The handler is given the visible topics by name, so that no page and no cursor shows another.
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<DescribeTopicPartitionsResponse> {
        use describe_topic_partitions::{TopicRequest, TopicResponse};
        let named: BTreeSet<_> = self.topics.iter().map(|topic| topic.name.clone()).collect();
        let is_invalid = self.cursor.as_ref().is_some_and(|cursor| {
            cursor.partition_index.0 < 0 || !(named.is_empty() || named.contains(&cursor.topic_name))
        });
        if is_invalid {
            return Ruling::Allow;
        }
        let first = self.cursor.as_ref().map(|cursor| cursor.topic_name.clone()).unwrap_or_default();
        let mut names: Vec<_> = if named.is_empty() {
            let visible = may.image.topics().filter(|topic| may.sees_topic(&topic.name));
            visible.map(|topic| topic.name.to_string()).collect()
        } else {
            named.into_iter().collect()
        };
        names.retain(|name| *name >= first);
        let denied = take_denied(&mut names, |name| {
            let error_code = may.check(Describe, Topic, name).err()?;
            Some(TopicResponse { error_code, name: Some(name.clone()), ..Default::default() })
        });
        if names.is_empty() {
            return Ruling::Refuse(DescribeTopicPartitionsResponse { topics: denied, ..Default::default() });
        }
        self.cursor.take_if(|_| names.first() != Some(&first));
        self.topics = names.into_iter().map(|name| TopicRequest { name }).collect();
        Ruling::amend(|response: &mut DescribeTopicPartitionsResponse, may| {
            for topic in &mut response.topics {
                may.narrow(
                    &mut topic.topic_authorized_operations,
                    Topic,
                    topic.name.as_deref().unwrap_or_default(),
                );
            }
            response.topics.extend(denied);
        })
    }
}

impl Guarded for CreateTopicsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<CreateTopicsResponse> {
        use create_topics::{TopicRequest, TopicResponse};
        let refuse = |topic: &TopicRequest| {
            Some(TopicResponse {
                error_code: check_create(may, &topic.name).err()?,
                error_message: denial_message(),
                name: topic.name.clone(),
                configs: Some(Vec::new()),
                ..Default::default()
            })
        };
        let ruling = Ruling::<Self::Response>::itemized(&mut self.topics, |it| &mut it.topics, refuse);
        ruling.censored(|response, may| {
            let created = response.topics.iter_mut().filter(|topic| !topic.error_code.is_error());
            for topic in created.filter(|topic| !may.allows(DescribeConfigs, Topic, &topic.name)) {
                topic.topic_config_error_code = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
                (topic.num_partitions, topic.replication_factor, topic.configs) = (-1, -1, Some(Vec::new()));
            }
        })
    }
}

impl Guarded for CreatePartitionsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<CreatePartitionsResponse> {
        let refuse = |topic: &create_partitions::TopicRequest| {
            Some(create_partitions::TopicResponse {
                error_code: may.check(Alter, Topic, &topic.name).err()?,
                error_message: denial_message(),
                name: topic.name.clone(),
            })
        };
        Ruling::<Self::Response>::itemized(&mut self.topics, |it| &mut it.results, refuse)
    }
}

impl Guarded for DeleteTopicsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<DeleteTopicsResponse> {
        if may.allows_on_cluster(Delete) {
            return Ruling::Allow;
        }
        // A version has one of the two lists.
        if self.topics.is_empty() {
            let refuse = |name: &String| refuse_deletion(Some(name), TopicId::ZERO, may);
            return Ruling::<Self::Response>::itemized(&mut self.topic_names, |it| &mut it.responses, refuse);
        }
        let refuse = |it: &delete_topics::TopicRequest| refuse_deletion(it.name.as_deref(), it.topic_id, may);
        Ruling::<Self::Response>::itemized(&mut self.topics, |it| &mut it.responses, refuse)
    }
}

fn refuse_deletion(
    name: Option<&str>,
    id: TopicId,
    may: &Permissions<'_>,
) -> Option<delete_topics::TopicResponse> {
    let (name, error_code) = match (name, id.known()) {
        (Some(name), None) => {
            let exists = may.image.topic_named(name).map(drop).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
            let check =
                may.check(Describe, Topic, name).and(exists).and_then(|()| may.check(Delete, Topic, name));
            (Some(name), check.err()?)
        }
        (None, Some(id)) => {
            let name = may.image.topic(id).map(|topic| &*topic.name).filter(|name| may.sees_topic(name));
            (name, may.check_topic(Delete, "", Some(id)).err()?)
        }
        _ => (name, ErrorCode::INVALID_REQUEST),
    };
    let error_message = denial_message().filter(|_| error_code == ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    Some(delete_topics::TopicResponse {
        name: name.map(str::to_owned),
        topic_id: id,
        error_code,
        error_message,
    })
}
