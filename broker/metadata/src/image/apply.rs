//! The only code that changes an image.

use std::sync::Arc;

use imbl::{OrdSet, Vector};
use klamm_protocol::{PartitionId, TopicId, check_topic_name};

use super::{Broker, Changes, Image, Partition, Topic, min_isr_in};
use crate::record::{BrokerRecord, TopicRecord};
use crate::{Batch, MetadataError, Record};

/// A broker that misses more deletions than this no longer learns of the oldest, and sets those logs aside.
const MAX_TOMBSTONES: usize = 20_000;

impl Image {
    /// Applies a batch, and adds what it changed to `changes`. After an error the image must be dropped.
    pub fn apply(&mut self, batch: Batch, changes: &mut Changes) -> Result<(), MetadataError> {
        if batch.after != self.offset {
            return Err(MetadataError::OutOfOrder { expected: self.offset, found: batch.after });
        }
        batch.records.into_iter().try_for_each(|record| self.apply_record(record, changes))
    }

    pub(crate) fn apply_record(
        &mut self,
        record: Record,
        changes: &mut Changes,
    ) -> Result<(), MetadataError> {
        self.offset = self.offset.next();
        let offset = self.offset;
        let contradiction = |problem| MetadataError::Contradiction { offset, problem };
        match record {
            Record::Cluster(cluster) => {
                (self.cluster_id, self.version) = (cluster.id, cluster.metadata_version);
            }
            Record::Broker(BrokerRecord { registration, epoch, fenced, shutting_down }) => {
                let zone = self.broker(registration.id).and_then(|before| before.zone.clone());
                let addresses =
                    self.broker(registration.id).map_or(Vec::new(), |before| before.addresses.clone());
                let broker = Broker { registration, epoch, fenced, shutting_down, zone, addresses };
                changes.brokers.insert(broker.id());
                self.brokers.insert(broker.id(), Arc::new(broker));
                self.derive_default_min_isr();
            }
            Record::RemoveBroker(id) => {
                changes.brokers.insert(id);
                self.brokers.remove(&id);
                self.derive_default_min_isr();
            }
            Record::Topic(topic) => self.add_topic(topic, changes).map_err(contradiction)?,
            Record::DeleteTopic(id) => {
                self.delete_topic(id);
                changes.delete_topic(id);
            }
            Record::Partition(partition) => {
                self.set_partition(partition.id, partition.state.into()).map_err(contradiction)?;
                changes.partitions.insert(partition.id);
            }
            Record::TopicSettings(record) => {
                self.topic_mut(record.id).map_err(contradiction)?.settings = Arc::new(record.settings);
                changes.topic_settings.insert(record.id);
            }
            Record::NodeSettings(record) => {
                if record.settings.is_empty() {
                    self.node_settings.remove(&record.id);
                } else {
                    self.node_settings.insert(record.id, Arc::new(record.settings));
                }
                changes.node_settings = true;
                self.derive_default_min_isr();
            }
            Record::Ownership(record) => {
                self.topic_mut(record.id).map_err(contradiction)?.ownership = record.ownership.map(Arc::new);
            }
            Record::GroupSettings(record) => {
                if record.settings.is_empty() {
                    self.group_settings.remove(&record.group);
                } else {
                    self.group_settings.insert(record.group, Arc::new(record.settings));
                }
            }
            Record::Setup(setup) => self.setup = Arc::new(setup),
            Record::Zone(record) => {
                let broker = self.brokers.get_mut(&record.id);
                let broker = broker.ok_or_else(|| contradiction("the broker is not registered"))?;
                Arc::make_mut(broker).zone = Some(record.zone);
                changes.brokers.insert(record.id);
            }
            Record::Addresses(record) => {
                let broker = self.brokers.get_mut(&record.id);
                let broker = broker.ok_or_else(|| contradiction("the broker is not registered"))?;
                Arc::make_mut(broker).addresses = record.addresses;
                changes.brokers.insert(record.id);
            }
            Record::UserOwner(record) => match record.owner {
                Some(owner) => drop(self.user_owners.insert(record.name, owner)),
                None => drop(self.user_owners.remove(&record.name)),
            },
            Record::User(user) => self.access_mut().users.set(user),
            Record::Acl(acl) => self.access_mut().acls.insert(acl),
            Record::RemoveAcl(acl) => self.access_mut().acls.remove(&acl),
            Record::Quota(quota) => self.access_mut().quotas.set(quota.entity, quota.rates),
            Record::NextProducerId(id) => self.next_producer_id = id,
            Record::Plan(plan) => {
                changes.plan = true;
                self.plan = Arc::new(plan);
            }
        }
        Ok(())
    }

    fn add_topic(&mut self, record: TopicRecord, changes: &mut Changes) -> Result<(), &'static str> {
        let TopicRecord { id, name, settings, partitions } = record;
        // Brokers make a path of the name.
        check_topic_name(&name).map_err(|_| "the topic's name is illegal")?;
        if self.topics.contains_key(&id) || self.names.contains_key(name.as_str()) {
            return Err("the topic exists already");
        }
        if name.contains('.') {
            self.dotted_names.insert(name.replace('.', "_"), id);
        }
        if !settings.is_empty() {
            changes.topic_settings.insert(id);
        }
        let partitions: Vector<_> = partitions.into_iter().map(|state| Arc::new(state.into())).collect();
        let topic =
            Topic { id, name: name.into(), settings: Arc::new(settings), ownership: None, partitions };
        for (index, partition) in topic.partitions() {
            let id = PartitionId { topic: id, index };
            self.count(id, partition, 1);
            changes.partitions.insert(id);
        }
        self.names.insert(Arc::clone(&topic.name), id);
        self.topics.insert(id, Arc::new(topic));
        Ok(())
    }

    /// A snapshot holds its tombstones as deletions of topics that it does not have.
    fn delete_topic(&mut self, id: TopicId) {
        if let Some(topic) = self.topics.remove(&id) {
            self.names.remove(&topic.name);
            self.dotted_names.remove(&topic.name.replace('.', "_"));
            for (index, partition) in topic.partitions() {
                self.count(PartitionId { topic: id, index }, partition, -1);
            }
        }
        if self.tombstone_set.insert(id).is_none() {
            self.tombstones.push_back(id);
        }
        if self.tombstones.len() > MAX_TOMBSTONES
            && let Some(oldest) = self.tombstones.pop_front()
        {
            self.tombstone_set.remove(&oldest);
        }
    }

    fn set_partition(&mut self, id: PartitionId, partition: Partition) -> Result<(), &'static str> {
        let partition = Arc::new(partition);
        let partitions = &mut self.topic_mut(id.topic)?.partitions;
        match usize::try_from(id.index.0) {
            Ok(index) if index < partitions.len() => {
                let old = partitions.set(index, Arc::clone(&partition));
                if old.replicas == partition.replicas && old.moving == partition.moving {
                    if old.leader.is_none() != partition.leader.is_none() {
                        set_membership(&mut self.leaderless, id, partition.leader.is_none());
                    }
                    return Ok(());
                }
                self.count(id, &old, -1);
            }
            Ok(index) if index == partitions.len() => partitions.push_back(Arc::clone(&partition)),
            _ => return Err("the partition's index leaves a gap"),
        }
        self.count(id, &partition, 1);
        Ok(())
    }

    fn topic_mut(&mut self, id: TopicId) -> Result<&mut Topic, &'static str> {
        self.topics.get_mut(&id).map(Arc::make_mut).ok_or("the topic does not exist")
    }

    /// Counts one partition in, or with a `step` of -1 out.
    fn count(&mut self, id: PartitionId, partition: &Partition, step: isize) {
        if partition.moving.is_some() {
            set_membership(&mut self.moving, id, step > 0);
        }
        if partition.leader.is_none() {
            set_membership(&mut self.leaderless, id, step > 0);
        }
        self.partition_count = self.partition_count.saturating_add_signed(step);
        for (position, id) in partition.target().iter().enumerate() {
            let load = self.loads.entry(*id).or_default();
            load.replicas = load.replicas.saturating_add_signed(step);
            if position == 0 {
                load.preferred_leaders = load.preferred_leaders.saturating_add_signed(step);
            }
            if load.replicas == 0 {
                self.loads.remove(id);
            }
        }
    }

    fn derive_default_min_isr(&mut self) {
        let registered = self.brokers().map(|broker| broker.registration.min_insync_replicas).max();
        let registered = registered.and_then(|minimum| usize::try_from(minimum).ok());
        self.default_min_isr = min_isr_in(self.cluster_settings()).or(registered).unwrap_or(0);
    }
}

fn set_membership(set: &mut OrdSet<PartitionId>, id: PartitionId, is_member: bool) {
    if is_member {
        set.insert(id);
    } else {
        set.remove(&id);
    }
}
