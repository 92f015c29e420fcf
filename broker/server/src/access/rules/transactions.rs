//! Producer ids and transactions.

use klamm_protocol::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;
use klamm_protocol::messages::add_partitions_to_txn::{self, AddPartitionsToTxnRequest};
use klamm_protocol::messages::describe_transactions::{DescribeTransactionsRequest, DescribedTransaction};
use klamm_protocol::messages::end_txn::EndTxnRequest;
use klamm_protocol::messages::init_producer_id::InitProducerIdRequest;
use klamm_protocol::messages::list_transactions::ListTransactionsRequest;
use klamm_protocol::messages::write_txn_markers::WriteTxnMarkersRequest;
use klamm_protocol::{ErrorCode, ProducerEpoch, is_internal_topic};
use klamm_security::Operation::{Alter, ClusterAction, Describe, IdempotentWrite, Read, Write};
use klamm_security::ResourceKind::{Group, Topic, TransactionalId};

use super::{Guarded, Permissions, Ruling};
use crate::api::transactions::add_partitions_to_txn::FIRST_FROM_LEADERS;
use crate::api::transactions::write_txn_markers::refused_marker;

impl Guarded for InitProducerIdRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        let check = match &self.transactional_id {
            Some(id) => may.check(Write, TransactionalId, id),
            None if may.subject().may_on_some(Write, Topic) => Ok(()),
            None => may.check_cluster(IdempotentWrite),
        };
        let producer_epoch = ProducerEpoch::NONE;
        Ruling::whole(check, |error_code| Self::Response { error_code, producer_epoch, ..Default::default() })
    }
}

impl Guarded for AddPartitionsToTxnRequest {
    /// All of the partitions join the transaction, or none.
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        use add_partitions_to_txn::{PartitionResponse, TopicRequest, TopicResponse};
        if may.cx.version() >= FIRST_FROM_LEADERS {
            let check = may.check_cluster(ClusterAction);
            return Ruling::whole(check, |error_code| Self::Response { error_code, ..Default::default() });
        }
        let transaction = may.check(Write, TransactionalId, &self.v3_and_below_transactional_id);
        let check = |topic: &TopicRequest| match transaction {
            Ok(()) if is_internal_topic(&topic.name) => Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED),
            Ok(()) => may.check(Write, Topic, &topic.name),
            denied => denied,
        };
        let checks: Vec<_> = self.v3_and_below_topics.iter().map(check).collect();
        if transaction.is_ok() && checks.iter().all(Result::is_ok) {
            return Ruling::Allow;
        }
        let results = self.v3_and_below_topics.drain(..).zip(checks).map(|(topic, check)| {
            let known = may.image.topic_named(&topic.name);
            let refuse = |partition_index| PartitionResponse {
                partition_index,
                partition_error_code: match (check, known.and_then(|it| it.partition(partition_index))) {
                    (Err(denial), _) => denial,
                    (Ok(()), None) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
                    (Ok(()), Some(_)) => ErrorCode::OPERATION_NOT_ATTEMPTED,
                },
            };
            TopicResponse {
                results_by_partition: topic.partitions.into_iter().map(refuse).collect(),
                name: topic.name,
            }
        });
        Ruling::Refuse(Self::Response {
            results_by_topic_v3_and_below: results.collect(),
            ..Default::default()
        })
    }
}

impl Guarded for AddOffsetsToTxnRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        let transaction = may.check(Write, TransactionalId, &self.transactional_id);
        let check = transaction.and_then(|()| may.check(Read, Group, &self.group_id));
        Ruling::whole(check, |error_code| Self::Response { error_code, ..Default::default() })
    }
}

impl Guarded for EndTxnRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        let check = may.check(Write, TransactionalId, &self.transactional_id);
        Ruling::whole(check, |error_code| Self::Response { error_code, ..Default::default() })
    }
}

impl Guarded for WriteTxnMarkersRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        let check = if may.allows_on_cluster(ClusterAction) { Ok(()) } else { may.check_cluster(Alter) };
        Ruling::whole(check, |_| Self::Response {
            markers: self.markers.drain(..).map(refused_marker).collect(),
        })
    }
}

impl Guarded for DescribeTransactionsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        let refuse = |id: &String| {
            let error_code = may.check(Describe, TransactionalId, id).err()?;
            Some(DescribedTransaction { error_code, transactional_id: id.clone(), ..Default::default() })
        };
        let ids = &mut self.transactional_ids;
        Ruling::<Self::Response>::itemized(ids, |it| &mut it.transaction_states, refuse).censored(
            |response, may| {
                for transaction in &mut response.transaction_states {
                    transaction.topics.retain(|topic| may.sees_topic(&topic.topic));
                }
            },
        )
    }
}

impl Guarded for ListTransactionsRequest {
    fn rule(&mut self, _: &Permissions<'_>) -> Ruling<Self::Response> {
        Ruling::amend(|response: &mut Self::Response, may| {
            response
                .transaction_states
                .retain(|it| may.allows(Describe, TransactionalId, &it.transactional_id));
        })
    }
}
