//! Telling a dead broker from a slow one.
//!
//! A broker is fenced when its port refuses connections while it has no session, when its session broke and it
//! has not opened another within a quarter of the session timeout, or when it has been silent for the whole timeout.

use std::time::{Duration, Instant};

use klamm_protocol::{BrokerEpoch, ClusterId, DiskId, MetadataOffset, NodeId};

use super::{Command, Decider, Session};
use crate::record::ClusterRecord;
use crate::{Broker, METADATA_VERSIONS, Record};

/// How often [`Tick`] is due.
pub const TICK: Duration = Duration::from_millis(100);

/// A tick fences no further broker once it has passed this. Losing them all at once would otherwise keep Raft
/// from its heartbeats.
const ENOUGH_RECORDS: usize = 20_000;

/// What this controller has heard from a broker.
#[derive(Clone, Copy, Debug)]
pub(super) struct Contact {
    pub session: Option<Session>,
    /// When the broker is fenced, unless it is heard from.
    pub deadline: Instant,
    pub applied: MetadataOffset,
    /// What a fenced broker must apply to be unfenced.
    pub must_apply: MetadataOffset,
    /// The offset at which a broker that is shutting down led nothing any more.
    pub handed_over: Option<MetadataOffset>,
}

impl Contact {
    pub fn new(must_apply: MetadataOffset, deadline: Instant) -> Contact {
        Contact { session: None, deadline, applied: MetadataOffset::NONE, must_apply, handed_over: None }
    }
}

/// A broker that is being sent the log.
pub struct Observer {
    pub id: NodeId,
    pub disk: DiskId,
    pub applied: MetadataOffset,
    /// How long ago it was heard from.
    pub silence: Duration,
}

/// Begins a term as the active controller.
pub struct TakeOver {
    /// Written down if the cluster is new.
    pub cluster_id: ClusterId,
    pub previous_controller: Option<NodeId>,
}

/// Lets time pass. The reply lists the brokers whose ports should be tried.
pub struct Tick;

/// A session's stream has ended.
pub struct Disconnected(pub Session);

/// A connection to this broker's inter-broker listener was refused.
pub struct PortRefused(pub NodeId, pub BrokerEpoch);

impl Command for TakeOver {
    type Reply = ();

    fn run(self, decider: &mut Decider, now: Instant) {
        if decider.image.cluster_id().known().is_none() {
            // The oldest version, so that a new cluster can still go back a release.
            let metadata_version = *METADATA_VERSIONS.start();
            decider.emit(Record::Cluster(ClusterRecord { id: self.cluster_id, metadata_version }));
        }
        decider.add_first_users();
        let timeout = decider.policy.session_timeout;
        for broker in decider.image.brokers() {
            // If the last controller was lost, its node has already been silent for an election's length.
            let grace = if self.previous_controller == Some(broker.id()) { timeout / 2 } else { timeout };
            decider.contacts.insert(broker.id(), Contact::new(decider.image.offset(), now + grace));
        }
        decider.revise_where(
            |_, partition| partition.leader.is_none() || !partition.elr.is_empty(),
            |draft| draft.set_isr(draft.next().isr.clone()),
        );
        decider.resume_plan();
    }
}

impl Command for Tick {
    type Reply = Vec<Broker>;

    fn run(self, decider: &mut Decider, now: Instant) -> Vec<Broker> {
        // While the controller itself stood still it could hear nobody, so that time does not count.
        let stalled = now.saturating_duration_since(decider.last_tick).saturating_sub(2 * TICK);
        decider.last_tick = now;
        let latest = now + decider.policy.session_timeout;
        let mut expired = Vec::new();
        for (id, contact) in &mut decider.contacts {
            contact.deadline = (contact.deadline + stalled).min(latest);
            if contact.deadline <= now {
                expired.push(*id);
            }
        }
        for id in expired {
            if decider.records.len() >= ENOUGH_RECORDS {
                break;
            }
            let session = decider.contacts.get_mut(&id).and_then(|contact| contact.session.take());
            decider
                .fence(id, if session.is_some() { "it has gone silent" } else { "it has not reconnected" });
        }
        decider.balance_leaders(now);
        decider.advance_plan();
        decider.image.brokers().filter(|broker| decider.is_missing(broker)).cloned().collect()
    }
}

impl Command for Disconnected {
    type Reply = ();

    fn run(self, decider: &mut Decider, now: Instant) {
        if let Some(contact) = decider.contacts.get_mut(&self.0.broker)
            && contact.session == Some(self.0)
        {
            contact.session = None;
            contact.deadline = contact.deadline.min(now + decider.policy.session_timeout / 4);
        }
    }
}

impl Command for PortRefused {
    type Reply = ();

    fn run(self, decider: &mut Decider, _: Instant) {
        let PortRefused(id, epoch) = self;
        if decider.image.broker(id).is_some_and(|broker| broker.epoch == epoch && decider.is_missing(broker))
        {
            decider.fence(id, "its port refuses connections");
        }
    }
}

impl Decider {
    /// Whether every broker that clients can see has acted on the log up to `offset`.
    pub fn applied_everywhere(&self, offset: MetadataOffset) -> bool {
        self.applied_by(|broker| !broker.fenced, offset)
    }

    pub fn observers(&self, now: Instant) -> Vec<Observer> {
        let observer = |broker: &Broker| {
            let contact = self.contacts.get(&broker.id()).filter(|contact| contact.session.is_some())?;
            let silence = (now + self.policy.session_timeout).saturating_duration_since(contact.deadline);
            Some(Observer {
                id: broker.id(),
                disk: broker.registration.disk,
                applied: contact.applied,
                silence,
            })
        };
        self.image.brokers().filter_map(observer).collect()
    }

    pub(super) fn applied_by(&self, counts: impl Fn(&Broker) -> bool, offset: MetadataOffset) -> bool {
        let applied =
            |broker: &Broker| self.contacts.get(&broker.id()).is_some_and(|seen| seen.applied >= offset);
        self.image.brokers().filter(|broker| counts(broker)).all(applied)
    }

    pub(super) fn is_missing(&self, broker: &Broker) -> bool {
        !broker.fenced && self.contacts.get(&broker.id()).is_none_or(|contact| contact.session.is_none())
    }
}
