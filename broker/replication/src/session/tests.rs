use super::*;

type Named = Session<char, (SlotId, char)>;

fn session_of(names: &str) -> Named {
    let mut session = Session::new(SessionId(7));
    for name in names.chars() {
        session.subscribe(name, |id| (id, name));
    }
    session
}

/// Goes once through the queue, keeping `busy` partitions in it and serving `served` ones.
fn request(session: &mut Named, busy: &str, served: &str) -> String {
    for _ in 0..session.queued() {
        if let Some((id, (_, name))) = session.visit_next()
            && busy.contains(*name)
        {
            session.wake(id);
        }
    }
    let mut reported = String::new();
    session.finish(|(_, name)| {
        reported.push(*name);
        served.contains(*name)
    });
    reported
}

#[test]
fn the_first_reply_lists_every_partition_once_in_request_order() {
    assert_eq!(request(&mut session_of("cabca"), "", ""), "cab");
}

#[test]
fn idle_partitions_cost_nothing_until_they_are_woken() {
    let mut session = session_of("abc");
    let (b, _) = *session.subscribe('b', |_| unreachable!());
    request(&mut session, "", "");
    assert_eq!(session.queued(), 0);
    session.wake(b);
    session.wake(b);
    assert_eq!(request(&mut session, "", ""), "b");
}

#[test]
fn a_served_partition_gives_way_to_the_others() {
    let mut session = session_of("abc");
    assert_eq!(request(&mut session, "abc", "a"), "abc");
    assert_eq!(request(&mut session, "abc", "b"), "bca");
    assert_eq!(request(&mut session, "abc", "c"), "cab");
}

#[test]
fn a_forgotten_partition_is_not_reported_and_its_slot_is_reused() {
    let mut session = session_of("ab");
    session.forget(&'a');
    assert_eq!(request(&mut session, "", ""), "b");
    session.subscribe('z', |id| (id, 'z'));
    assert_eq!((session.partition_count(), session.slots.len()), (2, 2));
    assert_eq!(request(&mut session, "", ""), "z");
}

#[test]
fn epochs_count_up_and_wrap_past_the_special_ones() {
    let mut session = session_of("");
    assert_eq!(session.continue_at(SessionEpoch(2)), Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH));
    assert_eq!(session.continue_at(SessionEpoch(1)), Ok(()));
    assert_eq!(session.continue_at(SessionEpoch(1)), Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH));
    assert_eq!(SessionEpoch(i32::MAX).next(), SessionEpoch(1));
}
