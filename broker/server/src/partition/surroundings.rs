//! What all of a broker's partitions share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use klamm_host::Host;
use klamm_log::LogError;
use klamm_metadata::Image;
use klamm_metrics::Histogram;
use klamm_protocol::{BrokerEpoch, NodeId, PartitionId};
use klamm_replication::{LiveBrokers, Throttle};
use klamm_settings::NodeSettings;
use klamm_tls::Complaints;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, SetOnce};

use super::Partition;
use super::room::Room;

/// A full disk fails every write, and must not fill the process's log as well.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(5);

pub struct Surroundings {
    pub host: Host,
    pub settings: Arc<NodeSettings>,
    /// For calling brokers whose listener uses TLS.
    pub peer_tls: OnceLock<Arc<klamm_tls::Tls>>,
    /// Followed partitions whose leaders have yet to hear of a deletion or a compaction.
    pub unreported: Mutex<BTreeSet<PartitionId>>,
    /// How long each flush of a log took.
    pub flushes: Histogram,
    pub(super) room: Room,
    pub(super) sending: Mutex<Throttle>,
    pub(super) fetching: Mutex<Throttle>,
    /// Runs ahead of the image that clients see, which waits for the partitions to have acted on it.
    image: RwLock<Arc<Image>>,
    isr_changes: Mutex<BTreeMap<PartitionId, Arc<Partition>>>,
    isr_change_queued: Notify,
    log_failure: SetOnce<String>,
    complaints: Complaints,
}

impl Surroundings {
    pub fn new(host: Host, settings: Arc<NodeSettings>) -> Surroundings {
        Surroundings {
            host,
            settings,
            peer_tls: OnceLock::new(),
            unreported: Mutex::default(),
            flushes: Histogram::default(),
            room: Room::default(),
            sending: Mutex::default(),
            fetching: Mutex::default(),
            image: RwLock::default(),
            isr_changes: Mutex::default(),
            isr_change_queued: Notify::new(),
            log_failure: SetOnce::new(),
            complaints: Complaints::at_most(1, COMPLAINT_INTERVAL),
        }
    }

    pub fn image(&self) -> Arc<Image> {
        Arc::clone(&self.image.read())
    }

    pub fn set_image(&self, image: Arc<Image>) {
        *self.image.write() = image;
    }

    pub fn queue_isr_change(&self, partition: &Arc<Partition>) {
        self.isr_changes.lock().insert(partition.id, Arc::clone(partition));
        self.isr_change_queued.notify_one();
    }

    /// Waits for partitions with an ISR change to send, and takes up to `limit` of them.
    pub async fn next_isr_changes(&self, limit: usize) -> Vec<Arc<Partition>> {
        loop {
            let queued = std::iter::from_fn(|| self.isr_changes.lock().pop_first());
            let taken: Vec<_> = queued.map(|(_, partition)| partition).take(limit).collect();
            if !taken.is_empty() {
                return taken;
            }
            self.isr_change_queued.notified().await;
        }
    }

    pub(super) fn report_log_failure(&self, error: LogError) {
        _ = self.log_failure.set(error.to_string());
    }

    /// After a failed fsync, or a repair that stopped halfway, nobody knows what the disk holds, so the node
    /// must stop serving it.
    pub async fn log_failure(&self) -> &str {
        self.log_failure.wait().await
    }

    pub fn may_complain(&self) -> bool {
        self.complaints.admit(self.host.clock.now())
    }
}

impl LiveBrokers for Surroundings {
    fn live_epoch(&self, node: NodeId) -> Option<BrokerEpoch> {
        self.image.read().broker(node).filter(|broker| broker.is_active()).map(|broker| broker.epoch)
    }
}
