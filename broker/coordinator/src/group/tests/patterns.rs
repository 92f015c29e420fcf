//! Subscriptions by regular expression.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::rig::*;

#[test]
fn a_pattern_follows_the_topics_and_goes_with_its_last_user() {
    let (mut rig, mut a) = (Rig::new(), Reader::matching("a", ".*rs"));
    assert_eq!(rig.news(&mut a), "2: o0 o1 o2 o3");
    rig.create_topic("users");
    rig.pass(1);
    assert_eq!(rig.news(&mut a), "3: o0 o1 o2 o3 u0 u1 u2 u3");
    let keys = rig.live_keys();

    a.request.subscribed_topic_regex = Some("(".into());
    assert_eq!(rig.beat(&mut a), E::INVALID_REGULAR_EXPRESSION);
    a.request.subscribed_topic_regex = Some(String::new());
    assert_eq!(rig.news(&mut a), "3: ");
    assert_eq!(rig.live_keys(), keys - 1);
}

#[test]
fn many_topics_are_matched_a_slice_at_a_time() {
    let (mut rig, mut a) = (Rig::new(), Reader::matching("a", r"t-\d*000-x+"));
    (0..3000).for_each(|number| _ = rig.topics.create(&format!("t-{number:04}-{}", "x".repeat(20))));
    assert_eq!(rig.news(&mut a), "2: ");
    rig.pass(1);
    assert!(rig.wakes > 8, "{}", rig.wakes);
    rig.beat(&mut a);
    assert_eq!(a.told.len(), 3 * 4);
}

#[test]
fn too_many_patterns_or_matches_are_refused() {
    let mut rig = Rig::new();
    let codes: Vec<_> =
        (0..101).map(|n| rig.beat(&mut Reader::matching(&n.to_string(), &n.to_string()))).collect();
    assert_eq!(codes[99..], [E::NONE, E::INVALID_REGULAR_EXPRESSION]);
    assert_eq!(rig.beat(&mut Reader::matching("again", "7")), E::NONE);

    let (mut rig, mut a) = (Rig::new(), Reader::matching("a", ".*"));
    (0..3300).for_each(|number| _ = rig.topics.create(&format!("{number:0240}")));
    assert_eq!(rig.beat(&mut a), E::NONE);
    rig.pass(1);
    assert_eq!(rig.beat(&mut a), E::INVALID_REGULAR_EXPRESSION);
}

#[test]
fn each_member_gets_only_matches_that_it_may_describe() {
    let (mut rig, trusted) = (Rig::new(), Arc::new(AtomicBool::new(false)));
    let (mut guest, may) = (Reader::matching("guest", ".*"), Arc::clone(&trusted));
    guest.visible = Some(Arc::new(move |topic| topic == "orders" || may.load(Ordering::Relaxed)));
    assert_eq!(rig.news(&mut guest), "2: o0 o1 o2 o3");
    let [mut guest, mut owner] = rig.enrol([guest, Reader::matching("owner", ".*")]);
    assert_eq!(rig.show(&owner.told), "r0 r1 r2 r3");

    rig.fail_over();
    let records = rig.log.len();
    assert_eq!((rig.beat(&mut guest), rig.log.len()), (E::NONE, records), "its rights were stored");

    // The owner's heartbeat finds the new topic before anybody has asked for the guest.
    rig.fail_over();
    rig.create_topic("secret");
    rig.beat(&mut owner);
    rig.beat(&mut guest);
    assert_eq!(rig.show(&guest.reading), "o0 o1 o2 o3");
    let [guest, owner] = rig.enrol([guest, owner]);
    assert_eq!(owner.told.len(), 8);

    let mut readers = [guest, owner];
    for (is_trusted, shares) in [(true, [6, 6]), (false, [4, 8])] {
        trusted.store(is_trusted, Ordering::Relaxed);
        rig.pass(10);
        readers = rig.enrol(readers);
        assert_eq!(readers.each_ref().map(|it| it.told.len()), shares);
    }
}
