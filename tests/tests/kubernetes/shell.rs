//! Running programs, and waiting for conditions.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use klamm_tests::input_of;

/// Without `-E`, kcat gives up when its first connection fails, as one to a replaced pod may.
/// Without `-m`, it waits only five seconds for metadata.
pub const KCAT: &str = "kcat -E -m 60";

const PATIENCE: Duration = Duration::from_secs(180);

/// Runs `line`, split at its spaces, in the repository's root. Returns its standard output.
pub fn run(line: &str) -> Result<String> {
    pipe("", line)
}

pub fn pipe(input: &str, line: &str) -> Result<String> {
    let output = Command::new("timeout")
        .args(["--foreground", &(PATIENCE.as_secs() + 10).to_string()])
        .args(line.split_whitespace())
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))
        .stdin(input_of(input))
        .output()
        .with_context(|| format!("cannot run `{line}`"))?;
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "`{line}` ended with {}:\n{stdout}{stderr}", output.status);
    Ok(stdout.into_owned())
}

pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Err(_) if Instant::now() < deadline => std::thread::sleep(Duration::from_secs(1)),
            outcome => return outcome.with_context(|| format!("gave up waiting for {what}")),
        }
    }
}

pub fn expect_refusal(outcome: Result<String>, message: &str) -> Result<()> {
    match outcome {
        Err(refusal) if refusal.to_string().contains(message) => Ok(()),
        other => bail!("wanted a refusal with {message:?}, got {other:?}"),
    }
}

pub fn variable(name: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("{name} is not set; run this suite with tests/kubernetes"))
}
