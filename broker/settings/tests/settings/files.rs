//! Files and environments as people really have them.

use klamm_protocol::NodeId;
use klamm_settings::{Layers, NodeSettings, SettingsError, Sources, Voter, check_pairs};

use crate::{COMBINED, load, pairs, sources, warnings};

#[test]
fn however_a_file_was_typed_or_saved_it_means_the_same() {
    let utf16 = format!("\u{feff}{COMBINED}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = COMBINED.chars().map(|character| u8::try_from(character).unwrap()).collect();
    let files: [(&str, Vec<u8>); 15] = [
        ("CRLF", COMBINED.replace('\n', "\r\n").into()),
        ("CR", COMBINED.replace('\n', "\r").into()),
        ("a byte-order mark", format!("\u{feff}{COMBINED}").into()),
        ("two files joined", format!("\u{feff}# The first\n\u{feff}{COMBINED}").into()),
        ("UTF-16", utf16),
        ("Latin-1", latin1),
        ("an escape", COMBINED.replace('ä', "\\u00e4").into()),
        ("spaces", COMBINED.replace('\n', " \t\n  ").replace('=', " = ").replace(',', " , ").into()),
        ("comments", COMBINED.replace('\n', "\n\n# node.id=7 \\\n  ! C:\\users\n").into()),
        ("colons", COMBINED.replace('=', ": ").into()),
        ("continued lines", COMBINED.replace(',', ",\\\r\n    ").into()),
        ("spaces after a backslash", COMBINED.replace(',', ",\\  \n").into()),
        ("no last newline", COMBINED.trim_end().into()),
        ("a backslash at the very end", format!("{}\\", COMBINED.trim_end()).into()),
        ("blank optional values", format!("{COMBINED}broker.rack=\nadvertised.listeners=\n").into()),
    ];
    let clean = load("").unwrap();
    assert_eq!(clean.settings.log_dir.to_str(), Some("/data/klämm"));
    assert_eq!(clean.warnings, []);
    for (case, file) in files {
        assert_eq!(NodeSettings::load(&sources(file)).as_ref(), Ok(&clean), "{case}");
    }
}

#[test]
fn quotes_and_a_comment_stay_in_a_value_as_in_kafka_but_get_a_warning() {
    for (value, word) in
        [("\"/data\"", "quotation marks"), ("'/data'", "quotation marks"), ("/data # fast", "comment")]
    {
        let loaded = load(&format!("log.dirs={value}")).unwrap();
        assert_eq!(loaded.settings.log_dir.to_str(), Some(value));
        let said = warnings(&loaded).concat();
        assert!(said.contains("log.dirs") && said.contains(word), "{said}");
    }
    assert_eq!(load("log.dirs=/data#2").unwrap().warnings, []);
}

#[test]
fn a_bad_escape_is_reported_with_its_line() {
    assert_eq!(load("log.dirs=C:\\users\\me"), Err(SettingsError::MalformedFile { line: 7 }));
}

#[test]
fn a_pasted_key_is_refused_before_its_lines_are_quoted_as_unknown_settings() {
    let pasted = |ends: [&str; 3]| {
        let [first, second, third] = ends;
        load(&format!(
            "ssl.keystore.key=-----BEGIN PRIVATE KEY-----{first}c2Vj{second}cmV0cw=={third}-----END PRIVATE KEY-----"
        ))
    };
    let (broken, continued) = ("\n", "\\\n");
    for ends in [[broken; 3], [continued, continued, broken], [broken, continued, continued]] {
        assert_eq!(pasted(ends), Err(SettingsError::BrokenPem), "{ends:?}");
    }
    assert_eq!(pasted([continued; 3]).unwrap().warnings, []);
}

/// The keys and values that Kafka 4's three sample files share.
const SAMPLE: &str = "\
controller.quorum.bootstrap.servers=localhost:9093
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
num.network.threads=3
num.io.threads=8
socket.send.buffer.bytes=102400
socket.receive.buffer.bytes=102400
socket.request.max.bytes=104857600
log.dirs=/tmp/kraft-logs
num.partitions=1
num.recovery.threads.per.data.dir=1
offsets.topic.replication.factor=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.retention.hours=168
log.segment.bytes=1073741824
log.retention.check.interval.ms=300000
";

#[test]
fn kafkas_sample_files_are_accepted() {
    for (roles, listeners, advertised) in [
        (
            "broker,controller",
            "PLAINTEXT://:9092,CONTROLLER://:9093",
            "PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093",
        ),
        ("broker", "PLAINTEXT://localhost:9092", "PLAINTEXT://localhost:9092"),
        ("controller", "CONTROLLER://:9093", "CONTROLLER://localhost:9093"),
    ] {
        let file = format!(
            "{SAMPLE}node.id=1\nprocess.roles={roles}\nlisteners={listeners}\nadvertised.listeners={advertised}"
        );
        let loaded = NodeSettings::load(&sources(file)).unwrap();
        assert_eq!(loaded.settings.voters, [Voter { id: None, address: "localhost:9093".parse().unwrap() }]);
        assert_eq!(loaded.settings.listeners.broker.len(), usize::from(roles.contains("broker")));
        assert_eq!(loaded.settings.listeners.controller.is_some(), roles.contains("controller"));
        assert!(warnings(&loaded).iter().all(|warning| !warning.contains("is not a setting")));
    }
}

#[test]
fn overrides_beat_the_environment_which_beats_the_file() {
    let environment = pairs(&[
        ("KAFKA_NODE_ID", "2"),
        ("KAFKA_NUM_PARTITIONS", "3"),
        ("CLUSTER_ID", "MkU3OEVBNTcwNTJENDM2Qg\n"),
    ]);
    let overrides = pairs(&[("num.partitions", "4")]);
    let settings =
        NodeSettings::load(&Sources { environment, overrides, ..sources(COMBINED) }).unwrap().settings;
    assert_eq!((settings.node_id, settings.topics.default_partitions), (NodeId(2), 4));
    assert_eq!(settings.cluster_id.unwrap().to_string(), "MkU3OEVBNTcwNTJENDM2Qg");
}

#[test]
fn variables_that_are_not_settings_are_ignored() {
    let names = [
        "PATH",
        "KAFKA_",
        "KAFKA_OPTS",
        "KAFKA_HEAP_OPTS",
        "KAFKA_JMX_PORT",
        "KAFKA_LOG4J_ROOT_LOGLEVEL",
        "KAFKA_LOG_LEVEL",
        "KAFKA_HOME",
        "KAFKA_VERSION",
        "KAFKA_PORT",
        "KAFKA_SERVICE_HOST",
        "KAFKA_PORT_9092_TCP_ADDR",
        "KAFKA_SSL_SERVICE_HOST",
        "KAFKA_SASL_SERVICE_PORT_CLIENTS",
        "KAFKA_ZOOKEEPER_PORT",
    ];
    let environment = pairs(&names.map(|name| (name, "tcp://10.0.0.1:9092")));
    assert_eq!(NodeSettings::load(&Sources { environment, ..sources(COMBINED) }), load(""));
}

#[test]
fn variables_are_held_to_the_same_rules_as_the_file() {
    let outcome = |name, value| match NodeSettings::load(&Sources {
        environment: pairs(&[(name, value)]),
        ..sources(COMBINED)
    }) {
        Ok(loaded) => warnings(&loaded).concat(),
        Err(error) => error.to_string(),
    };
    assert!(outcome("KAFKA_NUM_PARTITION", "1").ends_with("did you mean num.partitions?"));
    assert!(outcome("KAFKA_CFG_NUM_PARTITIONS", "1").ends_with("did you mean num.partitions?"));
    assert!(outcome("CLUSTER_ID", "prod").contains("CLUSTER_ID"));
    let key = outcome("KAFKA_LISTENER_NAME_MY__NET_SCRAM___SHA___256_SASL_LOGIN_CLASS", "x");
    assert!(key.starts_with("\"listener.name.my_net.scram-sha-256.sasl.login.class\" is set"), "{key}");
}

#[test]
fn each_setting_without_effect_gets_one_warning() {
    let loaded = load(
        "num.io.threads=4\nnum.io.threads=8\nnum.partitons=2\nretention.ms=1\ncompression.lz4.level=3\nmine=1",
    );
    assert_eq!(
        warnings(&loaded.unwrap()),
        [
            "compression.lz4.level is kept, but Klamm does not act on it yet",
            "\"mine\" is not a setting and has no effect",
            "num.io.threads has no effect in Klamm",
            "\"num.partitons\" is not a setting and has no effect; did you mean num.partitions?",
            "\"retention.ms\" is not a setting and has no effect; did you mean log.retention.ms?",
        ]
    );
}

#[test]
fn a_misspelt_required_key_is_blamed_for_the_gap() {
    let error = NodeSettings::load(&sources(COMBINED.replace("process.roles", "process.role"))).unwrap_err();
    assert_eq!(error.to_string(), "Unknown broker config name: process.role; did you mean process.roles?");
}

#[test]
fn a_zookeeper_era_file_is_told_what_to_change() {
    let error = NodeSettings::load(&sources("broker.id=0\nzookeeper.connect=localhost:2181")).unwrap_err();
    for word in ["zookeeper.connect", "node.id", "process.roles", "controller.quorum.voters"] {
        assert!(error.to_string().contains(word), "{error}");
    }
    assert_eq!(load("zookeeper.connect=left:2181").unwrap().warnings.len(), 1);
}

#[test]
fn a_protection_that_is_missing_stops_the_start_without_showing_its_value() {
    for key in [
        "authorizer.class.name",
        "sasl.kerberos.service.name",
        "ssl.engine.factory.class",
        "listener.name.internal.ssl.engine.factory.class",
        "listener.name.internal.plain.sasl.server.callback.handler.class",
        "delegation.token.secret.key",
        "principal.builder.class",
        "create.topic.policy.class.name",
    ] {
        let error = load(&format!("{key}=hunter2")).unwrap_err();
        assert!(error.to_string().contains(key) && !format!("{error:?}").contains("hunter2"), "{error}");
        assert_eq!(check_pairs([(key, "hunter2")]), Err(error));
        assert!(load(&format!("{key}=")).is_ok(), "{key}");
    }
}

#[test]
fn the_value_of_an_unknown_key_is_kept_nowhere() {
    let loaded = load("my.plugin.password=hunter2").unwrap();
    let described = Layers::of(&loaded.settings.fixed).describe_broker();
    assert!(!format!("{loaded:?}{described:?}").contains("hunter2"));
}
