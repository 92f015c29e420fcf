//! Paces the bytes that replicas copy while they catch up, so that a move leaves room for clients.

use std::time::{Duration, Instant};

/// How much unused time may be saved up. It must outlast a follower's long poll, or the rate is never reached.
const BURST: Duration = Duration::from_secs(1);
/// Something passes within this, however deep the debt.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BytesPerSecond(pub u64);

/// One direction of one broker. Bytes are paid for after they have passed, so a batch of any size gets through.
#[derive(Default)]
pub struct Throttle {
    paid_until: Option<Instant>,
    rate: Option<BytesPerSecond>,
}

impl Throttle {
    /// When more may pass, if that is not now.
    pub fn closed_until(&self, now: Instant) -> Option<Instant> {
        self.paid_until.filter(|until| *until > now)
    }

    /// The bytes that are still owed are paid for at the new rate.
    pub fn set_rate(&mut self, rate: BytesPerSecond, now: Instant) {
        let old = self.rate.replace(rate).filter(|old| *old != rate);
        if let Some((old, until)) = old.zip(self.closed_until(now)) {
            let seconds = (until - now).as_secs_f64() * old.0 as f64 / rate.0.max(1) as f64;
            self.paid_until = Some(now + Duration::from_secs_f64(seconds.min(LONGEST_WAIT.as_secs_f64())));
        }
    }

    pub fn charge(&mut self, bytes: usize, rate: BytesPerSecond, now: Instant) {
        self.set_rate(rate, now);
        let earliest = now.checked_sub(BURST).unwrap_or(now);
        let cost = Duration::from_secs_f64(bytes as f64 / rate.0.max(1) as f64);
        self.paid_until = Some((self.paid_until.unwrap_or(now).max(earliest) + cost).min(now + LONGEST_WAIT));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_that_checks_twice_a_second_runs_at_the_rate() {
        let (start, mut throttle, mut copied) = (Instant::now(), Throttle::default(), 0);
        for poll in 0..200 {
            let now = start + Duration::from_millis(500) * poll;
            while throttle.closed_until(now).is_none() {
                throttle.charge(300, BytesPerSecond(1000), now);
                copied += 300;
            }
        }
        assert!((99_000..=100_000).contains(&copied), "{copied} bytes in 99.5 s");
    }

    #[test]
    fn a_raised_rate_shortens_the_wait() {
        let (now, mut throttle) = (Instant::now(), Throttle::default());
        throttle.charge(40, BytesPerSecond(1), now);
        throttle.set_rate(BytesPerSecond(20), now);
        assert_eq!(throttle.closed_until(now), Some(now + Duration::from_secs(2)));
    }

    #[test]
    fn a_long_rest_saves_up_only_one_second() {
        let (start, mut throttle) = (Instant::now(), Throttle::default());
        throttle.charge(1, BytesPerSecond(1000), start);
        let later = start + Duration::from_secs(3600);
        throttle.charge(3000, BytesPerSecond(1000), later);
        assert_eq!(throttle.closed_until(later), Some(later + Duration::from_secs(2)));
    }
}
