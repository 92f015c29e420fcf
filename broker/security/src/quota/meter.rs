use std::time::{Duration, Instant};

/// The bytes that clients have moved and time has not yet paid for.
#[derive(Clone, Copy, Debug)]
pub struct Meter {
    owed: f64,
    bytes_per_second: f64,
    as_of: Instant,
}

impl Meter {
    pub fn new(now: Instant) -> Meter {
        Meter { owed: 0.0, bytes_per_second: 1.0, as_of: now }
    }

    /// Adds `bytes`, and tells how long the client must pause. It may run `burst` ahead of its rate for free.
    pub fn charge(&mut self, bytes: usize, bytes_per_second: u64, burst: Duration, now: Instant) -> Duration {
        *self = Meter {
            owed: self.owed_at(now) + bytes as f64,
            bytes_per_second: bytes_per_second.max(1) as f64,
            as_of: self.as_of.max(now),
        };
        let ahead = Duration::try_from_secs_f64(self.owed / self.bytes_per_second).unwrap_or(Duration::MAX);
        ahead.saturating_sub(burst)
    }

    /// Whether a new meter would do as well.
    pub fn is_paid(&self, now: Instant) -> bool {
        self.owed_at(now) == 0.0
    }

    fn owed_at(&self, now: Instant) -> f64 {
        (self.owed - now.saturating_duration_since(self.as_of).as_secs_f64() * self.bytes_per_second).max(0.0)
    }
}
