//! What an operator tells a cluster about itself: its settings, its size, and where its brokers run.

use std::collections::BTreeSet;
use std::time::Instant;

use klamm_protocol::messages::unregister_broker::UnregisterBrokerRequest;
use klamm_protocol::{ErrorCode, NodeId};

use super::refusals::{unknown_topic, unregistered};
use super::settings::check_node_settings;
use super::{Command, Decider};
use crate::image::MIN_INSYNC_REPLICAS;
use crate::record::{AddressesRecord, ZoneRecord};
use crate::{Endpoint, Record, Refusal, SettingMap, Setup};

const MAX_ZONE_BYTES: usize = 253;
const MAX_ADDRESSES: usize = 64;

/// Sets these cluster-wide settings, resets those that the last one set, and leaves all others alone.
pub struct Configure {
    pub settings: SettingMap,
    pub brokers: i32,
}

/// An empty zone says that the broker has none.
pub struct SetZone(pub NodeId, pub String);

/// Where clients reach some of a broker's listeners. The others go back to what the broker advertises.
pub struct SetAddresses(pub NodeId, pub Vec<Endpoint>);

/// `None` goes back to the cluster's minimum.
pub struct SetMinInSync {
    pub topic: String,
    pub count: Option<i32>,
}

/// Unregisters a broker, but only one that is stopped and holds nothing.
pub struct Retire(pub NodeId);

impl Command for Configure {
    type Reply = Result<(), Refusal>;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let before = decider.image.setup().clone();
        let mut settings = decider.image.cluster_settings().clone();
        settings.retain(|key, _| !before.managed.contains(key));
        settings.extend(self.settings.clone());
        check_node_settings(NodeId::NONE, &settings)?;
        // Wherever a failover cuts these records off, no key that was set here is left unclaimed.
        let both: BTreeSet<_> = before.managed.iter().chain(self.settings.keys()).cloned().collect();
        decider.set_setup(Setup { managed: both.into_iter().collect(), ..before });
        decider.set_node_settings(NodeId::NONE, settings);
        decider.set_setup(Setup { managed: self.settings.into_keys().collect(), brokers: self.brokers });
        Ok(())
    }
}

impl Command for SetAddresses {
    type Reply = Result<(), Refusal>;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let SetAddresses(id, addresses) = self;
        let broker = decider.image.broker(id).ok_or_else(|| unregistered(id))?;
        let is_sound = |Endpoint { listener, host, port }: &Endpoint| {
            let are_names = [listener, host].iter().all(|name| (1..=255).contains(&name.len()));
            are_names && *port != 0 && *listener != broker.registration.inter_broker_listener
        };
        if addresses.len() > MAX_ADDRESSES || !addresses.iter().all(is_sound) {
            let reason =
                format!("Give at most {MAX_ADDRESSES} clients' listeners, each with a host and a port.");
            return Err(Refusal::new(ErrorCode::INVALID_REQUEST, reason));
        }
        if broker.addresses != addresses {
            decider.emit(Record::Addresses(AddressesRecord { id, addresses }));
        }
        Ok(())
    }
}

impl Command for SetZone {
    type Reply = Result<(), Refusal>;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let SetZone(id, zone) = self;
        let broker = decider.image.broker(id).ok_or_else(|| unregistered(id))?;
        if zone.len() > MAX_ZONE_BYTES {
            let reason = format!("A zone's name has at most {MAX_ZONE_BYTES} bytes.");
            return Err(Refusal::new(ErrorCode::INVALID_REQUEST, reason));
        }
        if broker.zone.as_ref() != Some(&zone) {
            decider.emit(Record::Zone(ZoneRecord { id, zone }));
        }
        Ok(())
    }
}

impl Command for SetMinInSync {
    type Reply = Result<(), Refusal>;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let topic = decider.image.topic_named(&self.topic).ok_or_else(unknown_topic)?;
        let (id, mut settings) = (topic.id, SettingMap::clone(&topic.settings));
        settings.remove(MIN_INSYNC_REPLICAS);
        settings.extend(self.count.map(|count| (MIN_INSYNC_REPLICAS.to_owned(), count.to_string())));
        decider.check_topic_settings(&settings)?;
        decider.set_topic_settings(id, settings);
        Ok(())
    }
}

impl Command for Retire {
    type Reply = Result<(), Refusal>;

    fn run(self, decider: &mut Decider, now: Instant) -> Self::Reply {
        let id = self.0;
        let broker = decider.image.broker(id).ok_or_else(|| unregistered(id))?;
        let reason = match decider.image.replicas_on(id) {
            0 if broker.fenced => {
                UnregisterBrokerRequest { broker_id: id }.run(decider, now);
                return Ok(());
            }
            0 => format!("Broker {id} is running."),
            held => format!("Broker {id} holds {held} replica(s)."),
        };
        Err(Refusal::new(ErrorCode::REASSIGNMENT_IN_PROGRESS, reason))
    }
}

impl Decider {
    fn set_setup(&mut self, setup: Setup) {
        if *self.image.setup() != setup {
            self.emit(Record::Setup(setup));
        }
    }
}
