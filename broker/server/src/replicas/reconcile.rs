//! Makes the replicas on this broker match each new metadata image.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_controller::LogEnd;
use klamm_log::{Log, folder_name};
use klamm_metadata::{Changes, Image, Topic};
use klamm_protocol::{BrokerEpoch, NodeId, Offset, PartitionId, TopicId};
use klamm_replication::BytesPerSecond;
use klamm_settings::TopicSettings;
use tracing::{debug, warn};

use super::recovery::{Recovered, RecoveredLog};
use super::{Replicas, folders};
use crate::broker::Broker;
use crate::fetcher::Fetchers;
use crate::partition::{Duty, Partition, Terms, log_config};

pub struct Reconciler {
    broker: Arc<Broker>,
    fetchers: Fetchers,
    /// Assigned here, but their logs could not be created.
    missing: BTreeSet<PartitionId>,
}

/// What becomes of a log that was found on disk.
#[derive(Debug, PartialEq, Eq)]
enum Fate {
    Keep,
    Delete,
    SetAside(&'static str),
}

fn fate_of(image: &Image, node: NodeId, id: PartitionId, folder: &str) -> Fate {
    let Some((topic, partition)) = image.topic(id.topic).zip(image.partition(id)) else {
        return if image.was_deleted(id.topic) {
            Fate::Delete
        } else {
            Fate::SetAside("the cluster has no such partition")
        };
    };
    if folder != folder_name(&topic.name, id.index) {
        Fate::SetAside("its topic id belongs to another name")
    } else if partition.replicas.contains(&node) {
        Fate::Keep
    } else {
        Fate::Delete
    }
}

impl Reconciler {
    /// Sorts out the recovered logs by the first image, which holds this process's registration.
    pub async fn start(
        broker: Arc<Broker>,
        broker_epoch: BrokerEpoch,
        image: &Image,
        recovered: Recovered,
    ) -> Reconciler {
        let fetchers = Fetchers::new(Arc::clone(&broker.replicas.surroundings), broker_epoch);
        let reconciler = Reconciler { broker, fetchers, missing: BTreeSet::new() };
        for (id, RecoveredLog { folder, mut log, high_watermark, .. }) in recovered.logs {
            let was_rebuilt = image.partition(id).zip(log.latest_epoch());
            let was_rebuilt =
                was_rebuilt.is_some_and(|(partition, epoch)| partition.was_rebuilt_since(epoch));
            let fate = match fate_of(image, reconciler.node(), id, &folder) {
                Fate::Delete if was_rebuilt => {
                    Fate::SetAside("a rebuild may have lost its move to this broker")
                }
                fate => fate,
            };
            match image.topic(id.topic).filter(|_| fate == Fate::Keep) {
                Some(topic) => _ = reconciler.adopt(topic, id, log, high_watermark),
                None => {
                    log.retire();
                    reconciler.dispose(id, folder, fate).await;
                }
            }
        }
        reconciler
    }

    pub fn has_missing_logs(&self) -> bool {
        !self.missing.is_empty()
    }

    pub async fn apply(&mut self, image: &Arc<Image>, changes: &Changes) {
        self.replicas().surroundings.set_image(Arc::clone(image));
        // A live broker or a cluster-wide setting bears on every partition.
        let mut affected: BTreeSet<_> = if changes.node_settings
            || changes.plan
            || !changes.brokers.is_empty()
        {
            self.replicas().all().iter().map(|partition| partition.id).collect()
        } else {
            let topics = changes.deleted_topics.iter().chain(&changes.topic_settings);
            topics.flat_map(|topic| self.replicas().of_topic(*topic)).map(|partition| partition.id).collect()
        };
        affected.extend(&changes.partitions);
        affected.append(&mut self.missing);

        // Changes of role come first: they end an outage, and need no disk.
        let (mut settings, mut log_ends) = (BTreeMap::new(), Vec::new());
        let (mut arriving, mut leaving) = (Vec::new(), Vec::new());
        for id in affected {
            let is_assigned =
                image.partition(id).is_some_and(|partition| partition.replicas.contains(&self.node()));
            match (self.replicas().get(id), is_assigned) {
                (Some(partition), true) => log_ends.extend(self.assign(image, &partition, &mut settings)),
                (Some(partition), false) => leaving.push(partition),
                (None, true) => arriving.push(id),
                (None, false) => {}
            }
        }
        for partition in leaving {
            self.remove(image, &partition).await;
        }
        for id in arriving {
            match self.create(image, id, &mut settings).await {
                Some(partition) => log_ends.extend(self.assign(image, &partition, &mut settings)),
                None => _ = self.missing.insert(id),
            }
        }
        if !log_ends.is_empty() {
            self.broker.link.report_log_ends(log_ends);
        }
    }

    fn assign(
        &mut self,
        image: &Image,
        partition: &Arc<Partition>,
        settings: &mut BTreeMap<TopicId, TopicSettings>,
    ) -> Option<LogEnd> {
        let (topic, metadata) = image.topic(partition.id.topic).zip(image.partition(partition.id))?;
        let settings = self.settings_of(image, topic, settings);
        let rates =
            self.broker.layers(image).replication_rates(&topic.settings, partition.id.index, self.node());
        let planned_rate = image.planned_rate(metadata, self.node());
        let terms = Terms {
            settings,
            min_in_sync: image.min_isr(topic, metadata),
            send_rate: rates.leader.map(BytesPerSecond),
            fetch_rate: rates.follower.into_iter().chain(planned_rate).min().map(BytesPerSecond),
        };
        let duty = partition.assign(metadata, terms)?;
        self.fetchers.unfollow(partition.id);
        match duty {
            Duty::Lead => {}
            Duty::FetchFrom(leader) => self.fetchers.follow(partition, leader),
            Duty::Report(log_end) => return Some(log_end),
        }
        None
    }

    fn settings_of(
        &self,
        image: &Image,
        topic: &Topic,
        resolved: &mut BTreeMap<TopicId, TopicSettings>,
    ) -> TopicSettings {
        *resolved.entry(topic.id).or_insert_with(|| self.broker.layers(image).topic(&topic.settings))
    }

    async fn create(
        &self,
        image: &Image,
        id: PartitionId,
        settings: &mut BTreeMap<TopicId, TopicSettings>,
    ) -> Option<Arc<Partition>> {
        let (topic, host) = (image.topic(id.topic)?, &self.broker.host);
        let config = log_config(&self.settings_of(image, topic, settings), &self.broker.settings);
        let folder = self.broker.settings.log_dir.join(folder_name(&topic.name, id.index));
        let (disk, now) = (host.disk.clone(), host.clock.wall());
        match host.pool.run(move || Log::open(disk, folder, id.topic, config, now)).await {
            Ok((log, _)) => Some(self.adopt(topic, id, log, Offset(0))),
            Err(error) => {
                if self.replicas().surroundings.may_complain() {
                    warn!(topic = &*topic.name, partition = id.index.0, %error, "cannot create a log; retrying");
                }
                None
            }
        }
    }

    fn adopt(&self, topic: &Topic, id: PartitionId, log: Log, high_watermark: Offset) -> Arc<Partition> {
        let replicas = self.replicas();
        let mut held = replicas.held.write();
        let sibling = held.range(super::topic_range(topic.id)).next();
        let traffic = sibling.map(|(_, sibling)| Arc::clone(&sibling.traffic)).unwrap_or_default();
        let (name, surroundings) = (Arc::clone(&topic.name), Arc::clone(&replicas.surroundings));
        let partition = Arc::new(Partition::new(id, name, traffic, surroundings, log, high_watermark));
        held.insert(id, Arc::clone(&partition));
        partition
    }

    async fn remove(&mut self, image: &Image, partition: &Partition) {
        let (id, folder) = (partition.id, folder_name(&partition.topic, partition.id.index));
        self.fetchers.unfollow(id);
        self.replicas().held.write().remove(&id);
        partition.retire();
        let fate = fate_of(image, self.node(), id, &folder);
        self.dispose(id, folder, fate).await;
    }

    async fn dispose(&self, id: PartitionId, folder: String, fate: Fate) {
        let (host, log_dir) = (self.broker.host.clone(), self.broker.settings.log_dir.clone());
        let dispose = move || {
            let moved = match fate {
                Fate::SetAside(reason) => {
                    folders::set_aside(&*host.disk, &log_dir, &folder, host.clock.wall(), reason)
                }
                _ => folders::bin(&*host.disk, &log_dir, &folder, id, host.random.number()),
            };
            match moved {
                Ok(()) => debug!(folder, "a replica has left this broker"),
                Err(error) => warn!(folder, %error, "cannot take a log's folder away; the next start will"),
            }
        };
        self.broker.host.pool.run(dispose).await;
        self.replicas().binned.notify_one();
    }

    fn replicas(&self) -> &Replicas {
        &self.broker.replicas
    }

    fn node(&self) -> NodeId {
        self.broker.settings.node_id
    }
}
