use std::collections::BTreeSet;

use klamm_protocol::messages::unregister_broker::UnregisterBrokerRequest;
use proptest::prelude::*;

use super::*;
use crate::requests::{PlanChange, PlanRequest, PlanResponse, TopicFactor};

fn factor(topic: &str, factor: i16) -> PlanChange {
    PlanChange::SetReplicationFactor(TopicFactor { topic: topic.into(), factor })
}

impl Cluster {
    /// Broker N goes into rack N modulo `racks`.
    fn grow(&mut self, brokers: std::ops::RangeInclusive<i32>, racks: i32) {
        for id in brokers {
            let mut register = self.new_process(id, Restart::Killed);
            register.registration.rack = Some((id % racks).to_string());
            self.connect(register);
        }
    }

    fn plan(&mut self, change: PlanChange) -> PlanResponse {
        self.decide(PlanRequest { change, ..Default::default() })
    }

    /// Lets the new replicas catch up, and says how many there were.
    fn catch_up(&mut self) -> usize {
        let image = self.image.clone();
        let mut copied = 0;
        for (id, partition) in image.moving_partitions() {
            copied += partition.adding().count();
            let live = partition.replicas.iter().filter(|id| image.is_active(**id));
            self.set_isr(id, &Vec::from_iter(live.map(|id| id.0))).unwrap();
        }
        copied
    }

    /// Returns how many replicas were copied.
    fn carry_out(&mut self, change: PlanChange) -> usize {
        assert_eq!(self.plan(change).error_message, None);
        let mut copied = 0;
        for _ in 0..200 {
            self.pass(TICK);
            let status = self.plan(PlanChange::Nothing);
            assert!(status.running <= status.max_moves);
            if status.finished {
                return copied;
            }
            copied += self.catch_up();
        }
        panic!("{:?}", self.plan(PlanChange::Nothing));
    }

    /// For each broker, its replicas and the partitions that it leads.
    fn spread(&self) -> Vec<(usize, usize)> {
        let leads = |id| self.image.partitions().filter(|(_, it)| it.leader == Some(id)).count();
        self.image.brokers().map(|it| (self.image.load(it.id()).replicas, leads(it.id()))).collect()
    }

    fn racks_of(&self, partition: &Partition) -> usize {
        BTreeSet::from_iter(partition.replicas.iter().map(|id| self.image.broker(*id).unwrap().rack())).len()
    }
}

fn racked(brokers: i32, racks: i32, partitions: i32, factor: i16) -> Cluster {
    let mut cluster = Cluster::of(0);
    cluster.grow(1..=brokers, racks);
    cluster.create(counted("t", partitions, factor));
    cluster
}

#[test]
fn the_factor_rises_into_unused_racks_and_falls_without_moving_a_leader() {
    let mut cluster = racked(6, 3, 60, 1);
    assert_eq!(cluster.carry_out(factor("t", 3)), 120);
    assert!(cluster.image.partitions().all(|(_, partition)| cluster.racks_of(partition) == 3));
    assert_eq!(cluster.spread(), [(30, 10); 6]);
    assert_eq!(cluster.plan(PlanChange::Nothing).done, 60);

    assert_eq!(cluster.carry_out(factor("t", 2)), 0);
    assert!(cluster.image.partitions().all(|(_, partition)| partition.replicas.len() == 2));
    assert!(cluster.spread().iter().all(|(_, leads)| *leads == 10));
    let offset = cluster.image.offset();
    assert!(cluster.plan(factor("t", 2)).finished);
    assert_eq!(cluster.image.offset(), offset);
}

#[test]
fn a_lower_factor_leaves_brokers_nearly_even_however_ties_are_broken() {
    for (partitions, seed) in [3, 60].into_iter().flat_map(|count| (0..50).map(move |seed| (count, seed))) {
        let mut cluster = Cluster::of(3);
        cluster.decider.random = StdRng::seed_from_u64(seed);
        cluster.create(counted("t", partitions, 3));
        cluster.carry_out(factor("t", 2));
        let (spread, share) = (cluster.spread(), partitions as usize / 3);
        let is_near_even = |(held, leads): &(usize, usize)| held.abs_diff(2 * share) <= 2 && *leads == share;
        assert!(spread.iter().all(is_near_even), "seed {seed}: {spread:?}");
    }
}

#[test]
fn a_lagging_replica_is_dropped_first() {
    let (mut cluster, id) = Cluster::with_partition(1);
    cluster.kill(1);
    cluster.carry_out(factor("t", 2));
    assert_eq!(cluster.partition(id).replicas, ids(&[2, 3]));
}

#[test]
fn what_cannot_be_done_is_refused_with_the_reason() {
    let (mut cluster, _) = Cluster::with_partition(2);
    let offset = cluster.image.offset();
    let only = |change| PlanRequest { change, ..Default::default() };
    for (request, want) in [
        (only(factor("t", 4)), "more than the 3 broker(s)"),
        (only(factor("t", 1)), "min.insync.replicas of 2"),
        (only(factor("t", -3)), "min.insync.replicas of 2"),
        (only(factor("u", 2)), "does not exist"),
        (only(PlanChange::Drain(ids(&[3]))), "topic 't' has a replication factor of 3"),
        (only(PlanChange::Drain(ids(&[9]))), "Broker 9 is not registered"),
        (PlanRequest { max_moves: Some(0), ..only(PlanChange::Rebalance) }, "From 1 to"),
        (PlanRequest { bytes_per_second: Some(-1), ..only(PlanChange::Rebalance) }, "negative"),
    ] {
        let reason = cluster.decide(request).error_message.unwrap();
        assert!(reason.contains(want), "{reason}");
    }
    assert_eq!(cluster.image.offset(), offset);
}

#[test]
fn a_drain_moves_only_that_brokers_replicas_and_its_mark_lasts() {
    let mut cluster = racked(6, 3, 30, 3);
    cluster.create(counted("__consumer_offsets", 10, 3));
    cluster.kill(6);
    assert_eq!(cluster.carry_out(PlanChange::Drain(ids(&[6]))), 20);
    assert!(cluster.image.partitions().all(|(_, partition)| cluster.racks_of(partition) == 3));

    cluster.replace_controller(None);
    cluster.start(6, Restart::Killed);
    cluster.create(counted("later", 12, 3));
    assert_eq!(cluster.image.load(NodeId(6)).replicas, 0);
    assert_eq!(cluster.create(counted("wide", 1, 6)).error_code, ErrorCode::INVALID_REPLICATION_FACTOR);
    assert_eq!(cluster.reassign(Some(&[6])), ErrorCode::INVALID_REPLICA_ASSIGNMENT);
    cluster.decide(UnregisterBrokerRequest { broker_id: NodeId(6) });
    assert!(!cluster.image.is_draining(NodeId(6)));
}

#[test]
fn a_drain_waits_for_the_only_copy_and_says_so() {
    let mut cluster = Cluster::of(2);
    cluster.create(assigned("t", &[&[2]]));
    cluster.kill(2);
    cluster.plan(PlanChange::Drain(ids(&[2])));
    cluster.pass(3 * TICK);
    let status = cluster.plan(PlanChange::Nothing);
    assert_eq!((status.finished, status.draining[0].replicas), (false, 1));
    assert_eq!(status.blocker.unwrap(), "t-0 has no leader to copy from");
    cluster.start(2, Restart::Clean);
    assert_eq!(cluster.carry_out(PlanChange::Nothing), 1);
}

#[test]
fn undoing_a_drain_or_cancelling_turns_its_moves_back() {
    for undo in [PlanChange::Undrain(ids(&[4])), PlanChange::Cancel] {
        let mut cluster = racked(4, 1, 40, 3);
        let before = cluster.spread();
        cluster.plan(PlanChange::Drain(ids(&[4])));
        cluster.pass(TICK);
        assert_eq!(cluster.image.moving_partitions().count(), 20);
        let status = cluster.plan(undo);
        assert!(status.finished && status.draining.is_empty(), "{status:?}");
        cluster.pass(TICK);
        assert_eq!((cluster.image.moving_partitions().count(), cluster.spread()), (0, before));
    }
}

#[test]
fn a_plan_keeps_its_limits_and_progress_across_a_failover() {
    let mut cluster = racked(3, 1, 10, 1);
    cluster.decide(PlanRequest { change: factor("t", 2), max_moves: Some(3), bytes_per_second: Some(500) });
    cluster.pass(TICK);
    cluster.catch_up();
    cluster.pass(TICK);
    cluster.replace_controller(None);
    (1..=3).for_each(|id| cluster.reconnect(id));
    cluster.pass(TICK);
    let status = cluster.plan(PlanChange::Nothing);
    assert_eq!((status.done, status.running, status.waiting), (3, 3, 4));
    let (_, moving) = cluster.image.moving_partitions().next().unwrap();
    let rates = moving.replicas.iter().map(|id| cluster.image.planned_rate(moving, *id));
    assert_eq!(Vec::from_iter(rates), [None, Some(500)]);

    assert_eq!(cluster.carry_out(PlanChange::Nothing), 7);
    assert_eq!(cluster.plan(factor("t", 3)).bytes_per_second, 0, "limits end with their plan");
}

#[test]
fn a_rebalance_copies_only_what_the_new_brokers_are_due() {
    let mut cluster = racked(3, 3, 60, 3);
    cluster.grow(4..=6, 3);
    assert_eq!(cluster.carry_out(PlanChange::Rebalance), 90);
    assert!(cluster.image.partitions().all(|(_, partition)| cluster.racks_of(partition) == 3));
    let spread = cluster.spread();
    assert!(spread.iter().all(|(held, leads)| *held == 30 && leads.abs_diff(10) <= 1), "{spread:?}");
    assert!(cluster.plan(PlanChange::Rebalance).finished);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_plan_ends_with_racks_apart_and_brokers_even(
        (old, new, racks) in (3..6, 1..4, 1..4),
        (partitions, from, to) in (1..25, 1..=3i16, 1..=3i16),
        drained in 1..=3,
    ) {
        let mut cluster = racked(old, racks, partitions, from);
        cluster.grow(old + 1..=old + new, racks);
        for change in [factor("t", to), PlanChange::Drain(ids(&[drained]))] {
            prop_assert_eq!(cluster.plan(change).error_message, None);
            cluster.pass(TICK);
        }
        cluster.carry_out(PlanChange::Rebalance);

        let mut by_rack = BTreeMap::<_, Vec<_>>::new();
        for broker in cluster.image.brokers().filter(|broker| broker.id().0 != drained) {
            by_rack.entry(broker.rack()).or_default().push(cluster.image.load(broker.id()).replicas);
        }
        for (_, partition) in cluster.image.partitions() {
            prop_assert_eq!(BTreeSet::from_iter(&partition.replicas).len(), to as usize);
            prop_assert_eq!(cluster.racks_of(partition), by_rack.len().min(to as usize));
            prop_assert!(!partition.replicas.contains(&NodeId(drained)));
        }
        for loads in by_rack.values() {
            prop_assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 1, "{by_rack:?}");
        }
    }
}
