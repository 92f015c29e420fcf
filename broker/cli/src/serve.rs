//! `klamm serve`: one node of a cluster.

use std::path::PathBuf;

use anyhow::Result;
use klamm_host::Host;
use klamm_settings::{NodeSettings, SettingsError, Sources};
use klamm_tools::{key_and_value, settings_file};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::nodes;

/// Run one node of a cluster
///
/// Settings have Kafka's names. They come from FILE, then from variables such as KAFKA_NODE_ID, then from
/// --override; the later wins. An empty data folder needs no formatting.
#[derive(clap::Args)]
pub struct Arguments {
    /// A Kafka server.properties
    file: Option<PathBuf>,

    /// Set one setting; may be repeated
    #[arg(long = "override", value_name = "KEY=VALUE", value_parser = key_and_value)]
    overrides: Vec<(String, String)>,
}

pub async fn run(arguments: Arguments, shutdown: CancellationToken) -> Result<()> {
    let settings = load(arguments)?;
    nodes::run(vec![(settings, Host::real())], shutdown, || {}).await
}

pub fn load(Arguments { file, overrides }: Arguments) -> Result<NodeSettings> {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let sources = Sources {
        file: file.as_deref().map(settings_file::read).transpose()?.unwrap_or_default(),
        environment: std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
        overrides,
        host_name: rustix::system::uname().nodename().to_string_lossy().into_owned(),
    };
    let loaded = NodeSettings::load(&sources).map_err(|error| match error {
        SettingsError::Missing { .. } if file.is_none() => {
            anyhow::anyhow!(
                "{error} (no settings file was given; `klamm dev` runs a local cluster without one)"
            )
        }
        error => error.into(),
    })?;
    for warning in loaded.warnings {
        warn!("{warning}");
    }
    Ok(loaded.settings)
}
