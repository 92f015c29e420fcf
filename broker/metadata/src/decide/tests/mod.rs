//! A cluster of pretend brokers around one decider. Every decision goes through its stored form to a second image.

mod access;
mod brokers;
mod declared;
mod declared_users;
mod elections;
mod invariants;
mod moves;
mod placement;
mod plans;
mod settings;
mod setup;
mod topics;
mod upkeep;

use klamm_protocol::messages::alter_partition_reassignments::{self, AlterPartitionReassignmentsRequest};
use klamm_protocol::messages::create_topics::{
    Assignment, ConfigRequest, CreateTopicsRequest, TopicRequest, TopicResponse,
};
use klamm_protocol::messages::incremental_alter_configs::{
    ConfigChange, IncrementalAlterConfigsRequest, ResourceRequest,
};
use klamm_protocol::{
    BrokerEpoch, ClusterId, DiskId, ErrorCode, IncarnationId, LeaderEpoch, Offset, PartitionEpoch,
    PartitionIndex,
};
use rand::SeedableRng;

use super::*;
use crate::{Batch, Partition, Registration};

const CLUSTER: ClusterId = ClusterId([7; 16]);
const SESSION_TIMEOUT: Duration = Duration::from_secs(3);
const MIN_ISR: &str = "min.insync.replicas";
const UNCLEAN: &str = "unclean.leader.election.enable";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Restart {
    Clean,
    Killed,
    Wiped,
}

struct Cluster {
    decider: Decider,
    image: Image,
    changes: Changes,
    now: Instant,
    /// The brokers that are running, and send heartbeats as time passes.
    sessions: BTreeMap<i32, Session>,
    processes: u128,
}

fn policy() -> Policy {
    Policy {
        session_timeout: SESSION_TIMEOUT,
        default_partitions: 2,
        delete_topics: true,
        preferred_leader_interval: None,
        initial_credentials: Vec::new(),
        fixed: StaticSettings::default(),
    }
}

fn ids(numbers: &[i32]) -> Vec<NodeId> {
    numbers.iter().copied().map(NodeId).collect()
}

fn sorted(ids: &[NodeId]) -> Vec<i32> {
    let mut numbers: Vec<_> = ids.iter().map(|id| id.0).collect();
    numbers.sort_unstable();
    numbers
}

fn counted(name: &str, num_partitions: i32, replication_factor: i16) -> TopicRequest {
    TopicRequest { name: name.to_owned(), num_partitions, replication_factor, ..Default::default() }
}

fn assigned(name: &str, partitions: &[&[i32]]) -> TopicRequest {
    let assignment = |(index, replicas): (i32, &&[i32])| Assignment {
        partition_index: PartitionIndex(index),
        broker_ids: ids(replicas),
    };
    TopicRequest { assignments: (0..).zip(partitions).map(assignment).collect(), ..counted(name, -1, -1) }
}

fn with(mut topic: TopicRequest, name: &str, value: &str) -> TopicRequest {
    topic.configs.push(ConfigRequest { name: name.to_owned(), value: Some(value.to_owned()) });
    topic
}

/// For partition 0. No replicas is a cancel.
fn reassignment(topic: &str, replicas: Option<&[i32]>) -> AlterPartitionReassignmentsRequest {
    let partition = alter_partition_reassignments::PartitionRequest {
        replicas: replicas.map(ids),
        partition_index: PartitionIndex(0),
    };
    let topic =
        alter_partition_reassignments::TopicRequest { name: topic.into(), partitions: vec![partition] };
    AlterPartitionReassignmentsRequest { topics: vec![topic], ..Default::default() }
}

impl Cluster {
    fn of(brokers: i32) -> Cluster {
        let (now, image) = (Instant::now(), Image::default());
        let decider = Decider::new(image.clone(), policy(), StdRng::seed_from_u64(1), now);
        let (changes, sessions) = Default::default();
        let mut cluster = Cluster { decider, image, changes, now, sessions, processes: 0 };
        cluster.decide(TakeOver { cluster_id: CLUSTER, previous_controller: None });
        (1..=brokers).for_each(|id| cluster.start(id, Restart::Killed));
        cluster
    }

    /// Three brokers, and one partition on all of them that broker 1 leads.
    fn with_partition(min_isr: usize) -> (Cluster, PartitionId) {
        let mut cluster = Cluster::of(3);
        let topic =
            cluster.create(with(assigned("t", &[&[1, 2, 3]]), MIN_ISR, &min_isr.to_string())).topic_id;
        (cluster, PartitionId { topic, index: PartitionIndex(0) })
    }

    fn decide<C: Command>(&mut self, command: C) -> C::Reply {
        let Decision { records, reply } = self.decider.decide(command, self.now);
        self.commit(records);
        assert_eq!(self.image.offset(), self.decider.offset());
        reply
    }

    fn commit(&mut self, records: Vec<Record>) {
        let mut records = records.into_iter().peekable();
        while records.peek().is_some() {
            let stored = Batch::encode_next(self.image.offset(), &mut records).unwrap();
            self.image.apply(Batch::decode(&stored).unwrap(), &mut self.changes).unwrap();
        }
    }

    /// A new controller starts from a snapshot. No broker has found it yet.
    fn replace_controller(&mut self, previous: Option<i32>) {
        let image = Image::from_snapshot(&self.image.snapshot().unwrap()).unwrap();
        assert_eq!(image, self.image);
        let random = StdRng::seed_from_u64(image.offset().0.unsigned_abs());
        self.decider = Decider::new(image, self.decider.policy.clone(), random, self.now);
        self.sessions.clear();
        self.decide(TakeOver { cluster_id: CLUSTER, previous_controller: previous.map(NodeId) });
    }

    fn new_process(&mut self, id: i32, restart: Restart) -> Register {
        self.processes += 1;
        let (unique, old) = (self.processes.to_be_bytes(), self.image.broker(NodeId(id)));
        let registration = Registration {
            id: NodeId(id),
            disk: old
                .filter(|_| restart != Restart::Wiped)
                .map_or(DiskId(unique), |old| old.registration.disk),
            incarnation: IncarnationId(unique),
            min_insync_replicas: 1,
            min_metadata_version: 1,
            max_metadata_version: 1,
            ..Default::default()
        };
        let clean_epoch = old.filter(|_| restart == Restart::Clean).map(|old| old.epoch);
        Register { registration, cluster_id: Some(CLUSTER), clean_epoch, current_epoch: None }
    }

    fn start(&mut self, id: i32, restart: Restart) {
        let register = self.new_process(id, restart);
        self.connect(register);
    }

    /// The same process opens a new session.
    fn reconnect(&mut self, id: i32) {
        let broker = self.image.broker(NodeId(id)).unwrap();
        let (registration, current_epoch) = (broker.registration.clone(), Some(broker.epoch));
        self.connect(Register { registration, cluster_id: Some(CLUSTER), clean_epoch: None, current_epoch });
    }

    fn connect(&mut self, register: Register) {
        let session = self.decide(register).unwrap();
        self.sessions.insert(session.broker.0, session);
        self.heartbeat(session.broker.0, false);
    }

    fn heartbeat(&mut self, id: i32, wants_to_stop: bool) -> Pulse {
        self.decide(Heartbeat { session: self.sessions[&id], applied: self.image.offset(), wants_to_stop })
    }

    fn kill(&mut self, id: i32) {
        if let Some(session) = self.sessions.remove(&id) {
            self.decide(Disconnected(session));
        }
        self.decide(PortRefused(NodeId(id), self.epoch(id)));
    }

    fn pass(&mut self, time: Duration) {
        for _ in 0..time.div_duration_f64(TICK).round() as usize {
            self.now += TICK;
            for id in Vec::from_iter(self.sessions.keys().copied()) {
                self.heartbeat(id, false);
            }
            self.decide(Tick);
        }
    }

    fn create(&mut self, topic: TopicRequest) -> TopicResponse {
        self.decide(CreateTopicsRequest { topics: vec![topic], ..Default::default() }).topics.remove(0)
    }

    fn alter(
        &mut self,
        (resource_type, name): (i8, &str),
        operation: i8,
        key: &str,
        value: &str,
    ) -> ErrorCode {
        let change =
            ConfigChange { name: key.into(), config_operation: operation, value: Some(value.into()) };
        let resource = ResourceRequest { resource_type, resource_name: name.into(), configs: vec![change] };
        let request = IncrementalAlterConfigsRequest { resources: vec![resource], validate_only: false };
        self.decide(request).responses[0].error_code
    }

    fn reassign(&mut self, replicas: Option<&[i32]>) -> ErrorCode {
        self.decide(reassignment("t", replicas)).responses[0].partitions[0].error_code
    }

    fn proposal(&self, id: PartitionId, isr: &[i32]) -> ChangeIsrs {
        let Partition { leader, leader_epoch, partition_epoch, .. } = *self.partition(id);
        let isr = isr.iter().map(|member| (NodeId(*member), self.epoch(*member))).collect();
        let (sender, changes) =
            (leader.unwrap(), vec![IsrChange { partition: id, leader_epoch, partition_epoch, isr }]);
        ChangeIsrs { sender, sender_epoch: self.epoch(sender.0), changes }
    }

    fn set_isr(&mut self, id: PartitionId, isr: &[i32]) -> Result<PartitionEpoch, ErrorCode> {
        self.decide(self.proposal(id, isr))[0]
    }

    fn report(&mut self, broker: i32, partition: PartitionId, last_epoch: i32, end: i64) {
        let (leader_epoch, last_epoch) =
            (self.partition(partition).leader_epoch, LeaderEpoch(last_epoch).known());
        let logs = vec![LogEnd { partition, leader_epoch, last_epoch, end: Offset(end) }];
        self.decide(ReportLogEnds { session: self.sessions[&broker], logs });
    }

    fn epoch(&self, id: i32) -> BrokerEpoch {
        self.image.broker(NodeId(id)).map_or(BrokerEpoch::NONE, |broker| broker.epoch)
    }

    fn is_fenced(&self, id: i32) -> bool {
        self.image.broker(NodeId(id)).unwrap().fenced
    }

    fn partition(&self, id: PartitionId) -> &Partition {
        self.image.partition(id).unwrap()
    }

    fn leader(&self, id: PartitionId) -> Option<i32> {
        self.partition(id).leader.map(|leader| leader.0)
    }

    fn state(&self, id: PartitionId) -> String {
        let it = self.partition(id);
        let [isr, elr, last] = [&it.isr, &it.elr, &it.last_known_elr].map(|set| sorted(set));
        format!("leader {} isr {isr:?} elr {elr:?} last {last:?}", it.leader.unwrap_or(NodeId::NONE))
    }
}
