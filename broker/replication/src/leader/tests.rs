use super::*;

const MAX_LAG: Duration = Duration::from_secs(30);

/// Node 1 leads replicas 1, 2 and 3 from offset 10, with a minimum of two in sync.
struct Scene {
    leader: Leader,
    brokers: Brokers,
    now: Instant,
    partition_epoch: i32,
}

struct Brokers(Vec<(i32, i64)>);

impl LiveBrokers for Brokers {
    fn live_epoch(&self, node: NodeId) -> Option<BrokerEpoch> {
        self.0.iter().find(|(id, _)| *id == node.0).map(|(_, epoch)| BrokerEpoch(*epoch))
    }
}

fn assignment(isr: &[NodeId], partition_epoch: i32) -> Assignment<'_> {
    Assignment {
        leader: NodeId(1),
        leader_epoch: LeaderEpoch(4),
        partition_epoch: PartitionEpoch(partition_epoch),
        replicas: &[NodeId(1), NodeId(2), NodeId(3)],
        isr,
        min_in_sync: 2,
    }
}

fn nodes(ids: &[i32]) -> Vec<NodeId> {
    ids.iter().copied().map(NodeId).collect()
}

fn fetch(node: i32, broker_epoch: i64, offset: i64) -> FollowerFetch {
    FollowerFetch { node: NodeId(node), broker_epoch: BrokerEpoch(broker_epoch), offset: Offset(offset) }
}

impl Scene {
    fn with_isr(isr: &[i32]) -> Scene {
        let now = Instant::now();
        let leader = Leader::new(assignment(&nodes(isr), 0), Offset(10), Offset(5), MAX_LAG, now);
        Scene { leader, brokers: Brokers(vec![(1, 100), (2, 100), (3, 100)]), now, partition_epoch: 0 }
    }

    fn append(&mut self, end: i64) {
        self.leader.on_append(Offset(end), self.now);
    }

    fn fetch(&mut self, node: i32, offset: i64) {
        self.leader.on_fetch(fetch(node, 100, offset), self.now);
    }

    fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
    }

    fn commit(&mut self, isr: &[i32]) {
        self.partition_epoch += 1;
        self.leader.on_metadata(assignment(&nodes(isr), self.partition_epoch), self.now);
    }

    fn watermark(&mut self) -> i64 {
        self.leader.advance(self.leader.log_end, &self.brokers, self.now);
        self.leader.high_watermark().0
    }

    fn proposed(&mut self) -> Option<Vec<i32>> {
        let proposal = self.leader.propose(&self.brokers, self.now)?;
        Some(proposal.members.iter().map(|(node, _)| node.0).collect())
    }
}

#[test]
fn the_watermark_waits_for_every_member_and_never_falls() {
    let mut scene = Scene::with_isr(&[1, 2, 3]);
    scene.fetch(2, 10);
    assert_eq!(scene.watermark(), 5, "node 3 has not fetched yet");
    assert!(!scene.leader.knows_committed_end());
    scene.fetch(3, 8);
    assert_eq!(scene.watermark(), 8);
    scene.fetch(3, 10);
    assert_eq!(scene.watermark(), 10);
    assert!(scene.leader.knows_committed_end());
    scene.fetch(3, 2);
    assert_eq!(scene.watermark(), 10);
}

#[test]
fn a_lone_replica_commits_by_itself_whatever_the_minimum() {
    let alone = Assignment { replicas: &[NodeId(1)], ..assignment(&[NodeId(1)], 0) };
    let mut leader = Leader::new(alone, Offset(10), Offset(0), MAX_LAG, Instant::now());
    assert!(leader.advance(Offset(10), &Brokers(vec![]), Instant::now()));
    assert_eq!(leader.high_watermark(), Offset(10));
}

#[test]
fn records_that_await_the_leaders_fsync_are_not_committed() {
    let mut scene = Scene::with_isr(&[1, 2]);
    scene.fetch(2, 10);
    assert!(scene.leader.advance(Offset(7), &scene.brokers, scene.now));
    assert_eq!(scene.leader.high_watermark(), Offset(7));
    assert_eq!(scene.watermark(), 10);
}

#[test]
fn the_watermark_is_frozen_below_the_minimum() {
    let mut scene = Scene::with_isr(&[1]);
    scene.fetch(2, 10);
    assert_eq!(scene.proposed(), Some(vec![1, 2]));
    assert_eq!(scene.watermark(), 5, "a proposal is not yet a member");
    scene.commit(&[1, 2]);
    assert_eq!(scene.watermark(), 10);
}

#[test]
fn a_pending_joiner_holds_the_watermark_back_until_it_is_refused() {
    let mut scene = Scene::with_isr(&[1, 2]);
    scene.fetch(3, 10);
    let proposal = scene.leader.propose(&scene.brokers, scene.now).unwrap();
    scene.brokers.0.pop();
    scene.append(20);
    scene.fetch(2, 20);
    assert_eq!(scene.watermark(), 10);
    scene.leader.withdraw(&proposal);
    assert_eq!(scene.watermark(), 20);
}

#[test]
fn a_laggard_counts_until_its_removal_is_committed() {
    let mut scene = Scene::with_isr(&[1, 2, 3]);
    scene.fetch(3, 10);
    scene.append(20);
    scene.fetch(2, 20);
    scene.wait(30);
    assert_eq!(scene.proposed(), None);
    scene.wait(1);
    assert_eq!(scene.proposed(), Some(vec![1, 2]));
    assert_eq!(scene.proposed(), None, "one proposal at a time");
    assert_eq!(scene.watermark(), 10);
    scene.commit(&[1, 2]);
    assert_eq!(scene.watermark(), 20);
}

#[test]
fn a_write_after_a_long_silence_drops_nobody() {
    let mut scene = Scene::with_isr(&[1, 2, 3]);
    scene.fetch(2, 10);
    scene.fetch(3, 10);
    scene.wait(3600);
    assert_eq!(scene.proposed(), None);
    scene.append(11);
    assert_eq!(scene.proposed(), None);
}

#[test]
fn a_follower_that_stays_one_fetch_behind_is_in_sync() {
    let mut scene = Scene::with_isr(&[1, 2]);
    for end in 11..100 {
        scene.append(end);
        scene.fetch(2, end - 1);
        scene.wait(5);
        assert_eq!(scene.proposed(), None);
    }
}

#[test]
fn a_member_that_never_fetches_is_dropped_even_from_an_idle_partition() {
    let mut scene = Scene::with_isr(&[1, 2, 3]);
    scene.fetch(2, 10);
    scene.wait(31);
    assert_eq!(scene.proposed(), Some(vec![1, 2]));
}

#[test]
fn a_joiner_needs_all_that_an_earlier_leader_may_have_committed() {
    let mut scene = Scene::with_isr(&[1, 2]);
    scene.fetch(3, 9);
    assert_eq!(scene.proposed(), None, "it is above the watermark but below the epoch's start");
    scene.fetch(3, 10);
    assert_eq!(scene.proposed(), Some(vec![1, 2, 3]));
}

#[test]
fn a_stalled_follower_at_a_frozen_watermark_does_not_rejoin() {
    let mut scene = Scene::with_isr(&[1, 2]);
    scene.fetch(2, 10);
    scene.append(20);
    scene.wait(31);
    assert_eq!(scene.proposed(), Some(vec![1]));
    scene.commit(&[1]);
    assert_eq!(scene.proposed(), None);
}

#[test]
fn a_fetch_from_before_a_restart_admits_nobody() {
    let mut scene = Scene::with_isr(&[1, 2]);
    scene.fetch(3, 10);
    scene.brokers.0[2] = (3, 200);
    assert_eq!(scene.proposed(), None);
    scene.leader.on_fetch(fetch(3, 200, 10), scene.now);
    let proposal = scene.leader.propose(&scene.brokers, scene.now).unwrap();
    assert!(proposal.members.contains(&(NodeId(3), BrokerEpoch(200))));
    assert_eq!(scene.leader.admit(fetch(3, 100, 10)), Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    assert_eq!(scene.leader.admit(fetch(7, 100, 10)), Err(ErrorCode::UNKNOWN_LEADER_EPOCH));
}

#[test]
fn an_old_refusal_does_not_withdraw_a_newer_proposal() {
    let mut scene = Scene::with_isr(&[1, 2]);
    scene.fetch(3, 10);
    let old = scene.leader.propose(&scene.brokers, scene.now).unwrap();
    scene.commit(&[1, 2]);
    assert!(scene.proposed().is_some());
    scene.leader.withdraw(&old);
    assert!(scene.leader.pending().is_some());
}
