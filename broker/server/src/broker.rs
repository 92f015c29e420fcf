//! What request handlers share.

use std::ops::Range;
use std::sync::Arc;

use klamm_controller::Link;
use klamm_host::Host;
use klamm_metadata::Image;
use klamm_protocol::{ErrorCode, PartitionIndex};
use klamm_settings::{Layers, NodeSettings};
use tokio::sync::{Mutex, SetOnce, watch};

use crate::counters::Counters;
use crate::network::Budget;
use crate::partition::Partition;
use crate::replicas::Replicas;

pub struct Broker {
    pub settings: Arc<NodeSettings>,
    pub host: Host,
    pub link: Link,
    pub replicas: Replicas,
    pub counters: Counters,
    pub request_budget: Budget,
    /// What is left of the block that the controller last granted.
    pub producer_ids: Mutex<Range<i64>>,
    image: watch::Sender<Arc<Image>>,
    joined: SetOnce<()>,
}

impl Broker {
    pub fn new(settings: Arc<NodeSettings>, host: Host, link: Link) -> Broker {
        Broker {
            replicas: Replicas::new(host.clone(), Arc::clone(&settings)),
            counters: Counters::default(),
            request_budget: Budget::new(settings.network.max_queued_bytes),
            producer_ids: Mutex::default(),
            image: watch::Sender::default(),
            joined: SetOnce::new(),
            settings,
            host,
            link,
        }
    }

    /// The latest metadata that this broker's partitions have acted on.
    pub fn image(&self) -> Arc<Image> {
        Arc::clone(&self.image.borrow())
    }

    /// Follows [`Broker::image`].
    pub fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.image.subscribe()
    }

    pub fn publish(&self, image: Arc<Image>) {
        let unfenced = image.broker(self.settings.node_id).is_some_and(|broker| !broker.fenced);
        self.image.send_replace(image);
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
