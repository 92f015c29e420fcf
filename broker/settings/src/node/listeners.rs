//! Where a node listens, what it tells others, and the rules that tie the two together.

use std::collections::BTreeMap;

use super::tls::{self, Purpose};
use crate::error::Quoted;
use crate::setting::Setting;
use crate::table::node::{
    ADVERTISED_LISTENERS, CONTROLLER_LISTENER_NAMES, HTTP_LISTENER, INTER_BROKER_LISTENER_NAME,
    INTER_BROKER_PROTOCOL, LISTENERS, MAX_CONNECTIONS, PROTOCOL_MAP,
};
use crate::{
    Address, MalformedAddress, Protocol, Roles, SettingsError, StaticSettings, TlsSettings, Warning,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listeners {
    /// Those that speak Kafka's protocol; none without the broker role.
    pub broker: Vec<Listener>,
    /// The name of the one in `broker` that followers fetch from.
    pub inter_broker: String,
    /// Present with the controller role.
    pub controller: Option<Listener>,
    /// Known to a node without that role too, which calls the controllers.
    pub controller_name: String,
    pub http: Option<Address>,
    /// By listener name, for each that this node serves or calls with TLS.
    pub tls: BTreeMap<String, TlsSettings>,
}

impl Listeners {
    /// Whether anything is protected. If so, only brokers may act as brokers.
    pub fn is_guarded(&self) -> bool {
        !self.tls.is_empty() || self.broker.iter().any(|listener| listener.protocol.uses_sasl())
    }

    pub fn inter_broker_uses_tls(&self) -> bool {
        self.broker.iter().any(|listener| listener.name == self.inter_broker && listener.protocol.uses_tls())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// In upper case.
    pub name: String,
    pub bind: Address,
    /// Its host is never empty. Port 0 stands for the port that was bound.
    pub advertised: Address,
    pub protocol: Protocol,
    /// For this listener alone.
    pub max_connections: usize,
}

/// What the listeners depend on besides their own settings.
pub(crate) struct Context<'a> {
    pub fixed: &'a StaticSettings,
    pub roles: Roles,
    pub host_name: &'a str,
    /// This node's entry in the voter list.
    pub voter_address: Option<&'a Address>,
}

type Named = (String, Address);

impl Context<'_> {
    pub fn listeners(&self, warnings: &mut Vec<Warning>) -> Result<Listeners, SettingsError> {
        let bound = self.entries(&LISTENERS)?;
        let advertised = self.entries(&ADVERTISED_LISTENERS)?;
        let controller_names = self.controller_names()?;
        let http = self.http()?;
        let protocols = self.protocols()?;
        let protocol_of = |name: &String| self.protocol_of(name, &protocols, &controller_names);
        controller_names.iter().try_for_each(|name| protocol_of(name).map(drop))?;
        self.check_scopes(&protocols, &controller_names)?;
        self.check_ports(&bound, http.as_ref())?;
        self.check_advertised(&advertised, &bound, &controller_names)?;

        let (mut broker, mut controller) = (Vec::new(), None);
        for (name, bind) in bound {
            let (told, protocol) = (find(&advertised, &name), protocol_of(&name)?);
            if !controller_names.contains(&name) {
                broker.push(self.broker_listener(name, bind, told, protocol)?);
            } else if controller_names.first() == Some(&name) {
                let advertised = self.reachable(told.or(self.voter_address).unwrap_or(&bind));
                controller = Some(Listener { name, bind, advertised, protocol, max_connections: usize::MAX });
            } else {
                warnings.push(Warning::SpareControllerListener { name });
            }
        }
        self.check_roles(&broker, controller.as_ref())?;
        let inter_broker = self.inter_broker(&broker, &advertised)?;
        let controller_name = controller_names.first().cloned().unwrap_or_default();
        let tls = self.tls(&broker, &inter_broker, &controller_name, protocol_of(&controller_name)?)?;
        Ok(Listeners { broker, inter_broker, controller, controller_name, http, tls })
    }

    fn tls(
        &self,
        broker: &[Listener],
        inter_broker: &str,
        controller: &str,
        controller_protocol: Protocol,
    ) -> Result<BTreeMap<String, TlsSettings>, SettingsError> {
        let kinds = broker.iter().map(|listener| (listener.name.as_str(), listener.protocol));
        let mut all = BTreeMap::new();
        for (name, protocol) in kinds.chain([(controller, controller_protocol)]) {
            let (is_inter_broker, is_controller) = (name == inter_broker, name == controller);
            // While encryption is being turned on or off, a broker without it calls those that have it.
            if protocol.uses_tls() || is_inter_broker && tls::has_own_trust(self.fixed, name) {
                let purpose = Purpose { uses_sasl: protocol.uses_sasl(), is_inter_broker, is_controller };
                all.insert(name.to_owned(), TlsSettings::read(self.fixed, name, purpose)?);
            }
        }
        Ok(all)
    }

    fn entries(&self, setting: &Setting) -> Result<Vec<Named>, SettingsError> {
        let mut entries = Vec::new();
        for entry in self.fixed.read(setting).list() {
            let refuse = |problem: &str| self.fixed.refuse(setting, format!("{} {problem}", Quoted(&entry)));
            let (name, address) = parse_entry(&entry).ok_or_else(|| refuse("is not NAME://HOST:PORT"))?;
            if find(&entries, &name).is_some() {
                return Err(refuse("repeats the name of another listener"));
            }
            entries.push((name, address));
        }
        Ok(entries)
    }

    fn controller_names(&self) -> Result<Vec<String>, SettingsError> {
        let names = self.fixed.read(&CONTROLLER_LISTENER_NAMES).list();
        if names.is_empty() {
            let advice = "name the controllers' listener, as in CONTROLLER";
            return Err(SettingsError::Missing { key: CONTROLLER_LISTENER_NAMES.name, advice });
        }
        Ok(names.iter().map(|name| name.to_ascii_uppercase()).collect())
    }

    fn http(&self) -> Result<Option<Address>, SettingsError> {
        let address = self.fixed.read(&HTTP_LISTENER).text().map(|text| text.parse()).transpose();
        address.map_err(|error: MalformedAddress| self.fixed.refuse(&HTTP_LISTENER, error.to_string()))
    }

    fn protocol_of(
        &self,
        name: &String,
        protocols: &BTreeMap<String, Protocol>,
        controller_names: &[String],
    ) -> Result<Protocol, SettingsError> {
        let is_controller = controller_names.contains(name);
        let reason = match protocols.get(name) {
            Some(protocol) if is_controller && protocol.uses_sasl() => {
                format!(
                    "controllers know each other by certificates, so {} takes no SASL; make it SSL",
                    Quoted(name)
                )
            }
            Some(protocol) => return Ok(*protocol),
            None if is_controller && self.fixed.given(&PROTOCOL_MAP).is_none() => {
                return Ok(Protocol::Plaintext);
            }
            None => format!("listener {} has no entry", Quoted(name)),
        };
        Err(self.fixed.refuse(&PROTOCOL_MAP, reason))
    }

    /// A misspelt name would leave a listener without the protection that was meant for it.
    fn check_scopes(
        &self,
        protocols: &BTreeMap<String, Protocol>,
        controller_names: &[String],
    ) -> Result<(), SettingsError> {
        let is_listener =
            |name: &str| protocols.contains_key(name) || controller_names.iter().any(|other| other == name);
        for (scope, setting) in self.fixed.listener_scopes() {
            // A SASL mechanism may stand between the listener and the setting.
            let before_mechanism = scope.rsplit_once('.').filter(|_| !setting.starts_with("ssl."));
            if !is_listener(scope) && !before_mechanism.is_some_and(|(name, _)| is_listener(name)) {
                let problem = format!(
                    "{setting} is set for it, but {} has no listener of that name",
                    PROTOCOL_MAP.name
                );
                return Err(SettingsError::Listener { name: scope.to_owned(), problem });
            }
        }
        Ok(())
    }

    fn protocols(&self) -> Result<BTreeMap<String, Protocol>, SettingsError> {
        let text = self.fixed.read(&PROTOCOL_MAP).text().unwrap_or_default().to_ascii_uppercase();
        let mut protocols = BTreeMap::new();
        for entry in text.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let refuse =
                |problem: &str| self.fixed.refuse(&PROTOCOL_MAP, format!("{} {problem}", Quoted(entry)));
            let known = INTER_BROKER_PROTOCOL.kind;
            let (name, protocol) = entry
                .split_once(':')
                .and_then(|(name, protocol)| Some((name, Protocol::named(protocol.trim())?)))
                .ok_or_else(|| refuse(&format!("is not NAME:PROTOCOL with {known}")))?;
            if protocols.insert(name.trim().to_owned(), protocol).is_some() {
                return Err(refuse("repeats the name of another entry"));
            }
        }
        Ok(protocols)
    }

    fn check_ports(&self, bound: &[Named], http: Option<&Address>) -> Result<(), SettingsError> {
        let listeners = bound.iter().map(|(_, address)| (&LISTENERS, address));
        let all = listeners.chain(http.map(|address| (&HTTP_LISTENER, address)));
        for (place, (setting, address)) in all.enumerate() {
            if let Some((name, _)) = bound.iter().take(place).find(|(_, earlier)| collide(earlier, address)) {
                let reason = format!("port {} is already taken by listener {name}", address.port);
                return Err(self.fixed.refuse(setting, reason));
            }
        }
        Ok(())
    }

    fn check_advertised(
        &self,
        advertised: &[Named],
        bound: &[Named],
        controller_names: &[String],
    ) -> Result<(), SettingsError> {
        for (name, address) in advertised {
            let refuse = |reason: String| Err(self.fixed.refuse(&ADVERTISED_LISTENERS, reason));
            if find(bound, name).is_none() && !controller_names.contains(name) {
                return refuse(format!("{name} is not in listeners"));
            }
            if address.is_wildcard() && !address.host.is_empty() {
                return refuse(format!(
                    "nobody can connect to {address}; name a host that clients can reach"
                ));
            }
        }
        Ok(())
    }

    fn broker_listener(
        &self,
        name: String,
        bind: Address,
        told: Option<&Address>,
        protocol: Protocol,
    ) -> Result<Listener, SettingsError> {
        if told.is_none() && bind.is_wildcard() && !bind.host.is_empty() && self.roles.broker {
            let reason = format!("nobody can connect to {bind}; give {name} a host in advertised.listeners");
            return Err(self.fixed.refuse(&LISTENERS, reason));
        }
        let max_connections = match self.fixed.given_for(&name, &MAX_CONNECTIONS) {
            Some(_) => self.fixed.read_for(&name, &MAX_CONNECTIONS).number(),
            None => usize::MAX,
        };
        Ok(Listener {
            advertised: self.reachable(told.unwrap_or(&bind)),
            name,
            bind,
            protocol,
            max_connections,
        })
    }

    fn reachable(&self, address: &Address) -> Address {
        let host = if address.is_wildcard() { self.host_name } else { &address.host };
        Address { host: host.to_owned(), port: address.port }
    }

    fn check_roles(&self, broker: &[Listener], controller: Option<&Listener>) -> Result<(), SettingsError> {
        let reason = if self.roles.controller && controller.is_none() {
            "a controller needs the listener that controller.listener.names names first"
        } else if !self.roles.controller && controller.is_some() {
            "without controller in process.roles, no listener may be in controller.listener.names"
        } else if self.roles.broker && broker.is_empty() {
            "a broker needs a listener that is not in controller.listener.names"
        } else if !self.roles.broker && !broker.is_empty() {
            "without broker in process.roles, every listener must be in controller.listener.names"
        } else {
            return Ok(());
        };
        Err(self.fixed.refuse(&LISTENERS, reason))
    }

    fn inter_broker(&self, broker: &[Listener], advertised: &[Named]) -> Result<String, SettingsError> {
        let given = self.fixed.read(&INTER_BROKER_LISTENER_NAME).text();
        let protocol = self.fixed.read(&INTER_BROKER_PROTOCOL).text().unwrap_or_default();
        let name = given.as_deref().unwrap_or(&protocol).to_ascii_uppercase();
        if !self.roles.broker {
            return Ok(name);
        }
        let listener = broker.iter().find(|listener| listener.name == name);
        if self.fixed.given(&INTER_BROKER_PROTOCOL).is_some()
            && listener.map(|listener| listener.protocol) != Protocol::named(&protocol)
        {
            let reason = format!("brokers call each other on {}, which is no such listener", Quoted(&name));
            return Err(self.fixed.refuse(&INTER_BROKER_PROTOCOL, reason));
        }
        if listener.is_none() {
            let advice = "name one of listeners that is not in controller.listener.names";
            return Err(match given {
                Some(_) => self.fixed.refuse(&INTER_BROKER_LISTENER_NAME, advice),
                None => SettingsError::Missing { key: INTER_BROKER_LISTENER_NAME.name, advice },
            });
        }
        if !advertised.is_empty() && find(advertised, &name).is_none() {
            let reason =
                format!("it lacks {name}, which other brokers fetch from (inter.broker.listener.name)");
            return Err(self.fixed.refuse(&ADVERTISED_LISTENERS, reason));
        }
        Ok(name)
    }
}

fn parse_entry(entry: &str) -> Option<Named> {
    let (name, address) = entry.split_once("://")?;
    let is_name = (1..=255).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    is_name.then_some((name.to_ascii_uppercase(), address.parse().ok()?))
}

fn find<'a>(entries: &'a [Named], name: &str) -> Option<&'a Address> {
    entries.iter().find(|(other, _)| other == name).map(|(_, address)| address)
}

/// As in Kafka, only an IPv4 and an IPv6 address may share a port.
fn collide(one: &Address, other: &Address) -> bool {
    let families_differ =
        one.ip().zip(other.ip()).is_some_and(|(one, other)| one.is_ipv4() != other.is_ipv4());
    one.port == other.port && one.port != 0 && !families_differ
}
