//! Describing, creating, growing and deleting topics.

use klamm_protocol::messages::create_topics::CreateTopicsRequest;
use klamm_protocol::messages::*;
use klamm_protocol::{NodeId, Request, TopicId};
use klamm_tests::raw::{NewTopic, topic, topic_on};

use crate::session::Session;

pub fn script(s: &mut Session) {
    let known = s.create(topic("known.one", 3, 1));
    for name in ["known.one", "unknown", "a b"] {
        let topics = Some(vec![metadata::TopicRequest { name: Some(name.into()), topic_id: TopicId::ZERO }]);
        let request =
            metadata::MetadataRequest { topics, allow_auto_topic_creation: false, ..Default::default() };
        // Older versions would create the topic.
        (if name == "unknown" { 4..=13 } else { 0..=13 }).for_each(|version| s.ask(name, version, &request));
        let request = describe_topic_partitions::DescribeTopicPartitionsRequest {
            topics: vec![describe_topic_partitions::TopicRequest { name: name.into() }],
            response_partition_limit: 2,
            cursor: None,
        };
        s.ask(name, 0, &request);
    }
    s.ask_every_version("all", &metadata::MetadataRequest::default());
    for (case, topic_id) in [("known id", known.topic_id), ("unknown id", TopicId([7; 16]))] {
        let topics = Some(vec![metadata::TopicRequest { name: None, topic_id }]);
        let request = metadata::MetadataRequest { topics, ..Default::default() };
        (12..=13).for_each(|version| s.ask(case, version, &request));
    }

    let bad = vec![
        topic("known.one", 1, 1),
        topic("known_one", 1, 1),
        topic("a b", 1, 1),
        topic("..", 1, 1),
        topic("no-partitions", 0, 1),
        topic("no-replicas", 1, 0),
        topic("many-replicas", 1, 2),
        topic("twice", 1, 1),
        topic("twice", 1, 1),
        topic("unknown-setting", 1, 1).with("nonsense", 1),
        topic("bad-value", 1, 1).with("segment.ms", "soon"),
        topic_on("unknown-broker", &[NodeId(9)]),
        topic_on("same-broker", &[NodeId(0), NodeId(0)]),
    ];
    s.ask_every_version("bad", &CreateTopicsRequest { topics: bad, ..Default::default() });
    for version in CreateTopicsRequest::VERSIONS {
        let topics = vec![topic(&format!("new-{version}"), -1, -1).with("segment.ms", 60_000)];
        s.ask_then("good", version, &CreateTopicsRequest { topics, ..Default::default() }, |s, answer| {
            if answer.topics[0].topic_id != TopicId::ZERO {
                s.alias(answer.topics[0].topic_id, "NEW");
            }
        });
    }
    for version in create_partitions::CreatePartitionsRequest::VERSIONS {
        let topics = [("known.one", 4 + i32::from(version)), ("placed", 1), ("unknown", 2)]
            .map(|(name, count)| create_partitions::TopicRequest {
                name: name.into(),
                count,
                assignments: None,
            })
            .into();
        let request =
            create_partitions::CreatePartitionsRequest { topics, timeout_ms: 30_000, validate_only: false };
        s.ask("mixed", version, &request);
    }
    for version in delete_topics::DeleteTopicsRequest::VERSIONS {
        let doomed = s.create(topic(&format!("doomed-{version}"), 1, 1));
        let by_id = |topic_id| delete_topics::TopicRequest { name: None, topic_id };
        let request = delete_topics::DeleteTopicsRequest {
            topics: [doomed.topic_id, TopicId([7; 16])].map(by_id).into(),
            topic_names: vec![doomed.topic, "unknown".into(), "placed".into(), "placed".into()],
            timeout_ms: 30_000,
        };
        s.ask("mixed", version, &request);
    }
}
