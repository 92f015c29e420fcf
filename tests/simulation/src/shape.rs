//! The cluster and the topics that a seed stands for.

use klamm_protocol::TRANSACTIONS_TOPIC;
use klamm_settings::NodeSettings;
use rand::RngExt;
use rand::rngs::StdRng;

use crate::disk::DATA_FOLDER;
use crate::network::{Place, host_name};

pub const CONTROLLER_PORT: u16 = 9090;
pub const REPLICATION_PORT: u16 = 9091;
pub const CLIENT_PORT: u16 = 9092;
/// The place of `__transaction_state` among the topics. Those before it hold the clients' records.
pub const STATE: usize = 2;

#[derive(Clone, Debug)]
pub struct Shape {
    pub nodes: usize,
    /// The first so many nodes vote.
    pub voters: usize,
    /// Whether more replicas may lose data than a topic's `min.insync.replicas` allows for.
    pub beyond_promise: bool,
    /// Whether disk jobs take time, so that other work overtakes them.
    pub disks_lag: bool,
    max_lag_ms: u32,
    session_timeout_ms: u32,
    fetch_bytes: u32,
    leader_return_seconds: u32,
    pub topics: Vec<TopicShape>,
}

/// Each topic has one partition.
#[derive(Clone, Debug)]
pub struct TopicShape {
    pub name: String,
    pub replicas: usize,
    pub min_in_sync: usize,
    /// `flush.messages=1`.
    pub flushes: bool,
    pub segment_bytes: u32,
}

pub fn pick<T: Copy>(random: &mut StdRng, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}

impl Shape {
    pub fn draw(random: &mut StdRng) -> Shape {
        let (nodes, voters) = pick(random, &[(3, 3), (3, 3), (3, 3), (4, 3), (4, 3), (5, 3), (5, 5)]);
        let topic = |index| {
            let choices = [(3, 2), (3, 2), (3, 2), (2, 2), (3, 3), (4, 2), (5, 3), (3, 1), (2, 1), (1, 1)];
            // The first topic always survives the loss of a disk.
            let (replicas, min_in_sync) = pick(random, if index == 0 { &choices[..7] } else { &choices });
            TopicShape {
                name: format!("t{index}"),
                replicas: nodes.min(replicas),
                min_in_sync,
                flushes: random.random_ratio(1, 3),
                segment_bytes: pick(random, &[1000, 3000, 1 << 20]),
            }
        };
        let mut topics: Vec<_> = (0..STATE).map(topic).collect();
        topics.push(TopicShape {
            name: TRANSACTIONS_TOPIC.to_owned(),
            replicas: 3,
            min_in_sync: 2,
            flushes: topics.iter().all(|topic| topic.flushes),
            segment_bytes: pick(random, &[3000, 1 << 20]),
        });
        Shape {
            nodes,
            voters,
            topics,
            beyond_promise: random.random_ratio(1, 4),
            disks_lag: random.random_ratio(2, 3),
            max_lag_ms: pick(random, &[500, 500, 1000, 4000]),
            session_timeout_ms: pick(random, &[2000, 3000]),
            fetch_bytes: pick(random, &[1, 1000, 1 << 16]),
            leader_return_seconds: pick(random, &[1, 5]),
        }
    }

    pub fn settings(&self, place: Place) -> NodeSettings {
        let host = host_name(place);
        let voters: Vec<_> =
            (0..self.voters).map(|id| format!("{id}@{}:{CONTROLLER_PORT}", host_name(id))).collect();
        let listeners =
            [("CLIENTS", CLIENT_PORT), ("PEERS", REPLICATION_PORT), ("CONTROLLER", CONTROLLER_PORT)];
        let protocols = listeners.map(|(name, _)| format!("{name}:PLAINTEXT"));
        let settings = NodeSettings::from_pairs([
            ("process.roles", "broker,controller".to_owned()),
            ("node.id", place.to_string()),
            ("listeners", listeners.map(|(name, port)| format!("{name}://{host}:{port}")).join(",")),
            ("listener.security.protocol.map", protocols.join(",")),
            ("inter.broker.listener.name", "PEERS".to_owned()),
            ("controller.listener.names", "CONTROLLER".to_owned()),
            ("controller.quorum.voters", voters.join(",")),
            ("log.dirs", DATA_FOLDER.to_owned()),
            ("replica.lag.time.max.ms", self.max_lag_ms.to_string()),
            ("replica.fetch.max.bytes", self.fetch_bytes.to_string()),
            ("broker.session.timeout.ms", self.session_timeout_ms.to_string()),
            ("leader.imbalance.check.interval.seconds", self.leader_return_seconds.to_string()),
        ]);
        settings.expect("the settings are valid")
    }
}
