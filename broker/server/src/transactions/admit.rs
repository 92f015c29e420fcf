//! A partition's leader asks the coordinator before it takes a transaction's first batch (KIP-890).
//! Otherwise a late batch could open a transaction that nobody would ever end.

use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::partition_for;
use klamm_metadata::Image;
use klamm_protocol::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, TopicRequest, TransactionRequest,
    TransactionResponse,
};
use klamm_protocol::{
    ErrorCode, LeaderEpoch, NodeId, PartitionIndex, ProducerEpoch, ProducerId, TRANSACTIONS_TOPIC,
};
use tokio::time::timeout;

use super::lanes::Errand;
use crate::api::transactions::add_partitions_to_txn;
use crate::broker::Broker;

/// The one error on which every producer sends the same batch again.
const TRY_AGAIN: ErrorCode = ErrorCode::NOT_ENOUGH_REPLICAS;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// The client has added the partition itself.
    Verify,
    /// Writing to it is what adds it.
    Add,
}

pub(super) struct Question(TransactionRequest);

impl Errand for Question {
    type Request = AddPartitionsToTxnRequest;
    type Answer = TransactionResponse;
    const VERSION: i16 = 5;

    fn bytes(&self) -> usize {
        let topic =
            |topic: &TopicRequest| topic.name.len() + size_of_val(topic) + size_of_val(&*topic.partitions);
        self.0.transactional_id.len() + self.0.topics.iter().map(topic).sum::<usize>()
    }

    fn request(questions: Vec<Question>) -> AddPartitionsToTxnRequest {
        let transactions = questions.into_iter().map(|question| question.0).collect();
        AddPartitionsToTxnRequest { transactions, ..Default::default() }
    }

    fn answers(response: AddPartitionsToTxnResponse) -> Vec<TransactionResponse> {
        response.results_by_transaction
    }
}

/// One code for each partition, as a Produce of the latest version reports it.
pub async fn admit(
    broker: &Arc<Broker>,
    transactional_id: &str,
    producer_id: ProducerId,
    producer_epoch: ProducerEpoch,
    partitions: &[(&str, PartitionIndex)],
    admission: Admission,
) -> Vec<ErrorCode> {
    let image = broker.image();
    let topics = partitions.chunk_by(|a, b| a.0 == b.0).map(|run| TopicRequest {
        name: run[0].0.to_owned(),
        partitions: run.iter().map(|(_, index)| *index).collect(),
        topic_id: image.topic_named(run[0].0).map(|topic| topic.id).unwrap_or_default(),
    });
    let question = TransactionRequest {
        transactional_id: transactional_id.to_owned(),
        producer_id,
        producer_epoch,
        verify_only: admission == Admission::Verify,
        topics: topics.collect(),
    };
    let Some((coordinator, coordinator_epoch)) = coordinator_of(&image, transactional_id) else {
        return vec![TRY_AGAIN; partitions.len()];
    };
    let answer = if coordinator == broker.settings.node_id {
        Some(add_partitions_to_txn::for_leader(broker, question).await)
    } else {
        ask_remote(broker, coordinator, transactional_id, Question(question)).await
    };
    let topics = answer.into_iter().flat_map(|answer| answer.topic_results);
    let mut codes = topics.flat_map(|topic| topic.results_by_partition).map(|it| it.partition_error_code);
    // A deposed coordinator that has not heard so would vouch for a transaction that its successor has ended.
    let knows_a_successor = |topic, index| {
        broker
            .partition_named(topic, index)
            .is_ok_and(|it| it.coordinator_epoch(producer_id) > coordinator_epoch)
    };
    let judge = |&(topic, index)| match codes.next() {
        Some(code) if !knows_a_successor(topic, index) => for_producer(code),
        _ => TRY_AGAIN,
    };
    partitions.iter().map(judge).collect()
}

fn coordinator_of(image: &Image, transactional_id: &str) -> Option<(NodeId, LeaderEpoch)> {
    let topic = image.topic_named(TRANSACTIONS_TOPIC)?;
    let shard = topic.partition(partition_for(transactional_id, topic.partition_count())?)?;
    Some((shard.leader?, shard.leader_epoch))
}

/// The producer's connection waits meanwhile, so this gives up as soon as the coordinator is replaced.
async fn ask_remote(
    broker: &Broker,
    node: NodeId,
    id: &str,
    question: Question,
) -> Option<TransactionResponse> {
    let mut images = broker.transactions.images.subscribe();
    let is_replaced = |image: &Arc<Image>| coordinator_of(image, id).is_none_or(|(other, _)| other != node);
    let asking = broker.transactions.questions.send(&broker.replicas.surroundings, node, question);
    tokio::select! {
        biased;
        answer = timeout(ANSWER_TIMEOUT, asking) => answer.ok().flatten(),
        () = async { _ = images.wait_for(is_replaced).await } => None,
    }
}

fn for_producer(code: ErrorCode) -> ErrorCode {
    match code {
        ErrorCode::PRODUCER_FENCED => ErrorCode::INVALID_PRODUCER_EPOCH,
        ErrorCode::NONE
        | ErrorCode::TRANSACTION_ABORTABLE
        | ErrorCode::INVALID_PRODUCER_ID_MAPPING
        | ErrorCode::INVALID_REQUEST
        | ErrorCode::POLICY_VIOLATION => code,
        // The coordinator is moving, loading, busy with markers, or has yet to hear of the partition.
        _ => TRY_AGAIN,
    }
}
