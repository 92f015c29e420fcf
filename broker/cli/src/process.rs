//! What a server needs of its process: threads, file handles and signals.

use anyhow::{Context, Result};
use klamm_tools::Signals;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

/// Runs `server` to its end. Its token is cancelled by SIGTERM or Ctrl-C.
pub fn run<F: Future<Output = Result<()>>>(server: impl FnOnce(CancellationToken) -> F) -> Result<()> {
    raise_open_file_limit();
    // tokio starts one worker for each CPU that the cgroup's quota and the affinity mask allow.
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_name("klamm").enable_all().build();
    let runtime = runtime.context("cannot start threads")?;
    let outcome = runtime.block_on(async {
        let shutdown = CancellationToken::new();
        tokio::spawn(obey(Signals::catch()?, shutdown.clone()));
        server(shutdown).await
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// The usual soft limit of 1024 is used up by a few hundred partitions or clients.
fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        warn!(%error, "cannot raise the limit on open files");
    }
}

/// Connections get at most half of the file handles, or a log could not open its folder to sync it.
pub fn most_connections() -> usize {
    getrlimit(Resource::Nofile)
        .current
        .and_then(|limit| usize::try_from(limit / 2).ok())
        .unwrap_or(usize::MAX)
}

async fn obey(mut signals: Signals, shutdown: CancellationToken) {
    signals.next().await;
    shutdown.cancel();
    info!("stopping; a second signal stops at once");
    std::process::exit(signals.next().await);
}
