//! The active controller's decisions.
//!
//! Each command sees the records of the ones before it, committed or not, so a reply must wait until the log
//! has committed up to the decision's offset. A failover may keep only the first part of a decision's records.
//! They are ordered so that any such part is safe, and [`TakeOver`] finishes the rest.

mod access;
mod brokers;
pub mod declared;
mod draft;
mod isr;
mod leaders;
mod liveness;
mod moves;
mod notices;
mod placement;
mod plan;
mod producer_ids;
mod recovery;
mod settings;
mod setup;
mod topics;
mod upkeep;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use klamm_protocol::{MetadataOffset, NodeId, PartitionId};
use klamm_settings::{Layers, NodeSettings, StaticSettings};
use rand::rngs::StdRng;

pub use access::declared::{DeclareUsers, DeclaredUsers, Login, UserChange, UserDeclaration, UserOutcome};
pub use brokers::{Heartbeat, Pulse, Register, Session};
pub use isr::{ChangeIsrs, IsrChange};
pub use liveness::{Disconnected, Observer, PortRefused, TICK, TakeOver, Tick};
pub use producer_ids::AllocateProducerIds;
pub use recovery::{LogEnd, ReportLogEnds};
pub use setup::{Configure, Retire, SetAddresses, SetMinInSync, SetZone};
pub use topics::{CreateTopics, MAX_PARTITIONS, MAX_PARTITIONS_PER_REQUEST};
pub use upkeep::{MayStop, QuorumMember, RaiseVersion};

use crate::record::PartitionRecord;
use crate::{Changes, Image, Partition, PartitionCount, Record, Topic};
use draft::Draft;

/// Something that the active controller is asked, or told.
pub trait Command {
    type Reply;

    #[doc(hidden)]
    fn run(self, decider: &mut Decider, now: Instant) -> Self::Reply;
}

#[derive(Debug)]
pub struct Decision<R> {
    pub records: Vec<Record>,
    pub reply: R,
}

/// What the controller takes from its own settings file.
#[derive(Clone, Debug)]
pub struct Policy {
    /// How long a broker may be silent before it is fenced.
    pub session_timeout: Duration,
    pub default_partitions: i32,
    pub delete_topics: bool,
    /// How often preferred leaders get their partitions back. `None` is never.
    pub preferred_leader_interval: Option<Duration>,
    pub initial_credentials: Vec<klamm_settings::InitialCredential>,
    /// What topics fall back on.
    pub fixed: StaticSettings,
}

impl From<&NodeSettings> for Policy {
    fn from(settings: &NodeSettings) -> Policy {
        Policy {
            session_timeout: settings.cluster.session_timeout,
            default_partitions: settings.topics.default_partitions,
            delete_topics: settings.topics.allow_delete,
            preferred_leader_interval: settings.cluster.leader_rebalance_interval,
            initial_credentials: settings.access.initial_credentials.clone(),
            fixed: settings.fixed.clone(),
        }
    }
}

/// Lives for one term as the active controller. All but its image is lost with it, and learnt anew.
pub struct Decider {
    image: Image,
    policy: Policy,
    random: StdRng,
    contacts: BTreeMap<NodeId, liveness::Contact>,
    sessions_opened: u64,
    log_ends: BTreeMap<PartitionId, recovery::Reports>,
    steps: plan::Steps,
    last_tick: Instant,
    /// When leaders were last balanced, and the offset at which that left nothing to do.
    balanced: (Instant, MetadataOffset),
    elections: u64,
    unclean_elections: u64,
    /// What the command in hand has done so far.
    records: Vec<Record>,
    lossy: PartitionCount,
    notices: notices::Notices,
}

impl Decider {
    /// `image` must hold everything that was ever committed. The first command must be [`TakeOver`].
    pub fn new(image: Image, policy: Policy, random: StdRng, now: Instant) -> Decider {
        Decider {
            image,
            policy,
            random,
            contacts: BTreeMap::new(),
            sessions_opened: 0,
            log_ends: BTreeMap::new(),
            steps: plan::Steps::default(),
            last_tick: now,
            balanced: (now, MetadataOffset::NONE),
            elections: 0,
            unclean_elections: 0,
            records: Vec::new(),
            lossy: PartitionCount::default(),
            notices: notices::Notices::default(),
        }
    }

    pub fn decide<C: Command>(&mut self, command: C, now: Instant) -> Decision<C::Reply> {
        let reply = command.run(self, now);
        self.elections += self.notices.publish();
        if let PartitionCount { count, example: Some(example) } = std::mem::take(&mut self.lossy) {
            self.unclean_elections += count as u64;
            tracing::warn!(
                partitions = count,
                example,
                "elected leaders by their logs, as no replica was known to be complete: records may have been lost"
            );
        }
        Decision { records: std::mem::take(&mut self.records), reply }
    }

    /// The offset that the log reaches once every decision so far is committed.
    pub fn offset(&self) -> MetadataOffset {
        self.image.offset()
    }

    /// How many times this decider has given a partition a new leader.
    pub fn elections(&self) -> u64 {
        self.elections
    }

    /// How many of this decider's elections may have lost records.
    pub fn unclean_elections(&self) -> u64 {
        self.unclean_elections
    }

    fn emit(&mut self, record: Record) {
        let applied = self.image.apply_record(record.clone(), &mut Changes::default());
        applied.expect("a decision fits the image that it was made on");
        self.records.push(record);
    }

    fn emit_partition(&mut self, id: PartitionId, partition: Partition) {
        if partition.leader.is_some() {
            self.log_ends.remove(&id);
        } else if let Some(reports) = self.log_ends.get_mut(&id) {
            // A replica that leaves deletes the log that it reported.
            reports.retain(|replica, _| partition.replicas.contains(replica));
        }
        self.emit(Record::Partition(PartitionRecord { id, state: partition.into() }));
    }

    /// Lets `edit` change one partition, gives it a leader if it needs and can have one, ends its move if that
    /// is due, and records the result.
    fn revise(&mut self, id: PartitionId, edit: impl FnOnce(&mut Draft<'_>)) {
        let Some(topic) = self.image.topic(id.topic) else { return };
        let Some(partition) = topic.partition(id.index) else { return };
        let mut draft = Draft::new(partition, self.image.wanted_min_isr(topic));
        edit(&mut draft);
        draft.elect(|replica| self.image.is_active(replica));
        if draft.next().leader.is_none() {
            self.recover(id, topic, &mut draft);
        }
        if draft.move_is_complete() {
            draft.end_move();
            draft.elect(|replica| self.image.is_active(replica));
        }
        if draft.may_lose_records() {
            let leader = draft.next().leader.map(|leader| leader.0);
            tracing::debug!(topic = &*topic.name, partition = id.index.0, leader, "unclean election");
            self.lossy.add(topic, id.index);
        }
        if let Some(next) = draft.finish() {
            self.notices.note(&self.image, topic, id.index, &next);
            self.emit_partition(id, next);
        }
    }

    fn revise_where(
        &mut self,
        wanted: impl Fn(PartitionId, &Partition) -> bool,
        edit: impl Fn(&mut Draft<'_>),
    ) {
        let found = self.image.partitions().filter(|(id, partition)| wanted(*id, partition));
        for id in found.map(|(id, _)| id).collect::<Vec<_>>() {
            self.revise(id, &edit);
        }
    }

    fn layers(&self) -> Layers<'_> {
        Layers { cluster: self.image.cluster_settings(), ..Layers::of(&self.policy.fixed) }
    }

    fn allows_unclean_election(&self, topic: &Topic) -> bool {
        self.layers().topic(&topic.settings).unclean_leader_election
    }
}
