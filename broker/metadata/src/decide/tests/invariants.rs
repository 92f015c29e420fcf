//! Random histories of one partition, beside a model of how many records each replica holds.

use proptest::prelude::*;

use super::*;

const BROKERS: [i32; 4] = [1, 2, 3, 4];
const TARGETS: [&[i32]; 8] =
    [&[1, 2, 3], &[4, 2, 3], &[3, 4, 1], &[1, 2], &[4, 3], &[2], &[4], &[4, 3, 2, 1]];

#[derive(Clone, Copy, Debug)]
enum Step {
    Write,
    Join(i32),
    Lag(i32),
    Kill(i32),
    ShutDown(i32),
    /// A restart, and whether a killed process loses unsynced records too.
    Start(i32, Restart, bool),
    Report(i32),
    SetMinimum(usize),
    /// To these replicas, or back.
    Move(Option<&'static [i32]>),
    ReplaceController,
    Wait,
}

fn step() -> impl Strategy<Value = Step> {
    let restart =
        prop_oneof![3 => Just(Restart::Clean), 5 => Just(Restart::Killed), 1 => Just(Restart::Wiped)];
    prop_oneof![
        6 => Just(Step::Write),
        10 => (1..=4).prop_map(Step::Join),
        4 => prop::option::weighted(0.7, prop::sample::select(&TARGETS[..])).prop_map(Step::Move),
        2 => (1..=4).prop_map(Step::Lag),
        3 => (1..=4).prop_map(Step::Kill),
        1 => (1..=4).prop_map(Step::ShutDown),
        5 => (1..=4, restart, prop::bool::weighted(0.2)).prop_map(|(id, how, loses)| Step::Start(id, how, loses)),
        4 => (1..=4).prop_map(Step::Report),
        1 => (1..=3usize).prop_map(Step::SetMinimum),
        1 => Just(Step::ReplaceController),
        1 => Just(Step::Wait),
    ]
}

struct Model {
    cluster: Cluster,
    id: PartitionId,
    held: BTreeMap<i32, i64>,
    acknowledged: i64,
    /// How many replicas may yet lose data without breaking the promise.
    spare: i64,
}

impl Model {
    fn minimum(&self) -> usize {
        let image = &self.cluster.image;
        image.min_isr(image.topic(self.id.topic).unwrap(), self.cluster.partition(self.id))
    }

    fn take(&mut self, step: Step) {
        let (before, minimum) = (self.cluster.partition(self.id).clone(), self.minimum());
        let (cluster, id, isr) = (&mut self.cluster, self.id, sorted(&before.isr));
        let running = |broker| cluster.sessions.contains_key(&broker);
        match (step, cluster.leader(id)) {
            (Step::Write, Some(leader)) if isr.len() >= minimum => {
                self.acknowledged = self.held[&leader] + 1;
                self.held.extend(isr.iter().map(|member| (*member, self.acknowledged)));
                self.spare = minimum as i64 - 1;
            }
            (Step::Join(broker), Some(leader))
                if !isr.contains(&broker) && before.replicas.contains(&NodeId(broker)) =>
            {
                let joined = cluster.set_isr(id, &[&isr[..], &[broker]].concat()).is_ok();
                assert_eq!(joined, cluster.image.is_active(NodeId(broker)));
                if joined {
                    self.held.insert(broker, self.held[&leader]);
                }
            }
            (Step::Lag(broker), Some(leader)) if broker != leader => {
                cluster
                    .set_isr(id, &Vec::from_iter(isr.into_iter().filter(|member| *member != broker)))
                    .unwrap();
            }
            (Step::Kill(broker), _) => cluster.kill(broker),
            (Step::ShutDown(broker), _) if running(broker) => {
                assert_ne!(cluster.heartbeat(broker, true), Pulse::SessionOver)
            }
            (Step::Start(broker, restart, loses), _) => {
                if restart == Restart::Wiped {
                    cluster.kill(broker);
                }
                if restart == Restart::Wiped || (restart == Restart::Killed && loses) {
                    self.held.insert(broker, 0);
                    self.spare -= 1;
                }
                cluster.start(broker, restart);
            }
            (Step::Report(broker), _) if running(broker) => cluster.report(broker, id, 0, self.held[&broker]),
            (Step::SetMinimum(new), _) => _ = cluster.alter((2, "t"), 0, MIN_ISR, &new.to_string()),
            (Step::Move(target), _) => _ = cluster.reassign(target),
            (Step::ReplaceController, _) => {
                let running = Vec::from_iter(cluster.sessions.keys().copied());
                cluster.replace_controller(None);
                running.into_iter().for_each(|broker| cluster.reconnect(broker));
            }
            (Step::Wait, _) => cluster.pass(5 * TICK),
            _ => {}
        }
        self.spare -= minimum.saturating_sub(self.minimum()) as i64;
        let now = self.cluster.partition(id);
        for gone in before.replicas.iter().filter(|replica| !now.replicas.contains(replica)) {
            assert!(now.leader_epoch > before.leader_epoch);
            self.held.insert(gone.0, 0);
        }
        self.check(&before);
    }

    fn check(&mut self, before: &Partition) {
        let (now, image) = (self.cluster.partition(self.id), &self.cluster.image);
        assert_eq!(*image, self.cluster.decider.image);
        assert_eq!(image.leaderless_partitions().count(), usize::from(now.leader.is_none()));
        assert!(now.isr.iter().all(|id| image.is_active(*id) && !now.wiped.contains(id)));
        assert!(now.leader.map_or(now.isr.is_empty(), |leader| now.isr.contains(&leader)));
        let listed = sorted(&[&now.isr[..], &now.elr, &now.last_known_elr].concat());
        assert!(listed.is_sorted_by(|one, other| one < other), "a replica is in one set at most");
        assert!(listed.iter().all(|id| now.replicas.contains(&NodeId(*id))));
        assert!(now.isr.len() < self.minimum() || listed.len() == now.isr.len());
        assert!(now == before || now.partition_epoch > before.partition_epoch);
        assert!(now.leader == before.leader || now.leader_epoch > before.leader_epoch);

        if let Some(leader) = now.leader.filter(|leader| self.held[&leader.0] < self.acknowledged) {
            assert!(self.spare < 0, "records were lost although fewer than the minimum lost any");
            assert!(self.cluster.decider.unclean_elections() > 0, "a loss was not counted");
            self.acknowledged = self.held[&leader.0];
        }
        assert!(now.isr.iter().chain(&now.elr).all(|id| self.held[&id.0] >= self.acknowledged));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_history_loses_a_record_or_a_partition(minimum in 1..=3usize, steps in prop::collection::vec(step(), 0..80)) {
        let (mut cluster, id) = Cluster::with_partition(minimum);
        cluster.start(4, Restart::Killed);
        cluster.decider.policy.preferred_leader_interval = Some(TICK);
        let mut model = Model { cluster, id, held: BROKERS.map(|id| (id, 0)).into(), acknowledged: 0, spare: 0 };
        steps.into_iter().for_each(|step| model.take(step));

        BROKERS.into_iter().for_each(|broker| model.take(Step::Start(broker, Restart::Killed, false)));
        BROKERS.into_iter().for_each(|broker| model.take(Step::Report(broker)));
        let partition = model.cluster.partition(id);
        prop_assert!(partition.leader.is_some() || partition.wiped.len() == partition.replicas.len(), "{partition:?}");
    }
}
