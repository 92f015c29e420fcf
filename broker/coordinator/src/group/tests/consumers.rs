//! Members of the consumer protocol: joining, handing over partitions, and leaving.

use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest as Request;
use klamm_protocol::messages::list_groups::ListGroupsRequest;
use klamm_protocol::messages::offset_fetch::GroupRequest;

use super::rig::*;
use crate::group::ConsumerConfig;

fn orders(id: &str) -> Reader {
    Reader::of(id, &["orders"])
}

/// `a` has been told to give up two partitions, for which `b` waits.
fn handing_over() -> (Rig, Reader, Reader) {
    let (mut rig, mut a, mut b) = (Rig::new(), orders("a"), orders("b"));
    assert_eq!(rig.news(&mut a), "2: o0 o1 o2 o3");
    assert_eq!(rig.news(&mut b), "3: ");
    assert_eq!(rig.news(&mut a), "2: o0 o1");
    (rig, a, b)
}

#[test]
fn a_partition_moves_only_once_its_owner_has_let_go() {
    let (mut rig, mut a, mut b) = handing_over();
    for _ in 0..2 {
        assert_eq!(rig.call(&a, a.brief()).assignment, None);
        assert_eq!([rig.news(&mut a), rig.news(&mut b)], ["2: o0 o1", "3: "]);
        assert_eq!(rig.roll_call(), "Reconciling a b");
        rig.fail_over();
    }
    a.let_go();
    assert_eq!([rig.news(&mut a), rig.news(&mut b)], ["3: o0 o1", "3: o2 o3"]);
    assert_eq!(rig.roll_call(), "Stable a b");

    assert_eq!(rig.beat(&mut a.at(-1)), E::NONE);
    assert_eq!(rig.roll_call(), "Assigning b");
    assert_eq!(rig.news(&mut b), "4: o0 o1 o2 o3");
}

/// As in Kafka. To wait for a second list would stall clients that send one only when theirs changes.
#[test]
fn a_partition_that_its_owner_has_not_taken_up_moves_at_once() {
    for (lists_none, owner, newcomer) in [(true, "3: o0 o1", "3: o2 o3"), (false, "2: o0 o1", "3: ")] {
        let (mut rig, mut a, mut b) = (Rig::new(), orders("a"), orders("b"));
        assert_eq!([rig.news(&mut a), rig.news(&mut b)], ["2: o0 o1 o2 o3", "3: "]);
        let request = Request { topic_partitions: lists_none.then(Vec::new), ..a.brief() };
        assert_eq!(a.learn(&rig.call(&a, request)), E::NONE);
        assert_eq!(format!("{}: {}", a.epoch(), rig.show(&a.told)), owner);
        assert_eq!(rig.news(&mut b), newcomer);
    }
}

#[test]
fn a_stable_group_writes_nothing_through_heartbeats_failovers_and_other_topics() {
    let mut rig = Rig::new();
    let mut readers = rig.enrol([orders("a"), Reader::matching("b", "ref.*")]);
    let records = rig.log.len();
    for round in 0..40 {
        rig.pass(5);
        rig.create_topic(&format!("other-{round}"));
        if round % 10 == 0 {
            rig.fail_over();
        }
        readers.iter_mut().for_each(|reader| assert_eq!(rig.beat(reader), E::NONE));
    }
    assert_eq!(rig.log.len(), records);
}

#[test]
fn a_malformed_heartbeat_leaves_no_trace() {
    type Damage = fn(&mut Request);
    let cases: [(Damage, E); 13] = [
        (|it| it.member_id = " ".into(), E::INVALID_REQUEST),
        (|it| it.group_id.clear(), E::INVALID_REQUEST),
        (|it| it.instance_id = Some(String::new()), E::INVALID_REQUEST),
        (|it| it.rack_id = Some(String::new()), E::INVALID_REQUEST),
        (|it| it.rebalance_timeout_ms = -1, E::INVALID_REQUEST),
        (|it| it.topic_partitions = None, E::INVALID_REQUEST),
        (|it| it.subscribed_topic_names = None, E::INVALID_REQUEST),
        (|it| it.member_epoch = Generation(-2), E::INVALID_REQUEST),
        (|it| it.member_epoch = Generation(-3), E::INVALID_REQUEST),
        (|it| it.server_assignor = Some("sticky".into()), E::UNSUPPORTED_ASSIGNOR),
        (|it| it.subscribed_topic_regex = Some("[".into()), E::INVALID_REGULAR_EXPRESSION),
        (|it| it.member_epoch = Generation(1), E::GROUP_ID_NOT_FOUND),
        (|it| it.member_epoch = Generation(-1), E::GROUP_ID_NOT_FOUND),
    ];
    for (spoil, want) in cases {
        let (mut rig, mut request) = (Rig::new(), orders("a").full());
        spoil(&mut request);
        let response = rig.call(&orders("a"), request.clone());
        assert_eq!((response.error_code, response.error_message.is_some()), (want, true), "{request:?}");
        assert!(rig.shard.groups.is_empty() && rig.log.is_empty());
    }
}

#[test]
fn a_wrong_epoch_is_fenced_unless_only_the_last_reply_was_lost() {
    let (mut rig, mut a, _) = handing_over();
    let greedy = a.clone();
    a.let_go();
    rig.call(&a, a.full());
    for (case, mut reader, want) in [
        ("still reading what it gave up", greedy, E::FENCED_MEMBER_EPOCH),
        ("ahead", a.at(4), E::FENCED_MEMBER_EPOCH),
        ("two behind", a.at(1), E::FENCED_MEMBER_EPOCH),
        ("a stranger", orders("x").at(3), E::UNKNOWN_MEMBER_ID),
    ] {
        assert_eq!(rig.beat(&mut reader), want, "{case}");
    }
    assert_eq!(rig.call(&a, a.brief()).error_code, E::FENCED_MEMBER_EPOCH);
    assert_eq!(rig.news(&mut a), "3: o0 o1");
    assert_eq!(rig.news(&mut orders("a")), "3: o0 o1", "a fenced member rejoins");
}

#[test]
fn a_member_that_is_silent_or_does_not_let_go_is_removed() {
    for (heartbeats, limit) in [(false, SESSION), (true, REBALANCE)] {
        let (mut rig, mut a, mut b) = handing_over();
        for _ in 0..limit {
            assert_eq!(rig.news(&mut b), "3: ");
            assert!(!heartbeats || rig.beat(&mut a) == E::NONE);
            rig.pass(1);
        }
        assert_eq!(rig.news(&mut b), "4: o0 o1 o2 o3");
        assert_eq!(rig.beat(&mut a), E::UNKNOWN_MEMBER_ID);
    }
}

#[test]
fn a_groups_own_session_timeout_applies_also_after_a_failover() {
    let (mut rig, mut a, mut b) = (Rig::new(), orders("a"), orders("b"));
    [&mut a, &mut b].into_iter().for_each(|it| it.timing.session_timeout = Duration::from_secs(10));
    let [mut a, _] = rig.enrol([a, b]);
    rig.fail_over();
    rig.pass(9);
    assert_eq!(rig.news(&mut a), "3: o0 o1");
    rig.pass(1);
    assert_eq!(rig.roll_call(), "Assigning a");
}

#[test]
fn members_that_start_together_share_one_assignment() {
    let mut rig = Rig::new();
    let mut readers = ["a", "b", "c", "d"].map(orders);
    for reader in &mut readers {
        reader.timing.assignment_interval = Duration::from_secs(1);
        rig.beat(reader);
    }
    assert_eq!(readers.each_ref().map(Reader::epoch), [2; 4]);
    assert_eq!(rig.roll_call(), "Assigning a b c d");
    rig.pass(1);
    assert_eq!(rig.enrol(readers).map(|it| (it.epoch(), it.told.len())), [(5, 1); 4]);
}

#[test]
fn a_large_group_with_unequal_subscriptions_gets_even_shares() {
    let mut rig = Rig::new();
    let names: Vec<_> = (0..50).map(|number| format!("t{number}")).collect();
    for name in &names {
        rig.create_topic(name);
        rig.topics.grow(name, 196);
    }
    let reader = |number: usize| {
        let topics = [1, 7, 11, 13].map(|stride| &*names[(number * stride + number / 50) % 50]);
        let mut reader = Reader::of(&number.to_string(), &topics);
        reader.timing.assignment_interval = Duration::from_secs(1);
        reader
    };
    let mut readers: Vec<_> = (0..2000).map(reader).collect();
    for _ in 0..4 {
        for reader in &mut readers {
            assert_eq!(rig.beat(reader), E::NONE);
            reader.let_go();
        }
        rig.pass(1);
    }
    let shares = || readers.iter().map(|reader| reader.told.len());
    assert_eq!(shares().sum::<usize>(), 10_000);
    assert!(shares().all(|share| (4..=6).contains(&share)));
}

#[test]
fn changes_of_topics_and_subscriptions_reach_the_members() {
    let mut rig = Rig::new();
    let [mut a] = rig.enrol([Reader::of("a", &["orders", "new"])]);
    rig.topics.grow("orders", 1);
    assert_eq!(rig.news(&mut a), "3: o0 o1 o2 o3 o4");
    rig.fail_over();
    rig.create_topic("new");
    assert_eq!(rig.news(&mut a), "4: o0 o1 o2 o3 o4 n0 n1 n2 n3");
    rig.delete_topic("orders");
    assert_eq!(rig.news(&mut a), "4: n0 n1 n2 n3");
    a.let_go();
    assert_eq!(rig.news(&mut a), "5: n0 n1 n2 n3");

    // What it no longer wants is taken at once, even while no new assignment may be made.
    a.timing.assignment_interval = Duration::from_secs(1);
    a.request.subscribed_topic_names = Some(vec!["refunds".into()]);
    assert_eq!(rig.news(&mut a), "5: ");
    a.let_go();
    rig.pass(1);
    assert_eq!(rig.news(&mut a), "6: r0 r1 r2 r3");
}

#[test]
fn the_assignor_that_most_members_ask_for_is_used() {
    let mut rig = Rig::new();
    let both = |id| Reader::of(id, &["orders", "refunds"]);
    let ranger = both("c").instance("i").with(|it| it.server_assignor = Some("range".into()));
    let readers = rig.enrol([both("a"), both("b"), ranger]);
    assert_eq!(rig.consumers().unwrap().assignor_name, "range");
    assert_eq!(readers.map(|it| rig.show(&it.told)), ["o2 r2", "o3 r3", "o0 o1 r0 r1"]);
}

#[test]
fn a_static_member_that_restarts_gets_its_partitions_back_without_a_rebalance() {
    let mut rig = Rig::new();
    let [a, mut b] = rig.enrol([orders("a").instance("i"), orders("b")]);
    let mut next = orders("next").instance("i");
    assert_eq!(rig.beat(&mut next), E::UNRELEASED_INSTANCE_ID);
    assert_eq!(rig.beat(&mut a.at(-2)), E::NONE);
    rig.fail_over();
    assert_eq!([rig.news(&mut next), rig.news(&mut b)], ["3: o0 o1", "3: o2 o3"]);
    for epoch in [3, -1, -2] {
        assert_eq!(rig.beat(&mut a.at(epoch)), E::FENCED_INSTANCE_ID);
    }
    assert_eq!(rig.beat(&mut b.clone().instance("other")), E::UNKNOWN_MEMBER_ID);

    rig.beat(&mut next.at(-2));
    assert_eq!(rig.beat(&mut orders("b").instance("i")), E::INVALID_REQUEST);
    rig.pass(SESSION - 1);
    assert_eq!(rig.news(&mut b), "3: o2 o3");
    rig.pass(1);
    assert_eq!(rig.news(&mut b), "4: o0 o1 o2 o3");
}

#[test]
fn an_admin_removes_a_static_member_by_its_instance_id() {
    let mut rig = Rig::new();
    rig.enrol([orders("a").instance("i"), orders("b")]);
    assert_eq!([(); 2].map(|()| rig.leave(&Who::instance("i"))), [E::NONE, E::UNKNOWN_MEMBER_ID]);
    assert_eq!(rig.roll_call(), "Assigning b");
}

#[test]
fn an_old_epoch_commits_only_what_the_member_has_held_since() {
    let (mut rig, mut a, mut b) = handing_over();
    assert_eq!(rig.commit_at(9, a.who().commit("orders", 3, 1)), E::NONE, "while it lets go");
    a.let_go();
    rig.beat(&mut a);
    rig.beat(&mut b);
    rig.fail_over();
    for (case, who, partition, version, want) in [
        ("current", a.who(), 0, 9, E::NONE),
        ("held since", a.who().at(2), 0, 9, E::NONE),
        ("given up", a.who().at(2), 3, 9, E::STALE_MEMBER_EPOCH),
        ("not yet held", b.who().at(2), 3, 9, E::STALE_MEMBER_EPOCH),
        ("ahead", a.who().at(4), 0, 9, E::STALE_MEMBER_EPOCH),
        ("an old version", a.who(), 0, 8, E::UNSUPPORTED_VERSION),
        ("an outsider", Who::nobody(), 0, 9, E::UNKNOWN_MEMBER_ID),
    ] {
        assert_eq!(rig.commit_at(version, who.commit("orders", partition, 7)), want, "{case}");
    }
    assert_eq!((rig.offset("orders", 0), rig.offset("orders", 3)), (7, 1));

    for (id, epoch, want) in
        [("a", 3, None), ("a", 2, Some(E::STALE_MEMBER_EPOCH)), ("x", 3, Some(E::UNKNOWN_MEMBER_ID))]
    {
        let (member_id, member_epoch) = (Some(id.to_owned()), Generation(epoch));
        let request =
            Arc::new(GroupRequest { group_id: GROUP.to_owned(), member_id, member_epoch, topics: None });
        assert_eq!(rig.ask(Command::FetchOffsets { request, require_stable: false, version: 9 }).err(), want);
    }
}

#[test]
fn offsets_outlive_the_last_member_by_the_retention_and_then_the_group_goes() {
    let mut rig = Rig::new();
    let mut a = Reader::matching("a", "ord.*");
    a.timing.session_timeout = Duration::from_secs(10 * DAY);
    let [a] = rig.enrol([a]);
    ["orders", "refunds"].into_iter().for_each(|topic| _ = rig.commit_at(9, a.who().commit(topic, 0, 5)));
    rig.pass(9 * DAY);
    assert_eq!((rig.offset("orders", 0), rig.offset("refunds", 0)), (5, -1));
    assert_eq!(rig.ask(Command::Delete(GROUP.to_owned())), Err(E::NON_EMPTY_GROUP));
    rig.beat(&mut a.at(-1));
    rig.fail_over();
    rig.pass(6 * DAY);
    assert_eq!((rig.offset("orders", 0), rig.roll_call()), (5, "Empty".to_owned()));
    rig.pass(2 * DAY);
    assert_eq!((rig.live_keys(), rig.shard.groups.len(), rig.shard.member_bytes), (0, 0, 0));
}

#[test]
fn groups_are_listed_by_type_and_state() {
    let (mut rig, _) = Rig::pair();
    rig.beat(&mut orders("a").with(|it| it.group_id = "new".into()));
    for (kind, state, want) in
        [("Consumer", "stable", "new"), ("classic", "Stable", GROUP), ("consumer", "Empty", "")]
    {
        let request =
            ListGroupsRequest { types_filter: vec![kind.into()], states_filter: vec![state.into()] };
        let listed = rig.ask(Command::List(Arc::new(request))).and_then(Reply::listed).unwrap();
        assert_eq!(listed.into_iter().map(|group| group.group_id).collect::<String>(), want);
    }
    assert_eq!(rig.ask(Command::Describe("new".into())), Err(E::GROUP_ID_NOT_FOUND));
    assert_eq!(rig.consumers(), None);
}

#[test]
fn past_a_limit_newcomers_are_refused_and_members_go_on() {
    let defaults = GroupConfig::default();
    let few = ConsumerConfig { max_members: 2, ..defaults.consumer.clone() };
    for (config, want) in [
        (GroupConfig { consumer: few, ..defaults.clone() }, E::GROUP_MAX_SIZE_REACHED),
        (GroupConfig { max_member_bytes: 3500, ..defaults }, E::COORDINATOR_NOT_AVAILABLE),
    ] {
        let mut rig = Rig::with(config);
        let readers = rig.enrol([orders("a"), orders("b")]);
        assert_eq!(rig.beat(&mut orders("c")), want);
        rig.topics.grow("orders", 16);
        assert_eq!(rig.enrol(readers).map(|it| it.told.len()), [10, 10]);
    }
}

#[test]
fn what_the_log_refuses_has_not_happened_and_is_tried_again() {
    let mut rig = Rig::new();
    rig.log_refuses = true;
    assert_eq!(rig.beat(&mut orders("a")), E::COORDINATOR_NOT_AVAILABLE);
    assert!(rig.shard.groups.is_empty() && rig.shard.next_deadline().is_none());
    rig.log_refuses = false;
    rig.enrol([orders("a")]);
    rig.log_refuses = true;
    rig.pass(2 * SESSION);
    assert_eq!(rig.roll_call(), "Stable a");
    rig.log_refuses = false;
    rig.pass(3);
    assert_eq!(rig.roll_call(), "Empty");
}
