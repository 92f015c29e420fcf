use std::collections::BTreeSet;

use klamm_log::Producer;
use klamm_protocol::messages::describe_producers::{
    ActiveProducer, DescribeProducersRequest, DescribeProducersResponse, PartitionResponse, TopicResponse,
};
use klamm_protocol::{ErrorCode, PartitionIndex, ProducerId, check_topic_name};

use crate::api::Context;

pub async fn handle(cx: &Context<'_>, request: DescribeProducersRequest) -> DescribeProducersResponse {
    // A partition that is named again is skipped, or a small request could ask for a huge response.
    let mut seen = BTreeSet::new();
    let topics = request.topics.iter().map(|topic| {
        let indexes = topic.partition_indexes.iter().filter(|index| seen.insert((&topic.name, **index)));
        let partitions = indexes.map(|&partition_index| match producers(cx, &topic.name, partition_index) {
            Ok(active_producers) => {
                PartitionResponse { partition_index, active_producers, ..Default::default() }
            }
            Err(error_code) => PartitionResponse { partition_index, error_code, ..Default::default() },
        });
        TopicResponse { name: topic.name.clone(), partitions: partitions.collect() }
    });
    DescribeProducersResponse { topics: topics.collect(), ..Default::default() }
}

fn producers(cx: &Context<'_>, topic: &str, index: PartitionIndex) -> Result<Vec<ActiveProducer>, ErrorCode> {
    check_topic_name(topic).map_err(|_| ErrorCode::INVALID_TOPIC_EXCEPTION)?;
    cx.broker.partition_named(topic, index)?.describe_producers(describe)
}

fn describe(producer_id: ProducerId, producer: &Producer) -> ActiveProducer {
    ActiveProducer {
        producer_id,
        producer_epoch: producer.epoch.0.into(),
        last_sequence: producer.last_sequence().unwrap_or(-1),
        last_timestamp: producer.timestamp,
        coordinator_epoch: producer.coordinator_epoch,
        current_txn_start_offset: producer.open_since,
    }
}
