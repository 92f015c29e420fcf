//! How many replicas new topics get. Unlike in Kafka, that may change while brokers run, so that it can follow
//! the size of a cluster.

use crate::Layers;
use crate::setting::Setting;
use crate::table::node;

const SETTINGS: [Setting; 4] = [
    node::DEFAULT_REPLICATION_FACTOR,
    node::OFFSETS_REPLICATION_FACTOR,
    node::TRANSACTIONS_REPLICATION_FACTOR,
    node::TRANSACTIONS_MIN_ISR,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factors {
    /// Of a topic whose creator names none.
    pub topics: i16,
    pub offsets: i16,
    pub transactions: i16,
    pub transactions_min_isr: i32,
}

impl Layers<'_> {
    pub fn factors(self) -> Factors {
        let [topics, offsets, transactions, transactions_min_isr] =
            SETTINGS.map(|setting| self.read_broker(&setting));
        Factors {
            topics: topics.number(),
            offsets: offsets.number(),
            transactions: transactions.number(),
            transactions_min_isr: transactions_min_isr.number(),
        }
    }
}

/// Whether all brokers must agree on this setting, so that it cannot be set for one of them.
pub fn is_cluster_wide(key: &str) -> bool {
    key == "min.insync.replicas" || SETTINGS.iter().any(|setting| setting.name == key)
}
