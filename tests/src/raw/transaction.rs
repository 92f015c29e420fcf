//! The requests of a transactional producer, and what a `read_committed` consumer makes of a fetch.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use klamm_protocol::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;
use klamm_protocol::messages::add_partitions_to_txn::{self, AddPartitionsToTxnRequest, TransactionRequest};
use klamm_protocol::messages::describe_producers::{self, DescribeProducersRequest};
use klamm_protocol::messages::end_txn::EndTxnRequest;
use klamm_protocol::messages::fetch::{self, FetchRequest};
use klamm_protocol::messages::init_producer_id::InitProducerIdRequest;
use klamm_protocol::messages::list_offsets::ListOffsetsRequest;
use klamm_protocol::messages::produce::ProduceRequest;
use klamm_protocol::messages::txn_offset_commit::{self, TxnOffsetCommitRequest};
use klamm_protocol::messages::write_txn_markers::{self, MarkerRequest, WriteTxnMarkersRequest};
use klamm_protocol::record::Outcome;
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, ProducerEpoch, ProducerId};

use super::{Acks, Batch, Connection, LATEST, Partition, StoredBatch, only};

const READ_COMMITTED: i8 = 1;

/// A transactional producer at one epoch. Its requests suit every version.
#[derive(Clone, Debug, PartialEq)]
pub struct Transactor {
    pub name: String,
    pub id: ProducerId,
    pub epoch: ProducerEpoch,
}

impl Transactor {
    /// One that has yet to be given an id.
    pub fn named(name: &str) -> Transactor {
        Transactor { name: name.to_owned(), id: ProducerId::NONE, epoch: ProducerEpoch::NONE }
    }

    pub fn at(&self, epoch: i16) -> Transactor {
        Transactor { epoch: ProducerEpoch(epoch), ..self.clone() }
    }

    pub fn init(&self, timeout: Duration) -> InitProducerIdRequest {
        InitProducerIdRequest {
            transactional_id: Some(self.name.clone()),
            transaction_timeout_ms: timeout.as_millis() as i32,
            producer_id: self.id,
            producer_epoch: self.epoch,
        }
    }

    pub fn add(&self, partitions: &[&Partition]) -> AddPartitionsToTxnRequest {
        let topics =
            partitions.chunk_by(|a, b| a.topic == b.topic).map(|run| add_partitions_to_txn::TopicRequest {
                name: run[0].topic.clone(),
                partitions: run.iter().map(|partition| partition.index).collect(),
                ..Default::default()
            });
        let transaction = TransactionRequest {
            transactional_id: self.name.clone(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            verify_only: false,
            topics: topics.collect(),
        };
        AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.name.clone(),
            v3_and_below_producer_id: self.id,
            v3_and_below_producer_epoch: self.epoch,
            v3_and_below_topics: transaction.topics.clone(),
            transactions: vec![transaction],
        }
    }

    pub fn write(&self, partition: &Partition, sequence: i32, values: &[&str]) -> ProduceRequest {
        let batch = Batch::of(values).by(self.id, self.epoch.0, sequence).transactional();
        ProduceRequest {
            transactional_id: Some(self.name.clone()),
            ..partition.produce(Acks::All, batch.bytes())
        }
    }

    pub fn add_offsets(&self, group: &str) -> AddOffsetsToTxnRequest {
        AddOffsetsToTxnRequest {
            transactional_id: self.name.clone(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            group_id: group.to_owned(),
        }
    }

    pub fn commit_offset(&self, group: &str, partition: &Partition, offset: i64) -> TxnOffsetCommitRequest {
        let partitions = vec![txn_offset_commit::PartitionRequest {
            partition_index: partition.index,
            committed_offset: Offset(offset),
            ..Default::default()
        }];
        let (name, topic_id) = (partition.topic.clone(), partition.topic_id);
        TxnOffsetCommitRequest {
            transactional_id: self.name.clone(),
            group_id: group.to_owned(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            topics: vec![txn_offset_commit::TopicRequest { name, topic_id, partitions }],
            ..Default::default()
        }
    }

    pub fn end(&self, outcome: Outcome) -> EndTxnRequest {
        EndTxnRequest {
            transactional_id: self.name.clone(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            committed: outcome == Outcome::Commit,
        }
    }

    pub fn marker(
        &self,
        partition: &Partition,
        outcome: Outcome,
        coordinator_epoch: i32,
    ) -> WriteTxnMarkersRequest {
        let (name, partition_indexes) = (partition.topic.clone(), vec![partition.index]);
        let marker = MarkerRequest {
            producer_id: self.id,
            producer_epoch: self.epoch,
            transaction_result: outcome == Outcome::Commit,
            topics: vec![write_txn_markers::TopicRequest { name, partition_indexes, ..Default::default() }],
            coordinator_epoch: LeaderEpoch(coordinator_epoch),
            ..Default::default()
        };
        WriteTxnMarkersRequest { markers: vec![marker] }
    }
}

impl Partition {
    pub fn fetch_committed(&self, offset: Offset) -> FetchRequest {
        FetchRequest { isolation_level: READ_COMMITTED, ..self.fetch(offset) }
    }

    pub fn stable_end(&self) -> ListOffsetsRequest {
        ListOffsetsRequest { isolation_level: READ_COMMITTED, ..self.list_offset(LATEST) }
    }

    pub fn describe_producers(&self) -> DescribeProducersRequest {
        let (name, partition_indexes) = (self.topic.clone(), vec![self.index]);
        DescribeProducersRequest {
            topics: vec![describe_producers::TopicRequest { name, partition_indexes }],
        }
    }
}

impl Connection {
    /// For a request about one partition.
    pub fn write(&mut self, version: i16, request: &ProduceRequest) -> Result<ErrorCode> {
        Ok(only(only(self.call(version, request)?.responses)?.partition_responses)?.error_code)
    }

    /// One code for each partition.
    pub fn add_partitions(
        &mut self,
        version: i16,
        request: &AddPartitionsToTxnRequest,
    ) -> Result<Vec<ErrorCode>> {
        let response = self.call(version, request)?;
        let newer = response.results_by_transaction.into_iter().flat_map(|it| it.topic_results);
        let topics = response.results_by_topic_v3_and_below.into_iter().chain(newer);
        Ok(topics.flat_map(|topic| topic.results_by_partition).map(|it| it.partition_error_code).collect())
    }
}

/// The batches of a fetch, without markers and without what the broker lists as aborted.
pub fn committed_batches(fetched: fetch::PartitionResponse) -> Vec<StoredBatch> {
    let mut ahead = fetched.aborted_transactions.unwrap_or_default();
    let mut aborted = BTreeSet::new();
    let mut batches = StoredBatch::split(&fetched.records.into_bytes());
    batches.retain(|batch| {
        aborted
            .extend(ahead.extract_if(.., |it| it.first_offset < batch.next_offset).map(|it| it.producer_id));
        if batch.marker() == Some(Outcome::Abort) {
            aborted.remove(&batch.producer);
        }
        !(batch.is_control || batch.is_transactional && aborted.contains(&batch.producer))
    });
    batches
}
