//! The active controller's decisions.
//!
//! Each command sees the records of the ones before it, committed or not, so a reply must wait until the log
//! has committed up to the decision's offset. A failover may keep only the first part of a decision's records.
//! They are ordered so that any such part is safe, and [`TakeOver`] finishes the rest.

mod access;
mod brokers;
pub mod declared;
mod liveness;
mod partitions;
mod plan;
mod producer_ids;
mod refusals;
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
pub use liveness::{Disconnected, Observer, PortRefused, TICK, TakeOver, Tick};
pub use partitions::isr::{ChangeIsrs, IsrChange};
pub use partitions::recovery::{LogEnd, ReportLogEnds};
pub use producer_ids::AllocateProducerIds;
pub use setup::{Configure, Retire, SetAddresses, SetMinInSync, SetZone};
pub use topics::create::{CreateTopics, MAX_PARTITIONS, MAX_PARTITIONS_PER_REQUEST};
pub use upkeep::{MayStop, QuorumMember, RaiseVersion};

use crate::{Changes, Image, PartitionCount, Record};
use partitions::{notices, recovery};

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

    fn layers(&self) -> Layers<'_> {
        Layers { cluster: self.image.cluster_settings(), ..Layers::of(&self.policy.fixed) }
    }
}
