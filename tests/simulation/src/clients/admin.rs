//! Creating a topic, and moving it.

use klamm_protocol::messages::alter_partition_reassignments as reassignments;
use klamm_protocol::messages::create_topics::{ConfigRequest, CreateTopicsRequest, TopicRequest};
use klamm_protocol::{ErrorCode, NodeId};

use super::{Client, PARTITION};

impl Client {
    pub(super) async fn create_topic(mut self) {
        let shape = self.account(|account| account.topic.clone());
        let setting = |name: &str, value: String| ConfigRequest { name: name.to_owned(), value: Some(value) };
        let mut configs = vec![
            setting("min.insync.replicas", shape.min_in_sync.to_string()),
            setting("internal.segment.bytes", shape.segment_bytes.to_string()),
            setting("index.interval.bytes", 300.to_string()),
        ];
        configs.extend(shape.flushes.then(|| setting("flush.messages", 1.to_string())));
        let topic = TopicRequest {
            name: shape.name,
            num_partitions: 1,
            replication_factor: shape.replicas as i16,
            configs,
            ..TopicRequest::default()
        };
        let request = CreateTopicsRequest { topics: vec![topic], ..CreateTopicsRequest::default() };
        loop {
            let answer = async { self.connect_to_any().await?.call(7, &request).await?.topics.pop() }.await;
            match answer.map(|topic| topic.error_code) {
                Some(ErrorCode::NONE | ErrorCode::TOPIC_ALREADY_EXISTS) => return,
                _ => self.rest(50..100).await,
            }
        }
    }

    /// Asks once. Like any request, it may be lost.
    pub(super) async fn reassign(mut self, replicas: Option<Vec<NodeId>>) -> Option<()> {
        let partitions = vec![reassignments::PartitionRequest { partition_index: PARTITION, replicas }];
        let request = reassignments::AlterPartitionReassignmentsRequest {
            timeout_ms: 2000,
            topics: vec![reassignments::TopicRequest { name: self.topic.clone(), partitions }],
            ..Default::default()
        };
        self.connect_to_any().await?.call(0, &request).await.map(drop)
    }
}
