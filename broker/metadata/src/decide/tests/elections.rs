use klamm_protocol::TopicId;
use klamm_protocol::messages::elect_leaders::{self, ElectLeadersRequest};

use super::*;

fn kill_all(cluster: &mut Cluster) {
    [1, 2, 3].into_iter().for_each(|broker| cluster.kill(broker));
}

fn elect(cluster: &mut Cluster, election_type: i8) -> ErrorCode {
    let topic = elect_leaders::TopicRequest { topic: "t".into(), partitions: vec![PartitionIndex(0)] };
    let request =
        ElectLeadersRequest { election_type, topic_partitions: Some(vec![topic]), ..Default::default() };
    cluster.decide(request).replica_election_results[0].partition_result[0].error_code
}

#[test]
fn an_isr_change_passes_every_check_or_changes_nothing() {
    type Edit = fn(&mut ChangeIsrs);
    let cases: [(&str, Edit, ErrorCode); 14] = [
        ("a sound one", |_| {}, ErrorCode::NONE),
        ("no epoch for a member", |it| it.changes[0].isr[0].1 = BrokerEpoch::NONE, ErrorCode::NONE),
        ("an old sender", |it| it.sender_epoch.0 -= 1, ErrorCode::STALE_BROKER_EPOCH),
        ("no such topic", |it| it.changes[0].partition.topic = TopicId::ZERO, ErrorCode::UNKNOWN_TOPIC_ID),
        (
            "no such partition",
            |it| it.changes[0].partition.index.0 = -1,
            ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        ),
        ("a newer leader epoch", |it| it.changes[0].leader_epoch.0 += 1, ErrorCode::NOT_CONTROLLER),
        ("a newer partition epoch", |it| it.changes[0].partition_epoch.0 += 1, ErrorCode::NOT_CONTROLLER),
        ("an old leader epoch", |it| it.changes[0].leader_epoch.0 -= 1, ErrorCode::FENCED_LEADER_EPOCH),
        ("a follower", |it| (it.sender, it.sender_epoch) = it.changes[0].isr[1], ErrorCode::INVALID_REQUEST),
        (
            "an old partition epoch",
            |it| it.changes[0].partition_epoch.0 -= 1,
            ErrorCode::INVALID_UPDATE_VERSION,
        ),
        (
            "no leader in it",
            |it| it.changes[0].isr.retain(|member| member.0.0 != 2),
            ErrorCode::INVALID_REQUEST,
        ),
        ("a non-replica", |it| it.changes[0].isr[1].0 = NodeId(9), ErrorCode::INVALID_REQUEST),
        ("a member's old life", |it| it.changes[0].isr[1].1.0 -= 1, ErrorCode::INELIGIBLE_REPLICA),
        (
            "no epoch for a newcomer",
            |it| it.changes[0].isr[1].1 = BrokerEpoch::NONE,
            ErrorCode::INELIGIBLE_REPLICA,
        ),
    ];
    for (case, edit, want) in cases {
        let (mut cluster, id) = Cluster::with_partition(1);
        cluster.start(1, Restart::Killed);
        let (before, mut proposal) = (cluster.partition(id).clone(), cluster.proposal(id, &[2, 1]));
        edit(&mut proposal);
        let outcome = cluster.decide(proposal)[0];
        if want.is_error() {
            assert_eq!((outcome, cluster.partition(id)), (Err(want), &before), "{case}");
        } else {
            let partition_epoch = before.partition_epoch.next();
            assert_eq!(outcome, Ok(partition_epoch), "{case}");
            assert_eq!(
                *cluster.partition(id),
                Partition { isr: ids(&[2, 1]), partition_epoch, ..before },
                "{case}"
            );
        }
    }
}

#[test]
fn replicas_that_leave_below_the_minimum_stay_eligible() {
    let (mut cluster, id) = Cluster::with_partition(2);
    for (broker, want) in [
        (1, "leader 2 isr [2, 3] elr [] last []"),
        (2, "leader 3 isr [3] elr [2] last []"),
        (3, "leader -1 isr [] elr [2, 3] last []"),
    ] {
        cluster.kill(broker);
        assert_eq!(cluster.state(id), want);
    }
    assert_eq!(cluster.image.health().offline, PartitionCount { count: 1, example: Some("t-0".into()) });
    for (broker, restart, want) in [
        (1, Restart::Clean, "leader -1 isr [] elr [2, 3] last []"),
        (3, Restart::Killed, "leader -1 isr [] elr [2] last [3]"),
        (2, Restart::Clean, "leader 2 isr [2] elr [] last [3]"),
    ] {
        cluster.start(broker, restart);
        assert_eq!(cluster.state(id), want);
    }
    cluster.set_isr(id, &[2, 1]).unwrap();
    assert_eq!(cluster.state(id), "leader 2 isr [1, 2] elr [] last []");
    assert_eq!(
        (cluster.partition(id).leader_epoch, cluster.decider.unclean_elections()),
        (LeaderEpoch(4), 0)
    );
}

#[test]
fn a_lone_replica_leads_again_under_a_new_epoch() {
    for (restart, leader, unclean) in
        [(Restart::Clean, Some(1), 0), (Restart::Killed, Some(1), 1), (Restart::Wiped, None, 0)]
    {
        let mut cluster = Cluster::of(1);
        let id = PartitionId { topic: cluster.create(counted("t", 1, 1)).topic_id, index: PartitionIndex(0) };
        cluster.kill(1);
        cluster.start(1, restart);
        cluster.report(1, id, -1, 0);
        assert_eq!(
            (cluster.leader(id), cluster.decider.unclean_elections()),
            (leader, unclean),
            "{restart:?}"
        );
        cluster.alter((2, "t"), 0, UNCLEAN, "true");
        assert_eq!((cluster.leader(id), cluster.partition(id).leader_epoch), (Some(1), LeaderEpoch(2)));
    }
}

#[test]
fn after_every_broker_was_killed_the_best_log_wins() {
    use Restart::{Killed, Wiped};
    // With a minimum of 2, brokers 2 and 3 are the last known; with 1, broker 3 alone.
    for (case, min_isr, logs, want) in [
        ("the higher epoch", 2, [(Killed, 0, 5), (Killed, 1, 90), (Killed, 2, 20)], 3),
        ("the longer log", 2, [(Killed, 0, 5), (Killed, 2, 20), (Killed, 2, 21)], 3),
        ("assignment order", 2, [(Killed, 0, 5), (Killed, 2, 20), (Killed, 2, 20)], 2),
        ("another replica with more of the same", 2, [(Killed, 2, 30), (Killed, 2, 20), (Killed, 2, 20)], 1),
        ("not a deposed leader's dead end", 2, [(Killed, 3, 30), (Killed, 2, 20), (Killed, 2, 10)], 2),
        ("not a wiped disk", 2, [(Wiped, -1, 0), (Wiped, -1, 0), (Killed, -1, 0)], 3),
        ("the rest, if the last known was wiped", 1, [(Killed, 0, 5), (Killed, 1, 9), (Wiped, 5, 99)], 2),
    ] {
        let (mut cluster, id) = Cluster::with_partition(min_isr);
        kill_all(&mut cluster);
        (1..).zip(logs).for_each(|(broker, (restart, ..))| cluster.start(broker, restart));
        (1..).zip(logs).for_each(|(broker, (_, epoch, end))| cluster.report(broker, id, epoch, end));
        assert_eq!((cluster.leader(id), cluster.decider.unclean_elections()), (Some(want), 1), "{case}");
    }
}

#[test]
fn a_report_dies_with_the_process_that_made_it() {
    let (mut cluster, id) = Cluster::with_partition(2);
    kill_all(&mut cluster);
    cluster.start(2, Restart::Killed);
    cluster.report(2, id, 2, 50);
    cluster.start(2, Restart::Killed);
    cluster.start(3, Restart::Killed);
    cluster.report(3, id, 2, 40);
    assert_eq!(cluster.leader(id), None);
    cluster.report(2, id, 2, 30);
    assert_eq!(cluster.leader(id), Some(3));
}

#[test]
fn only_a_setting_or_a_request_skips_the_wait() {
    type Skip = fn(&mut Cluster) -> ErrorCode;
    let cases: [Skip; 3] = [
        |it| it.alter((2, "t"), 0, UNCLEAN, "true"),
        |it| it.alter((4, ""), 0, UNCLEAN, "TRUE"),
        |it| elect(it, 1),
    ];
    for skip in cases {
        let (mut cluster, id) = Cluster::with_partition(2);
        kill_all(&mut cluster);
        assert_eq!(elect(&mut cluster, 1), ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE);
        for (broker, restart, end) in [(1, Restart::Wiped, 9), (2, Restart::Killed, 5)] {
            cluster.start(broker, restart);
            cluster.report(broker, id, 0, end);
        }
        cluster.pass(2 * SESSION_TIMEOUT);
        assert_eq!(cluster.state(id), "leader -1 isr [] elr [3] last [2]");
        assert_eq!(skip(&mut cluster), ErrorCode::NONE);
        assert_eq!(
            (cluster.state(id).as_str(), cluster.decider.unclean_elections()),
            ("leader 2 isr [2] elr [] last []", 1)
        );
    }
}

#[test]
fn an_election_everywhere_answers_only_for_the_partitions_that_need_one() {
    let mut cluster = Cluster::of(3);
    let topic = cluster.create(assigned("t", &[&[1, 2], &[2, 1], &[1, 3]])).topic_id;
    cluster.start(1, Restart::Killed);
    cluster.set_isr(PartitionId { topic, index: PartitionIndex(0) }, &[1, 2]).unwrap();
    for (election_type, want) in
        [(1, vec![]), (0, vec![(0, ErrorCode::NONE), (2, ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE)])]
    {
        let request = ElectLeadersRequest { election_type, topic_partitions: None, ..Default::default() };
        let answers = cluster.decide(request).replica_election_results.remove(0).partition_result;
        assert_eq!(Vec::from_iter(answers.iter().map(|it| (it.partition_id.0, it.error_code))), want);
    }
}

#[test]
fn the_preferred_leader_returns_once_it_is_in_sync() {
    for by_itself in [true, false] {
        let (mut cluster, id) = Cluster::with_partition(2);
        cluster.decider.policy.preferred_leader_interval = by_itself.then_some(5 * TICK);
        cluster.start(1, Restart::Killed);
        cluster.pass(10 * TICK);
        assert_eq!(elect(&mut cluster, 0), ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE);
        cluster.set_isr(id, &[1, 2, 3]).unwrap();
        cluster.pass(5 * TICK);
        assert_eq!(
            elect(&mut cluster, 0),
            if by_itself { ErrorCode::ELECTION_NOT_NEEDED } else { ErrorCode::NONE }
        );
        assert_eq!((cluster.leader(id), cluster.partition(id).leader_epoch), (Some(1), LeaderEpoch(2)));
    }
}
