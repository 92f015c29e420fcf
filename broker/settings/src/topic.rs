use std::time::Duration;

use klamm_protocol::record::Codec;

use crate::table::{TopicSetting, topic as key};
use crate::{Layers, Overrides, StaticSettings};

/// The values in force for one topic on one broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopicSettings {
    pub segment_bytes: u32,
    pub segment_age: Duration,
    pub segment_index_bytes: u32,
    pub index_interval_bytes: u32,
    pub max_message_bytes: usize,
    pub max_decompressed_bytes: usize,
    /// None keeps the producer's codec.
    pub compression: Option<Codec>,
    pub min_insync_replicas: usize,
    pub unclean_leader_election: bool,
    /// Whether every record needs a key.
    pub compacted: bool,
    pub log_append_time: bool,
    pub timestamp_before_max: Duration,
    pub timestamp_after_max: Duration,
    pub flush_messages: u64,
    pub flush_interval: Duration,
}

impl Layers<'_> {
    pub fn topic(self, overrides: &Overrides) -> TopicSettings {
        let read = |setting: &TopicSetting| self.read(setting, overrides);
        TopicSettings {
            segment_bytes: match read(&key::INTERNAL_SEGMENT_BYTES).number() {
                0 => read(&key::SEGMENT_BYTES).number(),
                bytes => bytes,
            },
            segment_age: read(&key::SEGMENT_AGE).duration(),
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
            compacted: read(&key::CLEANUP_POLICY).list().iter().any(|policy| policy == "compact"),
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
