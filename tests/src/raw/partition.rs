//! Requests about one partition.

use std::fmt;

use anyhow::Result;
use bytes::Bytes;
use klamm_protocol::messages::alter_partition_reassignments::{self, AlterPartitionReassignmentsRequest};
use klamm_protocol::messages::fetch::{self, FetchPartition, FetchRequest, FetchTopic};
use klamm_protocol::messages::list_offsets::{self, ListOffsetsRequest};
use klamm_protocol::messages::offset_for_leader_epoch::{self, OffsetForLeaderEpochRequest};
use klamm_protocol::messages::produce::{self, ProduceRequest};
use klamm_protocol::messages::{create_topics, metadata};
use klamm_protocol::{LeaderEpoch, NodeId, Offset, PartitionIndex, Timestamp, TopicId};

use super::{Connection, only, succeeded};

/// What ListOffsets takes in place of a time.
pub const LATEST: Timestamp = Timestamp(-1);
pub const EARLIEST: Timestamp = Timestamp(-2);
pub const MAX_TIMESTAMP: Timestamp = Timestamp(-3);

#[derive(Clone, Copy, Debug)]
pub enum Acks {
    None = 0,
    Leader = 1,
    All = -1,
}

/// Its requests carry both the topic's name and its id, so they suit every version.
#[derive(Clone, Debug)]
pub struct Partition {
    pub topic: String,
    pub topic_id: TopicId,
    pub index: PartitionIndex,
}

/// The name of its folder.
impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.index)
    }
}

impl Partition {
    pub fn all_of(created: &create_topics::TopicResponse) -> Vec<Self> {
        Self::numbered(&created.name, created.topic_id, created.num_partitions)
    }

    pub fn listed_in(described: &metadata::TopicResponse) -> Vec<Self> {
        let name = described.name.as_deref().expect("a topic with a name");
        Self::numbered(name, described.topic_id, described.partitions.len() as i32)
    }

    fn numbered(topic: &str, topic_id: TopicId, count: i32) -> Vec<Self> {
        (0..count)
            .map(|index| Self { topic: topic.to_owned(), topic_id, index: PartitionIndex(index) })
            .collect()
    }

    pub fn produce(&self, acks: Acks, batch: Bytes) -> ProduceRequest {
        let partition_data = vec![produce::PartitionData { index: self.index, records: batch.into() }];
        let topic = produce::TopicData { name: self.topic.clone(), topic_id: self.topic_id, partition_data };
        ProduceRequest {
            transactional_id: None,
            acks: acks as i16,
            timeout_ms: 30_000,
            topic_data: vec![topic],
        }
    }

    /// A consumer's fetch that does not wait.
    pub fn fetch(&self, offset: Offset) -> FetchRequest {
        let partitions = vec![self.fetch_from(offset)];
        let topic = FetchTopic { topic: self.topic.clone(), topic_id: self.topic_id, partitions };
        FetchRequest { min_bytes: 1, topics: vec![topic], ..Default::default() }
    }

    pub fn fetch_from(&self, fetch_offset: Offset) -> FetchPartition {
        FetchPartition {
            partition: self.index,
            fetch_offset,
            partition_max_bytes: 1 << 20,
            ..Default::default()
        }
    }

    pub fn list_offset(&self, timestamp: Timestamp) -> ListOffsetsRequest {
        let partition =
            list_offsets::PartitionRequest { partition_index: self.index, timestamp, ..Default::default() };
        let topic = list_offsets::TopicRequest { name: self.topic.clone(), partitions: vec![partition] };
        ListOffsetsRequest {
            replica_id: NodeId::NONE,
            topics: vec![topic],
            timeout_ms: 30_000,
            ..Default::default()
        }
    }

    pub fn end_of_epoch(&self, leader_epoch: LeaderEpoch) -> OffsetForLeaderEpochRequest {
        let partition = offset_for_leader_epoch::PartitionRequest {
            partition: self.index,
            leader_epoch,
            ..Default::default()
        };
        let topic =
            offset_for_leader_epoch::TopicRequest { topic: self.topic.clone(), partitions: vec![partition] };
        OffsetForLeaderEpochRequest { replica_id: NodeId::NONE, topics: vec![topic] }
    }

    /// No replicas is a cancel.
    pub fn reassign(&self, replicas: Option<&[NodeId]>) -> AlterPartitionReassignmentsRequest {
        use alter_partition_reassignments::{PartitionRequest, TopicRequest};
        let partitions =
            vec![PartitionRequest { partition_index: self.index, replicas: replicas.map(Vec::from) }];
        let topics = vec![TopicRequest { name: self.topic.clone(), partitions }];
        AlterPartitionReassignmentsRequest { topics, ..Default::default() }
    }
}

impl Connection {
    pub fn produce(
        &mut self,
        partition: &Partition,
        acks: Acks,
        batch: Bytes,
    ) -> Result<produce::PartitionResponse> {
        only(only(self.call(13, &partition.produce(acks, batch))?.responses)?.partition_responses)
    }

    pub fn fetch(&mut self, partition: &Partition, offset: Offset) -> Result<fetch::PartitionResponse> {
        let response = self.call(18, &partition.fetch(offset))?;
        succeeded(response.error_code)?;
        only(only(response.responses)?.partitions)
    }

    pub fn list_offset(
        &mut self,
        partition: &Partition,
        time: Timestamp,
    ) -> Result<list_offsets::PartitionResponse> {
        only(only(self.call(11, &partition.list_offset(time))?.topics)?.partitions)
    }
}
