//! The rules that tie a node's settings together.

use std::time::Duration;

use klamm_protocol::NodeId;
use klamm_settings::{Listener, NodeSettings, SettingsError};

use crate::{COMBINED, load, sources};

fn settings(more: &str) -> NodeSettings {
    load(more).unwrap().settings
}

fn show(listener: &Listener) -> String {
    format!("{} {} {}", listener.name, listener.bind, listener.advertised)
}

#[test]
fn a_bad_value_stops_the_start_and_names_its_key() {
    for (lines, key) in [
        ("node.id=-1", "node.id"),
        ("node.id=1 # the first", "node.id"),
        ("broker.id=2", "broker.id"),
        ("process.roles=worker", "process.roles"),
        ("num.partitions=", "num.partitions"),
        ("num.io.threads=many", "num.io.threads"),
        ("socket.request.max.bytes=2147483648", "socket.request.max.bytes"),
        ("default.replication.factor=40000", "default.replication.factor"),
        ("auto.create.topics.enable=yes", "auto.create.topics.enable"),
        ("log.segment.bytes=1GB", "log.segment.bytes"),
        ("log.cleaner.min.cleanable.ratio=NaN", "log.cleaner.min.cleanable.ratio"),
        ("log.dirs=/a,/b", "log.dirs"),
        ("replica.selector.class=com.example.Mine", "replica.selector.class"),
        ("replica.lag.time.max.ms=100", "replica.fetch.wait.max.ms"),
        ("group.max.session.timeout.ms=1", "group.min.session.timeout.ms"),
        ("broker.session.timeout.ms=9\nbroker.heartbeat.interval.ms=9", "broker.heartbeat.interval.ms"),
        ("group.consumer.session.timeout.ms=10000", "group.consumer.session.timeout.ms"),
        (
            "group.consumer.max.heartbeat.interval.ms=50000\ngroup.consumer.heartbeat.interval.ms=45000",
            "group.consumer.heartbeat.interval.ms",
        ),
        ("group.consumer.assignors=com.example.Mine", "group.consumer.assignors"),
        ("group.consumer.assignors=", "group.consumer.assignors"),
        ("group.consumer.migration.policy=sideways", "group.consumer.migration.policy"),
        ("http.listener=9404", "http.listener"),
        ("http.listener=:9092", "http.listener"),
        ("controller.quorum.voters=localhost:9093", "controller.quorum.voters"),
        ("controller.quorum.voters=1@a:1,1@b:1", "controller.quorum.voters"),
        ("controller.quorum.voters=1@a:1,2@a:1", "controller.quorum.voters"),
        ("controller.quorum.voters=1@:9093", "controller.quorum.voters"),
        ("process.roles=broker\nlisteners=PLAINTEXT://:9092", "controller.quorum.voters"),
        ("process.roles=broker\nnode.id=2", "listeners"),
        ("process.roles=controller", "listeners"),
        ("listeners=localhost:9092", "listeners"),
        ("listeners=PLAINTEXT://:9092", "listeners"),
        ("listeners=CONTROLLER://:9093", "listeners"),
        ("listeners=PLAINTEXT://:1,CONTROLLER://:1", "listeners"),
        ("listeners=PLAINTEXT://:1,plaintext://:2,CONTROLLER://:3", "listeners"),
        ("listeners=PLAINTEXT://0.0.0.0:1,CONTROLLER://:2", "listeners"),
        ("listener.security.protocol.map=PLAINTEXT:PLAINTEXT", "listener.security.protocol.map"),
        ("listener.security.protocol.map=PLAINTEXT:TLS", "listener.security.protocol.map"),
        ("listeners=PLAINTEXT://:1,CONTROLLER://:2,OTHER://:3", "listener.security.protocol.map"),
        ("security.inter.broker.protocol=SSL", "security.inter.broker.protocol"),
        ("inter.broker.listener.name=CONTROLLER", "inter.broker.listener.name"),
        ("advertised.listeners=PLAINTEXT://0.0.0.0:9092", "advertised.listeners"),
        ("advertised.listeners=PLAINTEXT://a:1,OTHER://a:2", "advertised.listeners"),
        ("advertised.listeners=CONTROLLER://a:1", "advertised.listeners"),
    ] {
        let message = load(lines).expect_err(lines).to_string();
        assert!(message.contains(&format!("for configuration {key}: ")), "{lines}: {message}");
    }
}

#[test]
fn a_required_setting_is_asked_for_by_name() {
    for wanted in ["process.roles", "node.id", "controller.listener.names", "controller.quorum.voters"] {
        let error = NodeSettings::load(&sources(COMBINED.replace(wanted, "#"))).unwrap_err();
        assert!(matches!(error, SettingsError::Missing { key, .. } if key == wanted), "{error}");
    }
}

#[test]
fn a_listener_is_advertised_where_others_can_reach_it() {
    let listeners = settings("").listeners;
    assert_eq!(show(&listeners.broker[0]), "PLAINTEXT :9092 machine:9092");
    assert_eq!(show(&listeners.controller.unwrap()), "CONTROLLER :9093 localhost:9093");

    let listeners = settings(
        "node.id=5
         listeners=outside://0.0.0.0:1,Inside://[::1]:2,controller://0.0.0.0:3
         advertised.listeners=OUTSIDE://example.com:11,INSIDE://:12
         listener.security.protocol.map=outside:plaintext,inside:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL
         inter.broker.listener.name=inside
         http.listener=:4",
    )
    .listeners;
    let broker: Vec<_> = listeners.broker.iter().map(show).collect();
    assert_eq!(broker, ["OUTSIDE 0.0.0.0:1 example.com:11", "INSIDE [::1]:2 machine:12"]);
    assert_eq!(listeners.inter_broker, "INSIDE");
    assert_eq!(show(&listeners.controller.unwrap()), "CONTROLLER 0.0.0.0:3 machine:3");
    assert_eq!(listeners.http.unwrap().port, 4);
}

#[test]
fn the_voter_list_beats_the_bootstrap_servers_and_need_not_name_every_controller() {
    let settings = settings("node.id=4\ncontroller.quorum.bootstrap.servers=other:1");
    assert!(settings.roles.controller);
    assert_eq!(settings.voters.iter().map(|voter| voter.id).collect::<Vec<_>>(), [Some(NodeId(1))]);
}

#[test]
fn broker_id_stands_in_for_node_id() {
    let loaded = NodeSettings::load(&sources(COMBINED.replace("node.id", "broker.id"))).unwrap();
    assert_eq!(loaded.settings.node_id, NodeId(1));
}

#[test]
fn a_file_that_sets_only_the_heartbeat_or_only_the_session_still_works() {
    for (lines, heartbeat, session) in [
        ("", 500, 3000),
        ("broker.heartbeat.interval.ms=4000", 4000, 16_000),
        ("broker.session.timeout.ms=400", 100, 400),
        ("broker.session.timeout.ms=9000", 500, 9000),
    ] {
        let cluster = settings(lines).cluster;
        assert_eq!(
            (cluster.heartbeat_interval.as_millis(), cluster.session_timeout.as_millis()),
            (heartbeat, session)
        );
    }
}

#[test]
fn units_and_special_values_are_read_as_kafka_means_them() {
    let settings = settings(
        "offsets.retention.minutes=2
         leader.imbalance.check.interval.seconds=7
         queued.max.request.bytes=-1
         connections.max.idle.ms=-1
         delete.topic.enable=FALSE",
    );
    assert_eq!(settings.offsets.retention, Duration::from_secs(120));
    assert_eq!(settings.cluster.leader_rebalance_interval, Some(Duration::from_secs(7)));
    assert_eq!(settings.network.max_queued_bytes, 64 << 20);
    assert!(settings.network.max_idle > Duration::from_secs(10 * 365 * 86_400));
    assert!(!settings.topics.allow_delete);
}

#[test]
fn a_groups_value_beats_the_nodes_within_the_nodes_bounds() {
    let node = settings("group.consumer.heartbeat.interval.ms=6000\ngroup.consumer.migration.policy=UPGRADE");
    assert_eq!((node.consumers.upgrade, node.consumers.downgrade), (true, false));
    for (stored, seconds) in [("50000", 50), ("1", 45), ("99000", 60), ("unreadable", 45)] {
        let own = crate::pairs(&[("consumer.session.timeout.ms", stored)]);
        let timing = klamm_settings::Layers::of(&node.fixed).group(&own);
        assert_eq!((timing.session_timeout.as_secs(), timing.heartbeat_interval.as_secs()), (seconds, 6));
    }
}
