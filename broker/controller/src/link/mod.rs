//! A broker's link to the active controller. It is the same whether or not the node is a controller too.

mod calls;
mod duplicate;
mod inbox;
mod search;
mod session;
mod voters;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_host::Host;
use klamm_metadata::decide::LogEnd;
use klamm_metadata::{Endpoint, METADATA_VERSIONS, Registration};
use klamm_protocol::{BrokerEpoch, ClusterId, DiskId, IncarnationId, MetadataOffset, NodeId, PartitionId};
use klamm_rpc::controller::controller_client::ControllerClient;
use klamm_settings::{Layers, NodeSettings, Overrides, Voter};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;

use crate::LinkError;
use inbox::Inbox;
pub use inbox::Update;

#[derive(Clone, Debug)]
pub struct LinkConfig {
    /// The metadata versions that this broker reads.
    pub metadata_versions: RangeInclusive<i16>,
    registration: Registration,
    cluster_id: Option<ClusterId>,
    clean_epoch: Option<BrokerEpoch>,
    /// Whom to ask first: the listed voters, and this node's own controller.
    voters: Vec<Voter>,
    voters_file: PathBuf,
    heartbeat_interval: Duration,
    session_timeout: Duration,
}

impl LinkConfig {
    /// `cluster_id` is the cluster that the disk belongs to, and `clean_epoch` the broker epoch under which it last
    /// stopped with every log flushed. The `endpoints` must be bound already: a port that refuses counts as dead.
    pub fn new(
        settings: &NodeSettings,
        disk_id: DiskId,
        cluster_id: Option<ClusterId>,
        clean_epoch: Option<BrokerEpoch>,
        endpoints: Vec<Endpoint>,
    ) -> LinkConfig {
        let min_insync_replicas = Layers::of(&settings.fixed).topic(&Overrides::new()).min_insync_replicas;
        let registration = Registration {
            id: settings.node_id,
            disk: disk_id,
            endpoints,
            inter_broker_listener: settings.listeners.inter_broker.clone(),
            inter_broker_tls: settings.listeners.inter_broker_uses_tls(),
            rack: settings.rack.clone(),
            min_insync_replicas: i32::try_from(min_insync_replicas).unwrap_or(i32::MAX),
            ..Registration::default()
        };
        let own = settings.listeners.controller.iter().filter(|own| own.advertised.port != 0);
        let own = own.map(|own| Voter { id: Some(settings.node_id), address: own.advertised.clone() });
        LinkConfig {
            metadata_versions: METADATA_VERSIONS,
            registration,
            cluster_id,
            clean_epoch,
            voters: settings.voters.iter().cloned().chain(own).collect(),
            voters_file: settings.log_dir.join(voters::FILE),
            heartbeat_interval: settings.cluster.heartbeat_interval,
            session_timeout: settings.cluster.session_timeout,
        }
    }
}

/// May be used from any runtime.
#[derive(Clone)]
pub struct Link(Arc<Shared>);

struct Shared {
    config: LinkConfig,
    host: Host,
    inbox: Inbox,
    known_voters: watch::Sender<voters::KnownVoters>,
    outbox: Mutex<Outbox>,
    outbox_changed: Notify,
    connection: watch::Sender<Option<Connection>>,
    may_stop: CancellationToken,
    stopped: CancellationToken,
}

/// What the broker has to tell every controller that it meets.
struct Outbox {
    applied: MetadataOffset,
    wants_to_stop: bool,
    log_ends: BTreeMap<PartitionId, LogEnd>,
    unsent_log_ends: BTreeSet<PartitionId>,
}

/// A session that the controller has accepted.
#[derive(Clone)]
struct Connection {
    controller: NodeId,
    epoch: BrokerEpoch,
    client: ControllerClient<Channel>,
    lost: CancellationToken,
}

impl Link {
    /// Runs on the caller's runtime until it is stopped or fails.
    pub fn start(mut config: LinkConfig, host: Host) -> Link {
        config.registration.incarnation = IncarnationId::from_random(host.random.id_bytes());
        (config.registration.min_metadata_version, config.registration.max_metadata_version) =
            config.metadata_versions.clone().into_inner();
        let outbox = Outbox {
            applied: MetadataOffset::NONE,
            wants_to_stop: false,
            log_ends: BTreeMap::new(),
            unsent_log_ends: BTreeSet::new(),
        };
        let shared = Arc::new(Shared {
            config,
            host,
            inbox: Inbox::default(),
            known_voters: watch::Sender::default(),
            outbox: Mutex::new(outbox),
            outbox_changed: Notify::new(),
            connection: watch::Sender::new(None),
            may_stop: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        let link = Link(Arc::clone(&shared));
        tokio::spawn(async move {
            let error = shared.stopped.run_until_cancelled(shared.run()).await;
            shared.inbox.close(error.unwrap_or(LinkError::Stopped));
            shared.connection.send_replace(None);
            shared.stopped.cancel();
        });
        link
    }

    /// The next image, with all that changed since the last one that this returned. The first holds this broker's
    /// own registration. Safe to cancel, and meant for one caller. After an error the broker must stop.
    pub async fn next_update(&self) -> Result<Update, LinkError> {
        self.0.inbox.next().await
    }

    /// Says that the broker has acted on the image at `offset`. It stays fenced until it first does.
    pub fn applied(&self, offset: MetadataOffset) {
        self.0.post(|outbox| outbox.applied = outbox.applied.max(offset));
    }

    /// Says where this broker's logs of leaderless partitions end. They must no longer be growing.
    pub fn report_log_ends(&self, logs: Vec<LogEnd>) {
        if !logs.is_empty() {
            self.0.post(|outbox| {
                outbox.unsent_log_ends.extend(logs.iter().map(|log| log.partition));
                outbox.log_ends.extend(logs.into_iter().map(|log| (log.partition, log)));
            });
        }
    }

    /// Asks for this broker's leaderships to be moved, and resolves when it may stop. The broker must go on
    /// applying updates meanwhile. With no quorum this waits for ever.
    pub async fn shut_down(&self) {
        self.0.post(|outbox| outbox.wants_to_stop = true);
        // A broker that has applied nothing was never unfenced, and has nothing to hand over.
        if self.0.outbox.lock().applied.known().is_some() {
            self.0.stopped.run_until_cancelled(self.0.may_stop.cancelled()).await;
        }
    }

    pub fn stop(&self) {
        self.0.stopped.cancel();
    }

    /// The active controller, while this broker has a session with it.
    pub fn controller(&self) -> Option<NodeId> {
        self.0.connection.borrow().as_ref().map(|connection| connection.controller)
    }

    /// Whether the active controller last counted this node among the quorum's members.
    pub fn is_listed_as_voter(&self) -> bool {
        self.0
            .known_voters
            .borrow()
            .voters
            .iter()
            .any(|voter| voter.id == Some(self.0.config.registration.id))
    }

    pub fn is_connected(&self) -> bool {
        self.controller().is_some()
    }
}

impl Shared {
    async fn run(&self) -> LinkError {
        if let Err(error) = voters::load(self).await {
            return error;
        }
        tokio::select! {
            biased;
            never = voters::keep_saved(self) => match never {},
            error = session::keep_open(self) => error,
        }
    }

    fn post(&self, change: impl FnOnce(&mut Outbox)) {
        change(&mut self.outbox.lock());
        self.outbox_changed.notify_one();
    }
}
