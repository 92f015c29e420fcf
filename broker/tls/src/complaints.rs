//! Keeps a flood of bad connections from becoming a flood of log lines.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const MAX_COMPLAINTS: u32 = 50;
const WINDOW: Duration = Duration::from_secs(10);

/// One listener's.
#[derive(Default)]
pub struct Complaints(Mutex<Option<(Instant, u32)>>);

impl Complaints {
    /// Counts one, and tells whether it may be logged.
    pub fn admit(&self, now: Instant) -> bool {
        let mut window = self.0.lock();
        window.take_if(|(since, _)| now >= *since + WINDOW);
        let (_, count) = window.get_or_insert((now, 0));
        *count = count.saturating_add(1);
        *count <= MAX_COMPLAINTS
    }
}
