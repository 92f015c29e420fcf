//! The settings in force for a topic.

use std::time::Duration;

use klamm_protocol::record::Codec;

use crate::node::FOREVER;
use crate::table::node::CLEANER_BACKOFF;
use crate::table::{TopicSetting, topic as key};
use crate::{Layers, Overrides, StaticSettings};

/// The values in force for one topic on one broker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TopicSettings {
    pub segment_bytes: u32,
    pub segment_age: Duration,
    pub segment_jitter: Duration,
    pub segment_index_bytes: u32,
    pub index_interval_bytes: u32,
    pub max_message_bytes: usize,
    pub max_decompressed_bytes: usize,
    /// None keeps the producer's codec.
    pub compression: Option<Codec>,
    pub min_insync_replicas: usize,
    pub unclean_leader_election: bool,
    /// Whether `cleanup.policy` includes `compact`, so that every record needs a key.
    pub compacted: bool,
    /// Whether it includes `delete`.
    pub deletes: bool,
    /// None, like the next, where there is no limit or the policy does not delete.
    pub retention_age: Option<Duration>,
    pub retention_bytes: Option<u64>,
    pub tombstone_life: Duration,
    pub min_compaction_lag: Duration,
    pub max_compaction_lag: Duration,
    pub min_dirty_ratio: f64,
    pub log_append_time: bool,
    pub timestamp_before_max: Duration,
    pub timestamp_after_max: Duration,
    pub flush_messages: u64,
    pub flush_interval: Duration,
}

impl Layers<'_> {
    /// How long compaction pauses when no log needs it.
    pub fn compaction_backoff(self) -> Duration {
        self.read_broker(&CLEANER_BACKOFF).duration().min(FOREVER)
    }

    pub fn topic(self, overrides: &Overrides) -> TopicSettings {
        let read = |setting: &TopicSetting| self.read(setting, overrides);
        let has_policy = |name| read(&key::CLEANUP_POLICY).list().iter().any(|policy| policy == name);
        let deletes = has_policy("delete");
        let limit = |setting| u64::try_from(read(setting).number::<i64>()).ok().filter(|_| deletes);
        TopicSettings {
            segment_bytes: match read(&key::INTERNAL_SEGMENT_BYTES).number() {
                0 => read(&key::SEGMENT_BYTES).number(),
                bytes => bytes,
            },
            segment_age: read(&key::SEGMENT_AGE).duration(),
            segment_jitter: read(&key::SEGMENT_JITTER).duration(),
            segment_index_bytes: read(&key::SEGMENT_INDEX_BYTES).number(),
            index_interval_bytes: read(&key::INDEX_INTERVAL_BYTES).number(),
            max_message_bytes: read(&key::MAX_MESSAGE_BYTES).number(),
            max_decompressed_bytes: read(&key::MAX_DECOMPRESSED_BYTES).number(),
            compression: match read(&key::COMPRESSION).text().as_deref() {
                Some("uncompressed") => Some(Codec::None),
                Some("gzip") => Some(Codec::Gzip),
                Some("snappy") => Some(Codec::Snappy),
                Some("lz4") => Some(Codec::Lz4),
                Some("zstd") => Some(Codec::Zstd),
                _ => None,
            },
            min_insync_replicas: read(&key::MIN_INSYNC_REPLICAS).number(),
            unclean_leader_election: read(&key::UNCLEAN_ELECTION).flag(),
            compacted: has_policy("compact"),
            deletes,
            retention_age: limit(&key::RETENTION_TIME).map(Duration::from_millis),
            retention_bytes: limit(&key::RETENTION_BYTES),
            tombstone_life: read(&key::DELETE_RETENTION).duration(),
            min_compaction_lag: read(&key::MIN_COMPACTION_LAG).duration(),
            max_compaction_lag: read(&key::MAX_COMPACTION_LAG).duration(),
            min_dirty_ratio: read(&key::DIRTY_RATIO).fraction(),
            log_append_time: read(&key::TIMESTAMP_TYPE).text().as_deref() == Some("LogAppendTime"),
            timestamp_before_max: read(&key::TIMESTAMP_BEFORE).duration(),
            timestamp_after_max: read(&key::TIMESTAMP_AFTER).duration(),
            flush_messages: read(&key::FLUSH_MESSAGES).number(),
            flush_interval: read(&key::FLUSH_INTERVAL).duration(),
        }
    }
}

impl Default for TopicSettings {
    fn default() -> Self {
        Layers::of(&StaticSettings::default()).topic(&Overrides::new())
    }
}
