//! Clients send the versions up to 3. The later ones come from partitions' leaders, many at a time.

use futures::StreamExt;
use klamm_coordinator::transaction::{Partitions, Producer, Reply, Step, TransactionVersion};
use klamm_metadata::Image;
use klamm_protocol::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, PartitionResponse, TopicRequest, TopicResponse,
    TransactionRequest, TransactionResponse,
};
use klamm_protocol::{ErrorCode, PartitionIndex, TRANSACTIONS_TOPIC};

use crate::api::Context;
use crate::broker::Broker;
use crate::transactions::{self, MAX_ERRANDS_PER_REQUEST};

const FIRST_WITH_PRODUCER_FENCED: i16 = 2;
pub const FIRST_FROM_LEADERS: i16 = 4;

pub async fn handle(cx: &Context<'_>, request: AddPartitionsToTxnRequest) -> AddPartitionsToTxnResponse {
    if cx.version() >= FIRST_FROM_LEADERS {
        let answers = futures::stream::iter(request.transactions).map(|it| for_leader(cx.broker, it));
        let results_by_transaction = answers.buffered(MAX_ERRANDS_PER_REQUEST).collect().await;
        return AddPartitionsToTxnResponse { results_by_transaction, ..Default::default() };
    }
    let request = TransactionRequest {
        transactional_id: request.v3_and_below_transactional_id,
        producer_id: request.v3_and_below_producer_id,
        producer_epoch: request.v3_and_below_producer_epoch,
        verify_only: false,
        topics: request.v3_and_below_topics,
    };
    let mut topics = answer(cx.broker, request, TransactionVersion::SharedEpoch).await.topic_results;
    if cx.version() < FIRST_WITH_PRODUCER_FENCED {
        for partition in topics.iter_mut().flat_map(|topic| &mut topic.results_by_partition) {
            partition.partition_error_code = transactions::as_invalid_epoch(partition.partition_error_code);
        }
    }
    AddPartitionsToTxnResponse { results_by_topic_v3_and_below: topics, ..Default::default() }
}

pub async fn for_leader(broker: &Broker, request: TransactionRequest) -> TransactionResponse {
    answer(broker, request, TransactionVersion::OwnEpoch).await
}

/// Lists the partitions in the request's order.
async fn answer(
    broker: &Broker,
    request: TransactionRequest,
    version: TransactionVersion,
) -> TransactionResponse {
    let image = broker.image();
    let named = || request.topics.iter().flat_map(|it| it.partitions.iter().map(move |index| (it, *index)));
    let outcome = if named().any(|(topic, index)| objection(&image, topic, index).is_some()) {
        Err(ErrorCode::OPERATION_NOT_ATTEMPTED)
    } else {
        let producer = Producer { id: request.producer_id, epoch: request.producer_epoch };
        let partitions: Partitions = named().map(|(topic, index)| (&*topic.name, index)).collect();
        let step = if request.verify_only {
            Step::Verify { producer, partitions }
        } else {
            Step::Add { producer, partitions, version }
        };
        transactions::step(broker, &request.transactional_id, step).await.and_then(Reply::missing)
    };
    let respond = |topic: &TopicRequest| {
        let code = |index| match &outcome {
            Ok(missing) if missing.contains(&topic.name, index) => ErrorCode::TRANSACTION_ABORTABLE,
            Ok(_) => ErrorCode::NONE,
            Err(error) => objection(&image, topic, index).unwrap_or(*error),
        };
        let result = |&index| PartitionResponse { partition_index: index, partition_error_code: code(index) };
        TopicResponse {
            name: topic.name.clone(),
            results_by_partition: topic.partitions.iter().map(result).collect(),
        }
    };
    let topic_results = request.topics.iter().map(respond).collect();
    TransactionResponse { transactional_id: request.transactional_id, topic_results }
}

fn objection(image: &Image, topic: &TopicRequest, index: PartitionIndex) -> Option<ErrorCode> {
    // While this broker knows only an earlier topic of that name, its markers would miss the leader's.
    let meant =
        image.topic_named(&topic.name).filter(|it| topic.topic_id.known().is_none_or(|id| id == it.id));
    match meant.and_then(|topic| topic.partition(index)) {
        None => Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        Some(_) => (topic.name == TRANSACTIONS_TOPIC).then_some(ErrorCode::INVALID_TOPIC_EXCEPTION),
    }
}
