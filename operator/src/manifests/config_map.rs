use k8s_openapi::api::core::v1::ConfigMap;

use super::properties::{Properties, properties_text};
use super::{CONFIG_FILE, CONTROLLER_PORT, HTTP_PORT, Names, VOLUME_FOLDER};

/// The operator's own note of the pod template.
pub const RECIPE_FILE: &str = "pod-template.json";

/// The settings file that all pods share. What differs between pods is in their environment.
pub fn config_map(names: &Names, voters: &[i32], settings: &Properties, recipe: String) -> ConfigMap {
    ConfigMap {
        metadata: names.metadata(names.workload()),
        data: Some(
            [(CONFIG_FILE.into(), settings_file(names, voters, settings)), (RECIPE_FILE.into(), recipe)]
                .into(),
        ),
        ..Default::default()
    }
}

pub fn settings_file(names: &Names, voters: &[i32], settings: &Properties) -> String {
    properties_text(&wiring(names, voters)) + &properties_text(settings)
}

/// The settings that join the pods into a cluster. Every node has the controller role, so that any of
/// them can later be given a vote without a restart.
pub fn wiring(names: &Names, voters: &[i32]) -> Properties {
    let voters: Vec<_> = voters
        .iter()
        .map(|&id| format!("{id}@{}:{CONTROLLER_PORT}", names.pod_host(&names.pod(id))))
        .collect();
    [
        ("process.roles", "broker,controller".into()),
        ("controller.quorum.voters", voters.join(",")),
        ("controller.listener.names", "CONTROLLER".into()),
        ("inter.broker.listener.name", "REPLICATION".into()),
        ("log.dirs", format!("{VOLUME_FOLDER}/data")),
        ("http.listener", format!(":{HTTP_PORT}")),
    ]
    .map(|(key, value)| (key.to_owned(), value))
    .into()
}
