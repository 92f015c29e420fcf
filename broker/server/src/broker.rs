//! What request handlers share.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use klamm_controller::Link;
use klamm_host::Host;
use klamm_metadata::Image;
use klamm_protocol::{ErrorCode, PartitionIndex, ProducerId};
use klamm_settings::{Layers, NodeSettings};
use parking_lot::RwLock;
use tokio::sync::{Mutex, SetOnce};

use crate::access::Access;
use crate::auto_create;
use crate::counters::Counters;
use crate::groups::Groups;
use crate::network::{Addresses, Budget};
use crate::partition::Partition;
use crate::replicas::Replicas;
use crate::transactions::Transactions;

/// For a block of producer ids. Past this the client is told to ask again.
const BLOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Broker {
    pub settings: Arc<NodeSettings>,
    pub host: Host,
    pub link: Link,
    pub replicas: Replicas,
    pub groups: Groups,
    pub transactions: Transactions,
    pub access: Access,
    pub counters: Counters,
    pub request_budget: Budget,
    pub addresses: Addresses,
    pub auto_creations: auto_create::Underway,
    /// What is left of the block that the controller last granted.
    producer_ids: Mutex<Range<i64>>,
    image: RwLock<Arc<Image>>,
    joined: SetOnce<()>,
}

impl Broker {
    pub fn new(settings: Arc<NodeSettings>, host: Host, link: Link) -> Broker {
        Broker {
            replicas: Replicas::new(host.clone(), Arc::clone(&settings)),
            transactions: Transactions::new(&settings, &host),
            groups: Groups::new(&settings, &host),
            counters: Counters::default(),
            access: Access::new(&host),
            request_budget: Budget::new(settings.network.max_queued_bytes),
            addresses: Addresses::default(),
            auto_creations: auto_create::Underway::default(),
            producer_ids: Mutex::default(),
            image: RwLock::default(),
            joined: SetOnce::new(),
            settings,
            host,
            link,
        }
    }

    /// The latest metadata that this broker's partitions have acted on.
    pub fn image(&self) -> Arc<Image> {
        Arc::clone(&self.image.read())
    }

    pub fn publish(&self, image: Arc<Image>) {
        let unfenced = image.broker(self.settings.node_id).is_some_and(|broker| !broker.fenced);
        let before = std::mem::replace(&mut *self.image.write(), Arc::clone(&image));
        if !Arc::ptr_eq(before.access(), image.access()) {
            self.access.note_change();
        }
        if unfenced {
            _ = self.joined.set(());
        }
    }

    /// Resolves once the cluster has let this broker in.
    pub async fn joined(&self) {
        self.joined.wait().await;
    }

    /// This broker's settings with the dynamic ones of `image` on top.
    pub fn layers<'a>(&'a self, image: &'a Image) -> Layers<'a> {
        let (cluster, broker) = (image.cluster_settings(), image.broker_settings(self.settings.node_id));
        Layers { node: &self.settings.fixed, cluster, broker }
    }

    /// One that no producer has had.
    pub async fn fresh_producer_id(&self) -> Result<ProducerId, ErrorCode> {
        let next = async {
            let mut block = self.producer_ids.lock().await;
            if block.is_empty() {
                *block = self.link.allocate_producer_ids().await.ok()?;
            }
            block.next().map(ProducerId)
        };
        let id = tokio::time::timeout(BLOCK_TIMEOUT, next).await;
        id.ok().flatten().ok_or(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
    }

    pub fn partition_named(&self, topic: &str, index: PartitionIndex) -> Result<Arc<Partition>, ErrorCode> {
        self.replicas
            .find(self.image().topic_named(topic).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?, index)
    }
}
