//! Requests about topics.

use anyhow::Result;
use klamm_protocol::messages::create_topics::{
    self, Assignment, ConfigRequest, CreateTopicsRequest, TopicRequest,
};
use klamm_protocol::messages::delete_topics::DeleteTopicsRequest;
use klamm_protocol::messages::metadata::{self, MetadataRequest, MetadataResponse};
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex};

use super::{Connection, only, succeeded};

/// A topic whose replicas the controller places.
pub fn topic(name: &str, num_partitions: i32, replication_factor: i16) -> TopicRequest {
    TopicRequest { name: name.to_owned(), num_partitions, replication_factor, ..Default::default() }
}

/// A topic of one partition, led by the first of `replicas`.
pub fn topic_on(name: &str, replicas: &[NodeId]) -> TopicRequest {
    let assignment = Assignment { partition_index: PartitionIndex(0), broker_ids: replicas.to_vec() };
    TopicRequest { assignments: vec![assignment], ..topic(name, -1, -1) }
}

pub trait NewTopic {
    /// Adds a topic setting.
    fn with(self, name: &str, value: impl ToString) -> Self;
}

impl NewTopic for TopicRequest {
    fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.configs.push(ConfigRequest { name: name.to_owned(), value: Some(value.to_string()) });
        self
    }
}

impl Connection {
    pub fn create_topic(&mut self, topic: TopicRequest) -> Result<create_topics::TopicResponse> {
        only(self.call(7, &CreateTopicsRequest { topics: vec![topic], ..Default::default() })?.topics)
    }

    pub fn delete_topic(&mut self, name: &str) -> Result<ErrorCode> {
        let request = DeleteTopicsRequest {
            topic_names: vec![name.to_owned()],
            timeout_ms: 30_000,
            ..Default::default()
        };
        Ok(only(self.call(5, &request)?.responses)?.error_code)
    }

    /// Never creates a topic.
    pub fn metadata(&mut self, topics: &[&str]) -> Result<MetadataResponse> {
        let named =
            |name: &&str| metadata::TopicRequest { name: Some(name.to_string()), ..Default::default() };
        let topics = Some(topics.iter().map(named).collect());
        self.call(13, &MetadataRequest { topics, allow_auto_topic_creation: false, ..Default::default() })
    }

    /// The metadata of a topic that this broker knows, with its partitions in order.
    pub fn describe(&mut self, name: &str) -> Result<metadata::TopicResponse> {
        let mut topic = only(self.metadata(&[name])?.topics)?;
        succeeded(topic.error_code)?;
        topic.partitions.sort_by_key(|partition| partition.partition_index);
        Ok(topic)
    }
}
