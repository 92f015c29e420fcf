//! Which cluster a command means, and how to get in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use klamm_host::Host;
use klamm_protocol::IncarnationId;
use klamm_settings::{Address, ClientLogin, ClientSettings, NodeSettings};
use klamm_tls::{Caller, Tls};

use crate::settings_file::{self, node_sources};

/// Where the operator mounts a node's settings.
const POD_SETTINGS: &str = "/etc/klamm/server.properties";

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Target {
    /// Brokers to start from [default: this pod's own, else 127.0.0.1:9092]
    #[arg(long, short, value_name = "HOST:PORT", value_delimiter = ',', value_parser = Address::of_bootstrap, global = true)]
    #[arg(env = "KLAMM_BOOTSTRAP_SERVER")]
    bootstrap_server: Vec<Address>,

    /// A Kafka client's properties, for TLS and SASL
    #[arg(long, value_name = "FILE", env = "KLAMM_COMMAND_CONFIG", global = true)]
    command_config: Option<PathBuf>,

    /// Go in as the running node that has these settings, in place of the two above
    #[arg(long, value_name = "FILE", global = true)]
    as_node: Option<PathBuf>,

    /// How long to keep trying while brokers are failing over
    #[arg(long, value_name = "SECONDS", default_value_t = 30, global = true)]
    pub retry_for: u32,
}

pub struct Access {
    pub bootstrap: Vec<Address>,
    pub client_id: String,
    pub encryption: Encryption,
    pub login: Option<ClientLogin>,
    /// Opens the first address, to one who is that broker's equal.
    pub pass: IncarnationId,
}

pub enum Encryption {
    None,
    AsClient(Caller),
    AsNode(Box<Tls>),
}

impl Target {
    pub async fn access(&self, host: &Host) -> Result<Access> {
        let is_bare = self.bootstrap_server.is_empty() && self.command_config.is_none();
        let in_pod = Some(Path::new(POD_SETTINGS)).filter(|file| is_bare && file.exists());
        match self.as_node.as_deref().or(in_pod) {
            Some(file) => {
                as_node(file, host).await.with_context(|| format!("cannot go in as the node of {file:?}"))
            }
            None => self.as_client(host),
        }
    }

    fn as_client(&self, host: &Host) -> Result<Access> {
        let read = |file: &PathBuf| {
            ClientSettings::read(&settings_file::read(file)?).with_context(|| format!("cannot use {file:?}"))
        };
        let settings = self.command_config.as_ref().map(read).transpose()?.unwrap_or_default();
        let local = vec![Address { host: "127.0.0.1".into(), port: 9092 }];
        let choices = [self.bootstrap_server.clone(), settings.bootstrap, local];
        let caller = settings.tls.map(|tls| Caller::load(&tls, host)).transpose()?;
        Ok(Access {
            bootstrap: choices.into_iter().find(|list| !list.is_empty()).unwrap_or_default(),
            client_id: settings.client_id.unwrap_or_else(|| "klamm".into()),
            encryption: caller.map_or(Encryption::None, Encryption::AsClient),
            login: settings.login,
            pass: IncarnationId::ZERO,
        })
    }
}

async fn as_node(file: &Path, host: &Host) -> Result<Access> {
    let settings = NodeSettings::load(&node_sources(Some(file), Vec::new())?)?.settings;
    let listeners = &settings.listeners;
    let listener = listeners.broker.iter().find(|listener| listener.name == listeners.inter_broker);
    let listener = listener.context("it is not a broker; give --bootstrap-server")?;
    let pass_file = settings.pass_file();
    let pass = std::fs::read_to_string(&pass_file);
    let pass = pass
        .with_context(|| format!("cannot read {pass_file:?}, which it writes when it joins its cluster"))?;
    let encryption = match listeners.tls.get(&listener.name).filter(|_| listener.protocol.uses_tls()) {
        Some(tls) => Encryption::AsNode(Box::new(Tls::load(&listener.name, tls, Vec::new(), host).await?)),
        None => Encryption::None,
    };
    let (bootstrap, pass) = (vec![listener.advertised.clone()], pass.trim().parse()?);
    Ok(Access { bootstrap, client_id: "klamm".into(), encryption, login: None, pass })
}
