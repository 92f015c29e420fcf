//! A topic's settings, each with the broker settings that stand in where the topic says nothing.

use super::{ANY_INT, ANY_LONG, entries, int, long, setting};
use crate::setting::Kind::{Boolean, Double, GzipLevel, Int, ListOf, OneOf, Replicas};
use crate::setting::Setting;

#[derive(Clone, Copy, Debug)]
pub(crate) struct TopicSetting {
    pub own: Setting,
    /// The same setting for every topic of a broker.
    pub broker_name: Option<&'static str>,
    /// Broker settings that count only where the one above is not set, the first of them first.
    fallbacks: &'static [Setting],
}

impl TopicSetting {
    /// The broker settings behind this one, the strongest first.
    pub fn broker_settings(&self) -> impl Iterator<Item = Setting> + use<> {
        let own = self.own;
        let default = own.default.filter(|_| self.fallbacks.is_empty());
        let fallbacks = self.fallbacks.iter().map(move |&other| Setting { effect: own.effect, ..other });
        self.broker_name.map(|name| Setting { name, default, ..own }).into_iter().chain(fallbacks)
    }

    const fn then(self, fallbacks: &'static [Setting]) -> TopicSetting {
        TopicSetting { fallbacks, ..self }
    }
}

impl Setting {
    const fn topic_only(self) -> TopicSetting {
        TopicSetting { own: self.live(), broker_name: None, fallbacks: &[] }
    }

    const fn on_broker(self, name: &'static str) -> TopicSetting {
        TopicSetting { broker_name: Some(name), ..self.topic_only() }
    }
}

const NEVER: &str = "9223372036854775807";
const TIERED: &str = "For tiered storage, which Klamm does not have.";

entries! { TopicSetting:
    MIN_INSYNC_REPLICAS = setting("min.insync.replicas", int(1),
        "The fewest in-sync replicas with which `acks=all` writes are taken and new records become visible.")
        .or("1").on_broker("min.insync.replicas");
    UNCLEAN_ELECTION = setting("unclean.leader.election.enable", Boolean,
        "Whether a replica that is out of sync may lead when no other can. That loses records.")
        .or("false").on_broker("unclean.leader.election.enable");
    MAX_MESSAGE_BYTES = setting("max.message.bytes", int(0), "The largest record batch, as it is sent.")
        .or("1048588").on_broker("message.max.bytes");
    MAX_DECOMPRESSED_BYTES = setting("max.decompressed.message.bytes", Int(1, 2_147_483_639),
        "The most that one record of a compressed batch may expand to. Kafka's default is 2147483639.")
        .or("134217728").on_broker("max.decompressed.message.bytes");

    SEGMENT_BYTES = setting("segment.bytes", int(1_048_576), "The size at which a new segment begins.")
        .or("1073741824").on_broker("log.segment.bytes");
    INTERNAL_SEGMENT_BYTES = setting("internal.segment.bytes", int(1),
        "For tests: replaces `segment.bytes`, and may be tiny.").topic_only();
    SEGMENT_AGE = setting("segment.ms", long(1), "The age at which a new segment begins.")
        .or("604800000").on_broker("log.roll.ms")
        .then(&[setting("log.roll.hours", int(1), "`log.roll.ms` in hours.").or("168")]);
    SEGMENT_JITTER = setting("segment.jitter.ms", long(0),
        "Up to this much is taken off `segment.ms` at random, so that partitions do not roll together.")
        .or("0").on_broker("log.roll.jitter.ms")
        .then(&[setting("log.roll.jitter.hours", int(0), "`log.roll.jitter.ms` in hours.").or("0")]);
    SEGMENT_INDEX_BYTES = setting("segment.index.bytes", int(4), "The index size at which a new segment begins.")
        .or("10485760").on_broker("log.index.size.max.bytes");
    INDEX_INTERVAL_BYTES = setting("index.interval.bytes", int(0), "The record bytes between two index entries.")
        .or("4096").on_broker("log.index.interval.bytes");
    FILE_DELETE_DELAY = setting("file.delete.delay.ms", long(0), "Klamm frees a deleted segment's space at once.")
        .or("60000").idle().on_broker("log.segment.delete.delay.ms");
    FLUSH_MESSAGES = setting("flush.messages", long(1), "A partition is synced to disk after this many records.")
        .or(NEVER).on_broker("log.flush.interval.messages");
    FLUSH_INTERVAL = setting("flush.ms", long(0), "A partition is synced to disk after this long.")
        .or(NEVER).on_broker("log.flush.interval.ms")
        .then(&[setting("log.flush.scheduler.interval.ms", long(0), "Stands in for `log.flush.interval.ms`.").or(NEVER)]);

    TIMESTAMP_TYPE = setting("message.timestamp.type", OneOf(&["CreateTime", "LogAppendTime"]),
        "Whether records carry the producer's time or the leader's.")
        .or("CreateTime").on_broker("log.message.timestamp.type");
    TIMESTAMP_BEFORE = setting("message.timestamp.before.max.ms", long(0),
        "How far a producer's timestamp may lie in the past.")
        .or(NEVER).on_broker("log.message.timestamp.before.max.ms");
    TIMESTAMP_AFTER = setting("message.timestamp.after.max.ms", long(0),
        "How far a producer's timestamp may lie in the future.")
        .or("3600000").on_broker("log.message.timestamp.after.max.ms");

    CLEANUP_POLICY = setting("cleanup.policy", ListOf(&["compact", "delete"]),
        "Whether old records are deleted, compacted to the last of each key, or both.")
        .or("delete").on_broker("log.cleanup.policy");
    RETENTION_TIME = setting("retention.ms", long(-1), "How long records are kept; -1 is forever.")
        .or("604800000").on_broker("log.retention.ms")
        .then(&[
            setting("log.retention.minutes", ANY_INT, "`log.retention.ms` in minutes."),
            setting("log.retention.hours", ANY_INT, "`log.retention.ms` in hours.").or("168"),
        ]);
    RETENTION_BYTES = setting("retention.bytes", ANY_LONG, "How much each partition keeps; -1 is no limit.")
        .or("-1").on_broker("log.retention.bytes");
    DELETE_RETENTION = setting("delete.retention.ms", long(0),
        "How long compaction keeps a tombstone. It stays longer while a replica has not compacted past it.")
        .or("86400000").on_broker("log.cleaner.delete.retention.ms");
    MIN_COMPACTION_LAG = setting("min.compaction.lag.ms", long(0), "How long a record is safe from compaction.")
        .or("0").on_broker("log.cleaner.min.compaction.lag.ms");
    MAX_COMPACTION_LAG = setting("max.compaction.lag.ms", long(1), "How long a record may wait for compaction.")
        .or(NEVER).on_broker("log.cleaner.max.compaction.lag.ms");
    DIRTY_RATIO = setting("min.cleanable.dirty.ratio", Double(0.0, 1.0),
        "The share of a log that must be new before it is compacted.")
        .or("0.5").on_broker("log.cleaner.min.cleanable.ratio");

    COMPRESSION = setting("compression.type", OneOf(&["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"]),
        "The codec that batches are stored in; `producer` keeps them as they came.")
        .or("producer").on_broker("compression.type");
    GZIP_LEVEL = setting("compression.gzip.level", GzipLevel, "The level for `compression.type=gzip`.")
        .or("-1").not_yet().on_broker("compression.gzip.level");
    LZ4_LEVEL = setting("compression.lz4.level", Int(1, 17), "The level for `compression.type=lz4`.")
        .or("9").not_yet().on_broker("compression.lz4.level");
    ZSTD_LEVEL = setting("compression.zstd.level", Int(-131_072, 22), "The level for `compression.type=zstd`.")
        .or("3").not_yet().on_broker("compression.zstd.level");

    LEADER_THROTTLE = setting("leader.replication.throttled.replicas", Replicas,
        "The replicas whose sending is throttled while they are out of sync.").or("").topic_only();
    FOLLOWER_THROTTLE = setting("follower.replication.throttled.replicas", Replicas,
        "The replicas whose fetching is throttled while they are out of sync.").or("").topic_only();

    PREALLOCATE = setting("preallocate", Boolean, "Klamm's segments grow as they are written.")
        .or("false").idle().on_broker("log.preallocate");
    DEAD_LETTERS = setting("errors.deadletterqueue.group.enable", Boolean, "For share groups, which Klamm does not have.")
        .or("false").idle().topic_only();
    REMOTE_STORAGE = setting("remote.storage.enable", Boolean,
        "For tiered storage, which Klamm does not have: `true` is refused.").or("false").idle().topic_only();
    REMOTE_COPY_DISABLE = setting("remote.log.copy.disable", Boolean, TIERED).or("false").idle().topic_only();
    REMOTE_DELETE = setting("remote.log.delete.on.disable", Boolean, TIERED).or("false").idle().topic_only();
    REMOTE_LAG_TIME = setting("remote.copy.lag.ms", long(-1), TIERED).or("0").idle().on_broker("log.remote.copy.lag.ms");
    REMOTE_LAG_BYTES = setting("remote.copy.lag.bytes", long(-1), TIERED).or("-1").idle().on_broker("log.remote.copy.lag.bytes");
    LOCAL_RETENTION_TIME = setting("local.retention.ms", long(-2), TIERED).or("-2").idle().on_broker("log.local.retention.ms");
    LOCAL_RETENTION_BYTES = setting("local.retention.bytes", long(-2), TIERED).or("-2").idle().on_broker("log.local.retention.bytes");
}
