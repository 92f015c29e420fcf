//! Starting the programs in `tests/stock-clients`.

use std::process::{Command, Stdio};

use klamm_tests::{Cluster, Process};

const LAUNCHER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/stock-clients/stock-client");

/// Runs it in the cluster's scratch folder.
pub fn start(cluster: &Cluster, program: &str, arguments: &[&str], input: impl Into<Stdio>) -> Process {
    // The first build downloads a library, which may take longer than a test waits for anything.
    let built = Command::new(LAUNCHER).args(["--build", program]).output().unwrap();
    assert!(built.status.success(), "building {program}: {}", String::from_utf8_lossy(&built.stderr));

    let (_, output) = tempfile::NamedTempFile::new_in(cluster.scratch()).unwrap().keep().unwrap();
    let mut command = Command::new(LAUNCHER);
    command.arg(program).args(arguments).stdin(input).current_dir(cluster.scratch());
    Process::start(&mut command, &output)
}
