//! Four brokers, three of them voters, each in its own namespace.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use klamm_protocol::messages::{create_topics, metadata};
use klamm_protocol::record::Outcome;
use klamm_protocol::{NodeId, OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use klamm_tests::raw::{Connection, LATEST, Partition, StoredBatch, only, succeeded};
use klamm_tests::{Page, Process, Program, eventually};

use crate::history::{Place, Write};
use crate::network::{Namespace, address_of};
use crate::{LEDGER, TOPIC};

pub const ALL: [NodeId; 4] = [NodeId(0), NodeId(1), NodeId(2), NodeId(3)];
const TOPICS: [&str; 4] = [TOPIC, LEDGER, OFFSETS_TOPIC, TRANSACTIONS_TOPIC];
const VOTERS: usize = 3;
pub const CONTROLLER_PORT: u16 = 9090;
pub const REPLICATION_PORT: u16 = 9091;
const CLIENT_PORT: u16 = 9092;
const HTTP_PORT: u16 = 9404;
const SLOW: Duration = Duration::from_secs(10);

pub fn client_address(node: NodeId) -> SocketAddr {
    (address_of(node), CLIENT_PORT).into()
}

pub struct Node {
    id: NodeId,
    folder: PathBuf,
    process: Option<Process>,
    pub network: Namespace,
}

impl Node {
    fn new(id: NodeId, parent: &Path) -> Node {
        let folder = parent.join(format!("node-{id}"));
        fs::create_dir(&folder).unwrap();
        let voters = ALL.map(|voter| format!("{voter}@{}:{CONTROLLER_PORT}", address_of(voter)));
        let (voters, ip, data) = (voters[..VOTERS].join(","), address_of(id), folder.join("data"));
        let listeners = format!("CLIENT://{ip}:{CLIENT_PORT},REPLICATION://{ip}:{REPLICATION_PORT}");
        let properties = format!(
            "node.id={id}
            process.roles=broker,controller
            broker.rack=rack-{id}
            log.dirs={}
            listeners={listeners},CONTROLLER://{ip}:{CONTROLLER_PORT}
            advertised.listeners={listeners}
            http.listener={ip}:{HTTP_PORT}
            controller.quorum.voters={voters}
            controller.listener.names=CONTROLLER
            inter.broker.listener.name=REPLICATION
            listener.security.protocol.map=CLIENT:PLAINTEXT,REPLICATION:PLAINTEXT,CONTROLLER:PLAINTEXT
            min.insync.replicas=2
            offsets.topic.num.partitions=3
            transaction.state.log.num.partitions=3
            group.initial.rebalance.delay.ms=0
            replica.lag.time.max.ms=3000
            replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector\n",
            data.display()
        );
        fs::write(folder.join("server.properties"), properties).unwrap();
        Node { id, network: Namespace::new(id, &folder), folder, process: None }
    }

    pub fn launch(&mut self) {
        let mut command = self.network.command(Program::Klamm.path());
        command.arg("serve").arg(self.folder.join("server.properties"));
        self.process = Some(Process::start(&mut command, &self.folder.join("output")));
    }

    /// A signal to it fails the test if it has ended by itself.
    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("a running node")
    }

    pub fn kill(&mut self) {
        self.process().kill();
        self.process = None;
    }

    /// Waits for the end that SIGTERM has asked for.
    pub fn reap(&mut self) {
        let status = self.process.take().expect("a running node").wait();
        assert!(status.success(), "node {} answered SIGTERM with {status}", self.id);
    }

    pub fn wipe(&self) {
        fs::remove_dir_all(self.folder.join("data")).unwrap();
    }

    fn get(&self, path: &str) -> Result<String> {
        let page = Page::get((address_of(self.id), HTTP_PORT).into(), path)?;
        ensure!(page.status == 200, "node {} answers {page:?}", self.id);
        Ok(page.body)
    }

    fn stored(&self, topic: &str, partition: i32) -> Result<Vec<u8>> {
        let files = fs::read_dir(self.folder.join(format!("data/{topic}-{partition}")))?;
        let mut segments = files.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        segments.retain(|path| path.extension().is_some_and(|extension| extension == "log"));
        segments.sort();
        Ok(segments.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?.concat())
    }
}

/// Its questions are for the calm between faults.
pub struct Nodes(Vec<Node>);

impl Nodes {
    pub fn start(folder: &Path) -> Nodes {
        let mut nodes = Nodes(ALL.map(|id| Node::new(id, folder)).into());
        nodes.0.iter_mut().for_each(Node::launch);
        nodes.wait_until("/readyz");
        nodes
    }

    pub fn get(&mut self, id: NodeId) -> &mut Node {
        &mut self.0[id.0 as usize]
    }

    #[track_caller]
    pub fn eventually<T>(&self, what: &str, mut check: impl FnMut() -> Result<T>) -> T {
        let mut report_at = Instant::now() + SLOW;
        eventually(what, || {
            for node in &self.0 {
                assert!(!node.process().has_ended(), "node {} ended by itself", node.id);
            }
            check().inspect_err(|obstacle| {
                if Instant::now() > report_at {
                    report_at += SLOW;
                    eprintln!("still waiting until {what}: {obstacle:#}");
                }
            })
        })
    }

    pub fn wait_until(&self, probe: &str) {
        self.eventually(probe, || self.0.iter().try_for_each(|node| node.get(probe).map(drop)));
    }

    pub fn create(&self, topic: create_topics::TopicRequest) {
        let created = Connection::open(client_address(ALL[0])).unwrap().create_topic(topic).unwrap();
        succeeded(created.error_code).unwrap();
    }

    pub fn active_controller(&self) -> NodeId {
        const ACTIVE: &str = "\nkafka_controller_kafkacontroller_activecontrollercount 1";
        self.eventually("a controller is active", || {
            let active =
                self.0.iter().find(|node| node.get("/metrics").is_ok_and(|page| page.contains(ACTIVE)));
            Ok(active.context("none is")?.id)
        })
    }

    /// The partitions of the records and of the coordinators, once all have leaders.
    pub fn partitions(&self) -> Vec<metadata::PartitionResponse> {
        self.eventually("every partition has a leader", || {
            let partitions =
                TOPICS.iter().map(|it| describe(ALL[0], it)).collect::<Result<Vec<_>>>()?.concat();
            ensure!(
                partitions.iter().all(|partition| partition.leader_id.known().is_some()),
                "{partitions:?}"
            );
            Ok(partitions)
        })
    }

    /// Waits until every node is ready, and says that every replica is in sync and none is moving.
    pub fn wait_until_whole(&self) {
        self.wait_until("/readyz");
        self.eventually("every replica is in sync", || {
            for (witness, topic) in ALL.into_iter().flat_map(|id| TOPICS.map(|topic| (id, topic))) {
                for state in describe(witness, topic)? {
                    let whole = state.isr_nodes.len() == 3 && state.replica_nodes.len() == 3;
                    ensure!(whole, "node {witness} says of {topic}: {state:?}");
                }
            }
            Ok(())
        });
    }

    /// With no producer left, every transaction must end, if only by its timeout.
    pub fn wait_until_stable(&self) {
        self.eventually("no stable offset is stuck", || {
            let topic = Connection::open(client_address(ALL[0]))?.describe(LEDGER)?;
            for (partition, state) in Partition::listed_in(&topic).iter().zip(&topic.partitions) {
                let mut leader =
                    Connection::open(client_address(state.leader_id.known().context("no leader")?))?;
                let stable = only(only(leader.call(11, &partition.stable_end())?.topics)?.partitions)?;
                succeeded(stable.error_code)?;
                let end = leader.list_offset(partition, LATEST)?.offset;
                ensure!(stable.offset == end, "{partition} is stable up to {} of {end}", stable.offset);
            }
            Ok(())
        });
    }

    pub fn records(&self) -> BTreeMap<Place, Write> {
        let mut logs = BTreeMap::new();
        for (partition, batch) in self.wait_for_equal_logs(TOPIC) {
            for (place, write) in writes_in(partition, &batch) {
                assert_eq!(logs.insert(place, write), None, "two at {place:?}");
            }
        }
        logs
    }

    /// Each with the next marker of its producer.
    pub fn transactional_records(&self) -> BTreeMap<Place, (Write, Option<Outcome>)> {
        let (mut logs, mut markers) = (BTreeMap::new(), BTreeMap::new());
        for (partition, batch) in self.wait_for_equal_logs(LEDGER).into_iter().rev() {
            let marker = markers.entry((partition, batch.producer)).or_default();
            match batch.marker() {
                Some(outcome) => *marker = Some(outcome),
                None => {
                    logs.extend(writes_in(partition, &batch).map(|(place, write)| (place, (write, *marker))))
                }
            }
        }
        logs
    }

    /// Waits until each partition's replicas hold the same bytes, and reads those.
    fn wait_for_equal_logs(&self, topic: &str) -> Vec<(i32, StoredBatch)> {
        self.wait_until_whole();
        let mut batches = Vec::new();
        for state in self.eventually("the topic is described", || describe(ALL[0], topic)) {
            let partition = state.partition_index.0;
            let bytes = self.eventually("the replicas are equal", || {
                let copies =
                    state.replica_nodes.iter().map(|id| self.0[id.0 as usize].stored(topic, partition));
                let mut copies = copies.collect::<Result<Vec<_>>>()?;
                copies.dedup();
                ensure!(copies.len() == 1, "those of {topic}-{partition} differ");
                Ok(copies.remove(0))
            });
            batches.extend(StoredBatch::split(&bytes).into_iter().map(|batch| (partition, batch)));
        }
        batches
    }

    pub fn stop(mut self) {
        self.0.iter().for_each(|node| node.process().terminate());
        for node in &mut self.0 {
            node.reap();
            let output = fs::read_to_string(node.folder.join("output")).unwrap();
            assert_eq!(output.lines().find(|line| line.contains("panicked at")), None, "node {}", node.id);
        }
    }
}

fn describe(witness: NodeId, topic: &str) -> Result<Vec<metadata::PartitionResponse>> {
    Ok(Connection::open(client_address(witness))?.describe(topic)?.partitions)
}

fn writes_in(partition: i32, batch: &StoredBatch) -> impl Iterator<Item = (Place, Write)> {
    (batch.base_offset.0..).zip(batch.values()).map(move |(offset, value)| {
        (
            Place { partition, offset },
            Write::parse(&value).unwrap_or_else(|| panic!("nobody wrote {value:?}")),
        )
    })
}
