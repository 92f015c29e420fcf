//! Groups of several members: of the consumer protocol, of the classic one, and of both.

use bytes::Bytes;
use klamm_protocol::messages::consumer_group_describe::ConsumerGroupDescribeRequest;
use klamm_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest as Beat;
use klamm_protocol::messages::join_group::JoinGroupRequest;
use klamm_protocol::messages::*;
use klamm_protocol::{Generation, PartitionIndex, Request};
use klamm_tests::raw::{Partition, consumer_join, follow, topic};

use crate::session::Session;

/// Version 0, of the topic `shared`.
const SUBSCRIPTION: Bytes = Bytes::from_static(b"\0\0\0\0\0\x01\0\x06shared\xff\xff\xff\xff");

pub fn script(s: &mut Session) {
    let shared = s.create(topic("shared", 4, 1));
    malformed(s);
    Beat::VERSIONS.for_each(|version| handover(s, &shared, version));
    static_members(s);
    pattern(s);
    migration(s, &shared);
    for (kind, state) in [("consumer", "stable"), ("Consumer", "Empty"), ("classic", "Assigning")] {
        let request = list_groups::ListGroupsRequest {
            types_filter: vec![kind.into()],
            states_filter: vec![state.into()],
        };
        s.ask(&format!("{state} of {kind}"), 5, &request);
    }
    for group in ["unknown", "reader", ""] {
        let request = ConsumerGroupDescribeRequest { group_ids: vec![group.into()], ..Default::default() };
        s.ask_every_version(&format!("stranger {group:?}"), &request);
    }
}

fn member(group: &str, id: &str) -> Beat {
    Beat { server_assignor: Some("range".into()), ..consumer_join(group, id, &["shared"]) }
}

fn at(member: &Beat, epoch: i32) -> Beat {
    Beat { member_epoch: Generation(epoch), ..member.clone() }
}

fn beat(s: &mut Session, case: &str, version: i16, member: &mut Beat) {
    s.ask_then(&format!("{case} in {}", member.group_id), version, &member.clone(), |_, answer| {
        follow(member, answer)
    });
}

fn describe(s: &mut Session, case: &str, group: &str) {
    let request = ConsumerGroupDescribeRequest { group_ids: vec![group.into()], ..Default::default() };
    s.ask_every_version(&format!("{case} in {group}"), &request);
    let request = describe_groups::DescribeGroupsRequest { groups: vec![group.into()], ..Default::default() };
    s.ask(&format!("{case} in {group}"), 6, &request);
}

fn commit(s: &mut Session, case: &str, version: i16, member: &Beat, partition: &Partition, index: i32) {
    let partitions = vec![offset_commit::PartitionRequest {
        partition_index: PartitionIndex(index),
        ..Default::default()
    }];
    let request = offset_commit::OffsetCommitRequest {
        group_id: member.group_id.clone(),
        generation_id_or_member_epoch: member.member_epoch,
        member_id: member.member_id.clone(),
        topics: vec![offset_commit::TopicRequest {
            name: partition.topic.clone(),
            topic_id: partition.topic_id,
            partitions,
        }],
        ..Default::default()
    };
    let case = format!("{case} in {}", member.group_id);
    s.ask(&case, version, &request);
    let groups = vec![offset_fetch::GroupRequest {
        group_id: request.group_id,
        member_id: Some(request.member_id),
        member_epoch: member.member_epoch,
        topics: None,
    }];
    s.ask(&case, 9, &offset_fetch::OffsetFetchRequest { groups, ..Default::default() });
}

fn malformed(s: &mut Session) {
    let good = || member("malformed", "m");
    for (case, request) in [
        ("no member", member("malformed", "")),
        ("no group", member("", "m")),
        ("empty instance", Beat { instance_id: Some(String::new()), ..good() }),
        ("empty rack", Beat { rack_id: Some(String::new()), ..good() }),
        ("no timeout", Beat { rebalance_timeout_ms: -1, ..good() }),
        ("no partitions", Beat { topic_partitions: None, ..good() }),
        ("no topics", Beat { subscribed_topic_names: None, ..good() }),
        ("unknown assignor", Beat { server_assignor: Some("sticky".into()), ..good() }),
        ("bad pattern", Beat { subscribed_topic_regex: Some("[".into()), ..good() }),
        ("unknown group", at(&good(), 1)),
        ("leaving an unknown group", at(&good(), -1)),
        ("dynamic and away", at(&good(), -2)),
        ("low epoch", at(&good(), -3)),
        ("classic group", at(&member("reader", "m"), 1)),
    ] {
        s.ask(case, 1, &request);
    }
    s.ask_then("no member", 0, &consumer_join("unnamed", "", &["unknown"]), |s, answer| {
        s.alias(answer.member_id.as_ref().unwrap(), "MEMBER");
    });
}

fn handover(s: &mut Session, shared: &Partition, version: i16) {
    let group = format!("handover-{version}");
    let (mut a, mut b) =
        (member(&group, "first"), Beat { rack_id: Some("r".into()), ..member(&group, "second") });
    beat(s, "first joins", version, &mut a);
    beat(s, "second joins", version, &mut b);
    let unaware = a.clone();
    beat(s, "told to let go", version, &mut a);
    let brief = Beat {
        group_id: group.clone(),
        member_id: "first".into(),
        member_epoch: a.member_epoch,
        ..Default::default()
    };
    for (case, mut member) in [("brief", brief), ("holding on", unaware.clone()), ("waiting", b.clone())] {
        beat(s, case, version, &mut member);
    }
    describe(s, "reconciling", &group);
    commit(s, "letting go", 9, &a, shared, 3);
    let mut behind = a.clone();
    beat(s, "has let go", version, &mut a);
    beat(s, "lost reply", version, &mut behind);
    beat(s, "takes over", version, &mut b);
    for (case, mut member) in
        [("greedy", unaware), ("ahead", at(&a, 9)), ("stranger", at(&member(&group, "x"), 3))]
    {
        beat(s, case, version, &mut member);
    }
    describe(s, "stable", &group);
    for (case, version, member, index) in [
        ("current", 10, a.clone(), 0),
        ("old version", 8, a.clone(), 0),
        ("held since", 9, at(&a, 2), 1),
        ("given up", 9, at(&a, 2), 2),
        ("ahead", 9, at(&a, 9), 0),
        ("outsider", 9, at(&member(&group, ""), -1), 0),
    ] {
        commit(s, case, version, &member, shared, index);
    }
    let delete = delete_groups::DeleteGroupsRequest { groups_names: vec![group.clone()] };
    s.ask(&format!("stable in {group}"), 2, &delete);
    let topics = vec![offset_delete::TopicRequest {
        name: shared.topic.clone(),
        partitions: vec![Default::default()],
    }];
    s.ask(
        &format!("stable in {group}"),
        0,
        &offset_delete::OffsetDeleteRequest { group_id: group.clone(), topics },
    );

    beat(s, "first leaves", version, &mut at(&a, -1));
    describe(s, "assigning", &group);
    beat(s, "alone", version, &mut b);
    b.subscribed_topic_names = Some(vec!["unknown".into()]);
    ["unsubscribes", "has nothing"].into_iter().for_each(|case| beat(s, case, version, &mut b));
    ["second leaves", "gone"].into_iter().for_each(|case| beat(s, case, version, &mut at(&b, -1)));
    describe(s, "empty", &group);
    if version == 0 {
        s.ask(&format!("empty in {group}"), 2, &delete);
        describe(s, "deleted", &group);
    }
}

fn static_members(s: &mut Session) {
    let [mut old, mut new] = ["old", "new"]
        .map(|id| Beat { instance_id: Some("i".into()), ..consumer_join("static", id, &["shared"]) });
    beat(s, "joins", 1, &mut old);
    beat(s, "twin", 1, &mut new);
    beat(s, "away", 1, &mut at(&old, -2));
    describe(s, "away", "static");
    beat(s, "back", 1, &mut new);
    beat(s, "replaced", 1, &mut old);
    beat(s, "other instance", 1, &mut Beat { instance_id: Some("j".into()), ..new.clone() });
    beat(s, "a dynamic member joins", 1, &mut consumer_join("static", "dynamic", &["shared"]));
    describe(s, "uniform", "static");
    let members = ["i", "j"]
        .map(|it| leave_group::MemberRequest { group_instance_id: Some(it.into()), ..Default::default() });
    let leave = leave_group::LeaveGroupRequest {
        group_id: "static".into(),
        members: members.into(),
        ..Default::default()
    };
    s.ask("removed in static", 5, &leave);
    describe(s, "removed", "static");
}

/// Kafka matches in the background.
fn pattern(s: &mut Session) {
    let mut member =
        Beat { subscribed_topic_regex: Some("sh.red|rea".into()), ..consumer_join("pattern", "m", &[]) };
    s.cluster.eventually("the pattern has matched", || {
        let answer = s.cluster.connect().call(1, &member)?;
        follow(&mut member, &answer);
        anyhow::ensure!(
            member.topic_partitions.as_ref().is_some_and(|owned| !owned.is_empty()),
            "{answer:?}"
        );
        Ok(())
    });
    describe(s, "matched", "pattern");
}

/// A classic member of the group `mixed`.
struct Classic(JoinGroupRequest, Generation);

impl Classic {
    fn new(s: &mut Session, alias: &str) -> Classic {
        let mut join = JoinGroupRequest {
            group_id: "mixed".into(),
            session_timeout_ms: 600_000,
            rebalance_timeout_ms: 600_000,
            protocol_type: "consumer".into(),
            protocols: vec![join_group::Protocol { name: "range".into(), metadata: SUBSCRIPTION }],
            ..Default::default()
        };
        s.ask_then(&format!("{alias} asks for an id"), 9, &join.clone(), |s, answer| {
            s.alias(&answer.member_id, alias);
            join.member_id = answer.member_id.clone();
        });
        Classic(join, Generation::NONE)
    }

    fn join(&mut self, s: &mut Session, case: &str) {
        s.ask_then(case, 9, &self.0, |_, answer| self.1 = answer.generation_id);
    }

    /// A leader gives each of `members` one partition.
    fn sync(&self, s: &mut Session, case: &str, members: &[&Classic]) {
        let assign = |(index, member): (u8, &&Classic)| sync_group::Assignment {
            member_id: member.0.member_id.clone(),
            assignment: [b"\0\0\0\0\0\x01\0\x06shared\0\0\0\x01\0\0\0", &[index][..], &[0xff; 4]]
                .concat()
                .into(),
        };
        let request = sync_group::SyncGroupRequest {
            group_id: "mixed".into(),
            generation_id: self.1,
            member_id: self.0.member_id.clone(),
            assignments: (0..).zip(members).map(assign).collect(),
            ..Default::default()
        };
        s.ask(case, 4, &request);
    }

    fn heartbeat(&self, s: &mut Session, case: &str) {
        let (group_id, member_id) = ("mixed".into(), self.0.member_id.clone());
        s.ask(
            case,
            4,
            &heartbeat::HeartbeatRequest {
                group_id,
                generation_id: self.1,
                member_id,
                group_instance_id: None,
            },
        );
    }

    fn leave(&self, s: &mut Session, case: &str) {
        let members =
            vec![leave_group::MemberRequest { member_id: self.0.member_id.clone(), ..Default::default() }];
        s.ask(
            case,
            5,
            &leave_group::LeaveGroupRequest { group_id: "mixed".into(), members, ..Default::default() },
        );
    }
}

fn migration(s: &mut Session, shared: &Partition) {
    let mut leader = Classic::new(s, "LEADER");
    leader.join(s, "the leader joins");
    leader.sync(s, "the leader is alone", &[&leader]);
    let mut follower = Classic::new(s, "FOLLOWER");
    let mut connection = s.cluster.connect();
    let waiting = connection.send(9, &follower.0).unwrap();
    s.cluster.eventually("the follower waits", || {
        anyhow::ensure!(s.cluster.describe_group("mixed")?.members.len() == 2);
        Ok(())
    });
    describe(s, "preparing", "mixed");
    leader.heartbeat(s, "the leader is called");
    leader.sync(s, "the leader is late", &[]);
    leader.join(s, "the leader rejoins");
    let joined = connection.receive(waiting).unwrap();
    s.note("JoinGroup v9 the follower joins".into(), &joined);
    follower.1 = joined.generation_id;
    describe(s, "completing", "mixed");
    leader.sync(s, "the leader assigns", &[&leader, &follower]);
    follower.sync(s, "the follower collects", &[]);
    follower.join(s, "the follower rejoins unchanged");
    describe(s, "classic", "mixed");
    follower.leave(s, "the follower leaves");
    leader.join(s, "the leader is left");
    leader.sync(s, "the leader assigns again", &[&leader]);

    // It comes first in the range assignor's order, whatever id the leader got.
    let mut new = Beat { instance_id: Some("i".into()), ..member("mixed", "newcomer") };
    beat(s, "upgrade", 1, &mut new);
    describe(s, "upgraded", "mixed");
    let as_member = |it: &Classic, behind| at(&member("mixed", &it.0.member_id), it.1.0 - behind);
    commit(s, "a classic member", 8, &as_member(&leader, 0), shared, 0);
    commit(s, "an old generation", 9, &as_member(&leader, 1), shared, 0);
    leader.heartbeat(s, "after the upgrade");
    leader.sync(s, "behind the target", &[]);
    leader.join(s, "after the upgrade");
    leader.sync(s, "after the upgrade", &[]);
    leader.heartbeat(s, "settled after the upgrade");
    beat(s, "takes over", 1, &mut new);
    let mut late = Classic::new(s, "LATE");
    late.0.protocols[0].name = "other".into();
    late.join(s, "another protocol after the upgrade");
    describe(s, "both", "mixed");

    beat(s, "downgrade", 1, &mut at(&new, -1));
    describe(s, "downgraded", "mixed");
    leader.heartbeat(s, "after the downgrade");
    leader.join(s, "after the downgrade");
    leader.leave(s, "after the downgrade");
    beat(s, "an empty group changes", 1, &mut member("mixed", "last"));
}
