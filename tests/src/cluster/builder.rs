//! A cluster's shape, and the properties file that each node gets.

use std::collections::BTreeMap;

use klamm_protocol::NodeId;

use super::Cluster;
use super::node::{Node, Roles};
use crate::{Port, Program};

/// Nodes that are only controllers are numbered from here; brokers from 0.
const FIRST_CONTROLLER: i32 = 100;

#[must_use]
pub struct ClusterBuilder {
    program: Program,
    nodes: Vec<(NodeId, Roles)>,
    settings: BTreeMap<String, String>,
    /// Each listener's security protocol.
    protocols: BTreeMap<String, String>,
    more_listeners: Vec<String>,
    racks: Vec<String>,
    listed_voters: usize,
    address_space_kib: Option<u64>,
}

impl Cluster {
    /// Nodes that are both brokers and controllers.
    pub fn of(nodes: i32) -> ClusterBuilder {
        ClusterBuilder::new((0..nodes).map(|id| (NodeId(id), Roles::Both)).collect())
    }

    /// Separate roles, so that a test can fail brokers and leave the quorum alone.
    pub fn with_controllers(controllers: i32, brokers: i32) -> ClusterBuilder {
        let controllers = (0..controllers).map(|id| (NodeId(FIRST_CONTROLLER + id), Roles::Controller));
        ClusterBuilder::new(controllers.chain((0..brokers).map(|id| (NodeId(id), Roles::Broker))).collect())
    }
}

impl ClusterBuilder {
    fn new(nodes: Vec<(NodeId, Roles)>) -> Self {
        let brokers = nodes.iter().filter(|(_, roles)| roles.broker()).count();
        let program = Program::under_test();
        Self {
            program,
            nodes,
            settings: BTreeMap::new(),
            protocols: ["CLIENT", "REPLICATION", "CONTROLLER"]
                .map(|name| (name.into(), "PLAINTEXT".into()))
                .into(),
            more_listeners: Vec::new(),
            racks: Vec::new(),
            listed_voters: usize::MAX,
            address_space_kib: None,
        }
        .set("offsets.topic.replication.factor", brokers.min(3))
        .set("offsets.topic.num.partitions", 3)
        .set("transaction.state.log.replication.factor", brokers.min(3))
        .set("transaction.state.log.min.isr", if brokers < 3 { 1 } else { 2 })
        .set("transaction.state.log.num.partitions", 3)
        .set("group.initial.rebalance.delay.ms", 0)
        .set("group.min.session.timeout.ms", 100)
        // Leaders move only when a test moves them.
        .set("auto.leader.rebalance.enable", false)
    }

    pub fn program(mut self, program: Program) -> Self {
        self.program = program;
        self
    }

    /// Adds a line to every node's properties.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.insert(key.to_owned(), value.to_string());
        self
    }

    /// Gives every broker one more listener. The harness itself stays on the plaintext `CLIENT`.
    pub fn listener(mut self, name: &str, protocol: &str) -> Self {
        self.more_listeners.push(name.to_owned());
        self.protocol(name, protocol)
    }

    /// Secures `REPLICATION` or `CONTROLLER`.
    pub fn protocol(mut self, listener: &str, protocol: &str) -> Self {
        self.protocols.insert(listener.to_owned(), protocol.to_owned());
        self
    }

    /// Only the first controllers form the quorum, and only they are in each node's settings.
    pub fn listing_voters(mut self, count: usize) -> Self {
        self.listed_voters = count;
        self
    }

    /// One rack for each broker, in order.
    pub fn racks(mut self, racks: &[&str]) -> Self {
        self.racks = racks.iter().map(|rack| rack.to_string()).collect();
        self
    }

    /// Makes an allocation beyond this fail, which ends the node.
    pub fn address_space(mut self, bytes: u64) -> Self {
        self.address_space_kib = Some(bytes / 1024);
        self
    }

    /// Starts every node, and waits until all are ready.
    #[track_caller]
    pub fn start(self) -> Cluster {
        let mut cluster = self.prepare();
        cluster.start_all();
        cluster
    }

    /// Writes every node's properties, and starts none.
    pub fn prepare(self) -> Cluster {
        let folder = tempfile::Builder::new().prefix("klamm-test-").tempdir().expect("a temporary folder");
        let new_node =
            |&(id, roles)| Node::new(id, roles, self.program, self.address_space_kib, folder.path());
        let mut nodes: Vec<Node> = self.nodes.iter().map(new_node).collect();
        for node in &mut nodes {
            node.more_ports.extend(self.more_listeners.iter().map(|name| (name.clone(), Port::reserve())));
        }
        let voters = nodes.iter().filter(|node| node.roles.controller()).take(self.listed_voters);
        let voters: Vec<_> =
            voters.map(|node| format!("{}@{}", node.id, node.controller.address())).collect();
        for node in &nodes {
            node.configure(&self.properties(node, &voters.join(",")));
        }
        Cluster { nodes, folder }
    }

    fn properties(&self, node: &Node, voters: &str) -> BTreeMap<String, String> {
        let protocols: Vec<_> =
            self.protocols.iter().map(|(name, protocol)| format!("{name}:{protocol}")).collect();
        let mut roles = Vec::new();
        let mut listeners = Vec::new();
        let mut own = vec![
            ("node.id", node.id.to_string()),
            ("log.dirs", node.data().display().to_string()),
            ("http.listener", node.http.address().to_string()),
            ("controller.quorum.voters", voters.to_owned()),
            ("controller.listener.names", "CONTROLLER".to_owned()),
            ("listener.security.protocol.map", protocols.join(",")),
            ("inter.broker.listener.name", "REPLICATION".to_owned()),
        ];
        if node.roles.broker() {
            roles.push("broker");
            listeners.push(format!("CLIENT://{}", node.address()));
            listeners.push(format!("REPLICATION://{}", node.replication.address()));
            listeners
                .extend(node.more_ports.iter().map(|(name, port)| format!("{name}://{}", port.address())));
            own.push(("advertised.listeners", listeners.join(",")));
            own.extend(self.racks.get(node.id.0 as usize).map(|rack| ("broker.rack", rack.clone())));
        }
        if node.roles.controller() {
            roles.push("controller");
            listeners.push(format!("CONTROLLER://{}", node.controller.address()));
        }
        own.extend([("process.roles", roles.join(",")), ("listeners", listeners.join(","))]);
        own.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(self.settings.clone()).collect()
    }
}
