//! kcat, whose librdkafka has TLS and SASL.

use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::{Process, eventually, input_of};

/// What librdkafka prints when a connection fails. It would go on retrying.
const FAILURE: &str = "|FAIL|";

/// Runs kcat until it ends or a connection fails, and gives what it printed. `arguments` are split at spaces,
/// and each of `settings` is librdkafka's `key=value`.
pub fn kcat(broker: SocketAddr, settings: &[String], arguments: &str, input: &str) -> Result<String> {
    let output = tempfile::NamedTempFile::new()?;
    let mut command = Command::new("kcat");
    command.args(["-b", &broker.to_string(), "-m", "60"]).args(arguments.split(' ')).stdin(input_of(input));
    command.args(settings.iter().flat_map(|setting| ["-X", setting]));
    let mut process = Process::start(&mut command, output.path());
    let ended = eventually("kcat ends or fails", || {
        let ended = process.has_ended();
        (ended || process.output().contains(FAILURE)).then_some(ended).context("it still runs")
    });
    if ended && process.wait().success() {
        return Ok(process.output());
    }
    bail!("kcat {arguments} failed: {}", process.output())
}
