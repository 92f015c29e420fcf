use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// Nodes that start together need no word about it.
const QUIET_START: Duration = Duration::from_secs(1);
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);

/// Paces a wait for other nodes, and what is logged about it.
pub struct Retry {
    pause: Duration,
    quiet_until: Instant,
    logged: String,
    remind_at: Instant,
}

impl Retry {
    pub fn new(now: Instant) -> Retry {
        Retry { pause: FIRST_PAUSE, quiet_until: now + QUIET_START, logged: String::new(), remind_at: now }
    }

    pub fn pause(&mut self) -> Duration {
        let next = LONGEST_PAUSE.min(self.pause * 2);
        std::mem::replace(&mut self.pause, next)
    }

    /// The reason for waiting, if it is worth logging now.
    pub fn news(&mut self, reason: String, now: Instant) -> Option<&str> {
        if now < self.quiet_until || (reason == self.logged && now < self.remind_at) {
            return None;
        }
        (self.logged, self.remind_at) = (reason, now + REMINDER_INTERVAL);
        Some(&self.logged)
    }
}
