//! Keeps a flood of bad connections or requests from becoming a flood of log lines.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Admits a number of log lines in each window of time.
pub struct Complaints {
    most: u32,
    window: Duration,
    /// When the present window began, and how many it has seen.
    counted: Mutex<Option<(Instant, u32)>>,
}

/// One listener's share.
impl Default for Complaints {
    fn default() -> Complaints {
        Complaints::at_most(50, Duration::from_secs(10))
    }
}

impl Complaints {
    pub fn at_most(most: u32, window: Duration) -> Complaints {
        Complaints { most, window, counted: Mutex::new(None) }
    }

    /// Counts one, and tells whether it may be logged.
    pub fn admit(&self, now: Instant) -> bool {
        let mut counted = self.counted.lock();
        counted.take_if(|(since, _)| now >= *since + self.window);
        let (_, count) = counted.get_or_insert((now, 0));
        *count = count.saturating_add(1);
        *count <= self.most
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_window_begins_with_its_first_complaint() {
        let (complaints, start) = (Complaints::at_most(2, Duration::from_secs(10)), Instant::now());
        let admitted = [5, 6, 7, 14, 15].map(|second| complaints.admit(start + Duration::from_secs(second)));
        assert_eq!(admitted, [true, true, false, false, true]);
    }
}
