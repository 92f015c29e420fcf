use klamm_protocol::messages::join_group::JoinGroupRequest;

use super::rig::*;

fn pair() -> (Rig, [Who; 2]) {
    Rig::stable([Who::instance("a"), Who::instance("b")])
}

#[test]
fn a_restarted_member_takes_over_its_assignment_and_fences_the_old_id() {
    let (mut rig, [a, old]) = pair();
    let new = old.told(&rig.join_now(5, Who::instance("b").join()));
    assert!(new.id.starts_with("b-") && new.id != old.id);
    for _ in ["before failover", "after it"] {
        assert_eq!((rig.heartbeat(&a), new.generation), (E::NONE, 1));
        assert_eq!(rig.ask(Command::Sync(new.sync(&[]))).map(assignment), Ok(old.id.clone().into()));
        assert_eq!(rig.heartbeat(&old), E::FENCED_INSTANCE_ID);
        assert_eq!(rig.join_error(old.join()), E::FENCED_INSTANCE_ID);
        assert_eq!(rig.ask(Command::Sync(old.sync(&[]))), Err(E::FENCED_INSTANCE_ID));
        assert_eq!(rig.commit(old.commit("orders", 0, 1)), E::FENCED_INSTANCE_ID);
        assert_eq!(rig.leave(&old), E::FENCED_INSTANCE_ID);
        rig.fail_over();
    }
}

#[test]
fn an_unknown_instance_with_a_member_id_is_unknown() {
    let (mut rig, [a, _]) = pair();
    let stranger = Who { instance: Some("c".to_owned()), ..a };
    assert_eq!(
        (rig.join_error(stranger.join()), rig.heartbeat(&stranger)),
        (E::UNKNOWN_MEMBER_ID, E::UNKNOWN_MEMBER_ID)
    );
}

#[test]
fn a_returning_leader_is_kept_from_assigning() {
    let (mut rig, _) = pair();
    let modern = rig.join_now(9, Who::instance("a").join());
    assert_eq!((&modern.leader, modern.skip_assignment, modern.members.len()), (&modern.member_id, true, 2));
    let older = rig.join_now(8, Who::instance("a").join());
    assert_eq!((&older.leader, older.skip_assignment, older.members.len()), (&modern.member_id, false, 0));
    assert_eq!(rig.state(), "Stable 2");
}

#[test]
fn a_return_that_changes_the_vote_rebalances() {
    let mut rig = Rig::new();
    let a = rig.join(Who::instance("a").join_with(&["range", "sticky"]));
    rig.join(Who::instance("b").join());
    rig.pass(6);
    let a = Who::instance("a").told(&rig.joined(a));
    rig.settle(&[a]);
    rig.join_now(9, Who::instance("b").join_with(&["sticky", "range"]));
    assert_eq!(rig.state(), "Stable 2", "a tie keeps the protocol");
    rig.join(Who::instance("a").join_with(&["sticky", "range"]));
    assert_eq!(rig.state(), "PreparingRebalance 2");
}

#[test]
fn a_return_while_the_assignment_is_awaited_rebalances_and_fences_the_parked_sync() {
    let mut rig = Rig::new();
    let [_, b] = rig.gather([Who::instance("a"), Who::instance("b")]);
    let sync = rig.send(Command::Sync(b.sync(&[])));
    let twin = rig.join(Who::instance("b").join());
    assert_eq!((rig.reply(sync), rig.state().as_str()), (Err(E::FENCED_INSTANCE_ID), "PreparingRebalance 2"));
    rig.join(Who::instance("b").join());
    assert_eq!(rig.reply(twin), Err(E::FENCED_INSTANCE_ID));
}

#[test]
fn an_id_given_during_a_rebalance_survives_failover() {
    let (mut rig, [a, old]) = pair();
    rig.join(a.join());
    let new = old.told(&rig.join_now(9, Who::instance("b").join()));
    rig.fail_over();
    assert_eq!(rig.join_now(9, new.join()).member_id, new.id);
    assert_eq!(rig.heartbeat(&old), E::FENCED_INSTANCE_ID);
}

#[test]
fn a_static_member_survives_a_missed_rebalance_until_its_session_ends() {
    let (mut rig, [a, b]) = pair();
    let join = rig.join(b.join_with(&["range", "sticky"]));
    rig.pass_with(REBALANCE, &[&a]);
    let joined = rig.joined(join);
    assert_eq!((&joined.leader, joined.members.len()), (&b.id, 2));
    let b = b.told(&joined);
    rig.settle(std::slice::from_ref(&b));
    rig.pass_with(SESSION - 2, &[&b]);
    assert_eq!(rig.state(), "Stable 2");
    rig.pass(1);
    assert_eq!(rig.state(), "PreparingRebalance 1");
}

#[test]
fn a_round_with_only_absent_static_members_waits_for_their_sessions() {
    let (mut rig, [a, _]) = pair();
    rig.join_now(9, JoinGroupRequest { rebalance_timeout_ms: 0, ..Who::instance("b").join() });
    rig.leave(&a);
    rig.pass(SESSION - 1);
    assert_eq!(rig.state(), "PreparingRebalance 1");
    rig.pass(1);
    assert_eq!(rig.state(), "Empty 0");
}

#[test]
fn an_administrator_removes_a_member_by_instance_alone() {
    let (mut rig, [a, _]) = pair();
    assert_eq!(
        (rig.leave(&Who::instance("c")), rig.leave(&Who::instance("b"))),
        (E::UNKNOWN_MEMBER_ID, E::NONE)
    );
    assert_eq!(rig.join_now(9, a.join()).members.len(), 1);
}

#[test]
fn the_longest_instance_id_gives_a_member_id_that_can_be_stored() {
    let (mut rig, [who]) = Rig::stable([Who::instance(&"é".repeat(16_383))]);
    rig.fail_over();
    assert_eq!(rig.heartbeat(&who), E::NONE);
}
