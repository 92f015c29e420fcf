//! Where a node listens, what it tells others, and the rules that tie the two together.

use std::collections::BTreeMap;

use crate::error::Quoted;
use crate::setting::Setting;
use crate::table::node::{
    ADVERTISED_LISTENERS, CONTROLLER_LISTENER_NAMES, HTTP_LISTENER, INTER_BROKER_LISTENER_NAME,
    INTER_BROKER_PROTOCOL, LISTENERS, PROTOCOL_MAP,
};
use crate::{Address, MalformedAddress, Roles, SettingsError, StaticSettings, Warning};

const PLAINTEXT: &str = "PLAINTEXT";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listeners {
    /// Those that speak Kafka's protocol; none without the broker role.
    pub broker: Vec<Listener>,
    /// The name of the one in `broker` that followers fetch from.
    pub inter_broker: String,
    /// Present with the controller role.
    pub controller: Option<Listener>,
    pub http: Option<Address>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// In upper case.
    pub name: String,
    pub bind: Address,
    /// Its host is never empty. Port 0 stands for the port that was bound.
    pub advertised: Address,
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
        self.check_protocols(&bound, &controller_names)?;
        self.check_ports(&bound, http.as_ref())?;
        self.check_advertised(&advertised, &bound, &controller_names)?;

        let (mut broker, mut controller) = (Vec::new(), None);
        for (name, bind) in bound {
            let told = find(&advertised, &name);
            if !controller_names.contains(&name) {
                broker.push(self.broker_listener(name, bind, told)?);
            } else if controller_names.first() == Some(&name) {
                let advertised = self.reachable(told.or(self.voter_address).unwrap_or(&bind));
                controller = Some(Listener { name, bind, advertised });
            } else {
                warnings.push(Warning::SpareControllerListener { name });
            }
        }
        self.check_roles(&broker, controller.as_ref())?;
        let inter_broker = self.inter_broker(&broker, &advertised)?;
        Ok(Listeners { broker, inter_broker, controller, http })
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

    fn check_protocols(&self, bound: &[Named], controller_names: &[String]) -> Result<(), SettingsError> {
        let only_plaintext = "Klamm supports only PLAINTEXT, without TLS or SASL";
        if self.fixed.read(&INTER_BROKER_PROTOCOL).text().as_deref() != Some(PLAINTEXT) {
            return Err(self.fixed.refuse(&INTER_BROKER_PROTOCOL, only_plaintext));
        }
        let protocols = self.protocols()?;
        let map_is_given = self.fixed.given(&PROTOCOL_MAP).is_some();
        for name in bound.iter().map(|(name, _)| name).chain(controller_names) {
            let is_bound = find(bound, name).is_some();
            match protocols.get(name).map(String::as_str) {
                Some(PLAINTEXT) => {}
                None if !map_is_given && controller_names.contains(name) => {}
                None => {
                    let reason =
                        format!("listener {} has no entry; give it one with PLAINTEXT", Quoted(name));
                    return Err(self.fixed.refuse(&PROTOCOL_MAP, reason));
                }
                Some(protocol) => {
                    let setting = if is_bound { &LISTENERS } else { &CONTROLLER_LISTENER_NAMES };
                    let (name, map) = (Quoted(name), PROTOCOL_MAP.name);
                    let reason = format!("{map} makes {name} a {protocol} listener, and {only_plaintext}");
                    return Err(self.fixed.refuse(setting, reason));
                }
            }
        }
        Ok(())
    }

    fn protocols(&self) -> Result<BTreeMap<String, String>, SettingsError> {
        let text = self.fixed.read(&PROTOCOL_MAP).text().unwrap_or_default().to_ascii_uppercase();
        let mut protocols = BTreeMap::new();
        for entry in text.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let refuse =
                |problem: &str| self.fixed.refuse(&PROTOCOL_MAP, format!("{} {problem}", Quoted(entry)));
            let known = INTER_BROKER_PROTOCOL.kind;
            let (name, protocol) = entry
                .split_once(':')
                .filter(|(_, protocol)| INTER_BROKER_PROTOCOL.parse(protocol).is_ok())
                .ok_or_else(|| refuse(&format!("is not NAME:PROTOCOL with {known}")))?;
            if protocols.insert(name.trim().to_owned(), protocol.trim().to_owned()).is_some() {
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
    ) -> Result<Listener, SettingsError> {
        if told.is_none() && bind.is_wildcard() && !bind.host.is_empty() && self.roles.broker {
            let reason = format!("nobody can connect to {bind}; give {name} a host in advertised.listeners");
            return Err(self.fixed.refuse(&LISTENERS, reason));
        }
        Ok(Listener { advertised: self.reachable(told.unwrap_or(&bind)), name, bind })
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
        let name = given.as_deref().unwrap_or(PLAINTEXT).to_ascii_uppercase();
        if !self.roles.broker {
            return Ok(name);
        }
        if !broker.iter().any(|listener| listener.name == name) {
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
