//! What administrators see.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_protocol::messages::describe_transactions::{DescribedTransaction, TopicResponse};
use klamm_protocol::messages::list_transactions::{ListTransactionsRequest, ListedTransaction};
use klamm_protocol::{ErrorCode, ProducerId, Timestamp};
use regex::bytes::Regex;

use super::state::{Status, Transaction};
use crate::re2::Dialect;

/// Kafka passes through these two in memory. A filter may name them, and matches nothing.
const PASSING_STATES: [&str; 2] = ["PrepareEpochFence", "Dead"];

/// A part that is `None` lets everything through.
#[derive(Debug)]
pub struct ListFilter {
    states: Option<Vec<Status>>,
    producers: Option<BTreeSet<ProducerId>>,
    older_than: Option<Duration>,
    pattern: Option<Regex>,
}

impl ListFilter {
    pub fn new(request: &ListTransactionsRequest) -> Result<ListFilter, ErrorCode> {
        let (states, producers) = (&request.state_filters, &request.producer_id_filters);
        let named = Status::ALL.into_iter().filter(|status| states.iter().any(|name| name == status.name()));
        let pattern = request.transactional_id_pattern.as_deref().filter(|pattern| !pattern.is_empty());
        let pattern = pattern.map(|pattern| Dialect::TRANSACTIONAL_IDS.compile(pattern));
        Ok(ListFilter {
            states: (!states.is_empty()).then(|| named.collect()),
            producers: (!producers.is_empty()).then(|| producers.iter().copied().collect()),
            older_than: u64::try_from(request.duration_filter).ok().map(Duration::from_millis),
            pattern: pattern.transpose().map_err(|_| ErrorCode::INVALID_REGULAR_EXPRESSION)?,
        })
    }

    pub fn knows_state(name: &str) -> bool {
        Status::ALL.iter().any(|status| status.name() == name) || PASSING_STATES.contains(&name)
    }

    pub(super) fn list(
        &self,
        id: &str,
        transaction: &Transaction,
        now: Timestamp,
    ) -> Option<ListedTransaction> {
        let passes = self.states.as_ref().is_none_or(|states| states.contains(&transaction.status))
            && self.producers.as_ref().is_none_or(|ids| ids.contains(&transaction.producer.id))
            && self.older_than.is_none_or(|age| now.since(transaction.started) > age)
            && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(id.as_bytes()));
        passes.then(|| ListedTransaction {
            transactional_id: id.to_owned(),
            producer_id: transaction.producer.id,
            transaction_state: transaction.status.name().to_owned(),
        })
    }
}

impl Transaction {
    pub(super) fn describe(&self, transactional_id: String) -> DescribedTransaction {
        DescribedTransaction {
            error_code: ErrorCode::NONE,
            transactional_id,
            transaction_state: self.status.name().to_owned(),
            transaction_timeout_ms: self.timeout_ms(),
            transaction_start_time_ms: self.started,
            producer_id: self.producer.id,
            producer_epoch: self.producer.epoch,
            topics: self
                .partitions
                .by_topic()
                .map(|(topic, partitions)| TopicResponse { topic, partitions })
                .collect(),
        }
    }
}
