use std::time::{Instant, SystemTime};

use klamm_protocol::Timestamp;

/// Tells the time. Waiting is left to `tokio::time`, which a simulation controls by itself.
pub trait Clock: Send + Sync + 'static {
    /// Wall time, for what is stored or shown. It may jump.
    fn wall(&self) -> Timestamp;

    /// Monotonic time, for timeouts.
    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn wall(&self) -> Timestamp {
        Timestamp(0) + SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}
