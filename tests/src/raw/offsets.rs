//! Requests about a group's offset in one partition.

use anyhow::Result;
use klamm_protocol::Offset;
use klamm_protocol::messages::offset_commit::{self, OffsetCommitRequest};
use klamm_protocol::messages::offset_fetch::{self, OffsetFetchRequest};

use super::{Connection, Partition, only, succeeded};

impl Partition {
    /// From outside any generation.
    pub fn commit(&self, group: &str, offset: i64) -> OffsetCommitRequest {
        let committed = offset_commit::PartitionRequest {
            partition_index: self.index,
            committed_offset: Offset(offset),
            ..Default::default()
        };
        let topic = offset_commit::TopicRequest {
            name: self.topic.clone(),
            topic_id: self.topic_id,
            partitions: vec![committed],
        };
        OffsetCommitRequest { group_id: group.to_owned(), topics: vec![topic], ..Default::default() }
    }

    /// For versions up to 7, which ask about one group.
    pub fn committed(&self, group: &str) -> OffsetFetchRequest {
        let topic = offset_fetch::TopicRequest {
            name: self.topic.clone(),
            partition_indexes: vec![self.index],
            ..Default::default()
        };
        OffsetFetchRequest { group_id: group.to_owned(), topics: Some(vec![topic]), ..Default::default() }
    }
}

impl Connection {
    pub fn commit(&mut self, group: &str, partition: &Partition, offset: i64) -> Result<()> {
        succeeded(only(only(self.call(9, &partition.commit(group, offset))?.topics)?.partitions)?.error_code)
    }

    pub fn committed(&mut self, group: &str, partition: &Partition) -> Result<Offset> {
        let response = self.call(7, &partition.committed(group))?;
        succeeded(response.error_code)?;
        let answer = only(only(response.topics)?.partitions)?;
        succeeded(answer.error_code).map(|()| answer.committed_offset)
    }
}
