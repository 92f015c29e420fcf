//! The checks of a spec that the API server cannot make.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use klamm_settings::{Layers, NodeSettings, Sources, is_live, validate_broker};

use crate::manifests::Names;
use crate::manifests::config_map::{settings_file, wiring};
use crate::manifests::ports::Ports;
use crate::manifests::properties::Properties;
use crate::quantity;
use crate::resource::{Authentication, KafkaClusterSpec, MIN_IN_SYNC, Resources, texts};

/// The operator's keys, besides those that it writes itself.
const RESERVED: [&str; 7] = [
    "broker.id",
    "broker.rack",
    "cluster.id",
    "log.dir",
    "metadata.log.dir",
    "controller.quorum.bootstrap.servers",
    "security.inter.broker.protocol",
];
const INTERNAL_LISTENERS: [&str; 2] = ["listener.name.controller.", "listener.name.replication."];
const SECRET_ENDINGS: [&str; 4] =
    ["ssl.keystore.key", "sasl.jaas.config", "sasl.scram.initial.credentials", ".password"];
const AUTHORIZER: (&str, &str) =
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer");
pub const OFFSETS_FACTOR: &str = "offsets.topic.replication.factor";
pub const TRANSACTIONS_FACTOR: &str = "transaction.state.log.replication.factor";
const FACTORS: [&str; 3] = ["default.replication.factor", OFFSETS_FACTOR, TRANSACTIONS_FACTOR];
pub const TRANSACTIONS_MIN_IN_SYNC: &str = "transaction.state.log.min.isr";

pub struct Checked {
    /// The settings that a broker reads once, so that changing them takes a restart.
    pub fixed: Properties,
    /// The spec's other settings.
    pub live: Properties,
    pub resources: ResourceRequirements,
    pub warnings: Vec<String>,
}

/// Loads the settings as a broker would, so that what would stop a pod never reaches one.
pub fn check(spec: &KafkaClusterSpec, names: &Names) -> Result<Checked, String> {
    let given = texts(&spec.config).map_err(|problem| format!("config: {problem}"))?;
    let ports = Ports::of(spec, true);
    let mut own = ports.listener_settings(names, &names.pod(0));
    own.extend(ports.protection_settings());
    own.insert("node.id".into(), "0".into());
    let wiring = wiring(names, &[0]);
    let is_ours = |key: &&String| {
        let is_internal = INTERNAL_LISTENERS.iter().any(|prefix| key.to_lowercase().starts_with(prefix));
        is_internal
            || own.contains_key(&key.to_lowercase())
            || wiring.contains_key(*key)
            || RESERVED.contains(&key.as_str())
    };
    if let Some(key) = given.keys().find(is_ours) {
        return Err(format!("config: {key} is the operator's to set"));
    }

    if let Some(key) = given.keys().find(|key| SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending))) {
        return Err(format!("config: {key} holds a password, which would end up in a ConfigMap"));
    }

    let mut all = sized_defaults(spec.replicas);
    all.extend(given.clone());
    let sources = Sources {
        file: settings_file(names, &[0], &all).into_bytes(),
        overrides: own.into_iter().collect(),
        ..Default::default()
    };
    let loaded = NodeSettings::load(&sources).map_err(|error| format!("config: {error}"))?;
    let factors = Layers::of(&loaded.settings.fixed).factors();
    let mut factors = FACTORS.iter().zip([factors.topics, factors.offsets, factors.transactions]);
    if let Some((key, factor)) = factors.find(|(_, factor)| i32::from(*factor) > spec.replicas) {
        return Err(format!("config: {key} is {factor}, which exceeds replicas"));
    }

    let (mut live, mut fixed): (Properties, Properties) =
        given.into_iter().partition(|(key, _)| is_live(key));
    // In a file, an empty number is an unset one.
    live.retain(|key, value| {
        !value.is_empty() || validate_broker(&[(key.clone(), String::new())].into()).is_ok()
    });
    validate_broker(&live).map_err(|error| format!("config: {error}"))?;
    fixed.entry("auto.create.topics.enable".into()).or_insert("false".into());
    let open = enforce_acls(spec, &mut fixed);
    Ok(Checked {
        fixed,
        live,
        resources: resources(spec.resources.as_ref())?,
        warnings: loaded.warnings.iter().map(|warning| format!("config: {warning}")).chain(open).collect(),
    })
}

/// Where clients log in, ACLs bind them, unless the spec decides that itself. Returns a warning if some need not.
fn enforce_acls(spec: &KafkaClusterSpec, fixed: &mut Properties) -> Option<String> {
    let (open, guarded): (Vec<_>, Vec<_>) =
        spec.listeners.iter().partition(|listener| listener.authentication == Authentication::None);
    if guarded.is_empty() || fixed.contains_key(AUTHORIZER.0) {
        return None;
    }
    fixed.insert(AUTHORIZER.0.into(), AUTHORIZER.1.into());
    let open = open.first()?;
    let super_users = fixed.entry("super.users".into()).or_default();
    *super_users = format!("User:ANONYMOUS;{super_users}").trim_end_matches(';').to_owned();
    Some(format!("listener {} has no authentication, so no ACL binds its clients", open.name))
}

/// Three brokers survive the loss of one with neither an outage nor lost records.
pub fn sized_defaults(brokers: i32) -> Properties {
    let factor = brokers.min(3);
    let minimums = [MIN_IN_SYNC, TRANSACTIONS_MIN_IN_SYNC].map(|key| (key, (factor - 1).max(1)));
    let numbers = FACTORS.map(|key| (key, factor)).into_iter().chain(minimums);
    numbers.map(|(key, number)| (key.to_owned(), number.to_string())).collect()
}

fn resources(given: Option<&Resources>) -> Result<ResourceRequirements, String> {
    let Some(given) = given else {
        let requests = [("cpu", "100m"), ("memory", "256Mi")]
            .map(|(name, amount)| (name.into(), Quantity(amount.into())));
        return Ok(ResourceRequirements { requests: Some(requests.into()), ..Default::default() });
    };
    let quantities = |field: &str, amounts| -> Result<BTreeMap<String, Quantity>, String> {
        let amounts = texts(amounts).map_err(|problem| format!("resources.{field}: {problem}"))?;
        let check = |(name, amount): (String, String)| match quantity::millis(&amount) {
            Some(_) => Ok((name, Quantity(amount))),
            None => Err(format!(
                "resources.{field}: {name} is {amount:?}, which is not a quantity such as 500m or 1Gi"
            )),
        };
        amounts.into_iter().map(check).collect()
    };
    Ok(ResourceRequirements {
        requests: Some(quantities("requests", &given.requests)?),
        limits: Some(quantities("limits", &given.limits)?),
        claims: None,
    })
}
