use std::time::Duration;

/// The defaults are Kafka's, where it has the setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogConfig {
    /// `segment.bytes`
    pub segment_bytes: u64,
    /// `segment.ms`
    pub segment_age: Duration,
    /// `index.interval.bytes`
    pub index_interval_bytes: u64,
    /// `segment.index.bytes`
    pub index_max_bytes: u64,
    /// `producer.id.expiration.ms`
    pub producer_expiry: Duration,
    /// Past this many, the producers that wrote longest ago are forgotten.
    pub max_producers: usize,
}

impl Default for LogConfig {
    fn default() -> LogConfig {
        LogConfig {
            segment_bytes: 1 << 30,
            segment_age: Duration::from_secs(7 * 24 * 3600),
            index_interval_bytes: 4096,
            index_max_bytes: 10 << 20,
            producer_expiry: Duration::from_secs(24 * 3600),
            max_producers: 100_000,
        }
    }
}
