//! Compares our descriptions with a recording of Apache Kafka 4.4's, made with the settings below.
//! Its `ssl.*` and `sasl.*` lines are left out.

use std::collections::BTreeSet;

use klamm_settings::{Described, Layers, NodeSettings};

use crate::{pairs, sources};

const FILE: &str = "
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:9093
log.dirs=/data
log.retention.hours=2
log.segment.bytes=2000000
";

const DIFFERENT: &[&[&str]] = &[
    // Our own defaults.
    &[
        "broker.heartbeat.interval.ms",
        "broker.session.timeout.ms",
        "leader.imbalance.check.interval.seconds",
        "max.decompressed.message.bytes",
        "queued.max.request.bytes",
    ],
    // Kafka changes these without a restart.
    &["listener.security.protocol.map", "listeners", "max.connections", "producer.id.expiration.ms"],
    // Klamm changes these without a restart.
    &[
        "default.replication.factor",
        "offsets.topic.replication.factor",
        "transaction.state.log.min.isr",
        "transaction.state.log.replication.factor",
    ],
    // Kafka's default is one of its Java classes.
    &["metric.reporters", "principal.builder.class", "remote.log.metadata.manager.class.name"],
    // Kafka reports the copy of node.id as if the file had set it.
    &["broker.id"],
];

fn line(resource: &str, setting: Described) -> String {
    let Described { name, value, source, value_type, read_only, synonyms, .. } = setting;
    let text = |value: Option<String>| value.unwrap_or_else(|| "null".to_owned());
    let synonyms: Vec<_> =
        synonyms.into_iter().map(|s| format!("{:?}:{}={}", s.source, s.name, text(s.value))).collect();
    let value_type = format!("{value_type:?}").to_uppercase();
    format!(
        "{resource} {name}={} {source:?} {value_type} ro={read_only} [{}]",
        text(value),
        synonyms.join(", ")
    )
}

#[test]
fn settings_are_described_as_kafka_describes_them() {
    let node = NodeSettings::load(&sources(FILE)).unwrap().settings.fixed;
    let cluster = pairs(&[("min.insync.replicas", "1")]);
    let topic = pairs(&[
        ("cleanup.policy", "compact, delete"),
        ("min.cleanable.dirty.ratio", "1"),
        ("segment.ms", "5000"),
    ]);
    let layers = Layers { cluster: &cluster, ..Layers::of(&node) };
    let broker = layers.describe_broker().into_iter().map(|setting| line("BROKER", setting));
    let ours: BTreeSet<_> = layers
        .describe_topic(&topic)
        .into_iter()
        .map(|setting| line("TOPIC", setting))
        .chain(broker)
        .collect();

    let unmatched = include_str!("kafka-4.4.txt").lines().filter(|line| !ours.contains(*line));
    let different: BTreeSet<_> = unmatched.filter_map(|line| line.split([' ', '=']).nth(1)).collect();
    assert_eq!(different, DIFFERENT.concat().into_iter().collect());
}
