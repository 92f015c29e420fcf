//! The cluster's metadata at one point of its log.

mod access;
mod apply;
mod changes;
mod health;
mod moves;
mod ownership;
mod rebuild;
mod snapshot;

use std::collections::BTreeMap;
use std::ops::{Bound, RangeInclusive};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet, Vector};
use klamm_protocol::{
    BrokerEpoch, ClusterId, LeaderEpoch, MetadataOffset, NodeId, PartitionEpoch, PartitionId, PartitionIndex,
    ProducerId, TopicId,
};

pub use changes::Changes;
pub use health::{Health, PartitionCount};
pub use moves::{Move, Plan};
pub use ownership::{Ownership, Revision};

use crate::MetadataError;
use crate::record::{Registration, Setup};

/// Settings under Kafka's names, as they were typed.
pub type SettingMap = BTreeMap<String, String>;

pub(crate) const MIN_INSYNC_REPLICAS: &str = "min.insync.replicas";

/// A clone shares nearly everything with its original, so it takes constant time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Image {
    offset: MetadataOffset,
    cluster_id: ClusterId,
    version: i16,
    brokers: OrdMap<NodeId, Arc<Broker>>,
    topics: OrdMap<TopicId, Arc<Topic>>,
    /// Cluster-wide settings are kept under `NodeId::NONE`.
    node_settings: OrdMap<NodeId, Arc<SettingMap>>,
    /// By group id. The group need not exist.
    group_settings: OrdMap<String, Arc<SettingMap>>,
    next_producer_id: ProducerId,
    /// The latest deleted topics, oldest first.
    tombstones: Vector<TopicId>,
    plan: Arc<Plan>,
    access: Arc<klamm_security::AccessTables>,
    /// By the name of the user.
    user_owners: OrdMap<String, String>,
    setup: Arc<Setup>,

    // The rest is derived from the fields above.
    tombstone_set: OrdSet<TopicId>,
    names: OrdMap<Arc<str>, TopicId>,
    /// Topics with a dot in their name, by that name with underscores for dots.
    dotted_names: OrdMap<String, TopicId>,
    loads: OrdMap<NodeId, Load>,
    moving: OrdSet<PartitionId>,
    leaderless: OrdSet<PartitionId>,
    partition_count: usize,
    default_min_isr: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Broker {
    pub registration: Registration,
    pub epoch: BrokerEpoch,
    /// A fenced broker is hidden from clients, leads nothing and is in no ISR.
    pub fenced: bool,
    pub shutting_down: bool,
    /// Where an operator found it to run. Empty if that place has no name.
    pub zone: Option<String>,
    /// Where an operator found clients to reach it. These replace what it advertises itself.
    pub addresses: Vec<crate::Endpoint>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    pub id: TopicId,
    pub name: Arc<str>,
    /// Only what is set on the topic itself.
    pub settings: Arc<SettingMap>,
    pub(crate) ownership: Option<Arc<Ownership>>,
    partitions: Vector<Arc<Partition>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partition {
    /// In assignment order: the first is the preferred leader.
    pub replicas: Vec<NodeId>,
    pub isr: Vec<NodeId>,
    /// Eligible leader replicas: out of the ISR, yet known to hold everything below the high watermark.
    pub elr: Vec<NodeId>,
    /// Replicas that would be eligible had they not stopped uncleanly.
    pub last_known_elr: Vec<NodeId>,
    /// Replicas that came back with another disk, and have not been in sync since.
    pub wiped: Vec<NodeId>,
    pub leader: Option<NodeId>,
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    pub moving: Option<Box<Move>>,
}

/// What a broker has been assigned, as it will be once the running moves are done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Load {
    pub replicas: usize,
    pub preferred_leaders: usize,
}

impl Image {
    /// How many records this image holds the effect of.
    pub fn offset(&self) -> MetadataOffset {
        self.offset
    }

    /// `ClusterId::ZERO` until the first record.
    pub fn cluster_id(&self) -> ClusterId {
        self.cluster_id
    }

    pub fn broker(&self, id: NodeId) -> Option<&Broker> {
        self.brokers.get(&id).map(|broker| &**broker)
    }

    /// Every registered broker, fenced ones too, by id.
    pub fn brokers(&self) -> impl Iterator<Item = &Broker> {
        self.brokers.values().map(|broker| &**broker)
    }

    /// Whether this broker may lead a partition or join an ISR.
    pub fn is_active(&self, id: NodeId) -> bool {
        self.broker(id).is_some_and(Broker::is_active)
    }

    pub fn topic(&self, id: TopicId) -> Option<&Arc<Topic>> {
        self.topics.get(&id)
    }

    pub fn topic_named(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topic(*self.names.get(name)?)
    }

    /// Every topic, by name.
    pub fn topics(&self) -> impl Iterator<Item = &Arc<Topic>> {
        self.names.values().filter_map(|id| self.topic(*id))
    }

    /// In order, from the first that sorts after `name`.
    pub fn topic_names_after<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let after = (Bound::Excluded(Arc::<str>::from(name)), Bound::Unbounded);
        self.names.range::<_, Arc<str>>(after).map(|(name, _)| &**name)
    }

    pub fn topic_count(&self) -> usize {
        self.topics.len()
    }

    pub fn partition(&self, id: PartitionId) -> Option<&Partition> {
        self.topic(id.topic)?.partition(id.index)
    }

    pub fn partitions(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        self.topics.values().flat_map(|topic| {
            topic.partitions().map(|(index, partition)| (PartitionId { topic: topic.id, index }, partition))
        })
    }

    pub fn partition_count(&self) -> usize {
        self.partition_count
    }

    pub(crate) fn leaderless_partitions(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        self.leaderless.iter().filter_map(|id| Some((*id, self.partition(*id)?)))
    }

    /// Whether a committed record deleted this topic. Nothing else allows a broker to delete a log.
    pub fn was_deleted(&self, id: TopicId) -> bool {
        self.tombstone_set.contains(&id)
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Dynamic settings for every broker.
    pub fn cluster_settings(&self) -> &SettingMap {
        self.broker_settings(NodeId::NONE)
    }

    /// Dynamic settings for one broker.
    pub fn broker_settings(&self, id: NodeId) -> &SettingMap {
        static EMPTY: SettingMap = SettingMap::new();
        self.node_settings.get(&id).map_or(&EMPTY, |settings| settings)
    }

    pub fn group_settings(&self, group: &str) -> &SettingMap {
        static EMPTY: SettingMap = SettingMap::new();
        self.group_settings.get(group).map_or(&EMPTY, |settings| settings)
    }

    pub fn groups_with_settings(&self) -> impl ExactSizeIterator<Item = &String> {
        self.group_settings.keys()
    }

    /// The smallest ISR with which this partition's high watermark may move.
    ///
    /// Eligible leader replicas are safe only if the leader and the controller agree on this number,
    /// so it comes from the image alone: the topic's setting, else the cluster's, else the highest
    /// that any broker registered with. It is never more than the number of replicas,
    /// not counting those that a move is adding.
    pub fn min_isr(&self, topic: &Topic, partition: &Partition) -> usize {
        min_isr_of(partition.original(), self.wanted_min_isr(topic))
    }

    pub(crate) fn wanted_min_isr(&self, topic: &Topic) -> usize {
        min_isr_in(&topic.settings).unwrap_or(self.default_min_isr)
    }

    pub(crate) fn next_producer_id(&self) -> ProducerId {
        self.next_producer_id
    }

    /// The cluster's metadata version.
    pub fn version(&self) -> i16 {
        self.version
    }

    /// A node must not act on an image whose version it does not read.
    pub fn check_version(&self, reads: &RangeInclusive<i16>) -> Result<(), MetadataError> {
        if self.cluster_id.known().is_none() || reads.contains(&self.version) {
            return Ok(());
        }
        Err(MetadataError::UnknownVersion { found: self.version, reads: reads.clone() })
    }

    /// Every broker that is assigned a replica, registered or not.
    pub(crate) fn holders(&self) -> impl Iterator<Item = NodeId> {
        self.loads.keys().copied()
    }

    pub(crate) fn default_min_isr(&self) -> usize {
        self.default_min_isr
    }

    pub(crate) fn load(&self, id: NodeId) -> Load {
        self.loads.get(&id).copied().unwrap_or_default()
    }

    /// The topic whose name equals this one when dots and underscores count as the same.
    pub(crate) fn topic_colliding_with(&self, name: &str) -> Option<&Arc<Topic>> {
        let undotted = name.replace('.', "_");
        self.topic_named(&undotted).or_else(|| self.topic(*self.dotted_names.get(&undotted)?))
    }
}

/// Fewer replicas than are wanted in sync need only all of themselves.
pub(crate) fn min_isr_of(replicas: &[NodeId], wanted: usize) -> usize {
    wanted.min(replicas.len()).max(1)
}

pub(crate) fn min_isr_in(settings: &SettingMap) -> Option<usize> {
    settings.get(MIN_INSYNC_REPLICAS)?.trim().parse().ok()
}

impl Broker {
    pub fn id(&self) -> NodeId {
        self.registration.id
    }

    /// Its own setting, or else its zone.
    pub fn rack(&self) -> Option<&str> {
        self.registration.rack.as_deref().or(self.zone.as_deref().filter(|zone| !zone.is_empty()))
    }

    /// A broker that advertises a name under `.invalid` stays out of sight until it is told its address.
    pub fn endpoint(&self, listener: &str) -> Option<&crate::Endpoint> {
        let own = self.registration.endpoints.iter().find(|endpoint| endpoint.listener == listener)?;
        let told = self.addresses.iter().find(|endpoint| endpoint.listener == listener);
        told.or((!own.host.ends_with(".invalid")).then_some(own))
    }

    /// Neither fenced nor shutting down.
    pub fn is_active(&self) -> bool {
        !self.fenced && !self.shutting_down
    }
}

impl Topic {
    pub fn partition(&self, index: PartitionIndex) -> Option<&Partition> {
        self.partitions.get(usize::try_from(index.0).ok()?).map(|partition| &**partition)
    }

    pub fn partitions(&self) -> impl Iterator<Item = (PartitionIndex, &Partition)> {
        (0..).map(PartitionIndex).zip(self.partitions.iter().map(|partition| &**partition))
    }

    pub fn partition_count(&self) -> usize {
        self.partitions.len()
    }
}
