//! The transaction coordinator on this broker: a shard for each partition of `__transaction_state`
//! that it leads, and beside each a courier that writes its markers.

mod admit;
mod courier;
mod lanes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::transaction::{Command, Reply, Step, TransactionConfig, TransactionShard};
use klamm_host::Host;
use klamm_metadata::{Changes, Image};
use klamm_protocol::{ErrorCode, LeaderEpoch, PartitionIndex, TRANSACTIONS_TOPIC, TopicId};
use klamm_settings::NodeSettings;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use crate::broker::Broker;
use crate::shards::{Blueprint, Shards};
pub use admit::{Admission, admit};
use courier::Courier;
use lanes::Lanes;
pub use lanes::MAX_ERRANDS_PER_REQUEST;

const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Transactions {
    pub shards: Shards<TransactionShard>,
    /// Never older than the image that a request was checked against, so a topic that is in a
    /// transaction and not in here has been deleted.
    images: watch::Sender<Arc<Image>>,
    couriers: Mutex<BTreeMap<(TopicId, PartitionIndex, LeaderEpoch), Running>>,
    markers: Lanes<courier::Delivery>,
    questions: Lanes<admit::Question>,
}

/// Dropping it ends its task.
struct Running(AbortHandle);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Transactions {
    pub fn new(settings: &NodeSettings, host: &Host) -> Transactions {
        let config =
            TransactionConfig { id_expiration: settings.transactions.id_expiration, ..Default::default() };
        let blueprint = Blueprint {
            topic: TRANSACTIONS_TOPIC,
            node: settings.node_id,
            host: host.clone(),
            commit_timeout: COMMIT_TIMEOUT,
            load_chunk_bytes: settings.transactions.load_buffer_bytes,
            blank: Box::new(move || TransactionShard::new(config.clone())),
        };
        Transactions {
            shards: Shards::new(blueprint),
            images: watch::Sender::default(),
            couriers: Mutex::default(),
            markers: Lanes::default(),
            questions: Lanes::default(),
        }
    }

    pub fn stop(&self) {
        self.couriers.lock().clear();
        self.shards.stop();
    }
}

/// Follows the leaderships in `image`, after the partitions have, and before requests see it.
pub fn on_metadata(broker: &Arc<Broker>, image: &Arc<Image>, changes: &Changes) {
    let this = &broker.transactions;
    this.images.send_replace(Arc::clone(image));
    let led = image.topic_named(TRANSACTIONS_TOPIC).into_iter().flat_map(|topic| {
        let led = topic.partitions().filter(|(_, state)| state.leader == Some(broker.settings.node_id));
        led.map(|(index, state)| (topic.id, index, state.leader_epoch))
    });
    let led: Vec<_> = led.collect();
    // A courier signs with its leadership's epoch, so it must never meet the next one's shard.
    let mut couriers = this.couriers.lock();
    couriers.retain(|leadership, _| led.binary_search(leadership).is_ok());
    this.shards.on_metadata(image, changes, |id| broker.replicas.get(id));
    for leadership @ (_, shard, epoch) in led {
        couriers.entry(leadership).or_insert_with(|| {
            Running(tokio::spawn(Courier { broker: Arc::clone(broker), shard, epoch }.run()).abort_handle())
        });
    }
}

/// Takes one step for a transactional id that this broker coordinates.
pub async fn step(broker: &Broker, id: &str, step: Step) -> Result<Reply, ErrorCode> {
    if id.is_empty() {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    let ask = |step, spare| broker.transactions.shards.ask(id, Command::Step { id: id.into(), step, spare });
    match ask(step.clone(), None).await? {
        Reply::NeedsProducerId => ask(step, Some(broker.fresh_producer_id().await?)).await,
        reply => Ok(reply),
    }
}

/// For a request whose version is older than `PRODUCER_FENCED`.
pub fn as_invalid_epoch(error: ErrorCode) -> ErrorCode {
    if error == ErrorCode::PRODUCER_FENCED { ErrorCode::INVALID_PRODUCER_EPOCH } else { error }
}
