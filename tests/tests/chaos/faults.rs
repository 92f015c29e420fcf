//! Rounds of overlapping faults. The seed picks their kinds, aims and lengths.
//!
//! Only a wipe loses data, and the cluster is whole before each. So every round is within the promise.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use klamm_protocol::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, PartitionRequest, TopicRequest,
};
use klamm_protocol::{NodeId, PartitionIndex};
use klamm_tests::raw::{Connection, succeeded};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::network::{CLIENTS, address_of};
use crate::nodes::{ALL, CONTROLLER_PORT, Nodes, REPLICATION_PORT, client_address};
use crate::{LEDGER, PARTITIONS, TOPIC};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Kill,
    Terminate,
    Freeze,
    Wipe,
    /// From everybody.
    Unplug,
    /// From the other nodes, while clients still reach it.
    Isolate,
    /// From one other node.
    Sever,
    /// It gets no packet from the other nodes, while its own arrive.
    Deafen,
    /// The other nodes cannot call it, while it can call them.
    BarCalls,
    /// It cannot call the other nodes, while they can call it.
    BarCalling,
    /// Replicas get new brokers as the round begins.
    Move,
}

use Kind::*;

const KINDS: [Kind; 12] =
    [Kill, Kill, Terminate, Freeze, Wipe, Unplug, Isolate, Sever, Deafen, BarCalls, BarCalling, Move];

#[derive(Debug)]
struct Fault {
    kind: Kind,
    victim: NodeId,
}

pub struct Faults {
    random: StdRng,
    /// Dealt like cards, so that a short run sees every kind.
    deck: Vec<Kind>,
    began: Instant,
    pub tally: BTreeMap<Kind, usize>,
}

impl Faults {
    pub fn new(random: StdRng) -> Faults {
        Faults { random, deck: Vec::new(), began: Instant::now(), tally: BTreeMap::new() }
    }

    /// Begins up to three faults, each on another node, and ends them in any order.
    pub fn round(&mut self, nodes: &mut Nodes) {
        if self.deck.is_empty() {
            self.deck = KINDS.into();
            self.deck.shuffle(&mut self.random);
        }
        let count = self.random.random_range(1..=3);
        let mut kinds = self.deck.split_off(self.deck.len().saturating_sub(count));
        kinds.iter().for_each(|kind| *self.tally.entry(*kind).or_default() += 1);
        if kinds.contains(&Wipe) {
            nodes.wait_until_whole();
        }
        let victims = self.aim(nodes);
        if kinds.contains(&Move) {
            self.move_replicas(nodes);
            kinds.retain(|kind| *kind != Move);
        }

        let mut faults: Vec<_> =
            kinds.into_iter().zip(victims).map(|(kind, victim)| Fault { kind, victim }).collect();
        for fault in &faults {
            self.note(format!("begin {fault:?}"));
            self.begin(fault, nodes);
            self.rest(1500);
        }
        // Some faults end before they are noticed, and some long after.
        self.rest(6000);
        faults.shuffle(&mut self.random);
        for fault in &faults {
            end(fault, nodes);
            self.note(format!("end {fault:?}"));
            self.rest(1500);
        }
        nodes.wait_until("/livez");
    }

    /// All nodes, worst first: a partition's leader, the active controller, or the leader's successor.
    fn aim(&mut self, nodes: &Nodes) -> Vec<NodeId> {
        let (partitions, controller) = (nodes.partitions(), nodes.active_controller());
        let partition = &partitions[self.random.random_range(0..partitions.len())];
        let mut wanted = vec![partition.leader_id];
        wanted.extend(&partition.replica_nodes);
        wanted.insert([0, 1, wanted.len()][self.random.random_range(0..3)], controller);
        let mut victims = ALL.to_vec();
        victims.sort_by_key(|id| wanted.iter().position(|other| other == id).unwrap_or(usize::MAX));
        self.note(format!("node {controller} is the active controller"));
        victims
    }

    fn move_replicas(&mut self, nodes: &Nodes) {
        let new_home = |index| {
            let mut replicas = ALL;
            replicas.shuffle(&mut self.random);
            PartitionRequest { partition_index: PartitionIndex(index), replicas: Some(replicas[..3].into()) }
        };
        let partitions: Vec<_> = (0..PARTITIONS).map(new_home).collect();
        let topics = [TOPIC, LEDGER]
            .map(|name| TopicRequest { name: name.into(), partitions: partitions.clone() })
            .into();
        let request = AlterPartitionReassignmentsRequest { topics, ..Default::default() };
        self.note("move replicas".to_owned());
        nodes.eventually("the moves are accepted", || {
            let response = Connection::open(client_address(ALL[0]))?.call(0, &request)?;
            succeeded(response.error_code)?;
            response
                .responses
                .iter()
                .flat_map(|topic| &topic.partitions)
                .try_for_each(|answer| succeeded(answer.error_code))
        });
    }

    fn begin(&mut self, &Fault { kind, victim }: &Fault, nodes: &mut Nodes) {
        let node = nodes.get(victim);
        let others: Vec<_> =
            ALL.iter().filter(|id| **id != victim).map(|id| address_of(*id).to_string()).collect();
        let (all, ports) =
            (others.join(","), format!("tcp dport {{ {CONTROLLER_PORT},{REPLICATION_PORT} }}"));
        let from = |addresses: &str| format!("ip saddr {{ {addresses} }}");
        let to = |addresses: &str| format!("ip daddr {{ {addresses} }}");
        let both_ways = |addresses: &str| vec![from(addresses), to(addresses)];
        let dropped = match kind {
            Kill | Wipe => return node.kill(),
            Terminate => return node.process().terminate(),
            Freeze => return node.process().pause(),
            Unplug => both_ways(&format!("{all},{CLIENTS}")),
            Isolate => both_ways(&all),
            Sever => both_ways(&others[self.random.random_range(0..others.len())]),
            Deafen => vec![from(&all)],
            BarCalls => vec![format!("{} {ports}", from(&all))],
            BarCalling => vec![format!("{} {ports}", to(&all))],
            Move => unreachable!("a move has no victim"),
        };
        node.network.block("fault", &dropped);
    }

    fn rest(&mut self, most_ms: u64) {
        sleep(Duration::from_millis(self.random.random_range(0..most_ms)));
    }

    fn note(&self, event: String) {
        eprintln!("{:7.1} s  {event}", self.began.elapsed().as_secs_f64());
    }
}

fn end(fault: &Fault, nodes: &mut Nodes) {
    let node = nodes.get(fault.victim);
    match fault.kind {
        Kill => {}
        Wipe => node.wipe(),
        Terminate => node.reap(),
        Freeze => return node.process().resume(),
        _ => return node.network.unblock("fault"),
    }
    node.launch();
}
