//! Resolving, checking and describing the settings that change while a cluster runs.

use std::time::Duration;

use klamm_protocol::record::Codec;
use klamm_protocol::{NodeId, PartitionIndex};
use klamm_settings::{
    Described, InvalidSetting, Layers, Overrides, Source, TopicSettings, ValueType, Warning, topic_warnings,
    validate_broker, validate_topic,
};

use crate::{load, pairs};

fn named(described: Vec<Described>, name: &str) -> Described {
    described.into_iter().find(|setting| setting.name == name).unwrap()
}

fn chain(described: &Described) -> Vec<(Source, &str, &str)> {
    described
        .synonyms
        .iter()
        .map(|synonym| (synonym.source, synonym.name, synonym.value.as_deref().unwrap()))
        .collect()
}

#[test]
fn the_nearest_layer_wins_and_the_rest_are_its_synonyms() {
    let node = load("log.roll.hours=2").unwrap().settings.fixed;
    let (cluster, broker) = (pairs(&[("log.roll.ms", "30")]), pairs(&[("log.roll.ms", "20")]));
    let (topic, nothing) = (pairs(&[("segment.ms", " 10 ")]), Overrides::new());
    let all = Layers { node: &node, cluster: &cluster, broker: &broker };
    let ages = [
        all.topic(&topic),
        all.topic(&nothing),
        Layers { broker: &nothing, ..all }.topic(&nothing),
        Layers::of(&node).topic(&nothing),
        TopicSettings::default(),
    ];
    assert_eq!(
        ages.map(|topic| topic.segment_age),
        [10, 20, 30, 7_200_000, 604_800_000].map(Duration::from_millis)
    );

    let described = named(all.describe_topic(&topic), "segment.ms");
    assert_eq!((described.value.as_deref(), described.source), (Some("10"), Source::Topic));
    assert_eq!((described.value_type, described.read_only), (ValueType::Long, false));
    assert_eq!(
        chain(&described),
        [
            (Source::Topic, "segment.ms", "10"),
            (Source::Broker, "log.roll.ms", "20"),
            (Source::Cluster, "log.roll.ms", "30"),
            (Source::Static, "log.roll.hours", "2"),
            (Source::Default, "log.roll.hours", "168"),
        ]
    );
    let cluster_wide = all.describe_cluster();
    assert_eq!(
        cluster_wide.iter().flat_map(chain).collect::<Vec<_>>(),
        [(Source::Cluster, "log.roll.ms", "30")]
    );
}

#[test]
fn retention_takes_the_finest_unit_that_is_set() {
    for (lines, milliseconds) in [
        ("log.retention.hours=1", "3600000"),
        ("log.retention.hours=1\nlog.retention.minutes=1", "60000"),
        ("log.retention.minutes=1\nlog.retention.ms=1", "1"),
        ("log.retention.hours=-1", "-1"),
    ] {
        let node = load(lines).unwrap().settings.fixed;
        let described = named(Layers::of(&node).describe_topic(&Overrides::new()), "retention.ms");
        assert_eq!(described.value.as_deref(), Some(milliseconds), "{lines}");
    }
}

#[test]
fn a_broker_describes_what_it_was_given_and_what_it_assumes() {
    let node = load("num.partitions=3").unwrap().settings.fixed;
    let describe = |name| named(Layers::of(&node).describe_broker(), name);
    let partitions = describe("num.partitions");
    assert_eq!(
        chain(&partitions),
        [(Source::Static, "num.partitions", "3"), (Source::Default, "num.partitions", "1")]
    );
    assert!(partitions.read_only);
    let retention = describe("log.retention.ms");
    assert_eq!((retention.value, retention.source, retention.read_only), (None, Source::Default, false));
    assert!(describe("delegation.token.secret.key").sensitive);
}

#[test]
fn a_topic_accepts_every_value_that_describing_it_gives() {
    let node = Default::default();
    let described = Layers::of(&node).describe_topic(&Overrides::new());
    let all: Overrides =
        described.into_iter().map(|setting| (setting.name.into(), setting.value.unwrap())).collect();
    assert_eq!(all.len(), 37);
    assert_eq!(validate_topic(&all), Ok(()));
    assert_eq!(Layers::of(&node).topic(&all), TopicSettings::default());
}

#[test]
fn a_topics_values_are_checked() {
    for (key, good, bad) in [
        ("cleanup.policy", "compact, delete", "shred"),
        ("segment.bytes", "1048576", "1048575"),
        ("retention.ms", "-1", "-2"),
        ("min.insync.replicas", "2", "0"),
        ("min.cleanable.dirty.ratio", "1", "1.1"),
        ("compression.gzip.level", "-1", "0"),
        ("message.timestamp.type", "LogAppendTime", "logappendtime"),
        ("leader.replication.throttled.replicas", "*", "0:1,*"),
        ("follower.replication.throttled.replicas", "0:1,1:2", "0"),
        ("remote.storage.enable", "false", "true"),
    ] {
        assert_eq!(validate_topic(&pairs(&[(key, good)])), Ok(()));
        let message = validate_topic(&pairs(&[(key, bad)])).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("Invalid value \"{bad}\" for configuration {key}: ")),
            "{message}"
        );
    }
    assert!(
        validate_topic(&pairs(&[("min.compaction.lag.ms", "2"), ("max.compaction.lag.ms", "1")])).is_err()
    );
}

#[test]
fn an_unknown_topic_setting_is_refused_in_one_short_line() {
    let message = |key: &str| validate_topic(&pairs(&[(key, "1")])).unwrap_err().to_string();
    assert_eq!(
        message("retension.ms"),
        "Unknown topic config name: retension.ms; did you mean retention.ms?"
    );
    assert!(message("message.max.bytes").ends_with("did you mean max.message.bytes?"));
    let long = message(&"a\n".repeat(20_000));
    assert!(long.len() < 500 && !long.contains('\n'), "{long}");
}

#[test]
fn only_live_settings_change_while_a_broker_runs() {
    let check = |key, value| validate_broker(&pairs(&[(key, value)]));
    assert_eq!(check("log.retention.ms", "1000"), Ok(()));
    assert_eq!(
        check("log.retention.hours", "1"),
        Err(InvalidSetting::ReadOnly { key: "log.retention.hours" })
    );
    assert!(matches!(check("message.max.bytes", "-1"), Err(InvalidSetting::Value { .. })));
    assert_eq!(check("sasl.kerberos.min.time.before.relogin", "58000"), Ok(()));
    assert!(check("sasl.kerberos.service.name", "kafka").is_err());
    assert!(matches!(check("ssl.key.password", "x"), Err(InvalidSetting::ReadOnly { .. })));
    assert!(matches!(check("principal.builder.class", "x"), Err(InvalidSetting::ReadOnly { .. })));
}

#[test]
fn a_stored_value_that_cannot_be_read_gives_way_to_the_next() {
    let node = Default::default();
    let topic = Layers::of(&node).topic(&pairs(&[("segment.bytes", "huge"), ("from.the.future", "1")]));
    assert_eq!(topic, TopicSettings::default());
}

#[test]
fn each_compression_type_names_its_codec() {
    let node = Default::default();
    let codecs = ["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"]
        .map(|name| Layers::of(&node).topic(&pairs(&[("compression.type", name)])).compression);
    assert_eq!(codecs[0], None);
    assert_eq!(codecs[1..], [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd].map(Some));
}

#[test]
fn a_topic_setting_that_changes_nothing_gets_a_warning() {
    let warnings = topic_warnings(&pairs(&[
        ("preallocate", "true"),
        ("compression.lz4.level", "1"),
        ("segment.ms", "1"),
    ]));
    assert_eq!(
        warnings,
        [Warning::NotYet { key: "compression.lz4.level" }, Warning::NoEffect { key: "preallocate" }]
    );
}

#[test]
fn a_replica_is_throttled_where_its_topic_lists_it_and_its_broker_has_a_rate() {
    let node = Default::default();
    let broker =
        pairs(&[("leader.replication.throttled.rate", "10"), ("follower.replication.throttled.rate", "20")]);
    let topic = pairs(&[
        ("leader.replication.throttled.replicas", "0:1, 2:3"),
        ("follower.replication.throttled.replicas", "*"),
    ]);
    let rates = |layers: Layers, partition, node| {
        let rates = layers.replication_rates(&topic, PartitionIndex(partition), NodeId(node));
        (rates.leader, rates.follower)
    };
    let throttled = Layers { broker: &broker, ..Layers::of(&node) };
    assert_eq!(validate_broker(&broker), Ok(()));
    assert_eq!(rates(throttled, 2, 3), (Some(10), Some(20)));
    assert_eq!(rates(throttled, 0, 3), (None, Some(20)));
    assert_eq!(rates(Layers::of(&node), 2, 3), (None, None));
}
