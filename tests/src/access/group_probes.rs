//! Requests about groups and transactions. Those that would change one come from a member or a producer
//! that it does not know.

use std::time::Duration;

use klamm_protocol::messages::*;
use klamm_protocol::record::Outcome;
use klamm_protocol::{Generation, Offset, ProducerEpoch, ProducerId};

use super::Exposure::{BrokersOnly, Censored};
use super::{Probe, Scene};
use crate::raw::{Partition, Transactor};

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

pub fn all(scene: &Scene) -> Vec<Probe> {
    members().into_iter().chain(views()).chain(offsets(scene)).chain(transactions(scene)).collect()
}

fn members() -> Vec<Probe> {
    let find = |key_type| find_coordinator::FindCoordinatorRequest {
        key: "mine".to_owned(),
        key_type,
        coordinator_keys: names(&["mine", "theirs"]),
    };
    let (group_id, member_id) = (|| "mine".to_owned(), || "stranger".to_owned());
    let join = join_group::JoinGroupRequest {
        group_id: group_id(),
        session_timeout_ms: 1,
        protocol_type: "consumer".to_owned(),
        protocols: vec![join_group::Protocol { name: "range".to_owned(), ..Default::default() }],
        ..Default::default()
    };
    let sync = sync_group::SyncGroupRequest {
        group_id: group_id(),
        member_id: member_id(),
        protocol_type: Some("consumer".to_owned()),
        protocol_name: Some("range".to_owned()),
        ..Default::default()
    };
    let members = vec![leave_group::MemberRequest { member_id: member_id(), ..Default::default() }];
    let beat = |topics: &[&str]| consumer_group_heartbeat::ConsumerGroupHeartbeatRequest {
        group_id: "mine-readers".to_owned(),
        member_id: member_id(),
        member_epoch: Generation(1),
        subscribed_topic_names: Some(names(topics)),
        ..Default::default()
    };
    vec![
        Probe::of("group", find(0)),
        Probe::of("transaction", find(1)).at(1..=6),
        Probe::of("mine", join),
        Probe::of("mine", sync),
        Probe::of(
            "mine",
            heartbeat::HeartbeatRequest {
                group_id: group_id(),
                member_id: member_id(),
                ..Default::default()
            },
        ),
        Probe::of(
            "mine",
            leave_group::LeaveGroupRequest { group_id: group_id(), member_id: member_id(), members },
        ),
        Probe::of("mine", beat(&["mine"])),
        Probe::of("both", beat(&["mine", "theirs"])),
    ]
}

fn views() -> Vec<Probe> {
    let include_authorized_operations = true;
    let (groups, group_ids) = (names(&["mine", "theirs"]), names(&["mine-readers", "theirs-readers"]));
    let readers =
        consumer_group_describe::ConsumerGroupDescribeRequest { group_ids, include_authorized_operations };
    vec![
        Probe::of("both", describe_groups::DescribeGroupsRequest { groups, include_authorized_operations }),
        Probe::of("both", readers),
        Probe::of("all", list_groups::ListGroupsRequest::default()).is(Censored),
        Probe::of(
            "absent",
            delete_groups::DeleteGroupsRequest { groups_names: names(&["mine-absent", "theirs-absent"]) },
        ),
    ]
}

pub fn commit(group: &str, partitions: &[Partition]) -> offset_commit::OffsetCommitRequest {
    let topics = partitions.iter().map(|it| offset_commit::TopicRequest {
        name: it.topic.clone(),
        topic_id: it.topic_id,
        partitions: vec![offset_commit::PartitionRequest {
            committed_offset: Offset(1),
            ..Default::default()
        }],
    });
    offset_commit::OffsetCommitRequest {
        group_id: group.to_owned(),
        topics: topics.collect(),
        ..Default::default()
    }
}

fn offsets(scene: &Scene) -> Vec<Probe> {
    let fetch = |topics: Option<Vec<offset_fetch::TopicRequest>>| {
        let group = |id: &str| offset_fetch::GroupRequest {
            group_id: id.into(),
            topics: topics.clone(),
            ..Default::default()
        };
        let groups = vec![group("mine"), group("theirs")];
        offset_fetch::OffsetFetchRequest { group_id: "mine".to_owned(), groups, topics, ..Default::default() }
    };
    let named = scene.partitions.iter().map(|it| offset_fetch::TopicRequest {
        name: it.topic.clone(),
        topic_id: it.topic_id,
        partition_indexes: vec![it.index],
    });
    let absent = scene.partitions[2..].iter().map(|it| offset_delete::TopicRequest {
        name: it.topic.clone(),
        partitions: vec![offset_delete::PartitionRequest { partition_index: it.index }],
    });
    vec![
        Probe::of("each", commit("mine", &scene.partitions)),
        Probe::of("each", fetch(Some(named.collect()))),
        Probe::of("all", fetch(None)).at(2..=10),
        Probe::of(
            "absent",
            offset_delete::OffsetDeleteRequest { group_id: "mine".to_owned(), topics: absent.collect() },
        ),
    ]
}

fn transactions(scene: &Scene) -> Vec<Probe> {
    let stranger =
        Transactor { name: "mine-new".to_owned(), id: ProducerId(999_999), epoch: ProducerEpoch(0) };
    let [mine, theirs, absent, _] = &scene.partitions;
    let mut commit = stranger.commit_offset("mine", mine, 1);
    commit.topics.extend(stranger.commit_offset("mine", theirs, 1).topics);
    let transactional_ids = names(&["mine", "theirs"]);
    vec![
        Probe::of("idempotent", init_producer_id::InitProducerIdRequest::default()),
        Probe::of("no timeout", Transactor::named("mine-new").init(Duration::ZERO)),
        Probe::of("mine", stranger.add(&[mine])).at(0..=3),
        Probe::of("each", stranger.add(&[mine, theirs, absent])).at(0..=3),
        Probe::of("as a broker", stranger.add(&[mine])).at(4..=5).is(BrokersOnly),
        Probe::of("mine", stranger.add_offsets("mine")),
        Probe::of("both", commit),
        Probe::of("mine", stranger.end(Outcome::Abort)),
        Probe::of("in a transaction", stranger.write(absent, 0, &["x"])),
        Probe::of("abort", stranger.marker(absent, Outcome::Abort, 0)),
        Probe::of("as a broker", stranger.marker(absent, Outcome::Commit, 0)).is(BrokersOnly),
        Probe::of("both", describe_transactions::DescribeTransactionsRequest { transactional_ids }),
        Probe::of("all", list_transactions::ListTransactionsRequest::default()).is(Censored),
    ]
}
