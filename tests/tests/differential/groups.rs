//! Classic groups and their offsets.

use klamm_protocol::messages::join_group::JoinGroupRequest;
use klamm_protocol::messages::*;
use klamm_protocol::{Generation, Offset, Request};
use klamm_tests::raw::topic;

use crate::session::{Session, with_strangers};

pub fn script(s: &mut Session) {
    // These fall on each of the three partitions of the offsets topic.
    ["a", "b", "c"].into_iter().for_each(|group| _ = s.cluster.coordinator(group));
    let coordinator_keys = vec!["a".into(), "b".into()];
    let request = find_coordinator::FindCoordinatorRequest { key: "a".into(), key_type: 0, coordinator_keys };
    s.ask_every_version("good", &request);
    JoinGroupRequest::VERSIONS.for_each(|version| membership(s, version));
    offsets(s);
    s.ask_every_version("all", &list_groups::ListGroupsRequest::default());
    let request =
        describe_groups::DescribeGroupsRequest { groups: vec!["unknown".into()], ..Default::default() };
    s.ask_every_version("unknown", &request);
    for version in delete_groups::DeleteGroupsRequest::VERSIONS {
        let groups_names = vec![format!("group-{version}"), "unknown".into()];
        s.ask("mixed", version, &delete_groups::DeleteGroupsRequest { groups_names });
    }
}

/// One member's life. Each API goes at `version`, or at its own last.
fn membership(s: &mut Session, version: i16) {
    let group_id = format!("group-{version}");
    let case = |what: &str| format!("{what} in {group_id}");
    let mut join = JoinGroupRequest {
        group_id: group_id.clone(),
        session_timeout_ms: 600_000,
        rebalance_timeout_ms: 600_000,
        protocol_type: "test".into(),
        protocols: vec![join_group::Protocol { name: "only".into(), metadata: "wish".into() }],
        ..Default::default()
    };
    s.ask("no group", version, &JoinGroupRequest { group_id: String::new(), ..join.clone() });
    s.ask("short session", version, &JoinGroupRequest { session_timeout_ms: 1, ..join.clone() });
    s.ask("stranger", version, &JoinGroupRequest { member_id: "stranger".into(), ..join.clone() });
    let mut me = String::new();
    s.ask_then("first", version, &join, |s, answer| {
        me = answer.member_id.clone();
        s.alias(&me, "MEMBER");
    });
    join.member_id = me.clone();
    s.ask("second", version, &join);
    let other = JoinGroupRequest { member_id: String::new(), protocol_type: "other".into(), ..join };
    s.ask("other type", version, &other);
    for (what, member, generation) in [("stranger", "stranger", 1), ("stale", &me, 7), ("member", &me, 1)] {
        let sync = sync_group::SyncGroupRequest {
            group_id: group_id.clone(),
            generation_id: Generation(generation),
            member_id: member.into(),
            group_instance_id: None,
            protocol_type: Some("test".into()),
            protocol_name: Some("only".into()),
            assignments: vec![sync_group::Assignment { member_id: me.clone(), assignment: "share".into() }],
        };
        s.ask(&case(what), version.min(5), &sync);
        let sync_group::SyncGroupRequest { group_id, generation_id, member_id, .. } = sync;
        let beat =
            heartbeat::HeartbeatRequest { group_id, generation_id, member_id, group_instance_id: None };
        s.ask(&case(what), version.min(4), &beat);
    }
    let describe =
        describe_groups::DescribeGroupsRequest { groups: vec![group_id.clone()], ..Default::default() };
    s.ask(&case("stable"), version.min(6), &describe);
    s.ask(
        &case("stable"),
        version.min(3),
        &delete_groups::DeleteGroupsRequest { groups_names: describe.groups.clone() },
    );
    let members = vec![leave_group::MemberRequest { member_id: me.clone(), ..Default::default() }];
    let leave = leave_group::LeaveGroupRequest { group_id: group_id.clone(), member_id: me, members };
    ["member", "gone"].into_iter().for_each(|what| s.ask(&case(what), version.min(5), &leave));
    s.ask(&case("empty"), version.min(6), &describe);
}

fn offsets(s: &mut Session) {
    let read = s.create(topic("read", 1, 1));
    for (case, partition) in with_strangers(&read) {
        let (name, topic_id, partition_index) = (partition.topic, partition.topic_id, partition.index);
        for (what, generation, note) in [("plain", -1, 4), ("long note", -1, 5000), ("generation", 3, 4)] {
            let partitions = vec![offset_commit::PartitionRequest {
                partition_index,
                committed_offset: Offset(5),
                committed_metadata: Some("n".repeat(note)),
                ..Default::default()
            }];
            let request = offset_commit::OffsetCommitRequest {
                group_id: "reader".into(),
                generation_id_or_member_epoch: Generation(generation),
                topics: vec![offset_commit::TopicRequest { name: name.clone(), topic_id, partitions }],
                ..Default::default()
            };
            s.ask_every_version(&format!("{case}, {what}"), &request);
        }
        for group in ["reader", "unknown"] {
            let (group_id, partition_indexes) = (group.to_owned(), vec![partition_index]);
            let topics =
                Some(vec![offset_fetch::TopicRequest { name: name.clone(), topic_id, partition_indexes }]);
            let one = offset_fetch::GroupRequest {
                group_id: group.into(),
                topics: topics.clone(),
                ..Default::default()
            };
            let request = offset_fetch::OffsetFetchRequest {
                group_id,
                topics,
                groups: vec![one],
                require_stable: false,
            };
            s.ask_every_version(&format!("{case} of {group}"), &request);
            let partitions = vec![offset_delete::PartitionRequest { partition_index }];
            let topics = vec![offset_delete::TopicRequest { name: name.clone(), partitions }];
            s.ask(
                &format!("{case} of {group}"),
                0,
                &offset_delete::OffsetDeleteRequest { group_id: group.into(), topics },
            );
        }
    }
}
