//! The `klamm` command.

mod dev;
mod logging;
mod nodes;
mod process;
mod quorum;
mod serve;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Kafka-compatible broker in one binary
#[derive(Parser)]
#[command(name = "klamm", version, after_help = logging::HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Dev(dev::Arguments),
    Serve(serve::Arguments),
    #[command(subcommand)]
    Quorum(quorum::Command),
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let outcome = logging::start().and_then(|()| match command {
        Command::Dev(arguments) => process::run(|shutdown| dev::run(arguments, shutdown)),
        Command::Serve(arguments) => process::run(|shutdown| serve::run(arguments, shutdown)),
        Command::Quorum(command) => quorum::run(command),
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // With standard error closed, the exit code is all that is left to say.
            let _ = writeln!(std::io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
