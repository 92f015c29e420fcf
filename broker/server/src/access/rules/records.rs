//! The APIs that touch a partition's log.

use klamm_protocol::messages::delete_records::{self, DeleteRecordsRequest, DeleteRecordsResponse};
use klamm_protocol::messages::describe_producers::{
    self, DescribeProducersRequest, DescribeProducersResponse,
};
use klamm_protocol::messages::list_offsets::{self, ListOffsetsRequest, ListOffsetsResponse};
use klamm_protocol::messages::offset_for_leader_epoch::{
    self, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse,
};
use klamm_protocol::messages::produce::{self, ProduceRequest};
use klamm_protocol::{Offset, check_topic_name};
use klamm_security::Operation::{ClusterAction, Delete, Describe, Read, Write};
use klamm_security::ResourceKind::{Topic, TransactionalId};

use super::{Guarded, Permissions, Ruling, take_denied};
use crate::api::produce::FIRST_VERSION_WITH_TOPIC_IDS;

/// Gives the answers for what it takes.
pub fn take_denied_writes(
    request: &mut ProduceRequest,
    may: &Permissions<'_>,
) -> Vec<produce::TopicResponse> {
    let transaction =
        request.transactional_id.as_ref().map_or(Ok(()), |id| may.check(Write, TransactionalId, id));
    take_denied(&mut request.topic_data, |topic| {
        let id = (may.cx.version() >= FIRST_VERSION_WITH_TOPIC_IDS).then_some(topic.topic_id);
        let error_code = transaction.and_then(|()| may.check_topic(Write, &topic.name, id)).err()?;
        let partitions = topic.partition_data.iter().map(|it| produce::PartitionResponse {
            index: it.index,
            error_code,
            base_offset: Offset::NONE,
            ..Default::default()
        });
        let (name, topic_id) = (topic.name.clone(), topic.topic_id);
        Some(produce::TopicResponse { name, topic_id, partition_responses: partitions.collect() })
    })
}

impl Guarded for ListOffsetsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<ListOffsetsResponse> {
        let refuse = |topic: &list_offsets::TopicRequest| {
            let error_code = may.check(Describe, Topic, &topic.name).err()?;
            let partitions = topic.partitions.iter().map(|it| list_offsets::PartitionResponse {
                partition_index: it.partition_index,
                error_code,
                ..Default::default()
            });
            Some(list_offsets::TopicResponse { name: topic.name.clone(), partitions: partitions.collect() })
        };
        Ruling::<Self::Response>::itemized(&mut self.topics, |it| &mut it.topics, refuse)
    }
}

impl Guarded for OffsetForLeaderEpochRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<OffsetForLeaderEpochResponse> {
        use offset_for_leader_epoch::{PartitionResponse, TopicRequest, TopicResponse};
        if may.allows_on_cluster(ClusterAction) {
            return Ruling::Allow;
        }
        let refuse = |topic: &TopicRequest| {
            let error_code = may.check(Describe, Topic, &topic.topic).err()?;
            let partitions = topic.partitions.iter().map(|it| PartitionResponse {
                partition: it.partition,
                error_code,
                ..Default::default()
            });
            Some(TopicResponse { topic: topic.topic.clone(), partitions: partitions.collect() })
        };
        Ruling::<Self::Response>::itemized(&mut self.topics, |it| &mut it.topics, refuse)
    }
}

impl Guarded for DeleteRecordsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<DeleteRecordsResponse> {
        let refuse = |topic: &delete_records::TopicRequest| {
            let error_code = may.check(Delete, Topic, &topic.name).err()?;
            let partitions = topic.partitions.iter().map(|it| delete_records::PartitionResponse {
                partition_index: it.partition_index,
                low_watermark: Offset::NONE,
                error_code,
            });
            Some(delete_records::TopicResponse { name: topic.name.clone(), partitions: partitions.collect() })
        };
        Ruling::<Self::Response>::itemized(&mut self.topics, |it| &mut it.topics, refuse)
    }
}

impl Guarded for DescribeProducersRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<DescribeProducersResponse> {
        use describe_producers::{PartitionResponse, TopicRequest, TopicResponse};
        let refuse = |topic: &TopicRequest| {
            // The handler refuses an illegal name as that.
            check_topic_name(&topic.name).ok()?;
            let error_code = may.check(Read, Topic, &topic.name).err()?;
            let partitions = topic.partition_indexes.iter().map(|&partition_index| PartitionResponse {
                partition_index,
                error_code,
                ..Default::default()
            });
            Some(TopicResponse { name: topic.name.clone(), partitions: partitions.collect() })
        };
        Ruling::<Self::Response>::itemized(&mut self.topics, |it| &mut it.topics, refuse)
    }
}
