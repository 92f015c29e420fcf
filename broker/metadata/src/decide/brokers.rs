//! A broker's life: registered, unfenced, fenced, shut down, unregistered.

use std::time::Instant;

use klamm_protocol::messages::unregister_broker::{UnregisterBrokerRequest, UnregisterBrokerResponse};
use klamm_protocol::{BrokerEpoch, ClusterId, ErrorCode, MetadataOffset, NodeId};

use super::liveness::Contact;
use super::partitions::draft::Data;
use super::refusals::unregistered;
use super::{Command, Decider};
use crate::{Broker, Record, Refusal, Registration};

pub(super) const MAX_BROKERS: usize = 1000;

/// Opens a session. Only a new process gets a new broker epoch.
pub struct Register {
    pub registration: Registration,
    /// The cluster that the broker's disk belongs to.
    pub cluster_id: Option<ClusterId>,
    /// The epoch under which the disk last stopped cleanly.
    pub clean_epoch: Option<BrokerEpoch>,
    /// The epoch that this process has been given before.
    pub current_epoch: Option<BrokerEpoch>,
}

/// One connection of one broker process to this controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Session {
    pub broker: NodeId,
    pub epoch: BrokerEpoch,
    number: u64,
}

pub struct Heartbeat {
    pub session: Session,
    /// The offset of the last image that the broker has acted on.
    pub applied: MetadataOffset,
    pub wants_to_stop: bool,
}

/// Depends only on what brokers have applied, so it need not wait for a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pulse {
    CarryOn,
    MayStop,
    /// The broker has opened a newer session, or is no longer registered.
    SessionOver,
}

impl Command for Register {
    type Reply = Result<Session, Refusal>;

    fn run(self, decider: &mut Decider, now: Instant) -> Self::Reply {
        let id = self.registration.id;
        let previous = decider.image.broker(id).cloned();
        self.check(decider, previous.as_ref())?;
        let epoch = match previous {
            Some(same) if same.registration.incarnation == self.registration.incarnation => same.epoch,
            previous => {
                let data = match previous {
                    Some(old) if old.registration.disk != self.registration.disk => Data::Wiped,
                    Some(old) if self.clean_epoch == Some(old.epoch) => Data::Intact,
                    _ => Data::Unflushed,
                };
                let epoch = BrokerEpoch(decider.offset().next().0);
                tracing::info!(broker = id.0, epoch = epoch.0, ?data, "registered a broker");
                let registration = self.registration;
                let broker = Broker {
                    registration,
                    epoch,
                    fenced: true,
                    shutting_down: false,
                    zone: None,
                    addresses: Vec::new(),
                };
                decider.contacts.remove(&id);
                decider.take_out(id, broker.into(), data);
                decider.steps.try_again();
                epoch
            }
        };
        decider.sessions_opened += 1;
        let session = Session { broker: id, epoch, number: decider.sessions_opened };
        let (offset, deadline) = (decider.offset(), now + decider.policy.session_timeout);
        let contact = decider.contacts.entry(id).or_insert(Contact::new(offset, deadline));
        (contact.session, contact.deadline) = (Some(session), deadline);
        Ok(session)
    }
}

impl Register {
    fn check(&self, decider: &Decider, previous: Option<&Broker>) -> Result<(), Refusal> {
        let Registration {
            id, disk, incarnation, min_metadata_version: min, max_metadata_version: max, ..
        } = self.registration;
        let (cluster, version) = (decider.image.cluster_id(), decider.image.version());
        if let Some(theirs) = self.cluster_id.filter(|theirs| *theirs != cluster) {
            let reason =
                format!("node {id} belongs to cluster {theirs}, but the controller to cluster {cluster}");
            return Err(Refusal::new(ErrorCode::INCONSISTENT_CLUSTER_ID, reason));
        }
        if !(min..=max).contains(&version) {
            let reason =
                format!("the cluster has metadata version {version}, and node {id} reads {min} to {max}");
            return Err(Refusal::new(ErrorCode::UNSUPPORTED_VERSION, reason));
        }
        if id.known().is_none() || (previous.is_none() && decider.image.brokers().count() >= MAX_BROKERS) {
            let reason = format!("a cluster has at most {MAX_BROKERS} brokers, whose ids are not negative");
            return Err(Refusal::new(ErrorCode::INVALID_REGISTRATION, reason));
        }
        if previous.is_some_and(|old| old.registration.incarnation == incarnation) {
            return Ok(());
        }
        if self.current_epoch.is_some() {
            let reason = format!("node {id} has been unregistered, or another process has taken its id");
            return Err(Refusal::new(ErrorCode::STALE_BROKER_EPOCH, reason));
        }
        // A data folder is locked by its process, so the same disk proves that the old process is gone.
        let connected = decider.contacts.get(&id).is_some_and(|contact| contact.session.is_some());
        if previous.is_some_and(|old| old.registration.disk != disk && (connected || !old.fenced)) {
            let reason = format!("another process, with another data folder, is running with node.id {id}");
            return Err(Refusal::new(ErrorCode::DUPLICATE_BROKER_REGISTRATION, reason));
        }
        Ok(())
    }
}

impl Command for Heartbeat {
    type Reply = Pulse;

    fn run(self, decider: &mut Decider, now: Instant) -> Pulse {
        let id = self.session.broker;
        let contact = decider.contacts.get_mut(&id).filter(|contact| contact.session == Some(self.session));
        let (Some(contact), Some(broker)) = (contact, decider.image.broker(id)) else {
            return Pulse::SessionOver;
        };
        (contact.deadline, contact.applied) = (now + decider.policy.session_timeout, self.applied);
        if self.wants_to_stop || broker.shutting_down {
            return decider.shut_down(broker.clone());
        }
        if broker.fenced && self.applied >= contact.must_apply {
            tracing::info!(broker = id.0, "unfenced a broker");
            decider.emit(Broker { fenced: false, ..broker.clone() }.into());
            decider.retry_elections(|partition| partition.replicas.contains(&id));
        }
        Pulse::CarryOn
    }
}

impl Command for UnregisterBrokerRequest {
    type Reply = UnregisterBrokerResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let id = self.broker_id;
        let outcome = if decider.image.broker(id).is_some() {
            tracing::info!(broker = id.0, "unregistered a broker");
            decider.contacts.remove(&id);
            decider.take_out(id, Record::RemoveBroker(id), Data::Abandoned);
            decider.resume_plan();
            Ok(())
        } else {
            Err(unregistered(id))
        };
        let (error_code, error_message) = Refusal::fields(outcome);
        UnregisterBrokerResponse { error_code, error_message, ..Default::default() }
    }
}

impl Decider {
    pub(super) fn is_registered(&self, id: NodeId, epoch: BrokerEpoch) -> bool {
        self.image.broker(id).is_some_and(|broker| broker.epoch == epoch)
    }

    pub(super) fn fence(&mut self, id: NodeId, why: &'static str) {
        let Some(broker) = self.image.broker(id).filter(|broker| !broker.fenced) else { return };
        tracing::info!(broker = id.0, why, "fenced a broker");
        self.take_out(id, Broker { fenced: true, ..broker.clone() }.into(), Data::Intact);
        if let Some(contact) = self.contacts.get_mut(&id) {
            contact.must_apply = self.image.offset();
        }
    }

    /// The broker may stop once nobody, itself included, still takes it for a leader.
    fn shut_down(&mut self, broker: Broker) -> Pulse {
        let id = broker.id();
        if broker.fenced {
            return Pulse::MayStop;
        }
        if !broker.shutting_down {
            tracing::info!(broker = id.0, "a broker is shutting down");
            self.take_out(id, Broker { shutting_down: true, ..broker }.into(), Data::Intact);
        }
        let Some(contact) = self.contacts.get_mut(&id) else { return Pulse::SessionOver };
        let handed_over = *contact.handed_over.get_or_insert(self.image.offset());
        if !self.applied_by(|other| other.is_active() || other.id() == id, handed_over) {
            return Pulse::CarryOn;
        }
        self.fence(id, "it has shut down");
        Pulse::MayStop
    }

    /// Writes `record`, which makes a broker inactive, and takes the broker out of its partitions.
    fn take_out(&mut self, id: NodeId, record: Record, data: Data) {
        let (position, minimum) = (self.records.len(), self.image.default_min_isr());
        self.emit(record);
        if self.image.replicas_on(id) > 0 {
            self.revise_where(
                |_, partition| partition.replicas.contains(&id),
                |draft| draft.remove(id, data),
            );
        }
        // The broker's record commits last. Until it has, a retry finds the same reason to distrust the data.
        self.records[position..].rotate_left(1);
        if self.image.default_min_isr() != minimum {
            self.adopt_default_minimum();
        }
    }
}
