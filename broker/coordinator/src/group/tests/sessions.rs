use klamm_protocol::messages::join_group::JoinGroupRequest;

use super::rig::*;

#[test]
fn a_silent_member_is_removed_at_its_session_timeout() {
    let (mut rig, [leader, silent]) = Rig::pair();
    rig.pass_with(SESSION - 1, &[&leader]);
    assert_eq!(rig.state(), "Stable 2");
    rig.pass(1);
    assert_eq!(
        (rig.heartbeat(&silent), rig.heartbeat(&leader)),
        (E::UNKNOWN_MEMBER_ID, E::REBALANCE_IN_PROGRESS)
    );
}

#[test]
fn heartbeats_cost_no_writes_and_one_wake_a_session() {
    let (mut rig, [leader, follower]) = Rig::pair();
    let (records, wakes) = (rig.log.len(), rig.wakes);
    rig.pass_with(10 * SESSION, &[&leader, &follower]);
    assert_eq!((rig.state().as_str(), rig.log.len()), ("Stable 2", records));
    assert!(rig.wakes - wakes <= 12, "{}", rig.wakes - wakes);
}

#[test]
fn a_jump_of_the_wall_clock_ends_no_session() {
    let (mut rig, [leader, _]) = Rig::pair();
    rig.now.wall = Timestamp(i64::MAX);
    rig.pass(1);
    assert_eq!(rig.heartbeat(&leader), E::NONE);
}

#[test]
fn the_generation_rises_when_the_last_member_leaves() {
    let (mut rig, [leader, follower]) = Rig::pair();
    assert_eq!((rig.leave(&leader), rig.leave(&leader)), (E::NONE, E::UNKNOWN_MEMBER_ID));
    assert_eq!(rig.state(), "PreparingRebalance 1");
    assert_eq!(rig.leave(&follower), E::NONE);
    rig.fail_over();
    assert_eq!(rig.state(), "Empty 0");
    assert_eq!(rig.gather([Who::nobody()])[0].generation, 3);
}

#[test]
fn leaving_answers_the_members_parked_join_and_can_end_the_round() {
    let (mut rig, [leader, second, third]) = Rig::stable([Who::nobody(), Who::nobody(), Who::nobody()]);
    let (kept, dropped) = (rig.join(leader.join()), rig.join(second.join()));
    rig.leave(&second);
    assert_eq!((rig.reply(dropped), rig.is_waiting(kept)), (Err(E::UNKNOWN_MEMBER_ID), true));
    rig.leave(&third);
    assert_eq!(rig.joined(kept).members.len(), 1);
}

#[test]
fn a_pending_member_leaves_without_a_rebalance() {
    let (mut rig, _) = Rig::pair();
    let pending = Who::nobody().told(&rig.join_now(4, Who::nobody().join()));
    assert_eq!((rig.leave(&pending), rig.state().as_str()), (E::NONE, "Stable 2"));
}

#[test]
fn a_missing_group_knows_no_member() {
    let mut rig = Rig::new();
    let who = Who { id: "gone".to_owned(), ..Who::default() };
    assert_eq!((rig.heartbeat(&who), rig.leave(&who)), (E::UNKNOWN_MEMBER_ID, E::UNKNOWN_MEMBER_ID));
}

#[test]
fn a_group_shrinks_to_a_lowered_limit_and_stays_there() {
    let (mut rig, [first, second, third]) = Rig::stable([Who::nobody(), Who::nobody(), Who::nobody()]);
    rig.shard.config.max_members = 2;
    rig.fail_over();
    assert_eq!(rig.heartbeat(&first), E::REBALANCE_IN_PROGRESS);
    let join = rig.join(first.join());
    rig.join(second.join());
    assert_eq!(rig.join_error(third.join()), E::GROUP_MAX_SIZE_REACHED);
    assert_eq!(rig.joined(join).members.len(), 2);
    assert_eq!(rig.join_error(Who::nobody().join()), E::GROUP_MAX_SIZE_REACHED);
}

#[test]
fn pending_ids_are_limited_until_some_lapse() {
    let mut rig = Rig::with(GroupConfig { max_pending_members: 1, ..Default::default() });
    rig.join_now(4, Who::nobody().join());
    let refused = rig.join_at(4, Who::nobody().join());
    assert_eq!(rig.reply(refused), Err(E::COORDINATOR_NOT_AVAILABLE));
    rig.pass(SESSION);
    assert_eq!(rig.join_now(4, Who::nobody().join()).error_code, E::MEMBER_ID_REQUIRED);
}

#[test]
fn groups_are_limited() {
    let mut rig = Rig::with(GroupConfig { max_groups: 1, ..Default::default() });
    let elsewhere = rig.join(JoinGroupRequest { group_id: "other".to_owned(), ..Who::nobody().join() });
    assert!(rig.is_waiting(elsewhere));
    assert_eq!(rig.join_error(Who::nobody().join()), E::POLICY_VIOLATION);
    assert_eq!(rig.commit(Who::nobody().commit("orders", 0, 1)), E::POLICY_VIOLATION);
}

#[test]
fn a_full_shard_lets_members_rejoin_but_not_grow() {
    let mut rig = Rig::with(GroupConfig { max_member_bytes: 3_000, ..Default::default() });
    let [leader, follower] = rig.gather([Who::nobody(), Who::nobody()]);
    assert_eq!(rig.join_error(Who::nobody().join()), E::COORDINATOR_NOT_AVAILABLE);
    let mut large = follower.join();
    large.protocols[0].metadata = vec![0; 1_000].into();
    assert_eq!(rig.join_error(large.clone()), E::COORDINATOR_NOT_AVAILABLE);
    assert_eq!(rig.join_now(3, follower.join()).generation_id, Generation(1));
    rig.leave(&leader);
    assert_eq!(rig.join_now(3, large).generation_id, Generation(2));
}
