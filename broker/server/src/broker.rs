//! What request handlers share.

use std::ops::Range;
use std::sync::Arc;

use klamm_controller::Link;
use klamm_host::Host;
use klamm_metadata::Image;
use klamm_protocol::{ErrorCode, PartitionIndex};
use klamm_settings::{Layers, NodeSettings};
use parking_lot::RwLock;
use tokio::sync::{Mutex, SetOnce};

use crate::auto_create;
use crate::counters::Counters;
use crate::groups::Groups;
use crate::network::Budget;
use crate::partition::Partition;
use crate::replicas::Replicas;

pub struct Broker {
    pub settings: Arc<NodeSettings>,
    pub host: Host,
    pub link: Link,
    pub replicas: Replicas,
    pub groups: Groups,
    pub counters: Counters,
    pub request_budget: Budget,
    pub auto_creations: auto_create::Underway,
    /// What is left of the block that the controller last granted.
    pub producer_ids: Mutex<Range<i64>>,
    image: RwLock<Arc<Image>>,
    joined: SetOnce<()>,
}

impl Broker {
    pub fn new(settings: Arc<NodeSettings>, host: Host, link: Link) -> Broker {
        Broker {
            replicas: Replicas::new(host.clone(), Arc::clone(&settings)),
            groups: Groups::new(&settings, &host),
            counters: Counters::default(),
            request_budget: Budget::new(settings.network.max_queued_bytes),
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
        *self.image.write() = image;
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

    pub fn partition_named(&self, topic: &str, index: PartitionIndex) -> Result<Arc<Partition>, ErrorCode> {
        self.replicas
            .find(self.image().topic_named(topic).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?, index)
    }
}
