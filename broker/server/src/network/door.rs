//! What one listener asks of a new connection: that there is room for it, and TLS.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use klamm_settings::{Listener, NodeSettings, Protocol};
use klamm_tls::{Complaints, Lobby, Seat, Tls};
use parking_lot::Mutex;

use crate::broker::Broker;
use crate::counters::{Census, Presence};

const MAX_LOGGING_IN: usize = 1024;

pub struct Door {
    pub name: Arc<str>,
    pub protocol: Protocol,
    pub tls: Option<Arc<Tls>>,
    max_connections: usize,
    /// As in Kafka, clients cannot crowd out replication that has a listener of its own.
    heeds_broker_limits: bool,
    connections: Census,
    lobby: Lobby,
    complaints: Complaints,
}

/// A connection's place within every limit.
pub struct Place {
    _counted: [Presence; 2],
    address: IpAddr,
    addresses: Addresses,
}

/// How many connections each address has, over all listeners.
#[derive(Clone, Default)]
pub struct Addresses(Arc<Mutex<BTreeMap<IpAddr, usize>>>);

impl Door {
    pub fn new(listener: &Listener, settings: &NodeSettings, tls: Option<Arc<Tls>>) -> Door {
        let listeners = &settings.listeners;
        Door {
            name: listener.name.as_str().into(),
            protocol: listener.protocol,
            tls: tls.filter(|_| listener.protocol.uses_tls()),
            max_connections: listener.max_connections,
            heeds_broker_limits: listeners.broker.len() == 1 || listener.name != listeners.inter_broker,
            connections: Census::default(),
            lobby: Lobby::new(MAX_LOGGING_IN, settings.network.max_login),
            complaints: Complaints::default(),
        }
    }

    /// Fails with the setting whose limit is reached, and that limit.
    pub fn place(&self, broker: &Broker, address: IpAddr) -> Result<Place, (&'static str, usize)> {
        let within = |setting, count: u64, limit: usize| {
            if count < limit as u64 { Ok(()) } else { Err((setting, limit)) }
        };
        let per_address = broker.layers(&broker.image()).max_connections_from(address);
        let mut addresses = broker.addresses.0.lock();
        within("the listener's max.connections", self.connections.get(), self.max_connections)?;
        if self.heeds_broker_limits {
            within(
                "max.connections",
                broker.counters.connections.get(),
                broker.settings.network.max_connections,
            )?;
            within(
                "max.connections.per.ip",
                addresses.get(&address).map_or(0, |count| *count as u64),
                per_address,
            )?;
        }
        *addresses.entry(address).or_default() += 1;
        let counted = [self.connections.enter(), broker.counters.connections.enter()];
        Ok(Place { _counted: counted, address, addresses: broker.addresses.clone() })
    }

    /// None where a connection has nothing to prove.
    pub fn seat(&self) -> Option<Seat> {
        (self.protocol != Protocol::Plaintext).then(|| self.lobby.enter())
    }

    pub fn may_complain(&self, now: Instant) -> bool {
        self.complaints.admit(now)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut addresses = self.addresses.0.lock();
        match addresses.get_mut(&self.address) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = addresses.remove(&self.address),
        }
    }
}
