//! A group that changes its protocol.

use super::rig::*;
use crate::group::ConsumerConfig;

fn with_policy(upgrade: bool, downgrade: bool) -> Rig {
    let defaults = GroupConfig::default();
    Rig::with(GroupConfig {
        consumer: ConsumerConfig { upgrade, downgrade, ..defaults.consumer },
        ..defaults
    })
}

fn run(rig: &mut Rig, veteran: &mut Veteran) -> String {
    for _ in 0..6 {
        veteran.act(rig);
        rig.pass(1);
    }
    assert!(veteran.is_reading());
    rig.show(&veteran.reading)
}

#[test]
fn a_running_group_goes_to_the_consumer_protocol_and_back() {
    let (mut rig, mut old, mut new) =
        (Rig::new(), Veteran::new(Who::nobody()), Reader::of("new", &["orders"]));
    assert_eq!(run(&mut rig, &mut old), "o0 o1 o2 o3");
    assert_eq!(rig.commit(old.who.commit("orders", 0, 5)), E::NONE);

    assert_eq!(rig.news(&mut new), "2: ");
    rig.fail_over();
    let types: Vec<_> = rig.consumers().unwrap().members.iter().map(|member| member.member_type).collect();
    assert_eq!((types, rig.state()), (vec![0, 1], "Dead".to_owned()));
    assert_eq!(rig.commit(old.who.commit("orders", 3, 6)), E::NONE, "its generation is its epoch");
    assert_eq!(run(&mut rig, &mut old), "o0 o1");
    assert_eq!(rig.news(&mut new), "2: o2 o3");
    assert_eq!(rig.commit(old.who.at(1).commit("orders", 0, 7)), E::ILLEGAL_GENERATION);

    rig.beat(&mut new.at(-1));
    rig.pass(0);
    rig.fail_over();
    assert_eq!((rig.state(), rig.consumers()), ("PreparingRebalance 1".to_owned(), None));
    assert_eq!(rig.heartbeat(&old.who), E::REBALANCE_IN_PROGRESS, "it keeps what it reads");
    assert_eq!(run(&mut rig, &mut old), "o0 o1 o2 o3");
    assert_eq!((rig.offset("orders", 0), rig.offset("orders", 3), rig.live_keys()), (5, 6, 3));
}

#[test]
fn a_static_member_changes_its_protocol_and_keeps_its_partitions() {
    let (mut rig, mut old) = (Rig::new(), Veteran::new(Who::instance("i")));
    run(&mut rig, &mut old);
    assert_eq!(rig.news(&mut Reader::of("new", &["orders"]).instance("i")), "2: o0 o1 o2 o3");
    assert_eq!((rig.roll_call(), rig.heartbeat(&old.who)), ("Stable new".to_owned(), E::FENCED_INSTANCE_ID));
    assert_eq!(run(&mut rig, &mut Veteran::new(Who::instance("i"))), "o0 o1 o2 o3");
    assert_eq!(rig.state(), "Stable 1");
}

#[test]
fn the_policy_says_which_way_a_group_may_go() {
    let (mut rig, mut old) = (with_policy(false, true), Veteran::new(Who::nobody()));
    run(&mut rig, &mut old);
    assert_eq!(rig.beat(&mut Reader::of("new", &["orders"])), E::GROUP_ID_NOT_FOUND);
    assert_eq!(rig.state(), "Stable 1");

    let (mut rig, mut old) = (with_policy(true, false), Veteran::new(Who::nobody()));
    let [new] = rig.enrol([Reader::of("new", &["orders"])]);
    run(&mut rig, &mut old);
    rig.beat(&mut new.at(-1));
    assert_eq!(run(&mut rig, &mut old), "o0 o1 o2 o3");
    rig.topics.grow("orders", 1);
    assert_eq!(run(&mut rig, &mut old), "o0 o1 o2 o3 o4");
    assert_eq!(rig.consumers().unwrap().group_state, "Stable");

    let mut rig = with_policy(false, false);
    rig.enrol([Reader::of("new", &["orders"])]);
    assert_eq!(rig.join_error(Who::nobody().join()), E::INCONSISTENT_GROUP_PROTOCOL);
}

#[test]
fn an_empty_group_changes_freely_and_keeps_its_offsets() {
    let mut rig = with_policy(false, false);
    rig.commit(Who::nobody().commit("orders", 0, 5));
    for _ in 0..2 {
        let [new] = rig.enrol([Reader::of("new", &["orders"])]);
        rig.beat(&mut new.at(-1));
        assert_eq!(rig.join_error(Who { id: "x".into(), ..Who::nobody() }.join()), E::UNKNOWN_MEMBER_ID);
        assert_eq!(rig.roll_call(), "Empty");
        let mut old = Veteran::new(Who::nobody());
        run(&mut rig, &mut old);
        rig.leave(&old.who);
        rig.fail_over();
        assert_eq!((rig.offset("orders", 0), rig.live_keys()), (5, 2));
    }
}

#[test]
fn a_group_whose_members_would_lose_something_stays_classic() {
    for (protocol_type, protocol, assignment, want) in [
        ("consumer", "cooperative-sticky", assignment_of(&[0], b"echo"), E::NONE),
        ("consumer", "stream", assignment_of(&[0], b""), E::NONE),
        ("consumer", "stream", assignment_of(&[0], b"tasks"), E::GROUP_ID_NOT_FOUND),
        ("consumer", "range", b"\0\0\x7f\xff\xff\xff"[..].into(), E::GROUP_ID_NOT_FOUND),
        ("connect", "range", assignment_of(&[0], b""), E::GROUP_ID_NOT_FOUND),
    ] {
        let (mut rig, mut join) = (Rig::new(), Who::nobody().join_with(&[protocol]));
        join.protocol_type = protocol_type.to_owned();
        let ticket = rig.join(join);
        rig.pass(3);
        let who = Who::nobody().told(&rig.joined(ticket));
        let mut sync = who.sync(std::slice::from_ref(&who));
        sync.assignments[0].assignment = assignment;
        rig.ask(Command::Sync(sync)).unwrap();
        assert_eq!(rig.beat(&mut Reader::of("new", &["orders"])), want, "{protocol_type} {protocol}");
        assert_eq!(rig.heartbeat(&who).is_error(), want == E::NONE);
    }
}

#[test]
fn a_classic_member_must_fit_in_and_keep_up() {
    let (mut rig, mut old) = (Rig::new(), Veteran::new(Who::nobody()));
    let [mut new] = rig.enrol([Reader::of("new", &["orders"])]);
    run(&mut rig, &mut old);
    let (mut connect, mut garbled) = (Who::nobody().join(), Who::nobody().join());
    (connect.protocol_type, garbled.protocols[0].metadata) = ("connect".into(), "x".into());
    for unfit in [connect, garbled, Who::nobody().join_with(&["other"]), Who::nobody().join_with(&[])] {
        assert_eq!(rig.join_error(unfit), E::INCONSISTENT_GROUP_PROTOCOL);
    }
    assert_eq!(rig.heartbeat(&new.who()), E::UNKNOWN_MEMBER_ID);

    rig.topics.grow("orders", 2);
    for _ in 0..REBALANCE {
        assert_eq!((rig.heartbeat(&old.who), rig.beat(&mut new)), (E::REBALANCE_IN_PROGRESS, E::NONE));
        new.let_go();
        rig.pass(1);
    }
    assert_eq!(rig.heartbeat(&old.who), E::UNKNOWN_MEMBER_ID);
}

#[test]
fn a_classic_member_needs_a_protocol_that_all_the_others_speak() {
    let mut rig = Rig::new();
    rig.enrol([Reader::of("new", &["orders"])]);
    rig.join_now(3, Who::nobody().join_with(&["range", "sticky", "sticky"]));
    let picky = Who::nobody().told(&rig.join_now(3, Who::nobody().join_with(&["range"])));
    let sticky = || Who::nobody().join_with(&["sticky"]);
    assert_eq!(rig.join_error(sticky()), E::INCONSISTENT_GROUP_PROTOCOL);
    assert_eq!((rig.leave(&picky), rig.join_error(sticky())), (E::NONE, E::NONE));
}
