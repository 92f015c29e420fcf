//! The broker's part of a node's life: recover, register, follow metadata, hand over, flush.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use klamm_controller::{Link, LinkConfig, Update};
use klamm_host::OwnThread;
use klamm_host::net::Listener;
use klamm_metadata::{Changes, Endpoint, Image};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::data_folder::DataFolder;
use super::{Node, Readiness, client_file, readiness};
use crate::broker::Broker;
use crate::replicas::{self, Reconciler, Recovered, housekeeping, isr_changes};
use crate::{NodeError, network, transactions};

/// Handing over needs a controller, and a shutdown must end without one too.
const HANDOVER_LIMIT: Duration = Duration::from_secs(30);
const CONTROLLER_PATIENCE: Duration = Duration::from_secs(3);
const MISSING_LOG_RETRY: Duration = Duration::from_secs(1);

pub(super) async fn run(
    node: &Node,
    control: &OwnThread,
    folder: &Arc<DataFolder>,
    shutdown: &CancellationToken,
) -> Result<(), NodeError> {
    let (listeners, endpoints) = bind(node).await?;
    let recovering = replicas::recover(&node.host, &node.settings);
    let Some(recovered) = shutdown.run_until_cancelled(recovering).await.transpose()? else { return Ok(()) };
    if !recovered.intact {
        on_disk(node, folder, DataFolder::mark_dirty).await?;
    }
    let clean_epoch = on_disk(node, folder, |folder| Ok(folder.clean_epoch())).await?;

    let identity = folder.identity();
    let config = LinkConfig::new(&node.settings, identity.disk, identity.cluster, clean_epoch, endpoints);
    let host = node.control_host();
    let link = control.run(async move { Link::start(config, host) }).await;
    let broker = node
        .broker
        .get_or_init(|| Arc::new(Broker::new(Arc::clone(&node.settings), node.host.clone(), link)));
    let mut tasks = JoinSet::new();
    if let Some(tls) = node.tls_of(&node.settings.listeners.inter_broker) {
        broker.replicas.surroundings.peer_tls.get_or_init(|| tls);
    }
    for (door, listener) in listeners {
        tasks.spawn(network::listen(Arc::clone(broker), door, listener));
    }
    node.set_readiness(Readiness::AwaitingController);

    let outcome = match shutdown.run_until_cancelled(broker.link.next_update()).await {
        None => Ok(()),
        Some(Err(error)) => Err(error.into()),
        Some(Ok(first)) => serve(node, broker, folder, first, recovered, tasks, shutdown).await,
    };
    broker.groups.shards.stop();
    broker.transactions.stop();
    broker.link.stop();
    outcome
}

type Listeners = Vec<(Arc<network::Door>, Box<dyn Listener>)>;

async fn bind(node: &Node) -> Result<(Listeners, Vec<Endpoint>), NodeError> {
    let (mut listeners, mut endpoints) = (Vec::new(), Vec::new());
    for wanted in &node.settings.listeners.broker {
        let listener = super::listen(&node.host, &wanted.name, &wanted.bind).await?;
        let port = match (wanted.advertised.port, listener.local_address()) {
            (0, Ok(bound)) => bound.port(),
            (port, _) => port,
        };
        let endpoint = Endpoint { listener: wanted.name.clone(), host: wanted.advertised.host.clone(), port };
        info!(
            node = node.settings.node_id.0,
            listener = wanted.name,
            host = endpoint.host,
            port,
            "listening"
        );
        let door = network::Door::new(wanted, &node.settings, node.tls_of(&wanted.name));
        listeners.push((Arc::new(door), listener));
        endpoints.push(endpoint);
    }
    Ok((listeners, endpoints))
}

/// Serves from the first metadata image to the end.
async fn serve(
    node: &Node,
    broker: &Arc<Broker>,
    folder: &Arc<DataFolder>,
    first: Update,
    recovered: Recovered,
    mut tasks: JoinSet<()>,
    shutdown: &CancellationToken,
) -> Result<(), NodeError> {
    let (cluster, broker_epoch) = (first.image.cluster_id(), first.broker_epoch);
    on_disk(node, folder, move |folder| folder.join(cluster).and_then(|()| folder.mark_dirty())).await?;
    client_file::leave(node, &first.image).await;
    let reconciler = Reconciler::start(Arc::clone(broker), broker_epoch, &first.image, recovered).await;
    tasks.spawn(isr_changes::run(Arc::clone(broker)));
    tasks.spawn(housekeeping::run(Arc::clone(broker)));

    let leave = async {
        shutdown.cancelled().await;
        node.set_readiness(Readiness::Stopping);
        if node.settings.cluster.controlled_shutdown {
            hand_over(broker).await;
        }
    };
    tokio::select! {
        biased;
        cause = broker.replicas.surroundings.log_failure() => return Err(NodeError::LogFailed(cause.to_owned())),
        Err(error) = follow_metadata(node, broker, reconciler, first) => return Err(error),
        () = leave => {}
    }
    tasks.shutdown().await;
    housekeeping::close_all(&broker.replicas).await?;
    on_disk(node, folder, move |folder| folder.mark_clean(broker_epoch)).await
}

async fn follow_metadata(
    node: &Node,
    broker: &Arc<Broker>,
    mut reconciler: Reconciler,
    mut update: Update,
) -> Result<Infallible, NodeError> {
    loop {
        act_on(broker, &mut reconciler, &update.image, &update.changes).await;
        broker.publish(Arc::clone(&update.image));
        broker.link.applied(update.image.offset());
        readiness::review(node, &broker.link, &update.image);
        let mut next = pin!(broker.link.next_update());
        update = loop {
            tokio::select! {
                biased;
                next = &mut next => break next?,
                () = sleep(readiness::QUORUM_CHECK_INTERVAL), if node.readiness() == Readiness::AwaitingVote => {
                    readiness::review(node, &broker.link, &update.image);
                    continue;
                }
                () = sleep(MISSING_LOG_RETRY), if reconciler.has_missing_logs() => {}
            }
            act_on(broker, &mut reconciler, &update.image, &Changes::default()).await;
        };
    }
}

/// The replicas come first, since the coordinators load from them.
async fn act_on(broker: &Arc<Broker>, reconciler: &mut Reconciler, image: &Arc<Image>, changes: &Changes) {
    reconciler.apply(image, changes).await;
    broker.groups.shards.on_metadata(image, changes, |id| broker.replicas.get(id));
    transactions::on_metadata(broker, image, changes);
}

async fn hand_over(broker: &Broker) {
    info!(node = broker.settings.node_id.0, "handing over leaderships");
    let controller_lost = async {
        let (mut absent_for, step) = (Duration::ZERO, CONTROLLER_PATIENCE / 30);
        while absent_for < CONTROLLER_PATIENCE {
            sleep(step).await;
            absent_for = if broker.link.is_connected() { Duration::ZERO } else { absent_for + step };
        }
    };
    tokio::select! {
        biased;
        () = broker.link.shut_down() => {}
        _ = timeout(HANDOVER_LIMIT, controller_lost) => warn!("no controller took this broker's leaderships; stopping anyway"),
    }
}

async fn on_disk<T: Send + 'static>(
    node: &Node,
    folder: &Arc<DataFolder>,
    job: impl FnOnce(&DataFolder) -> Result<T, NodeError> + Send + 'static,
) -> Result<T, NodeError> {
    let folder = Arc::clone(folder);
    node.host.pool.run(move || job(&folder)).await
}
