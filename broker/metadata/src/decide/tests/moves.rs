use klamm_protocol::messages::create_partitions::{self, CreatePartitionsRequest};
use klamm_protocol::messages::list_partition_reassignments::{
    self as list, ListPartitionReassignmentsRequest,
};

use super::*;

/// Five brokers, and one partition.
fn on(replicas: &[i32], min_isr: usize) -> (Cluster, PartitionId) {
    let mut cluster = Cluster::of(5);
    let topic = cluster.create(with(assigned("t", &[replicas]), MIN_ISR, &min_isr.to_string())).topic_id;
    (cluster, PartitionId { topic, index: PartitionIndex(0) })
}

fn listed(cluster: &mut Cluster, topics: Option<Vec<list::TopicRequest>>) -> Vec<[Vec<NodeId>; 3]> {
    let topics = cluster.decide(ListPartitionReassignmentsRequest { topics, ..Default::default() }).topics;
    let partitions = topics.into_iter().flat_map(|topic| topic.partitions);
    partitions.map(|it| [it.replicas, it.adding_replicas, it.removing_replicas]).collect()
}

#[test]
fn a_move_adds_first_and_removes_the_leader_last() {
    let (mut cluster, id) = on(&[1, 2, 3], 2);
    let epoch = cluster.partition(id).leader_epoch;
    assert_eq!(cluster.reassign(Some(&[5, 4, 3])), ErrorCode::NONE);
    assert_eq!(listed(&mut cluster, None), [[ids(&[5, 4, 3, 1, 2]), ids(&[4, 5]), ids(&[1, 2])]]);
    let other = list::TopicRequest { name: "t".into(), partition_indexes: vec![PartitionIndex(1)] };
    assert!(listed(&mut cluster, Some(vec![other])).is_empty());
    assert_eq!((cluster.image.health(), cluster.partition(id).leader_epoch), (Default::default(), epoch));

    cluster.set_isr(id, &[1, 2, 3, 4]).unwrap();
    cluster.replace_controller(None);
    assert_eq!(cluster.state(id), "leader 1 isr [1, 2, 3, 4] elr [] last []");
    cluster.set_isr(id, &[1, 2, 3, 4, 5]).unwrap();
    assert_eq!(cluster.state(id), "leader 5 isr [3, 4, 5] elr [] last []");
    assert_eq!(cluster.partition(id).replicas, ids(&[5, 4, 3]));
    assert!(listed(&mut cluster, None).is_empty());
}

#[test]
fn a_move_ends_only_when_it_is_safe() {
    for (case, from, minimum, to, isr, ends) in [
        ("a new order", &[1, 2, 3][..], 2, &[3, 2, 1][..], &[1][..], true),
        ("one that stays may lag", &[1, 2, 3], 2, &[4, 2, 3], &[1, 2, 4], true),
        ("but not below the minimum", &[1, 2, 3], 2, &[4, 2, 3], &[1, 4], false),
        ("nor below the minimum to come", &[1, 2], 3, &[1, 2, 3], &[1, 3], false),
        ("a new one is missing", &[1], 1, &[1, 2, 3], &[1, 2], false),
        ("fewer, all in sync", &[1, 2, 3], 2, &[2], &[1, 2], true),
        ("fewer, and one lags", &[1, 2, 3], 1, &[1, 2], &[1, 3], false),
    ] {
        let (mut cluster, id) = on(from, minimum);
        cluster.set_isr(id, &Vec::from_iter(isr.iter().copied().filter(|it| from.contains(it)))).unwrap();
        let epoch = cluster.partition(id).leader_epoch;
        cluster.reassign(Some(to));
        if isr.iter().any(|it| !from.contains(it)) {
            cluster.set_isr(id, isr).unwrap();
        }
        let partition = cluster.partition(id);
        assert_eq!((partition.moving.is_none(), partition.target()), (ends, &ids(to)[..]), "{case}");
        let one_left = ends && from.iter().any(|it| !to.contains(it));
        assert_eq!(partition.leader_epoch > epoch, one_left, "{case}");
    }
}

#[test]
fn a_replica_being_added_does_not_raise_the_minimum() {
    let (mut cluster, id) = on(&[1], 2);
    let minimum = |it: &Cluster| it.image.min_isr(it.image.topic(id.topic).unwrap(), it.partition(id));
    cluster.reassign(Some(&[1, 2]));
    assert_eq!(minimum(&cluster), 1);
    cluster.set_isr(id, &[1, 2]).unwrap();
    assert_eq!(minimum(&cluster), 2);
    cluster.kill(2);
    assert_eq!(cluster.state(id), "leader 1 isr [1] elr [2] last []");
}

#[test]
fn a_cancel_restores_the_first_assignment_in_its_order() {
    let (mut cluster, id) = on(&[1, 2, 3], 2);
    let epoch = cluster.partition(id).leader_epoch;
    cluster.reassign(Some(&[4, 3, 2]));
    cluster.reassign(Some(&[5, 4, 1]));
    cluster.set_isr(id, &[1, 2, 3, 4]).unwrap();
    assert_eq!(cluster.reassign(None), ErrorCode::NONE);
    let partition = cluster.partition(id);
    assert_eq!((&partition.replicas, partition.leader_epoch), (&ids(&[1, 2, 3]), epoch.next()));
    assert_eq!(cluster.reassign(None), ErrorCode::NO_REASSIGNMENT_IN_PROGRESS);
}

#[test]
fn a_cancel_keeps_a_new_replica_while_records_depend_on_it() {
    let (mut cluster, id) = on(&[1, 2], 2);
    cluster.reassign(Some(&[4, 5]));
    cluster.set_isr(id, &[1, 4]).unwrap();
    assert_eq!(cluster.reassign(None), ErrorCode::NONE);
    assert_eq!(listed(&mut cluster, None), [[ids(&[1, 2, 4, 5]), ids(&[]), ids(&[4, 5])]]);
    cluster.set_isr(id, &[1, 2, 4]).unwrap();
    assert_eq!(cluster.partition(id).replicas, ids(&[1, 2]));
}

#[test]
fn a_cancel_that_would_lose_records_needs_unclean_elections() {
    let (mut cluster, id) = on(&[1], 1);
    cluster.reassign(Some(&[4, 5]));
    cluster.set_isr(id, &[1, 4]).unwrap();
    cluster.kill(1);
    cluster.start(1, Restart::Clean);
    assert_eq!(cluster.reassign(None), ErrorCode::INVALID_REPLICA_ASSIGNMENT);
    cluster.alter((2, "t"), 0, UNCLEAN, "true");
    assert_eq!(cluster.reassign(None), ErrorCode::NONE);
    assert_eq!(cluster.state(id), "leader 1 isr [1] elr [] last []");
    assert_eq!(cluster.decider.unclean_elections(), 1);
}

#[test]
fn a_bad_target_changes_nothing() {
    let (mut cluster, _) = on(&[1, 2], 1);
    let offset = cluster.image.offset();
    for target in [&[][..], &[3, 3], &[9], &[-1]] {
        assert_eq!(cluster.reassign(Some(target)), ErrorCode::INVALID_REPLICA_ASSIGNMENT, "{target:?}");
    }
    let mut same_factor = reassignment("t", Some(&[3]));
    same_factor.allow_replication_factor_change = false;
    for (request, want) in [
        (same_factor, ErrorCode::INVALID_REPLICATION_FACTOR),
        (reassignment("other", None), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
    ] {
        assert_eq!(cluster.decide(request).responses[0].partitions[0].error_code, want);
    }
    assert_eq!(cluster.image.offset(), offset);
}

#[test]
fn partitions_added_during_a_move_get_the_target_factor() {
    let (mut cluster, id) = on(&[1, 2], 1);
    cluster.reassign(Some(&[3, 4, 5]));
    let topics = vec![create_partitions::TopicRequest { name: "t".into(), count: 2, assignments: None }];
    cluster.decide(CreatePartitionsRequest { topics, timeout_ms: 1, validate_only: false });
    assert_eq!(cluster.partition(PartitionId { index: PartitionIndex(1), ..id }).replicas.len(), 3);
}

#[test]
fn a_creation_that_is_sent_again_recognises_its_own_topic() {
    let mut cluster = Cluster::of(1);
    let creation = |token| CreateTopics {
        request: CreateTopicsRequest {
            topics: vec![counted("a", 2, 1), counted("b", 1, 1)],
            ..Default::default()
        },
        token: [token; 16],
    };
    let first = cluster.decide(creation(1));
    cluster.replace_controller(None);
    assert_eq!(cluster.decide(creation(1)), first);
    assert_eq!(cluster.decide(creation(2)).topics[0].error_code, ErrorCode::TOPIC_ALREADY_EXISTS);
}
