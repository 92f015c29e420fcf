//! The checks of a spec that the API server cannot make. No I/O.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use klamm_settings::{NodeSettings, Sources};

use crate::manifests::Names;
use crate::manifests::config_map::{Properties, settings_file, wiring};
use crate::manifests::stateful_set::listener_settings;
use crate::quantity;
use crate::resource::{KafkaClusterSpec, Resources, Scalar};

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
const REPLICATION_FACTORS: [&str; 2] = ["default.replication.factor", "offsets.topic.replication.factor"];

pub struct Checked {
    /// The spec's settings, over the operator's defaults.
    pub tunables: Properties,
    pub resources: ResourceRequirements,
    pub warnings: Vec<String>,
}

/// Loads the settings as a broker would, so that what would stop a pod never reaches one.
pub fn check(spec: &KafkaClusterSpec, names: &Names, replicas: i32, voters: i32) -> Result<Checked, String> {
    let given = texts(&spec.config).map_err(|problem| format!("config: {problem}"))?;
    let mut own = listener_settings(names, &names.pod(0), &spec.listeners);
    own.insert("node.id".into(), "0".into());
    let wiring = wiring(names, voters);
    let is_ours = |key: &&String| {
        own.contains_key(*key) || wiring.contains_key(*key) || RESERVED.contains(&key.as_str())
    };
    if let Some(key) = given.keys().find(is_ours) {
        return Err(format!("config: {key} is the operator's to set"));
    }

    let mut tunables = defaults(replicas);
    tunables.extend(given);
    let sources = Sources {
        file: settings_file(names, voters, &tunables).into_bytes(),
        overrides: own.into_iter().collect(),
        ..Default::default()
    };
    let loaded = NodeSettings::load(&sources).map_err(|error| format!("config: {error}"))?;
    let factors =
        [loaded.settings.topics.default_replication_factor, loaded.settings.offsets.topic_replication_factor];
    if let Some((key, factor)) =
        REPLICATION_FACTORS.iter().zip(factors).find(|(_, factor)| i32::from(*factor) > replicas)
    {
        return Err(format!("config: {key} is {factor}, which exceeds replicas"));
    }
    Ok(Checked {
        tunables,
        resources: resources(spec.resources.as_ref())?,
        warnings: loaded.warnings.iter().map(|warning| format!("config: {warning}")).collect(),
    })
}

/// Three brokers survive the loss of one with neither an outage nor lost records.
fn defaults(replicas: i32) -> Properties {
    let factor = replicas.min(3);
    let mut defaults = Properties::from(REPLICATION_FACTORS.map(|key| (key.to_owned(), factor.to_string())));
    defaults.insert("min.insync.replicas".into(), (factor - 1).max(1).to_string());
    defaults.insert("auto.create.topics.enable".into(), "false".into());
    defaults
}

pub fn texts(values: &BTreeMap<String, Scalar>) -> Result<Properties, String> {
    let text = |(key, value): (&String, &Scalar)| match value.text() {
        Ok(text) => Ok((key.trim().to_owned(), text)),
        Err(problem) => Err(format!("{key:?} {problem}")),
    };
    values.iter().map(text).collect()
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
