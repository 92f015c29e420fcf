//! Creating, growing, describing and deleting topics.

use anyhow::ensure;
use klamm_protocol::messages::create_topics::CreateTopicsRequest;
use klamm_protocol::messages::describe_topic_partitions::{self, DescribeTopicPartitionsRequest};
use klamm_protocol::messages::metadata::{MetadataRequest, TopicRequest};
use klamm_protocol::{ErrorCode, NodeId, Offset};
use klamm_tests::raw::{Acks, Batch, NewTopic, Partition, topic, topic_on};
use klamm_tests::{Cluster, PATIENCE};
use rdkafka::admin::{
    self, AdminClient, AdminOptions, ConfigSource, NewPartitions, ResourceSpecifier, TopicReplication,
};
use rdkafka::producer::BaseRecord;

use crate::librdkafka::{Writer, config};
use crate::{A, B, C};

#[tokio::test]
async fn every_broker_takes_every_admin_request() {
    let cluster = Cluster::of(3).start();
    let client: AdminClient<_> = config(&cluster.bootstrap(), &[]).create().unwrap();
    for broker in [A, B, C] {
        let name = format!("through-{broker}");
        let options = AdminOptions::new().broker_id(broker.0).operation_timeout(Some(PATIENCE / 2));
        let partitions =
            || cluster.node(broker).connect().describe(&name).map(|topic| topic.partitions.len());
        let wait_for = |count| {
            cluster.eventually("the broker shows the change", || {
                let seen = partitions().ok();
                ensure!(seen == count, "it shows {seen:?} partitions");
                Ok(())
            })
        };

        let new = admin::NewTopic::new(&name, 2, TopicReplication::Fixed(3)).set("min.insync.replicas", "2");
        assert_eq!(client.create_topics([&new], &options).await.unwrap(), [Ok(name.clone())]);
        wait_for(Some(2));

        let described = client.describe_configs([&ResourceSpecifier::Topic(&name)], &options).await.unwrap();
        let settings = described[0].as_ref().unwrap();
        let setting = |key| settings.get(key).map(|entry| (entry.value.as_deref().unwrap(), &entry.source));
        assert_eq!(setting("min.insync.replicas"), Some(("2", &ConfigSource::DynamicTopic)));
        assert_eq!(setting("max.message.bytes"), Some(("1048588", &ConfigSource::Default)));

        assert_eq!(
            client.create_partitions([&NewPartitions::new(&name, 5)], &options).await.unwrap(),
            [Ok(name.clone())]
        );
        wait_for(Some(5));
        let added = &Partition::listed_in(&cluster.node(broker).connect().describe(&name).unwrap())[4];
        assert_eq!(cluster.append(added, Batch::of(&["new"]).bytes()), Ok(Offset(0)));

        assert_eq!(client.delete_topics(&[&name], &options).await.unwrap(), [Ok(name.clone())]);
        wait_for(None);
    }
}

#[test]
fn a_write_straight_after_create_topics_succeeds() {
    let cluster = Cluster::of(3).start();
    let mut connections = [A, B, C].map(|id| cluster.node(id).connect());
    for round in 0..18 {
        let (asked, leader) = (round % 3, round / 3 % 3);
        let replicas = [0, 1, 2].map(|step| NodeId((leader as i32 + step) % 3));
        let created =
            connections[asked].create_topic(topic_on(&format!("fresh-{round}"), &replicas)).unwrap();
        assert_eq!(created.error_code, ErrorCode::NONE);

        let partition = &Partition::all_of(&created)[0];
        let answer =
            connections[leader].produce(partition, Acks::All, Batch::of(&["at once"]).bytes()).unwrap();
        assert_eq!(answer.error_code, ErrorCode::NONE, "created through {asked}, led by {leader}");
    }
}

#[test]
fn a_bad_topic_is_refused_with_kafkas_code_and_a_message() {
    let cluster = Cluster::of(1).start();
    cluster.create(topic("taken.name", 1, 1));
    let mut connection = cluster.connect();
    for (request, code) in [
        (topic("taken.name", 1, 1), ErrorCode::TOPIC_ALREADY_EXISTS),
        (topic("taken_name", 1, 1), ErrorCode::INVALID_TOPIC_EXCEPTION),
        (topic("../escape", 1, 1), ErrorCode::INVALID_TOPIC_EXCEPTION),
        (topic("..", 1, 1), ErrorCode::INVALID_TOPIC_EXCEPTION),
        (topic(&"x".repeat(250), 1, 1), ErrorCode::INVALID_TOPIC_EXCEPTION),
        (topic("t", 0, 1), ErrorCode::INVALID_PARTITIONS),
        (topic("t", i32::MAX, 1), ErrorCode::POLICY_VIOLATION),
        (topic("t", 1, 2), ErrorCode::INVALID_REPLICATION_FACTOR),
        (topic_on("t", &[A, A]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (topic_on("t", &[C]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (topic("t", 1, 1).with("no.such.setting", 1), ErrorCode::INVALID_CONFIG),
        (topic("t", 1, 1).with("segment.bytes", "large"), ErrorCode::INVALID_CONFIG),
    ] {
        let answer = connection.create_topic(request.clone()).unwrap();
        assert_eq!(answer.error_code, code, "{request:?}");
        assert!(answer.error_message.is_some_and(|message| !message.is_empty()), "{request:?}");
    }
    let dry_run =
        CreateTopicsRequest { topics: vec![topic("t", 1, 1)], validate_only: true, ..Default::default() };
    assert_eq!(connection.call(7, &dry_run).unwrap().topics[0].error_code, ErrorCode::NONE);
    assert_eq!(connection.delete_topic("t").unwrap(), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn the_longest_name_works_from_creation_to_deletion() {
    let cluster = Cluster::of(1).set("log.segment.delete.delay.ms", 0).start();
    let name = "x".repeat(249);
    let partition = cluster.create(topic(&name, 11, 1)).pop().unwrap();
    assert_eq!(cluster.append(&partition, Batch::of(&["fits"]).bytes()), Ok(Offset(0)));
    assert_eq!(cluster.connect().delete_topic(&name).unwrap(), ErrorCode::NONE);
    cluster.eventually("the folder is gone", || {
        ensure!(!cluster.node(A).folder_of(&partition).exists());
        Ok(())
    });
}

#[test]
fn a_write_to_an_unknown_topic_creates_it_with_the_defaults() {
    let cluster = Cluster::of(3).set("num.partitions", 4).set("default.replication.factor", 2).start();
    cluster.connect().metadata(&["only-asked-about"]).unwrap();
    let writer = Writer::new(&cluster.bootstrap(), &[]);
    writer.send(BaseRecord::to("automatic").partition(3).payload(&b"first"[..]));
    assert_eq!(writer.flush()[0].place, Ok((3, 0)));

    let made = cluster.eventually("the topic is known", || cluster.connect().describe("automatic"));
    assert_eq!(
        made.partitions.iter().map(|partition| partition.replica_nodes.len()).collect::<Vec<_>>(),
        [2; 4]
    );
    let other = &cluster.connect().metadata(&["only-asked-about"]).unwrap().topics[0];
    assert_eq!(other.error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn auto_creation_can_be_turned_off() {
    let cluster = Cluster::of(1).set("auto.create.topics.enable", false).start();
    let wanted = TopicRequest { name: Some("wanted".to_owned()), ..Default::default() };
    let request = MetadataRequest { topics: Some(vec![wanted]), ..Default::default() };
    assert_eq!(
        cluster.connect().call(13, &request).unwrap().topics[0].error_code,
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
    );
    // A creation set off by that request would be through before this one is.
    cluster.create(topic("later", 1, 1));
    cluster.create(topic("wanted", 1, 1));
}

#[test]
fn a_topic_made_again_is_empty_even_on_a_broker_that_missed_the_deletion() {
    let mut cluster = Cluster::with_controllers(1, 2).start();
    let old = cluster.create_one(topic_on("reused", &[A, B]));
    cluster.append(&old, Batch::of(&["old-0", "old-1"]).bytes()).unwrap();
    cluster.stop(B);

    assert_eq!(cluster.connect().delete_topic("reused").unwrap(), ErrorCode::NONE);
    let new = cluster.create_one(topic_on("reused", &[A, B]));
    assert_ne!(new.topic_id, old.topic_id);
    assert_eq!(cluster.append(&new, Batch::of(&["new-0", "new-1", "new-2"]).bytes()), Ok(Offset(0)));
    assert_eq!(cluster.connect().fetch(&old, Offset(0)).unwrap().error_code, ErrorCode::UNKNOWN_TOPIC_ID);

    cluster.start(B);
    cluster.wait_for_equal_replicas(&new);
    cluster.stop(A);
    assert_eq!(cluster.values(&new), ["new-0", "new-1", "new-2"]);
}

#[test]
fn describe_topic_partitions_pages_through_every_partition_once() {
    let cluster = Cluster::of(1).start();
    cluster.create(topic("b", 2, 1));
    cluster.create(topic("a", 3, 1));
    let topics = ["b", "a"].map(|name| describe_topic_partitions::TopicRequest { name: name.to_owned() });
    let mut request =
        DescribeTopicPartitionsRequest { topics: topics.into(), response_partition_limit: 2, cursor: None };

    for expected in [&["a-0", "a-1"][..], &["a-2", "b-0"], &["b-1"]] {
        let page = cluster.connect().call(0, &request).unwrap();
        let names = page.topics.iter().flat_map(|topic| {
            let name = topic.name.as_ref().unwrap();
            topic.partitions.iter().map(move |partition| format!("{name}-{}", partition.partition_index))
        });
        assert_eq!(names.collect::<Vec<_>>(), expected);
        request.cursor = page.next_cursor;
    }
    assert_eq!(request.cursor, None);
}
