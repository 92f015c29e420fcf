//! The `klamm` command.

mod dev;
mod logging;
mod nodes;
mod process;
mod quorum;
mod serve;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Kafka-compatible broker in one binary
#[derive(Parser)]
#[command(name = "klamm", version, after_help = format!("{}\n\n{}", logging::HELP, klamm_tools::EXIT_CODES))]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Dev(dev::Arguments),
    Serve(serve::Arguments),
    #[command(flatten)]
    Tool(Box<klamm_tools::Command>),
    #[command(subcommand)]
    Quorum(quorum::Command),
    /// Print completions for a shell
    ///
    /// For bash, add `source <(klamm completions bash)` to ~/.bashrc.
    Completions {
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let outcome = logging::start().and_then(|()| match command {
        Command::Dev(arguments) => process::run(|shutdown| dev::run(arguments, shutdown)),
        Command::Serve(arguments) => process::run(|shutdown| serve::run(arguments, shutdown)),
        Command::Tool(command) => klamm_tools::run(*command),
        Command::Quorum(command) => quorum::run(command),
        Command::Completions { shell } => print_completions(shell),
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let code = klamm_tools::exit_code(&error);
    if code != 0 {
        // With standard error closed, the exit code is all that is left to say.
        let _ = writeln!(std::io::stderr(), "error: {error:#}");
    }
    code.into()
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "klamm", &mut script);
    std::io::stdout().write_all(&script).map_err(klamm_tools::of_output)
}
