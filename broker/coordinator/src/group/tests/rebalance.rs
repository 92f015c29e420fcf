use klamm_protocol::messages::join_group::JoinGroupRequest;
use klamm_protocol::messages::sync_group::SyncGroupRequest;

use super::rig::*;

#[test]
fn a_bad_first_join_is_refused_and_leaves_no_group() {
    let good = Who::nobody().join();
    for (request, error) in [
        (JoinGroupRequest { group_id: String::new(), ..good.clone() }, E::INVALID_GROUP_ID),
        (JoinGroupRequest { session_timeout_ms: 5_999, ..good.clone() }, E::INVALID_SESSION_TIMEOUT),
        (JoinGroupRequest { session_timeout_ms: 1_800_001, ..good.clone() }, E::INVALID_SESSION_TIMEOUT),
        (JoinGroupRequest { session_timeout_ms: i32::MIN, ..good.clone() }, E::INVALID_SESSION_TIMEOUT),
        (JoinGroupRequest { protocol_type: String::new(), ..good.clone() }, E::INCONSISTENT_GROUP_PROTOCOL),
        (JoinGroupRequest { protocols: Vec::new(), ..good.clone() }, E::INCONSISTENT_GROUP_PROTOCOL),
        (JoinGroupRequest { member_id: "made-up".to_owned(), ..good.clone() }, E::UNKNOWN_MEMBER_ID),
    ] {
        let mut rig = Rig::new();
        assert_eq!(rig.join_error(request.clone()), error, "{request:?}");
        assert_eq!((rig.state().as_str(), rig.shard.next_deadline()), ("Dead", None));
    }
}

#[test]
fn a_join_that_does_not_fit_leaves_the_group_stable() {
    let (mut rig, [leader, _]) = Rig::pair();
    let connect = JoinGroupRequest { protocol_type: "connect".to_owned(), ..Who::nobody().join() };
    assert_eq!(rig.join_error(connect), E::INCONSISTENT_GROUP_PROTOCOL);
    assert_eq!(rig.join_error(Who::nobody().join_with(&["sticky"])), E::INCONSISTENT_GROUP_PROTOCOL);
    assert_eq!(rig.join_error(Who { id: "made-up".to_owned(), ..leader }.join()), E::UNKNOWN_MEMBER_ID);
    assert_eq!(rig.state(), "Stable 2");
}

#[test]
fn from_version_4_a_member_first_fetches_its_id() {
    let mut rig = Rig::new();
    let offer = rig.join_now(4, Who::nobody().join());
    assert_eq!((offer.error_code, offer.generation_id), (E::MEMBER_ID_REQUIRED, Generation::NONE));
    assert!(offer.member_id.starts_with("app-") && offer.member_id.len() == 40, "{}", offer.member_id);
    assert_eq!(rig.state(), "Empty 0");
    let join = rig.join_at(4, Who::nobody().told(&offer).join());
    rig.pass(3);
    assert_eq!(rig.joined(join).leader, offer.member_id);
}

#[test]
fn an_unused_id_holds_up_a_rebalance_until_it_lapses() {
    let (mut rig, [leader]) = Rig::stable([Who::nobody()]);
    let offer = rig.join_now(4, Who::nobody().join());
    let join = rig.join(leader.join());
    rig.pass(SESSION - 1);
    assert!(rig.is_waiting(join));
    rig.pass(1);
    assert_eq!(rig.joined(join).members.len(), 1);
    assert_eq!(rig.join_error(Who::nobody().told(&offer).join()), E::UNKNOWN_MEMBER_ID);
}

#[test]
fn a_group_that_only_ever_handed_out_an_id_goes_without_a_trace() {
    let mut rig = Rig::new();
    rig.join_now(4, Who::nobody().join());
    rig.pass(SESSION);
    assert_eq!((rig.state().as_str(), rig.shard.next_deadline(), rig.log.len()), ("Dead", None, 0));
}

#[test]
fn an_empty_group_waits_while_members_keep_arriving() {
    let mut rig = Rig::new();
    let first = rig.join(Who::nobody().join());
    rig.pass(2);
    let second = rig.join(Who::nobody().join());
    rig.pass(3);
    assert_eq!(rig.state(), "PreparingRebalance 2");
    rig.pass(1);
    let (first, second) = (rig.joined(first), rig.joined(second));
    assert_eq!((first.generation_id, second.generation_id), (Generation(1), Generation(1)));
    assert_eq!((&first.leader, &second.leader), (&first.member_id, &first.member_id));
    assert_eq!((first.members.len(), second.members.len()), (2, 0));
    assert_eq!(first.members[0].metadata, subscription("orders"));
}

#[test]
fn the_first_wait_ends_at_the_rebalance_timeout() {
    let mut rig = Rig::new();
    let first = rig.join(Who::nobody().join());
    for _ in 0..REBALANCE {
        assert!(rig.is_waiting(first));
        rig.join(Who::nobody().join());
        rig.pass(1);
    }
    assert_eq!(rig.joined(first).members.len(), 61);
}

#[test]
fn without_an_initial_delay_the_first_join_is_answered_at_once() {
    let mut rig =
        Rig::with(GroupConfig { initial_rebalance_delay: Default::default(), ..Default::default() });
    assert_eq!(rig.join_now(0, Who::nobody().join()).generation_id, Generation(1));
}

#[test]
fn the_protocol_is_voted_among_those_that_all_support() {
    let mut rig = Rig::new();
    let tastes: [&[&str]; 3] =
        [&["own", "sticky", "range"], &["range", "range", "sticky"], &["range", "sticky"]];
    let joins = tastes.map(|protocols| rig.join(Who::nobody().join_with(protocols)));
    rig.pass(6);
    assert_eq!(rig.joined(joins[0]).protocol_name.as_deref(), Some("range"));
}

#[test]
fn a_new_member_makes_the_others_rejoin() {
    let (mut rig, [leader, follower]) = Rig::pair();
    let third = rig.join(Who::nobody().join());
    assert_eq!(rig.heartbeat(&follower), E::REBALANCE_IN_PROGRESS);
    assert_eq!(rig.ask(Command::Sync(follower.sync(&[]))), Err(E::REBALANCE_IN_PROGRESS));
    rig.join(follower.join());
    assert!(rig.is_waiting(third));
    let led = rig.join_now(3, leader.join());
    assert_eq!((led.generation_id, led.members.len()), (Generation(2), 3));
    assert_eq!(rig.joined(third).leader, leader.id);
    assert_eq!((rig.heartbeat(&follower), rig.heartbeat(&follower.at(2))), (E::ILLEGAL_GENERATION, E::NONE));
}

#[test]
fn a_leader_that_heartbeats_but_does_not_rejoin_is_dropped_at_the_rebalance_timeout() {
    let (mut rig, [leader, follower]) = Rig::pair();
    let join = rig.join(follower.join_with(&["range", "sticky"]));
    rig.pass_with(REBALANCE - 1, &[&leader]);
    assert!(rig.is_waiting(join), "a waiting member outlives its session timeout");
    rig.pass(1);
    assert_eq!(rig.joined(join).leader, follower.id);
    assert_eq!(rig.heartbeat(&leader), E::UNKNOWN_MEMBER_ID);
}

#[test]
fn version_0_uses_the_session_timeout_to_rebalance() {
    let mut rig = Rig::new();
    let old = JoinGroupRequest { rebalance_timeout_ms: -1, ..Who::nobody().join() };
    let first = rig.join_at(0, old.clone());
    rig.pass(3);
    let first = Who::nobody().told(&rig.joined(first));
    let second = rig.join_at(0, old);
    rig.pass_with(SESSION - 1, &[&first]);
    assert!(rig.is_waiting(second));
    rig.pass(1);
    assert_eq!(rig.joined(second).members.len(), 1);
}

#[test]
fn a_new_member_does_not_wait_for_ever() {
    let (mut rig, [leader]) = Rig::stable([Who::nobody()]);
    let join = rig.join(JoinGroupRequest { rebalance_timeout_ms: i32::MAX, ..Who::nobody().join() });
    rig.pass_with(300, &[&leader]);
    assert_eq!(rig.reply(join), Err(E::UNKNOWN_MEMBER_ID));
}

#[test]
fn in_a_stable_group_only_the_leader_or_a_change_starts_a_rebalance() {
    let (mut rig, [_, follower]) = Rig::pair();
    let again = rig.join_now(3, follower.join());
    assert_eq!((again.generation_id, rig.state().as_str()), (Generation(1), "Stable 2"));
    let mut changed = follower.join();
    changed.protocols[0].metadata = subscription("refunds");
    rig.join(changed);
    assert_eq!(rig.state(), "PreparingRebalance 2");

    let (mut rig, [leader, _]) = Rig::pair();
    rig.join(leader.join());
    assert_eq!(rig.state(), "PreparingRebalance 2");
}

#[test]
fn a_lost_join_reply_is_repeated() {
    let mut rig = Rig::new();
    let [leader, _] = rig.gather([Who::nobody(), Who::nobody()]);
    let again = rig.join_now(3, leader.join());
    assert_eq!((again.generation_id, again.members.len()), (Generation(1), 2));
    assert_eq!(rig.state(), "CompletingRebalance 2");
}

#[test]
fn a_repeated_request_releases_the_one_that_it_replaces() {
    let mut rig = Rig::new();
    let [_, follower] = rig.gather([Who::nobody(), Who::nobody()]);
    let [first, second] = [(); 2].map(|()| rig.send(Command::Sync(follower.sync(&[]))));
    assert_eq!((rig.reply(first), rig.is_waiting(second)), (Err(E::REBALANCE_IN_PROGRESS), true));
    let [first, second] = [(); 2].map(|()| rig.join(follower.join_with(&["range", "sticky"])));
    assert_eq!((rig.reply(first), rig.is_waiting(second)), (Err(E::REBALANCE_IN_PROGRESS), true));
}

#[test]
fn followers_wait_for_the_leaders_assignment() {
    let mut rig = Rig::new();
    let [leader, follower, forgotten] = rig.gather([Who::nobody(), Who::nobody(), Who::nobody()]);
    let waiting = rig.send(Command::Sync(follower.sync(std::slice::from_ref(&forgotten))));
    rig.pass_with(SESSION + 1, &[&leader, &forgotten]);
    assert!(rig.is_waiting(waiting) && rig.log.is_empty());
    rig.settle(&[leader, follower.clone()]);
    assert_eq!(rig.reply(waiting).map(assignment), Ok(follower.id.into()));
    assert_eq!(rig.ask(Command::Sync(forgotten.sync(&[]))).map(assignment), Ok("".into()));
    assert_eq!(rig.log.len(), 1);
}

#[test]
fn a_bad_sync_is_refused() {
    let (mut rig, [leader, _]) = Rig::pair();
    let good = leader.sync(&[]);
    let other = Some("other".to_owned());
    for (request, error) in [
        (SyncGroupRequest { group_id: String::new(), ..good.clone() }, E::INVALID_GROUP_ID),
        (SyncGroupRequest { group_id: "other".to_owned(), ..good.clone() }, E::UNKNOWN_MEMBER_ID),
        (SyncGroupRequest { member_id: "other".to_owned(), ..good.clone() }, E::UNKNOWN_MEMBER_ID),
        (leader.at(2).sync(&[]), E::ILLEGAL_GENERATION),
        (SyncGroupRequest { protocol_type: other.clone(), ..good.clone() }, E::INCONSISTENT_GROUP_PROTOCOL),
        (SyncGroupRequest { protocol_name: other, ..good }, E::INCONSISTENT_GROUP_PROTOCOL),
    ] {
        assert_eq!(rig.ask(Command::Sync(request.clone())), Err(error), "{request:?}");
    }
}

#[test]
fn a_new_rebalance_fails_waiting_syncs() {
    let mut rig = Rig::new();
    let [_, follower] = rig.gather([Who::nobody(), Who::nobody()]);
    let waiting = rig.send(Command::Sync(follower.sync(&[])));
    rig.join(Who::nobody().join());
    assert_eq!(rig.reply(waiting), Err(E::REBALANCE_IN_PROGRESS));
}

#[test]
fn a_member_that_heartbeats_but_never_syncs_is_removed() {
    let mut rig = Rig::new();
    let [leader, idle] = rig.gather([Who::nobody(), Who::nobody()]);
    rig.settle(std::slice::from_ref(&leader));
    rig.pass_with(REBALANCE, &[&leader, &idle]);
    assert_eq!(
        (rig.heartbeat(&idle), rig.heartbeat(&leader)),
        (E::UNKNOWN_MEMBER_ID, E::REBALANCE_IN_PROGRESS)
    );
}
