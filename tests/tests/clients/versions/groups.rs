//! The APIs of groups and their offsets. Each check's group is named like its topic.

use klamm_protocol::messages::consumer_group_describe::ConsumerGroupDescribeRequest;
use klamm_protocol::messages::delete_groups::DeleteGroupsRequest;
use klamm_protocol::messages::describe_groups::DescribeGroupsRequest;
use klamm_protocol::messages::find_coordinator::FindCoordinatorRequest;
use klamm_protocol::messages::list_groups::ListGroupsRequest;
use klamm_protocol::messages::offset_delete::{self, OffsetDeleteRequest};
use klamm_protocol::messages::offset_fetch::{self, GroupRequest, OffsetFetchRequest};
use klamm_protocol::{ErrorCode, Generation, Offset};
use klamm_tests::raw::{Partition, consumer_join, succeeded};
use klamm_tests::{Cluster, PATIENCE};

use crate::A;
use crate::groups::member::{ASSIGNMENT, Member, SUBSCRIPTION};

fn stable_member(cluster: &Cluster, partition: &Partition) -> Member {
    let mut member = Member::join(cluster, &partition.topic, 9, PATIENCE);
    member.sync(5);
    member
}

pub fn find_coordinator(cluster: &Cluster, partition: &Partition, version: i16) {
    let group = &partition.topic;
    cluster.coordinator(group);
    let request =
        FindCoordinatorRequest { key: group.clone(), key_type: 0, coordinator_keys: vec![group.clone()] };
    let response = cluster.connect().call(version, &request).unwrap();
    let found = match &response.coordinators[..] {
        [one] if version >= 4 => (one.error_code, one.node_id, one.port),
        _ => (response.error_code, response.node_id, response.port),
    };
    assert_eq!(found, (ErrorCode::NONE, A, cluster.node(A).address().port().into()));
}

pub fn join_group(cluster: &Cluster, partition: &Partition, version: i16) {
    assert_eq!(Member::join(cluster, &partition.topic, version, PATIENCE).generation, Generation(1));
}

pub fn sync_group(cluster: &Cluster, partition: &Partition, version: i16) {
    Member::join(cluster, &partition.topic, 9, PATIENCE).sync(version);
    assert_eq!(cluster.describe_group(&partition.topic).unwrap().group_state, "Stable");
}

pub fn heartbeat(cluster: &Cluster, partition: &Partition, version: i16) {
    let mut member = stable_member(cluster, partition);
    assert_eq!(member.heartbeat(version), ErrorCode::NONE);
    member.generation = member.generation.next();
    assert_eq!(member.heartbeat(version), ErrorCode::ILLEGAL_GENERATION);
}

pub fn leave_group(cluster: &Cluster, partition: &Partition, version: i16) {
    let mut member = stable_member(cluster, partition);
    assert_eq!(member.leave(version), ErrorCode::NONE);
    assert_eq!(member.heartbeat(4), ErrorCode::UNKNOWN_MEMBER_ID);
}

pub fn describe_groups(cluster: &Cluster, partition: &Partition, version: i16) {
    let member = stable_member(cluster, partition);
    let request = DescribeGroupsRequest { groups: vec![partition.topic.clone()], ..Default::default() };
    let group = &cluster.connect().call(version, &request).unwrap().groups[0];
    assert_eq!(
        (&*group.group_state, &*group.protocol_type, &*group.protocol_data),
        ("Stable", "test", "only")
    );
    let described = &group.members[0];
    assert_eq!((&described.member_id, &*described.client_id), (&member.id, "raw"));
    assert_eq!((&described.member_metadata, &described.member_assignment), (&SUBSCRIPTION, &ASSIGNMENT));
}

pub fn list_groups(cluster: &Cluster, partition: &Partition, version: i16) {
    stable_member(cluster, partition);
    let groups = cluster.eventually("every group is loaded", || {
        let response = cluster.connect().call(version, &ListGroupsRequest::default())?;
        succeeded(response.error_code).map(|()| response.groups)
    });
    assert!(
        groups.iter().any(|group| group.group_id == partition.topic && group.protocol_type == "test"),
        "{groups:?}"
    );
}

pub fn delete_groups(cluster: &Cluster, partition: &Partition, version: i16) {
    cluster.commit(&partition.topic, partition, 5);
    let request = DeleteGroupsRequest { groups_names: vec![partition.topic.clone()] };
    for code in [ErrorCode::NONE, ErrorCode::GROUP_ID_NOT_FOUND] {
        assert_eq!(cluster.connect().call(version, &request).unwrap().results[0].error_code, code);
    }
    assert_eq!(cluster.committed(&partition.topic, partition), Offset::NONE);
}

pub fn offset_commit(cluster: &Cluster, partition: &Partition, version: i16) {
    cluster.coordinator(&partition.topic);
    let response = cluster.connect().call(version, &partition.commit(&partition.topic, 5)).unwrap();
    assert_eq!(response.topics[0].partitions[0].error_code, ErrorCode::NONE);
    assert_eq!(cluster.committed(&partition.topic, partition), Offset(5));
}

pub fn offset_fetch(cluster: &Cluster, partition: &Partition, version: i16) {
    let group_id = partition.topic.clone();
    cluster.commit(&group_id, partition, 5);
    let topics = Some(vec![offset_fetch::TopicRequest {
        name: partition.topic.clone(),
        topic_id: partition.topic_id,
        partition_indexes: vec![partition.index],
    }]);
    let group = GroupRequest { group_id: group_id.clone(), topics: topics.clone(), ..Default::default() };
    let request = OffsetFetchRequest { group_id, topics, groups: vec![group], require_stable: false };
    let response = cluster.connect().call(version, &request).unwrap();
    let topics = if version < 8 { &response.topics } else { &response.groups[0].topics };
    let answer = &topics[0].partitions[0];
    assert_eq!((answer.error_code, answer.committed_offset), (ErrorCode::NONE, Offset(5)));
}

pub fn offset_delete(cluster: &Cluster, partition: &Partition, version: i16) {
    cluster.commit(&partition.topic, partition, 5);
    let partitions = vec![offset_delete::PartitionRequest { partition_index: partition.index }];
    let topics = vec![offset_delete::TopicRequest { name: partition.topic.clone(), partitions }];
    let response = cluster
        .connect()
        .call(version, &OffsetDeleteRequest { group_id: partition.topic.clone(), topics })
        .unwrap();
    assert_eq!(
        (response.error_code, response.topics[0].partitions[0].error_code),
        (ErrorCode::NONE, ErrorCode::NONE)
    );
    assert_eq!(cluster.committed(&partition.topic, partition), Offset::NONE);
}

pub fn consumer_group_heartbeat(cluster: &Cluster, partition: &Partition, version: i16) {
    let name = &partition.topic;
    cluster.coordinator(name);
    let joined = cluster.connect().call(version, &consumer_join(name, "m", &[name])).unwrap();
    assert_eq!((joined.error_code, joined.member_epoch), (ErrorCode::NONE, Generation(2)));
    let assigned = &joined.assignment.unwrap().topic_partitions[0];
    assert_eq!((assigned.topic_id, &assigned.partitions[..]), (partition.topic_id, &[partition.index][..]));
}

pub fn consumer_group_describe(cluster: &Cluster, partition: &Partition, version: i16) {
    consumer_group_heartbeat(cluster, partition, 1);
    let request =
        ConsumerGroupDescribeRequest { group_ids: vec![partition.topic.clone()], ..Default::default() };
    let group = &cluster.connect().call(version, &request).unwrap().groups[0];
    assert_eq!((&*group.group_state, &*group.assignor_name), ("Stable", "uniform"));
    assert_eq!(group.members[0].assignment.topic_partitions[0].topic_name, partition.topic);
}
