//! What a leader knows of one follower.

use std::time::{Duration, Instant};

use klamm_protocol::{BrokerEpoch, NodeId, Offset};

#[derive(Debug)]
pub(super) struct Progress {
    pub node: NodeId,
    /// Unknown until the follower has fetched under this leadership.
    pub last_fetch: Option<LastFetch>,
    caught_up_at: Option<Instant>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LastFetch {
    pub broker_epoch: BrokerEpoch,
    /// A follower fetches from the end of its log, so this is its acknowledgement.
    pub log_end: Offset,
    at: Instant,
    leader_end: Offset,
}

impl Progress {
    /// A member of the in-sync set starts with a full allowance of lag.
    pub fn new(node: NodeId, in_sync: bool, now: Instant) -> Progress {
        Progress { node, last_fetch: None, caught_up_at: in_sync.then_some(now) }
    }

    pub fn log_end(&self) -> Option<Offset> {
        self.last_fetch.map(|fetch| fetch.log_end)
    }

    pub fn on_fetch(&mut self, broker_epoch: BrokerEpoch, log_end: Offset, leader_end: Offset, now: Instant) {
        if log_end >= leader_end {
            self.caught_up_at = Some(now);
        } else if let Some(previous) = self.last_fetch.filter(|previous| log_end >= previous.leader_end) {
            // Under steady writes a healthy follower is always one fetch behind.
            self.caught_up_at = self.caught_up_at.max(Some(previous.at));
        }
        self.last_fetch = Some(LastFetch { broker_epoch, log_end, at: now, leader_end });
    }

    /// Fetch sessions do not visit idle partitions, so lag is counted from the write that ends the idling.
    pub fn on_append(&mut self, previous_end: Offset, now: Instant) {
        if self.log_end() == Some(previous_end) {
            self.caught_up_at = Some(now);
        }
    }

    /// A follower that has just joined gets a full allowance of lag, or it could be dropped at once.
    pub fn on_join(&mut self, now: Instant) {
        self.caught_up_at = Some(now);
    }

    pub fn keeps_up(&self, leader_end: Offset, max_lag: Duration, now: Instant) -> bool {
        self.log_end() == Some(leader_end)
            || self.caught_up_at.is_some_and(|at| now.saturating_duration_since(at) <= max_lag)
    }
}
