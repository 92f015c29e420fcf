//! `klamm dev`: a whole cluster in one process, on loopback.

mod folder;
mod ports;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use klamm_host::Host;
use klamm_settings::NodeSettings;
use tokio_util::sync::CancellationToken;

use crate::nodes;
use ports::{LOOPBACK, Ports, Reserved};

/// Run a local cluster that needs no settings
///
/// All nodes run in this process and listen on 127.0.0.1 only. Topics and records are kept from one run to
/// the next; delete the data folder to start afresh.
#[derive(clap::Args)]
pub struct Arguments {
    /// How many nodes to run [default: as many as the data folder holds, else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_NODES)))]
    nodes: Option<u16>,

    /// Where to keep the data
    #[arg(long, value_name = "DIR", default_value = "klamm-data")]
    data: PathBuf,

    /// The first node's port; the others follow it. With 0, each takes a free one
    #[arg(long, default_value_t = 9092)]
    port: u16,
}

const MAX_NODES: u16 = 16;

/// More voters would only slow a cluster that shares one process.
const MAX_VOTERS: usize = 3;

pub async fn run(arguments: Arguments, shutdown: CancellationToken) -> Result<()> {
    let data = std::path::absolute(&arguments.data)?;
    let count = folder::node_count(&data, arguments.nodes)?;
    let (network, ports) = Reserved::bind(arguments.port, count)?;
    folder::claim(&data, count)?;

    let host = Host { network: Arc::new(network), ..Host::real() };
    let cluster = (0..ports.len()).map(|place| Ok((settings(place, &ports, &data)?, host.clone())));
    nodes::run(cluster.collect::<Result<_>>()?, shutdown, || announce(&ports, &data)).await
}

fn settings(place: usize, cluster: &[Ports], data: &Path) -> Result<NodeSettings> {
    let Ports { clients, controller, http } = cluster[place];
    let id = place + 1;
    let voters =
        (1..).zip(cluster).take(MAX_VOTERS).map(|(id, node)| format!("{id}@{LOOPBACK}:{}", node.controller));
    let replicas = cluster.len().min(3);
    let log_dir = data.join(format!("node-{id}"));
    let settings = NodeSettings::from_pairs([
        ("process.roles", "broker,controller".to_owned()),
        ("node.id", id.to_string()),
        ("listeners", format!("PLAINTEXT://{LOOPBACK}:{clients},CONTROLLER://{LOOPBACK}:{controller}")),
        ("controller.listener.names", "CONTROLLER".to_owned()),
        ("controller.quorum.voters", voters.collect::<Vec<_>>().join(",")),
        ("http.listener", format!("{LOOPBACK}:{http}")),
        // As text this is only described to clients: a comma would make it a list.
        ("log.dirs", log_dir.to_string_lossy().replace(',', "%2C")),
        ("default.replication.factor", replicas.to_string()),
        ("offsets.topic.replication.factor", replicas.to_string()),
        ("transaction.state.log.replication.factor", replicas.to_string()),
        ("transaction.state.log.min.isr", if replicas == 3 { "2" } else { "1" }.to_owned()),
        ("min.insync.replicas", if replicas == 3 { "2" } else { "1" }.to_owned()),
        ("group.initial.rebalance.delay.ms", "0".to_owned()),
        // The nodes stop together, so nobody is left to hand over to.
        ("controlled.shutdown.enable", "false".to_owned()),
    ])?;
    // No other node can be out there.
    Ok(NodeSettings { log_dir, founding_wait: Duration::ZERO, ..settings })
}

fn announce(cluster: &[Ports], data: &Path) {
    let list =
        |show: fn(&Ports) -> String, separator| cluster.iter().map(show).collect::<Vec<_>>().join(separator);
    let servers = list(|node| format!("{LOOPBACK}:{}", node.clients), ",");
    let metrics = list(|node| format!("http://{LOOPBACK}:{}/metrics", node.http), " ");
    // The cluster is of use even if nobody reads this.
    let _ = write!(
        std::io::stdout().lock(),
        "\nKlamm is ready. Ctrl-C stops it.\n  Bootstrap servers: {servers}\n  Metrics: {metrics}\n  Data: {}\n\n",
        data.display()
    );
}
