//! Nodes on loopback, each on a thread of its own so that it can be killed or frozen like a process.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use klamm_controller::{Controller, ControllerConfig, Link, LinkConfig, LinkError, LogEnd, Update};
use klamm_host::Host;
use klamm_host::net::{Listener, Network, OsNetwork, Stream};
use klamm_metadata::{Endpoint, Image};
use klamm_protocol::{BrokerEpoch, ClusterId, DiskId, LeaderEpoch, NodeId, Offset, TopicId};
use klamm_rpc::admin::admin_client::AdminClient;
use klamm_settings::NodeSettings;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::sync::oneshot;
use tonic::transport::Channel;

const CONTROLLER_PORT: u16 = 9090;
const BROKER_PORT: u16 = 9091;

/// Gives each name and port a free loopback port, and a new one after every restart, as pods get new addresses.
#[derive(Default)]
struct Names(Mutex<BTreeMap<(String, u16), u16>>);

impl Network for Names {
    fn listen<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            let listener = OsNetwork.listen("127.0.0.1", 0).await?;
            self.0.lock().insert((host.to_owned(), port), listener.local_address()?.port());
            Ok(listener)
        })
    }

    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Stream>>> {
        let port = self.0.lock().get(&(host.to_owned(), port)).copied();
        Box::pin(async move {
            OsNetwork.connect("127.0.0.1", port.ok_or(io::ErrorKind::ConnectionRefused)?).await
        })
    }
}

#[derive(Clone, Default)]
pub struct Disk {
    pub id: DiskId,
    pub cluster_id: Option<ClusterId>,
    pub clean_epoch: Option<BrokerEpoch>,
}

/// What a node's pretend broker has been told.
#[derive(Default)]
pub struct Seen {
    pub image: Arc<Image>,
    pub epoch: BrokerEpoch,
    pub deleted: Vec<TopicId>,
    pub failure: Option<LinkError>,
}

pub struct Node {
    pub controller: Controller,
    pub link: Link,
    pub seen: Arc<Mutex<Seen>>,
    name: String,
    names: Arc<Names>,
    runtime: tokio::runtime::Handle,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Node {
    pub fn image(&self) -> Arc<Image> {
        Arc::clone(&self.seen.lock().image)
    }

    /// The node stands still until the result is dropped.
    pub fn freeze(&self) -> mpsc::Sender<()> {
        let (thaw, thawed) = mpsc::channel();
        self.runtime.spawn(async move { thawed.recv() });
        thaw
    }
}

/// Kills the node.
impl Drop for Node {
    fn drop(&mut self) {
        self.names.0.lock().retain(|(name, _), _| *name != self.name);
        if let Some((kill, thread)) = self.thread.take() {
            drop(kill);
            assert!(thread.join().is_ok() || std::thread::panicking());
        }
    }
}

pub struct Cluster {
    pub nodes: BTreeMap<i32, Node>,
    pub disks: BTreeMap<i32, Disk>,
    /// The newest metadata version that the nodes started from now on read.
    pub newest_version: i16,
    voters: String,
    names: Arc<Names>,
    folder: TempDir,
}

impl Cluster {
    pub async fn of(voters: i32) -> Cluster {
        let list: Vec<_> = (1..=voters).map(|id| format!("{id}@node-{id}:{CONTROLLER_PORT}")).collect();
        let (nodes, disks, names) = Default::default();
        let folder = TempDir::new().expect("a temporary folder");
        let mut cluster = Cluster { nodes, disks, newest_version: 1, voters: list.join(","), names, folder };
        (1..=voters).for_each(|id| cluster.start(id));
        cluster.settle().await;
        cluster
    }

    pub fn start(&mut self, id: i32) {
        let new = || Disk { id: DiskId::from_random(Host::real().random.id_bytes()), ..Disk::default() };
        let disk = self.disks.entry(id).or_insert_with(new);
        let started = Disk { clean_epoch: disk.clean_epoch.take(), ..disk.clone() };
        let node = self.launch(id, &format!("node-{id}"), started, 3000);
        self.nodes.insert(id, node);
    }

    /// Starts a node that the cluster does not keep track of.
    pub fn launch(&self, id: i32, name: &str, disk: Disk, session_timeout_ms: u32) -> Node {
        let settings = NodeSettings::from_pairs([
            ("node.id", id.to_string()),
            ("process.roles", "broker,controller".into()),
            ("listeners", format!("PLAINTEXT://{name}:{BROKER_PORT},CONTROLLER://{name}:{CONTROLLER_PORT}")),
            ("controller.listener.names", "CONTROLLER".into()),
            ("controller.quorum.voters", self.voters.clone()),
            ("log.dirs", self.folder.path().join(disk.id.to_string()).display().to_string()),
            ("broker.session.timeout.ms", session_timeout_ms.to_string()),
            ("auto.leader.rebalance.enable", "false".into()),
        ]);
        let (settings, host) = (settings.expect("valid settings"), self.host());
        let ((kill, killed), (ready, started)) = (oneshot::channel::<()>(), mpsc::channel());
        let (name, seen) = (name.to_owned(), Arc::<Mutex<Seen>>::default());
        let endpoint = Endpoint { listener: "PLAINTEXT".into(), host: name.clone(), port: BROKER_PORT };
        let broker_seen = Arc::clone(&seen);
        let metadata_versions = 1..=self.newest_version;
        let run = async move {
            let listen = async |port| host.network.listen(&endpoint.host, port).await.expect("a free port");
            let (listener, _broker_listener) = (listen(CONTROLLER_PORT).await, listen(BROKER_PORT).await);
            let mut config = ControllerConfig::new(&settings, disk.id, None);
            config.quorum.snapshot_after_entries = 20;
            config.metadata_versions = metadata_versions.clone();
            let controller =
                Controller::start(config, listener, host.clone()).await.expect("the controller starts");
            let mut config =
                LinkConfig::new(&settings, disk.id, disk.cluster_id, disk.clean_epoch, vec![endpoint]);
            config.metadata_versions = metadata_versions;
            let link = Link::start(config, host);
            tokio::spawn(act_as_broker(NodeId(id), link.clone(), broker_seen));
            ready.send((controller, link, tokio::runtime::Handle::current())).expect("the test waits");
            let _ = killed.await;
        };
        let thread = std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .expect("a runtime")
                .block_on(run);
        });
        let (controller, link, runtime) = started.recv().expect("the node starts");
        Node {
            controller,
            link,
            seen,
            name,
            names: Arc::clone(&self.names),
            runtime,
            thread: Some((kill, thread)),
        }
    }

    pub fn kill(&mut self, id: i32) {
        self.nodes.remove(&id);
    }

    pub async fn stop(&mut self, id: i32) {
        let node = self.nodes.remove(&id).expect("a running node");
        node.link.shut_down().await;
        self.disks.entry(id).or_default().clean_epoch = Some(node.seen.lock().epoch);
        node.link.stop();
        node.controller.stop().await;
    }

    /// Waits until every node sees every node unfenced under its present epoch.
    pub async fn settle(&self) {
        let is_live = |image: &Image, (id, node): (&i32, &Node)| {
            let epoch = node.seen.lock().epoch;
            image.broker(NodeId(*id)).is_some_and(|broker| broker.is_active() && broker.epoch == epoch)
        };
        self.until("every broker is live", |image| self.nodes.iter().all(|node| is_live(image, node))).await;
    }

    pub async fn until(&self, what: &str, holds: impl Fn(&Image) -> bool) {
        eventually(what, || self.nodes.values().all(|node| holds(&node.image())).then_some(())).await;
    }

    pub async fn active(&self) -> i32 {
        let active =
            || self.nodes.iter().find(|(_, node)| node.controller.status().active).map(|(id, _)| *id);
        eventually("a controller is active", active).await
    }

    pub fn any(&self) -> &Node {
        self.nodes.values().next().expect("a running node")
    }

    pub fn admin(&self, id: i32) -> AdminClient<Channel> {
        let address = klamm_rpc::Address::new(format!("node-{id}"), CONTROLLER_PORT);
        AdminClient::new(klamm_rpc::channel(&self.host().network, &address))
    }

    fn host(&self) -> Host {
        Host { network: self.names.clone(), ..Host::real() }
    }
}

/// Every log of node N ends at offset N.
async fn act_as_broker(id: NodeId, link: Link, seen: Arc<Mutex<Seen>>) {
    loop {
        let Update { image, changes, broker_epoch } = match link.next_update().await {
            Ok(update) => update,
            Err(error) => return seen.lock().failure = Some(error),
        };
        let logs = changes.partitions.iter().filter_map(|partition| {
            let state =
                image.partition(*partition).filter(|it| it.leader.is_none() && it.replicas.contains(&id))?;
            let (last_epoch, end) = (Some(LeaderEpoch(0)), Offset(id.0.into()));
            Some(LogEnd { partition: *partition, leader_epoch: state.leader_epoch, last_epoch, end })
        });
        link.report_log_ends(logs.collect());
        let mut seen = seen.lock();
        seen.deleted.extend(changes.deleted_topics);
        (seen.image, seen.epoch) = (image, broker_epoch);
        link.applied(seen.image.offset());
    }
}

/// Prints how long it took, for whoever runs the tests with `--nocapture`.
pub async fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = check() {
            println!("{what}: after {:?}", started.elapsed());
            return value;
        }
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
