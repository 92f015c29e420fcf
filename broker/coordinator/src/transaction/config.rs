use std::time::Duration;

/// Settings, with Kafka's defaults, and the limits of one shard.
#[derive(Clone, Debug)]
pub struct TransactionConfig {
    pub id_expiration: Duration,
    /// For this long after a decision, the producer's next requests wait for its markers. After that
    /// they get `CONCURRENT_TRANSACTIONS`.
    pub patience: Duration,
    /// Per transactional id: requests that wait so. A further one gets `CONCURRENT_TRANSACTIONS`.
    pub max_waiting: usize,
    /// Per shard: all transactional ids. A further one gets `POLICY_VIOLATION`.
    pub max_id_bytes: usize,
    /// Per transaction: its list of partitions, as stored. More gets `POLICY_VIOLATION`. This is well
    /// below the topic's largest batch, so that whatever has begun can be ended.
    pub max_transaction_bytes: usize,
    /// Per shard: all those lists. A request that needs more is told to retry.
    pub max_partition_bytes: usize,
}

impl Default for TransactionConfig {
    fn default() -> TransactionConfig {
        TransactionConfig {
            id_expiration: Duration::from_hours(7 * 24),
            patience: Duration::from_secs(1),
            max_waiting: 64,
            max_id_bytes: 64 << 20,
            max_transaction_bytes: 512 << 10,
            max_partition_bytes: 16 << 20,
        }
    }
}
