//! A node's life: locking its folder, starting its roles, and stopping them in order.

mod ballast;
mod broker_role;
mod certificates;
mod client_file;
mod data_folder;
mod http;
mod readiness;
mod rebuild;

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use klamm_controller::{Controller, ControllerConfig};
use klamm_host::net::Listener;
use klamm_host::{Host, OwnThread};
use klamm_settings::{Address, NodeSettings};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::info;

pub use data_folder::FolderFault;
pub use readiness::Readiness;
pub use rebuild::with_survivor;

use crate::NodeError;
use crate::broker::Broker;
use data_folder::DataFolder;

/// Raft's own threads for fsync, so that it never queues behind partitions.
const QUORUM_DISK_THREADS: usize = 3;

/// A broker, a controller or both.
pub struct Node {
    pub(crate) settings: Arc<NodeSettings>,
    pub(crate) host: Host,
    pub(crate) broker: OnceLock<Arc<Broker>>,
    pub(crate) controller: OnceLock<Controller>,
    pub(crate) certificates: OnceLock<certificates::Certificates>,
    readiness: watch::Sender<Readiness>,
}

impl Node {
    pub fn new(settings: NodeSettings, host: Host) -> Arc<Node> {
        Arc::new(Node {
            settings: Arc::new(settings),
            host,
            broker: OnceLock::new(),
            controller: OnceLock::new(),
            certificates: OnceLock::new(),
            readiness: watch::Sender::new(Readiness::Recovering),
        })
    }

    pub fn readiness(&self) -> Readiness {
        self.readiness.borrow().clone()
    }

    /// The metadata that this node's broker has acted on, once it has registered.
    pub fn image(&self) -> Option<Arc<klamm_metadata::Image>> {
        Some(self.broker.get()?.image()).filter(|image| image.broker(self.settings.node_id).is_some())
    }

    pub fn controller(&self) -> Option<&Controller> {
        self.controller.get()
    }

    /// Resolves when the node is ready, which is never if [`Node::run`] ends first.
    pub async fn ready(&self) {
        _ = self.readiness.subscribe().wait_for(|readiness| *readiness == Readiness::Ready).await;
    }

    /// Runs the node until `shutdown` is cancelled or the node fails. Call it once.
    pub fn run(self: &Arc<Self>, shutdown: CancellationToken) -> BoxFuture<'_, Result<(), NodeError>> {
        // Boxed, or every caller would compile the whole node again.
        Box::pin(self.live(shutdown))
    }

    async fn live(self: &Arc<Self>, shutdown: CancellationToken) -> Result<(), NodeError> {
        let certificates = certificates::load(&self.settings, &self.host).await?;
        let (host, settings) = (self.host.clone(), Arc::clone(&self.settings));
        let open = move || {
            _ = ballast::drop_if_full(&*host.disk, &settings.log_dir);
            DataFolder::open(&host, settings.log_dir.clone(), settings.node_id)
        };
        let folder = Arc::new(self.host.pool.run(open).await?);

        let mut tasks = JoinSet::new();
        for tls in self.certificates.get_or_init(|| certificates).values() {
            tasks.spawn(Arc::clone(tls).follow_files());
        }
        tasks.spawn(ballast::keep(self.host.clone(), self.settings.log_dir.clone()));
        if let Some(address) = &self.settings.listeners.http {
            let listener = listen(&self.host, "http.listener", address).await?;
            tasks.spawn(http::serve(Arc::clone(self), listener));
        }
        // Raft and heartbeats have a thread to themselves, so that load cannot cause an election.
        let control = self.host.own_thread("klamm-control").map_err(NodeError::Thread)?;
        // On a full disk, this waits for room.
        let Some(started) = shutdown.run_until_cancelled(self.start_controller(&control, &folder)).await
        else {
            return Ok(());
        };
        started?;

        let roles = async {
            if self.settings.roles.broker {
                return broker_role::run(self, &control, &folder, &shutdown).await;
            }
            shutdown.run_until_cancelled(readiness::await_quorum(self)).await;
            shutdown.cancelled().await;
            Ok(())
        };
        let outcome = tokio::select! {
            biased;
            Some(error) = async { Some(self.controller.get()?.failed().await) } => Err(error.into()),
            outcome = roles => outcome,
        };
        self.set_readiness(Readiness::Stopping);
        if let Some(controller) = self.controller.get() {
            controller.stop().await;
        }
        info!(node = self.settings.node_id.0, "stopped");
        outcome
    }

    async fn start_controller(&self, control: &OwnThread, folder: &DataFolder) -> Result<(), NodeError> {
        let Some(port) = self.settings.listeners.controller.clone() else { return Ok(()) };
        let identity = folder.identity();
        let config = ControllerConfig::new(&self.settings, identity.disk, identity.cluster);
        let host = self.control_host().with_own_pool(QUORUM_DISK_THREADS);
        let start = async move {
            let listener = listen(&host, &port.name, &port.bind).await?;
            Ok::<_, NodeError>(Controller::start(config, listener, host).await?)
        };
        let controller = control.run(start).await?;
        self.controller.get_or_init(|| controller);
        Ok(())
    }

    fn set_readiness(&self, next: Readiness) {
        let changed = self.readiness.send_if_modified(|current| current.advance_to(next.clone()));
        if changed && next == Readiness::Ready {
            info!(node = self.settings.node_id.0, "ready");
        }
    }
}

/// A listener belongs to the runtime that opens it.
async fn listen(host: &Host, name: &str, address: &Address) -> Result<Box<dyn Listener>, NodeError> {
    let listening = host.network.listen(&address.host, address.port).await;
    listening.map_err(|error| NodeError::Listen {
        name: name.to_owned(),
        address: address.to_string(),
        error,
    })
}
