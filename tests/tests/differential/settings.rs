//! The settings of a topic, of a group, of a broker and of all brokers.

use klamm_protocol::messages::describe_configs::{DescribeConfigsRequest, ResourceRequest};
use klamm_protocol::messages::incremental_alter_configs as incremental;
use klamm_protocol::messages::*;
use klamm_tests::raw::{NewTopic, topic};

use crate::session::Session;

const TOPIC: i8 = 2;
const BROKER: i8 = 4;
const GROUP: i8 = 32;
const SET: i8 = 0;
const APPEND: i8 = 2;

fn describe(resource_type: i8, name: &str, key: Option<&str>) -> DescribeConfigsRequest {
    let configuration_keys = key.map(|key| vec![key.to_owned()]);
    let resources = vec![ResourceRequest { resource_type, resource_name: name.into(), configuration_keys }];
    DescribeConfigsRequest { resources, include_synonyms: true, include_documentation: true }
}

pub fn script(s: &mut Session) {
    s.create(topic("tuned", 1, 1).with("segment.ms", 60_000));
    s.ask_every_version("topic", &describe(TOPIC, "tuned", None));
    s.ask_every_version("cluster", &describe(BROKER, "", None));
    for (kind, name) in [(TOPIC, "unknown"), (TOPIC, "a b"), (BROKER, "7")] {
        s.ask_every_version(name, &describe(kind, name, None));
    }
    let mut twice = describe(TOPIC, "tuned", Some("segment.ms"));
    twice.resources.extend(twice.resources.clone());
    s.ask("twice", 4, &twice);
    for kind in [TOPIC, BROKER, 8, 16, 99] {
        let request = list_config_resources::ListConfigResourcesRequest { resource_types: vec![kind] };
        s.ask_every_version(&format!("type {kind}"), &request);
    }

    for (resource_type, name, key, config_operation, value) in [
        (TOPIC, "unknown", "segment.ms", SET, "1"),
        (TOPIC, "tuned", "nonsense", SET, "1"),
        (TOPIC, "tuned", "segment.ms", SET, "soon"),
        (TOPIC, "tuned", "flush.ms", APPEND, "1"),
        (TOPIC, "tuned", "cleanup.policy", APPEND, "compact"),
        (GROUP, "tuned", "nonsense", SET, "1"),
        (GROUP, "", "consumer.session.timeout.ms", SET, "50000"),
        (GROUP, "tuned", "consumer.session.timeout.ms", SET, "1"),
        (GROUP, "tuned", "consumer.session.timeout.ms", SET, "50000"),
        (BROKER, "0", "node.id", SET, "1"),
        (BROKER, "0", "nonsense", SET, "1"),
        (BROKER, "", "message.max.bytes", SET, "3000000"),
        (BROKER, "0", "message.max.bytes", SET, "2000000"),
        (TOPIC, "tuned", "max.message.bytes", SET, "1000000"),
    ] {
        let kind = if resource_type == GROUP { "group " } else { "" };
        let case = format!("{key}={value} on {kind}{name:?}");
        let configs = vec![alter_configs::Config { name: key.into(), value: Some(value.into()) }];
        let resources =
            vec![alter_configs::ResourceRequest { resource_type, resource_name: name.into(), configs }];
        // Replacing all cluster-wide settings would drop the one that Kafka starts with.
        s.ask_every_version(
            &case,
            &alter_configs::AlterConfigsRequest { resources, validate_only: name.is_empty() },
        );
        let configs =
            vec![incremental::ConfigChange { name: key.into(), config_operation, value: Some(value.into()) }];
        let resources =
            vec![incremental::ResourceRequest { resource_type, resource_name: name.into(), configs }];
        s.ask_every_version(
            &case,
            &incremental::IncrementalAlterConfigsRequest { resources, validate_only: false },
        );
    }
    let layered = describe(TOPIC, "tuned", Some("max.message.bytes"));
    let broker = describe(BROKER, "0", Some("message.max.bytes"));
    for (request, value) in [(&layered, "1000000"), (&broker, "2000000")] {
        s.cluster.eventually("the change shows", || {
            let answer = s.cluster.connect().call(4, request)?;
            anyhow::ensure!(answer.results[0].configs[0].value.as_deref() == Some(value), "{answer:?}");
            Ok(())
        });
    }
    ["tuned", ""]
        .into_iter()
        .for_each(|it| s.ask_every_version(&format!("group {it:?}"), &describe(GROUP, it, None)));
    s.ask("groups", 1, &list_config_resources::ListConfigResourcesRequest { resource_types: vec![GROUP] });
    s.ask_every_version("layered topic", &layered);
    s.ask_every_version("layered broker", &broker);
}
