//! Bounds the connections that have yet to prove who they are.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// When it is full the oldest leaves, so silent connections cannot keep a prompt one out.
pub struct Lobby {
    capacity: usize,
    patience: Duration,
    seats: Arc<Mutex<Seats>>,
}

#[derive(Default)]
struct Seats {
    next: u64,
    taken: BTreeMap<u64, oneshot::Sender<()>>,
}

/// Frees its place when dropped.
pub struct Seat {
    number: u64,
    patience: Duration,
    lost: oneshot::Receiver<()>,
    seats: Arc<Mutex<Seats>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Dismissal {
    #[error("it did not log in within connections.max.login.ms")]
    Late,
    #[error("too many connections are logging in, and it had taken the longest")]
    Crowded,
}

impl Lobby {
    pub fn new(capacity: usize, patience: Duration) -> Lobby {
        Lobby { capacity, patience, seats: Arc::default() }
    }

    pub fn enter(&self) -> Seat {
        let (keep, lost) = oneshot::channel();
        let mut seats = self.seats.lock();
        let number = seats.next;
        seats.next += 1;
        seats.taken.insert(number, keep);
        if seats.taken.len() > self.capacity {
            seats.taken.pop_first();
        }
        Seat { number, patience: self.patience, lost, seats: Arc::clone(&self.seats) }
    }
}

impl Seat {
    /// Runs `login` for as long as the seat is held.
    pub async fn hold<T>(mut self, login: impl Future<Output = T>) -> Result<T, Dismissal> {
        let timed = tokio::time::timeout(self.patience, login);
        tokio::select! {
            biased;
            _ = &mut self.lost => Err(Dismissal::Crowded),
            outcome = timed => outcome.map_err(|_| Dismissal::Late),
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.lock().taken.remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    #[tokio::test]
    async fn the_oldest_makes_room_and_one_that_left_takes_none() {
        let lobby = Lobby::new(2, Duration::from_millis(1));
        let [first, second, third] = std::array::from_fn(|_| lobby.enter());
        assert_eq!(first.hold(ready(())).await, Err(Dismissal::Crowded));
        assert_eq!(third.hold(ready(())).await, Ok(()));
        let _fourth = lobby.enter();
        assert_eq!(second.hold(pending::<()>()).await, Err(Dismissal::Late));
    }
}
