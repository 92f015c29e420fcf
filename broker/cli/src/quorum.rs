//! `klamm quorum`: repairs to the metadata quorum of a stopped node.

use std::io::Write;

use anyhow::{Context, Result, anyhow};
use klamm_host::Host;
use klamm_server::Rebuild;

use crate::serve;

/// Repair the metadata quorum
#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a stopped node the only voter, when a majority of the voters is gone for good
    ///
    /// Give it the settings that `klamm serve` gets. It shows what this node holds and what may be lost, and
    /// changes nothing without --execute.
    Rebuild {
        #[command(flatten)]
        settings: serve::Arguments,

        /// Do it; this cannot be undone
        #[arg(long)]
        execute: bool,
    },
}

const RISKS: &str = "\
Changes that only the other voters had stored are lost:
  - Topics and partitions created by them are unknown, and replicas that they moved are back
    where they were. Brokers move such logs to .set-aside in their data folder, and never delete them.
  - Topics deleted by them come back empty, and settings go back to their earlier values.
  - Which replicas were in sync is not trusted. Each partition waits until its replicas are back, wiped or
    unregistered, and then follows the best log. Records that only lost disks held are gone.
If several voters survive, rebuild only the one with the highest term, then the highest offset.
";

const NEXT_STEPS: &str = "\
Next:
  1. Start this node. Brokers that are still running stop when they meet it; start them again.
  2. Start a blank node for each lost broker, or run `kafka-cluster unregister --id ID`.
  3. Add voters with `kafka-metadata-quorum add-controller`.
";

pub fn run(Command::Rebuild { settings, execute }: Command) -> Result<()> {
    let (settings, host) = (serve::load(settings)?, Host::real());
    let listener = settings.listeners.controller.as_ref();
    let listener = listener.context("only a node with the controller role holds the metadata")?;
    let (id, mut out) = (settings.node_id, std::io::stdout().lock());
    let act = |rebuild: Rebuild| -> Result<()> {
        writeln!(out, "Node {id} holds {}\n\n{RISKS}", describe(&rebuild))?;
        if !execute {
            return Ok(writeln!(
                out,
                "Nothing was changed. Add --execute to make node {id} the only voter."
            )?);
        }
        rebuild.execute(&listener.advertised, host.clock.wall())?;
        Ok(write!(out, "Node {id}, at {}, is now the only voter.\n\n{NEXT_STEPS}", listener.advertised)?)
    };
    // A node's message is complete: its sources would only repeat it.
    klamm_server::with_survivor(&settings, &host, act).map_err(|error| anyhow!("{error}"))?
}

fn describe(Rebuild { image, voters, log_end: (term, offset), .. }: &Rebuild) -> String {
    let voters: Vec<_> = voters.iter().map(|id| id.0).collect();
    let brokers: Vec<_> = image.brokers().map(|broker| broker.id().0).collect();
    format!(
        "the metadata of cluster {} up to term {term}, offset {offset}.\n  \
         Voters: {voters:?}\n  Brokers: {brokers:?}\n  Topics: {}\n  Partitions: {}",
        image.cluster_id(),
        image.topic_count(),
        image.partition_count(),
    )
}
