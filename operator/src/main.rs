use std::io::{Write, stderr, stdout};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::NonEmptyStringValueParser;
use clap::{Parser, Subcommand, ValueEnum};
use klamm_operator::{Election, Options};
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

/// The Kubernetes operator for Klamm.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Look after Klamm's resources, as the pod's service account or by KUBECONFIG
    Run {
        /// The image of a new cluster that names none
        #[arg(long, env = "KLAMM_IMAGE", value_parser = NonEmptyStringValueParser::new())]
        image: String,

        /// The namespaces to watch, with commas between them [default: all]
        #[arg(long, env = "KLAMM_NAMESPACES", value_delimiter = ',', value_parser = namespace)]
        namespaces: Vec<String>,

        /// Act only while holding this Lease in the operator's own namespace, so that several may run
        #[arg(long, env = "KLAMM_LEASE", requires = "identity")]
        lease: Option<String>,

        /// This operator's own name in the Lease, such as its pod's
        #[arg(long, env = "KLAMM_IDENTITY", value_parser = NonEmptyStringValueParser::new())]
        identity: Option<String>,

        /// The address on which to serve /metrics, /livez and /readyz
        #[arg(long, env = "KLAMM_HTTP_HOST", default_value = "127.0.0.1")]
        http_host: IpAddr,

        /// The port of /metrics, /livez and /readyz
        #[arg(long, env = "KLAMM_HTTP_PORT", default_value = "9404")]
        http_port: u16,

        /// How to write the log, which goes to stderr
        #[arg(long, env = "KLAMM_LOG_FORMAT", default_value = "text")]
        log_format: LogFormat,

        /// What to log, such as `debug` or `info,kube=debug`
        #[arg(long, env = "KLAMM_LOG", default_value = "info")]
        log: String,
    },
    /// Print the custom resource definitions
    Crds {
        /// Write one file for each to this folder instead
        #[arg(long)]
        folder: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match Arguments::parse().command {
        Command::Crds { folder } => {
            for (file, yaml) in klamm_operator::definitions().map_err(anyhow::Error::from_boxed)? {
                match folder.as_ref().map(|folder| folder.join(file)) {
                    Some(path) => {
                        std::fs::write(&path, yaml).with_context(|| format!("cannot write {path:?}"))?
                    }
                    None => write!(stdout(), "---\n{yaml}")?,
                }
            }
            Ok(())
        }
        Command::Run { image, namespaces, lease, identity, http_host, http_port, log_format, log } => {
            let filter = EnvFilter::try_new(&log).with_context(|| format!("bad log filter {log:?}"))?;
            let logs = tracing_subscriber::fmt().with_writer(stderr).with_ansi(false).with_env_filter(filter);
            match log_format {
                LogFormat::Text => logs.init(),
                LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
            }
            let client = kube::Client::try_default().await.context("cannot find a Kubernetes cluster")?;
            let address = SocketAddr::new(http_host, http_port);
            let listener =
                TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
            let election =
                lease.zip(identity).map(|(lease, identity)| Election::new(client.clone(), lease, identity));
            let options = Options { image, namespaces: namespaces.into_iter().collect(), election };
            Ok(klamm_operator::run(client, options, listener).await?)
        }
    }
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_label = (1..=63).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    is_label
        .then(|| name.to_owned())
        .ok_or("a namespace's name is 1 to 63 lower-case letters, digits and dashes")
}
