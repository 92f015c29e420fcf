use std::io::{Write, stderr, stdout};
use std::net::{IpAddr, SocketAddr};

use anyhow::Context;
use clap::{Parser, Subcommand, ValueEnum};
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
    /// Look after the KafkaClusters of all namespaces, as the pod's service account or by KUBECONFIG
    Run {
        /// The image of a new cluster that names none
        #[arg(long, env = "KLAMM_IMAGE")]
        image: String,

        /// The address on which to serve /livez and /readyz
        #[arg(long, env = "KLAMM_HTTP_HOST", default_value = "127.0.0.1")]
        http_host: IpAddr,

        /// The port of /livez and /readyz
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
    Crds,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match Arguments::parse().command {
        Command::Crds => {
            let yaml = klamm_operator::definitions().map_err(anyhow::Error::from_boxed)?;
            Ok(stdout().write_all(yaml.as_bytes())?)
        }
        Command::Run { image, http_host, http_port, log_format, log } => {
            let filter = EnvFilter::try_new(&log).with_context(|| format!("bad log filter {log:?}"))?;
            let logs = tracing_subscriber::fmt().with_writer(stderr).with_ansi(false).with_env_filter(filter);
            match log_format {
                LogFormat::Text => logs.init(),
                LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
            }
            let client = kube::Client::try_default().await.context("cannot find a Kubernetes cluster")?;
            let http_listener = SocketAddr::new(http_host, http_port);
            let health = TcpListener::bind(http_listener).await;
            let health = health.with_context(|| format!("cannot listen on {http_listener}"))?;
            Ok(klamm_operator::run(client, image, health).await?)
        }
    }
}
