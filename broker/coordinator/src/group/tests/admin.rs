use std::sync::Arc;

use klamm_protocol::messages::join_group::JoinGroupRequest;
use klamm_protocol::messages::list_groups::ListGroupsRequest;
use klamm_protocol::messages::offset_commit::OffsetCommitRequest;
use klamm_protocol::messages::offset_delete::{OffsetDeleteRequest, PartitionRequest, TopicRequest};

use super::rig::*;

fn delete_offset(rig: &mut Rig, topic: &str) -> E {
    let partitions = vec![PartitionRequest { partition_index: PartitionIndex(0) }];
    let topics = vec![TopicRequest { name: topic.to_owned(), partitions }];
    rig.code(Command::DeleteOffsets(Arc::new(OffsetDeleteRequest { group_id: GROUP.to_owned(), topics })))
}

#[test]
fn during_a_rebalance_members_are_described_with_their_last_assignments_only() {
    let (mut rig, [member]) = Rig::stable([Who::instance("a")]);
    let group = rig.describe().unwrap();
    assert_eq!((group.protocol_type.as_str(), group.protocol_data.as_str()), ("consumer", "range"));
    let seen = &group.members[0];
    assert_eq!((&seen.member_id, &seen.group_instance_id), (&member.id, &member.instance));
    assert_eq!((seen.client_id.as_str(), seen.client_host.as_str()), ("app", "/10.0.0.7"));
    assert_eq!(
        (&seen.member_metadata, &seen.member_assignment[..]),
        (&subscription("orders"), member.id.as_bytes())
    );

    rig.join(Who::nobody().join());
    let group = rig.describe().unwrap();
    assert_eq!(group.protocol_data, "");
    assert!(group.members.iter().all(|it| it.member_metadata.is_empty()));
    assert_eq!(group.members[0].member_assignment, member.id);
}

#[test]
fn groups_are_listed_by_state_and_type_in_any_case() {
    let (mut rig, _) = Rig::pair();
    rig.commit(OffsetCommitRequest { group_id: "alone".to_owned(), ..Who::nobody().commit("orders", 0, 1) });
    let mut list = |states: &[&str], types: &[&str]| {
        let owned = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
        let request = ListGroupsRequest { states_filter: owned(states), types_filter: owned(types) };
        let Ok(Reply::Listed(groups)) = rig.ask(Command::List(Arc::new(request))) else { panic!() };
        let rows =
            groups.into_iter().map(|it| [it.group_id, it.protocol_type, it.group_state, it.group_type]);
        rows.map(|row| row.join("/")).collect::<Vec<_>>()
    };
    assert_eq!(list(&[], &[]), ["alone//Empty/classic", "g/consumer/Stable/classic"]);
    assert_eq!(list(&["STABLE", "nonsense"], &["Classic"]), ["g/consumer/Stable/classic"]);
    assert!(list(&[], &["consumer"]).is_empty());
}

#[test]
fn only_an_empty_group_can_be_deleted_and_its_offsets_go_with_it() {
    let (mut rig, [member]) = Rig::stable([Who::nobody()]);
    rig.commit(member.commit("orders", 0, 1));
    let delete = || Command::Delete(GROUP.to_owned());
    assert_eq!(rig.ask(delete()), Err(E::NON_EMPTY_GROUP));
    rig.leave(&member);
    assert_eq!((rig.ask(delete()), rig.ask(delete())), (Ok(Reply::Done), Err(E::GROUP_ID_NOT_FOUND)));
    assert_eq!((rig.live_keys(), rig.shard.next_deadline()), (0, None));
    rig.fail_over();
    assert_eq!((rig.state().as_str(), rig.offset("orders", 0)), ("Dead", -1));
}

#[test]
fn an_offset_can_be_deleted_unless_the_group_reads_its_topic() {
    let (mut rig, [member]) = Rig::stable([Who::nobody()]);
    rig.commit(member.commit("orders", 0, 1));
    rig.commit(member.commit("refunds", 0, 2));
    assert_eq!(delete_offset(&mut rig, "orders"), E::GROUP_SUBSCRIBED_TO_TOPIC);
    assert_eq!(delete_offset(&mut rig, "no-such-topic"), E::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(delete_offset(&mut rig, "refunds"), E::NONE);
    assert_eq!((rig.offset("orders", 0), rig.offset("refunds", 0)), (1, -1));
    rig.leave(&member);
    assert_eq!((delete_offset(&mut rig, "orders"), rig.offset("orders", 0)), (E::NONE, -1));
}

#[test]
fn offsets_of_a_missing_or_busy_foreign_group_cannot_be_deleted() {
    let mut rig = Rig::new();
    assert_eq!(delete_offset(&mut rig, "orders"), E::GROUP_ID_NOT_FOUND);
    rig.join(JoinGroupRequest { protocol_type: "connect".to_owned(), ..Who::nobody().join() });
    assert_eq!(delete_offset(&mut rig, "orders"), E::NON_EMPTY_GROUP);
}
