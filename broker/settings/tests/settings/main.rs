#![cfg(test)]

mod access;
mod files;
mod kafka;
mod node;
mod tls;
mod topics;

use klamm_settings::{Loaded, NodeSettings, SettingsError, Sources};

const COMBINED: &str = "\
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://:9092,CONTROLLER://:9093
controller.listener.names=CONTROLLER
controller.quorum.voters=1@localhost:9093
log.dirs=/data/klämm
";

fn sources(file: impl Into<Vec<u8>>) -> Sources {
    Sources { file: file.into(), host_name: "machine".to_owned(), ..Sources::default() }
}

/// A good file with more lines, which replace earlier ones of the same key.
fn load(more: &str) -> Result<Loaded, SettingsError> {
    NodeSettings::load(&sources(format!("{COMBINED}{more}")))
}

fn pairs<T: FromIterator<(String, String)>>(pairs: &[(&str, &str)]) -> T {
    pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn warnings(loaded: &Loaded) -> Vec<String> {
    loaded.warnings.iter().map(ToString::to_string).collect()
}
