//! Waiting for conditions.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long anything may take on a busy machine. A passing test never waits this out.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Retries `check` until it passes. Panics with its last error after [`PATIENCE`].
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> anyhow::Result<T>) -> T {
    let began = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(error) if began.elapsed() > PATIENCE => panic!("gave up waiting until {what}: {error:#}"),
            Err(_) => {
                sleep((began.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(100)))
            }
        }
    }
}
