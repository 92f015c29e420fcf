//! Which cluster a command means, and how to get in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use klamm_host::Host;
use klamm_protocol::IncarnationId;
use klamm_settings::{Address, ClientLogin, ClientSettings, OWN_CLIENT_FILE};
use klamm_tls::Caller;

use crate::output::remark;
use crate::settings_file;

/// The data folder in a broker's container.
const IMAGE_DATA: &str = "/var/lib/klamm/data";

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Target {
    /// Brokers to start from [default: this container's own, else 127.0.0.1:9092]
    #[arg(long, short, value_name = "HOST:PORT", value_delimiter = ',', value_parser = Address::of_bootstrap, global = true)]
    #[arg(env = "KLAMM_BOOTSTRAP_SERVER")]
    bootstrap_server: Vec<Address>,

    /// A Kafka client's properties, for TLS and SASL
    #[arg(long, value_name = "FILE", env = "KLAMM_COMMAND_CONFIG", global = true)]
    #[arg(aliases = ["producer.config", "consumer.config"])]
    command_config: Option<PathBuf>,

    /// How long to keep trying while brokers are failing over
    #[arg(long, value_name = "SECONDS", default_value_t = 30, global = true)]
    pub retry_for: u32,
}

pub struct Access {
    pub bootstrap: Vec<Address>,
    pub client_id: String,
    pub tls: Option<Caller>,
    pub login: Option<ClientLogin>,
    /// Opens the first address, to one who is that broker's equal.
    pub pass: IncarnationId,
}

impl Target {
    pub fn access(&self, host: &Host) -> Result<Access> {
        let own = Path::new(IMAGE_DATA).join(OWN_CLIENT_FILE);
        let own = Some(&own).filter(|file| self.bootstrap_server.is_empty() && file.exists());
        let read = |file: &PathBuf| {
            ClientSettings::read(&settings_file::read(file)?).with_context(|| format!("cannot use {file:?}"))
        };
        let settings = self.command_config.as_ref().or(own).map(read).transpose()?.unwrap_or_default();
        settings.warnings.iter().for_each(|warning| remark(&format!("warning: {warning}")));
        let local = vec![Address { host: "127.0.0.1".into(), port: 9092 }];
        let choices = [self.bootstrap_server.clone(), settings.bootstrap, local];
        Ok(Access {
            bootstrap: choices.into_iter().find(|list| !list.is_empty()).unwrap_or_default(),
            client_id: settings.client_id.unwrap_or_else(|| "klamm".into()),
            tls: settings.tls.map(|tls| Caller::load(&tls, host)).transpose()?,
            login: settings.login,
            pass: settings.broker_pass.unwrap_or_default(),
        })
    }
}
