//! The commands with which people and scripts work on a running cluster, and on its files.
//!
//! Where Kafka's tool has a flag for a job, the command here has the same one.

mod client;
mod cluster;
mod consume;
mod dump_log;
mod failure;
mod groups;
mod output;
mod produce;
mod property;
pub mod settings_file;
mod signals;
mod time;
mod topics;

use anyhow::{Context, Result};

pub use failure::{EXIT_CODES, exit_code, of_output};
pub use signals::Signals;

#[derive(clap::Subcommand)]
pub enum Command {
    Topics(topics::Arguments),
    Produce(produce::Arguments),
    Consume(consume::Arguments),
    Groups(groups::Arguments),
    Cluster(cluster::Arguments),
    DumpLog(dump_log::Arguments),
}

pub fn run(command: Command) -> Result<()> {
    // The command runs on this thread. The worker hears signals while it is stuck in a write to a full pipe.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.context("cannot start a runtime")?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Topics(arguments) => topics::run(arguments).await,
            Command::Produce(arguments) => produce::run(arguments).await,
            Command::Consume(arguments) => consume::run(arguments).await,
            Command::Groups(arguments) => groups::run(arguments).await,
            Command::Cluster(arguments) => cluster::run(arguments).await,
            Command::DumpLog(arguments) => dump_log::run(arguments),
        }
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Reads a `KEY=VALUE` argument.
pub fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
