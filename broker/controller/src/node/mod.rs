//! A controller node: a member of the quorum, and the active controller whenever it leads.

mod active;
mod admin;
mod brokers;
mod rebuild;
mod snapshots;
mod store;
mod upkeep;
mod voters;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use klamm_host::Host;
use klamm_host::net::Listener;
use klamm_metadata::decide::TakeOver;
use klamm_metadata::{Decider, Image, METADATA_VERSIONS, Policy, RAFT_LOG_NAME};
use klamm_protocol::{ClusterId, DiskId, NodeId};
use klamm_quorum::{Quorum, QuorumConfig, Role, Term};
use klamm_rpc::admin::admin_server::AdminServer;
use klamm_rpc::controller::controller_server::ControllerServer;
use klamm_rpc::{Address, MAX_MESSAGE_BYTES};
use klamm_settings::NodeSettings;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::service::Routes;

use crate::ControllerError;
use active::{Active, Elections};
pub use rebuild::Rebuild;
use snapshots::Snapshots;
use store::{Committed, Store};

const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct ControllerConfig {
    pub quorum: QuorumConfig,
    pub policy: Policy,
    /// The metadata versions that this node reads.
    pub metadata_versions: RangeInclusive<i16>,
    /// The controller listener's name, which DescribeQuorum shows.
    pub listener_name: String,
    /// Whether a leader that stops first makes another voter lead.
    pub hands_over: bool,
}

impl ControllerConfig {
    /// `cluster_id` is the cluster that the disk belongs to.
    pub fn new(settings: &NodeSettings, disk_id: DiskId, cluster_id: Option<ClusterId>) -> ControllerConfig {
        let folder = settings.log_dir.join(RAFT_LOG_NAME);
        let mut quorum =
            QuorumConfig { cluster_id, ..QuorumConfig::new(settings.node_id, disk_id, folder, [].into()) };
        quorum.founding_wait = settings.founding_wait;
        for voter in &settings.voters {
            let address = Address::new(&voter.address.host, voter.address.port);
            if let Some(id) = voter.id {
                quorum.voters.insert(id, address);
            } else {
                quorum.unnamed_voters.insert(address);
            }
        }
        ControllerConfig {
            quorum,
            policy: settings.into(),
            hands_over: settings.cluster.controlled_shutdown,
            metadata_versions: METADATA_VERSIONS,
            listener_name: settings
                .listeners
                .controller
                .as_ref()
                .map(|it| it.name.clone())
                .unwrap_or_default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ControllerStatus {
    pub active: bool,
    pub role: Role,
    /// False for a voter that has lost its disk, until it has caught up.
    pub has_vote: bool,
    pub leader: Option<NodeId>,
    pub term: u64,
    /// Partition leaders that this process has elected.
    pub elections: u64,
    /// Elections by this process that may have lost records.
    pub unclean_elections: u64,
}

#[derive(Clone)]
pub struct Controller(Arc<Node>);

struct Node {
    config: ControllerConfig,
    host: Host,
    quorum: Quorum,
    committed: watch::Receiver<Committed>,
    snapshots: Snapshots,
    active: watch::Sender<Option<Arc<Active>>>,
    elections: Arc<Elections>,
    failure: watch::Sender<Option<ControllerError>>,
    stop_requested: CancellationToken,
    /// Cancelled after the hand-over, when the node stops answering.
    closing: CancellationToken,
    stopped: CancellationToken,
}

impl Controller {
    /// Returns once the disk is read, without waiting for other nodes. Runs on the caller's runtime.
    pub async fn start(
        config: ControllerConfig,
        listener: Box<dyn Listener>,
        host: Host,
    ) -> Result<Controller, ControllerError> {
        let (store, committed) = watch::channel(Committed::default());
        let store = Store { committed: store, reads: config.metadata_versions.clone() };
        let quorum = Quorum::start(config.quorum.clone(), host.clone(), store).await?;
        let node = Arc::new(Node {
            config,
            host,
            quorum,
            committed,
            snapshots: Snapshots::default(),
            active: watch::Sender::new(None),
            elections: Arc::default(),
            failure: watch::Sender::new(None),
            stop_requested: CancellationToken::new(),
            closing: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        tokio::spawn(Arc::clone(&node).run(listener));
        Ok(Controller(node))
    }

    pub fn status(&self) -> ControllerStatus {
        let quorum = self.0.quorum.status();
        let quorum = quorum.borrow();
        ControllerStatus {
            active: self.0.active.borrow().is_some(),
            role: quorum.role,
            has_vote: quorum.has_vote,
            leader: quorum.leader.as_ref().map(|leader| leader.node_id),
            term: quorum.term.0,
            elections: self.0.elections.all.load(Ordering::Relaxed),
            unclean_elections: self.0.elections.unclean.load(Ordering::Relaxed),
        }
    }

    pub fn quorum(&self) -> klamm_quorum::Status {
        self.0.quorum.status().borrow().clone()
    }

    /// The committed metadata, as far as this node has it.
    pub fn image(&self) -> Arc<Image> {
        self.0.image()
    }

    /// Resolves if the controller fails, after which the process must exit.
    pub async fn failed(&self) -> ControllerError {
        let mut failure = self.0.failure.subscribe();
        loop {
            if let Some(error) = failure.borrow_and_update().clone() {
                return error;
            }
            // `self` keeps the sender alive.
            let _ = failure.changed().await;
        }
    }

    /// Hands leadership over if another voter can take it, and releases the port and the folder.
    pub async fn stop(&self) {
        self.0.stop_requested.cancel();
        self.0.stopped.cancelled().await;
    }
}

impl Node {
    async fn run(self: Arc<Self>, listener: Box<dyn Listener>) {
        let _stopped = self.stopped.clone().drop_guard();
        let handle = Controller(Arc::clone(&self));
        let routes = Routes::new(self.quorum.service())
            .add_service(ControllerServer::new(handle.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(AdminServer::new(handle).max_decoding_message_size(MAX_MESSAGE_BYTES));
        let serving = async {
            if let Err(error) = klamm_rpc::serve(listener, routes, self.closing.cancelled()).await {
                self.fail(ControllerError::Listener(error.to_string()));
            }
        };
        let leading = async {
            tokio::select! {
                biased;
                () = self.hand_over_when_asked() => {}
                error = self.take_turns() => self.fail(error),
            }
            self.resign();
            self.closing.cancel();
        };
        tokio::join!(serving, leading);
        self.quorum.shutdown().await;
    }

    async fn hand_over_when_asked(&self) {
        self.stop_requested.cancelled().await;
        if !self.config.hands_over {
            return;
        }
        if !matches!(tokio::time::timeout(HAND_OVER_TIMEOUT, self.quorum.hand_over()).await, Ok(Ok(()))) {
            tracing::debug!("no other voter took over");
        }
    }

    /// Acts as the active controller in each term that this node leads, until something fails.
    async fn take_turns(&self) -> ControllerError {
        let mut status = self.quorum.status();
        let (mut last_term, mut previous_controller) = (None, None);
        loop {
            let now = status.borrow_and_update().clone();
            if let Some(failure) = now.failure {
                return ControllerError::Quorum(failure);
            }
            if let (Some(term), Some(cluster_id)) = (now.active_term(), now.cluster_id)
                && last_term.replace(term) != Some(term)
            {
                let previous_controller = previous_controller.take();
                if let Err(error) = self.lead(term, TakeOver { cluster_id, previous_controller }).await {
                    return error;
                }
                continue;
            }
            let leader = now.leader.map(|leader| leader.node_id);
            previous_controller = leader.filter(|id| *id != self.id()).or(previous_controller);
            if status.changed().await.is_err() {
                return klamm_quorum::QuorumError::Stopped.into();
            }
        }
    }

    async fn lead(&self, term: Term, take_over: TakeOver) -> Result<(), ControllerError> {
        let (image, policy) = (Image::clone(&self.image()), self.config.policy.clone());
        let decider = Decider::new(image, policy, self.host.random.fork(), self.host.clock.now());
        let active = Arc::new(Active::new(term, decider, self.host.clone(), Arc::clone(&self.elections)));
        tracing::info!(term = term.0, cluster = %take_over.cluster_id, "this node is the active controller");
        active.decide(take_over);
        self.active.send_replace(Some(Arc::clone(&active)));
        let mut status = self.quorum.status();
        let outcome = tokio::select! {
            biased;
            outcome = active.propose(&self.quorum) => outcome,
            _ = status.wait_for(|status| status.active_term() != Some(term)) => Ok(()),
            never = active.watch_brokers() => match never {},
        };
        self.resign();
        outcome
    }

    fn resign(&self) {
        if let Some(active) = self.active.send_replace(None) {
            tracing::info!(term = active.term.0, "this node is no longer the active controller");
            active.over.cancel();
        }
    }

    fn fail(&self, error: ControllerError) {
        self.failure.send_replace(Some(error));
    }

    fn id(&self) -> NodeId {
        self.config.quorum.node_id
    }

    fn image(&self) -> Arc<Image> {
        Arc::clone(&self.committed.borrow().image)
    }

    fn active(&self) -> Result<Arc<Active>, Status> {
        self.active.borrow().clone().ok_or_else(|| {
            let mut refusal = Status::unavailable(format!("node {} is not the active controller", self.id()));
            if let Some(leader) = &self.quorum.status().borrow().leader {
                refusal.metadata_mut().insert("klamm-leader", leader.node_id.0.into());
            }
            refusal
        })
    }

    /// Shows that no other node had taken over when this was called.
    async fn confirm(&self, active: &Active) -> Result<(), Status> {
        self.quorum
            .confirm_leadership(active.term)
            .await
            .map_err(|error| Status::unavailable(error.to_string()))
    }
}
