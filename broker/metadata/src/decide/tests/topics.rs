use klamm_protocol::TopicId;
use klamm_protocol::messages::create_partitions::{self, CreatePartitionsRequest};
use klamm_protocol::messages::delete_topics::{self, DeleteTopicsRequest};

use super::*;

fn delete(cluster: &mut Cluster, topics: &[(Option<&str>, TopicId)]) -> Vec<ErrorCode> {
    let topics = topics
        .iter()
        .map(|(name, id)| delete_topics::TopicRequest { name: name.map(Into::into), topic_id: *id });
    let response =
        cluster.decide(DeleteTopicsRequest { topics: topics.collect(), timeout_ms: 1, ..Default::default() });
    response.responses.iter().map(|topic| topic.error_code).collect()
}

#[test]
fn a_bad_topic_is_refused_with_kafkas_code() {
    let mut cluster = Cluster::of(3);
    cluster.create(counted("a.b_c", 1, 1));
    cluster.kill(3);
    let null = vec![ConfigRequest { name: "segment.ms".into(), value: None }];
    let mut gap = assigned("t", &[&[1]]);
    gap.assignments[0].partition_index.0 = 1;
    let offset = cluster.image.offset();
    for (topic, want) in [
        (counted("a.b_c", 1, 1), ErrorCode::TOPIC_ALREADY_EXISTS),
        (counted("a_b.c", 1, 1), ErrorCode::INVALID_TOPIC_EXCEPTION),
        (counted("../t", 1, 1), ErrorCode::INVALID_TOPIC_EXCEPTION),
        (counted("__cluster_metadata", 1, 1), ErrorCode::INVALID_REQUEST),
        (counted("t", 0, 1), ErrorCode::INVALID_PARTITIONS),
        (counted("t", -2, 1), ErrorCode::INVALID_PARTITIONS),
        (counted("t", 10_001, 1), ErrorCode::POLICY_VIOLATION),
        (counted("t", 1, 0), ErrorCode::INVALID_REPLICATION_FACTOR),
        (counted("t", 1, 4), ErrorCode::INVALID_REPLICATION_FACTOR),
        (TopicRequest { num_partitions: 1, ..assigned("t", &[&[1]]) }, ErrorCode::INVALID_REQUEST),
        (gap, ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (assigned("t", &[&[]]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (assigned("t", &[&[1, 1]]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (assigned("t", &[&[1, 9]]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (assigned("t", &[&[1, 2], &[1]]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (assigned("t", &[&[1], &[3]]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        (with(counted("t", 1, 1), "no.such.setting", "1"), ErrorCode::INVALID_CONFIG),
        (with(counted("t", 1, 1), "segment.ms", &"ü".repeat(16_000)), ErrorCode::INVALID_CONFIG),
        (TopicRequest { configs: null, ..counted("t", 1, 1) }, ErrorCode::INVALID_CONFIG),
    ] {
        let response = cluster.create(topic.clone());
        assert_eq!(response.error_code, want, "{topic:?}");
        assert!(response.error_message.is_some_and(|message| (1..=1000).contains(&message.len())));
    }
    assert_eq!(cluster.image.offset(), offset);
}

#[test]
fn a_request_is_judged_topic_by_topic() {
    let mut cluster = Cluster::of(1);
    let topics = ["a", "b", "a"].map(|name| counted(name, -1, -1)).to_vec();
    for (timeout_ms, validate_only, want, partitions) in [
        (0, false, [ErrorCode::REQUEST_TIMED_OUT; 2], 0),
        (1, true, [ErrorCode::INVALID_REQUEST, ErrorCode::NONE], 0),
        (1, false, [ErrorCode::INVALID_REQUEST, ErrorCode::NONE], 2),
    ] {
        let response =
            cluster.decide(CreateTopicsRequest { topics: topics.clone(), timeout_ms, validate_only });
        assert_eq!(Vec::from_iter(response.topics.iter().map(|topic| topic.error_code)), want);
        assert_eq!(cluster.image.partition_count(), partitions);
    }
}

#[test]
fn a_fenced_broker_gets_replicas_but_is_not_in_sync() {
    let mut cluster = Cluster::of(3);
    cluster.kill(1);
    let created = cluster.create(with(counted("t", 4, 3), "segment.ms", "5000"));
    assert_eq!((created.num_partitions, created.replication_factor), (4, 3));
    let setting = created.configs.unwrap().into_iter().find(|setting| setting.name == "segment.ms").unwrap();
    assert_eq!((setting.value.as_deref(), setting.config_source), (Some("5000"), 1));
    for (_, partition) in cluster.image.topic(created.topic_id).unwrap().partitions() {
        assert_eq!((sorted(&partition.isr), partition.leader), (vec![2, 3], Some(partition.replicas[0])));
    }
    assert_eq!(cluster.image.health().under_replicated.count, 4);
}

#[test]
fn a_topic_only_grows() {
    let mut cluster = Cluster::of(3);
    cluster.create(counted("t", 2, 2));
    let given = |replicas: &[i32]| Some(vec![create_partitions::Assignment { broker_ids: ids(replicas) }]);
    for (name, count, assignments, want, partitions) in [
        ("other", 3, None, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, 2),
        ("t", 2, None, ErrorCode::INVALID_PARTITIONS, 2),
        ("t", i32::MIN, None, ErrorCode::INVALID_PARTITIONS, 2),
        ("t", i32::MAX, None, ErrorCode::POLICY_VIOLATION, 2),
        ("t", 4, given(&[1, 2]), ErrorCode::INVALID_REPLICA_ASSIGNMENT, 2),
        ("t", 3, given(&[1]), ErrorCode::INVALID_REPLICA_ASSIGNMENT, 2),
        ("t", 3, given(&[3, 1]), ErrorCode::NONE, 3),
        ("t", 6, None, ErrorCode::NONE, 6),
    ] {
        let topics = vec![create_partitions::TopicRequest { name: name.into(), count, assignments }];
        let response =
            cluster.decide(CreatePartitionsRequest { topics, timeout_ms: 1, validate_only: false });
        assert_eq!((response.results[0].error_code, cluster.image.partition_count()), (want, partitions));
    }
    assert_eq!(
        cluster.image.topic_named("t").unwrap().partition(PartitionIndex(2)).unwrap().replicas,
        ids(&[3, 1])
    );
}

#[test]
fn a_topic_is_deleted_by_name_or_by_id() {
    let mut cluster = Cluster::of(1);
    let [a, b] = ["a", "b"].map(|name| cluster.create(counted(name, 1, 1)).topic_id);
    let none = TopicId::ZERO;
    for (topics, want, left) in [
        (&[(Some("c"), none)][..], ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, 2),
        (&[(None, TopicId([1; 16]))], ErrorCode::UNKNOWN_TOPIC_ID, 2),
        (&[(None, none)], ErrorCode::INVALID_REQUEST, 2),
        (&[(Some("a"), a)], ErrorCode::INVALID_REQUEST, 2),
        (&[(Some("a"), none), (None, a)], ErrorCode::INVALID_REQUEST, 2),
        (&[(Some("a"), none)], ErrorCode::NONE, 1),
        (&[(None, b)], ErrorCode::NONE, 0),
    ] {
        assert_eq!(
            (delete(&mut cluster, topics), cluster.image.topic_count()),
            (vec![want], left),
            "{topics:?}"
        );
    }
    cluster.decider.policy.delete_topics = false;
    assert_eq!(delete(&mut cluster, &[(None, b)]), [ErrorCode::TOPIC_DELETION_DISABLED]);
}

#[test]
fn a_snapshot_shows_the_same_changes_as_the_records() {
    let mut cluster = Cluster::of(2);
    let old = cluster.create(assigned("t.1", &[&[1]])).topic_id;
    let kept = cluster.create(assigned("kept", &[&[1], &[2]])).topic_id;
    let before = cluster.image.clone();
    cluster.changes = Changes::default();

    cluster.kill(1);
    delete(&mut cluster, &[(None, old)]);
    let new = cluster.create(with(assigned("t_1", &[&[2]]), "segment.ms", "5000")).topic_id;
    let want = Changes {
        plan: false,
        partitions: [kept, new].map(|topic| PartitionId { topic, index: PartitionIndex(0) }).into(),
        deleted_topics: [old].into(),
        topic_settings: [new].into(),
        brokers: [NodeId(1)].into(),
        node_settings: false,
    };
    assert_eq!(cluster.changes, want);

    let (restored, mut compared) =
        (Image::from_snapshot(&cluster.image.snapshot().unwrap()).unwrap(), Changes::default());
    compared.add_difference(&before, &restored);
    assert_eq!(compared, want);
    assert!(restored.was_deleted(old) && !restored.was_deleted(new));
}

#[test]
fn only_the_latest_tombstones_are_kept() {
    let mut cluster = Cluster::of(0);
    let id = |number: u128| TopicId(number.to_be_bytes());
    cluster.commit((0..=20_000).map(|number| Record::DeleteTopic(id(number))).collect());
    assert_eq!([0, 1, 20_000].map(|number| cluster.image.was_deleted(id(number))), [false, true, true]);
}
