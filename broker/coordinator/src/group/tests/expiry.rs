use klamm_protocol::messages::join_group::JoinGroupRequest;
use klamm_protocol::messages::offset_commit::OffsetCommitRequest;

use super::rig::*;

const CHECK: u64 = 600;

/// One member that stays for `days`, with offsets for a topic that it reads and one that it does not.
fn after_days_with(days: u64, request: JoinGroupRequest) -> (Rig, Who) {
    let mut rig = Rig::new();
    let join = rig.join(JoinGroupRequest { session_timeout_ms: 1_800_000, ..request });
    rig.pass(3);
    let member = Who::nobody().told(&rig.joined(join));
    rig.settle(std::slice::from_ref(&member));
    rig.commit(member.commit("orders", 0, 1));
    rig.commit(member.commit("refunds", 0, 2));
    for _ in 0..days * DAY / 1_200 {
        rig.pass(1_200);
        assert_eq!(rig.heartbeat(&member), E::NONE);
    }
    (rig, member)
}

#[test]
fn standalone_offsets_expire_one_by_one_and_take_the_group_along() {
    let mut rig = Rig::new();
    rig.commit(Who::nobody().commit("orders", 0, 1));
    rig.pass(DAY);
    rig.commit(Who::nobody().commit("orders", 1, 2));
    rig.pass(6 * DAY - 1);
    assert_eq!(rig.offset("orders", 0), 1);
    rig.pass(1);
    assert_eq!((rig.offset("orders", 0), rig.offset("orders", 1)), (-1, 2));
    rig.pass(DAY);
    assert_eq!((rig.state().as_str(), rig.live_keys(), rig.shard.next_deadline()), ("Dead", 0, None));
}

#[test]
fn subscribed_offsets_last_until_the_group_has_been_empty_for_the_retention() {
    let (mut rig, member) = after_days_with(8, Who::nobody().join());
    assert_eq!((rig.offset("orders", 0), rig.offset("refunds", 0)), (1, -1));
    rig.leave(&member);
    rig.pass(DAY);
    rig.fail_over();
    rig.pass(6 * DAY - 1);
    assert_eq!(rig.offset("orders", 0), 1);
    rig.pass(1);
    assert_eq!((rig.state().as_str(), rig.live_keys()), ("Dead", 0));
}

#[test]
fn nothing_expires_under_members_whose_topics_are_unknown() {
    let connect = JoinGroupRequest { protocol_type: "connect".to_owned(), ..Who::nobody().join() };
    let mut garbled = Who::nobody().join();
    garbled.protocols[0].metadata = vec![0, 0, 0x7f, 0xff, 0xff, 0xff, 0, 9, b'x'].into();
    for request in [connect, garbled] {
        assert_eq!(after_days_with(8, request).0.offset("refunds", 0), 2);
    }
}

#[test]
fn a_reset_of_a_long_empty_group_gets_the_whole_retention() {
    let (mut rig, member) = after_days_with(0, Who::nobody().join());
    rig.leave(&member);
    rig.pass(6 * DAY);
    rig.commit(Who::nobody().commit("orders", 0, 5));
    rig.pass(6 * DAY);
    assert_eq!((rig.offset("orders", 0), rig.offset("refunds", 0)), (5, -1));
}

#[test]
fn an_old_client_may_choose_the_retention() {
    let mut rig = Rig::new();
    for (partition, retention_time_ms) in [(0, 3_600_000), (1, i64::MAX)] {
        rig.commit_at(
            2,
            OffsetCommitRequest { retention_time_ms, ..Who::nobody().commit("orders", partition, 1) },
        );
    }
    rig.fail_over();
    rig.pass(3_599);
    assert_eq!(rig.offset("orders", 0), 1);
    rig.pass(1);
    assert_eq!(rig.offset("orders", 0), -1);
    rig.pass(30 * DAY);
    assert_eq!(rig.offset("orders", 1), 1);
}

#[test]
fn an_empty_group_without_offsets_lingers_for_one_check() {
    let (mut rig, [member]) = Rig::stable([Who::nobody()]);
    rig.leave(&member);
    rig.fail_over();
    rig.pass(CHECK - 1);
    assert_eq!(rig.state(), "Empty 0");
    rig.pass(1);
    assert_eq!((rig.state().as_str(), rig.live_keys(), rig.shard.next_deadline()), ("Dead", 0, None));
}

#[test]
fn idle_groups_are_not_visited() {
    let mut rig = Rig::new();
    for group in 0..100 {
        rig.commit(OffsetCommitRequest {
            group_id: group.to_string(),
            ..Who::nobody().commit("orders", 0, 1)
        });
    }
    rig.commit(Who::nobody().commit("refunds", 0, 1));
    rig.pass(CHECK);
    let wakes = rig.wakes;
    rig.create_topic("audit");
    rig.delete_topic("refunds");
    rig.pass(6 * DAY);
    assert_eq!((rig.wakes - wakes, rig.live_keys()), (1, 100));
}

#[test]
fn a_recreated_topic_inherits_no_offset_even_while_the_log_refuses_writes() {
    let mut rig = Rig::new();
    rig.commit(Who::nobody().commit("orders", 0, 1));
    rig.commit(Who::nobody().commit("refunds", 0, 2));
    rig.log_refuses = true;
    rig.create_topic("orders");
    rig.pass(0);
    assert_eq!((rig.offset("orders", 0), rig.fetch(9, None).len(), rig.live_keys()), (-1, 1, 2));
    rig.log_refuses = false;
    rig.pass(CHECK);
    assert_eq!((rig.live_keys(), rig.offset("refunds", 0)), (1, 2));
}

#[test]
fn a_new_coordinator_removes_the_offsets_of_a_topic_that_went_meanwhile() {
    let (mut rig, [member]) = Rig::stable([Who::nobody()]);
    rig.commit(member.commit("orders", 0, 1));
    rig.delete_topic("orders");
    rig.fail_over();
    assert_eq!(rig.live_keys(), 2);
    rig.pass(0);
    assert_eq!((rig.live_keys(), rig.heartbeat(&member)), (1, E::NONE));
}
