use klamm_protocol::{LeaderEpoch, Offset, PartitionIndex, TopicId};

use super::*;

fn id(index: i32) -> PartitionId {
    PartitionId { topic: TopicId([1; 16]), index: PartitionIndex(index) }
}

fn at(offset: i64) -> FetchPosition {
    FetchPosition { leader_epoch: LeaderEpoch(1), offset: Offset(offset), last_epoch: LeaderEpoch(1) }
}

/// Partitions 0 and 1 at offset 0, in an open session.
fn opened(now: Instant) -> Subscription {
    let mut subscription = Subscription::default();
    subscription.set(id(0), at(0));
    subscription.set(id(1), at(0));
    let first = subscription.next_request(now);
    assert_eq!((first.epoch, first.fetch.len()), (SessionEpoch::OPEN, 2));
    subscription.on_reply(SessionId(9));
    subscription
}

#[test]
fn later_requests_carry_only_what_changed() {
    let now = Instant::now();
    let mut subscription = opened(now);
    subscription.set(id(0), at(0));
    subscription.set(id(1), at(5));
    let want =
        Delta { session: SessionId(9), epoch: SessionEpoch(1), fetch: vec![(id(1), at(5))], forget: vec![] };
    assert_eq!(subscription.next_request(now), want);
    subscription.on_reply(SessionId(9));
    subscription.remove(id(0));
    let want = Delta { session: SessionId(9), epoch: SessionEpoch(2), fetch: vec![], forget: vec![id(0)] };
    assert_eq!(subscription.next_request(now), want);
}

#[test]
fn without_a_session_every_request_is_full() {
    let now = Instant::now();
    let mut subscription = opened(now);
    subscription.restart();
    assert_eq!(subscription.next_request(now).fetch.len(), 2);
    subscription.on_reply(SessionId::NONE);
    assert_eq!(subscription.next_request(now).fetch.len(), 2);
}

#[test]
fn a_failing_partition_sits_out_for_longer_each_time_up_to_a_limit() {
    let mut now = Instant::now();
    let mut subscription = opened(now);
    let mut pauses = Vec::new();
    for _ in 0..12 {
        subscription.pause(id(0), now);
        assert_eq!(subscription.next_request(now).forget, [id(0)]);
        let resume_at = subscription.next_resumption().unwrap();
        pauses.push(resume_at - now);
        now = resume_at;
        assert_eq!(subscription.next_request(now).fetch, [(id(0), at(0))]);
    }
    assert_eq!(pauses[..2], [FIRST_PAUSE, FIRST_PAUSE * 2]);
    assert_eq!(pauses[11], LONGEST_PAUSE);
}

#[test]
fn a_new_position_ends_a_pause() {
    let now = Instant::now();
    let mut subscription = opened(now);
    subscription.pause(id(0), now);
    subscription.next_request(now);
    subscription.set(id(0), at(0));
    assert_eq!(subscription.next_resumption(), None);
    assert_eq!(subscription.next_request(now).fetch, [(id(0), at(0))]);
}
