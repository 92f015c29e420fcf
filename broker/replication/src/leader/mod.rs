//! One leadership of one partition: who is in sync, and how much of the log is committed.

mod isr;
mod progress;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use klamm_protocol::{BrokerEpoch, ErrorCode, LeaderEpoch, NodeId, Offset, PartitionEpoch};

use isr::Isr;
pub use isr::{IsrAnswer, IsrProposal};
use progress::Progress;

/// A partition as committed metadata has it.
#[derive(Clone, Copy, Debug)]
pub struct Assignment<'a> {
    pub leader: NodeId,
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    pub replicas: &'a [NodeId],
    pub isr: &'a [NodeId],
    /// `min.insync.replicas`.
    pub min_in_sync: usize,
}

pub trait LiveBrokers {
    /// The broker's epoch, unless it is unregistered, fenced or shutting down.
    fn live_epoch(&self, node: NodeId) -> Option<BrokerEpoch>;
}

#[derive(Clone, Copy, Debug)]
pub struct FollowerFetch {
    pub node: NodeId,
    pub broker_epoch: BrokerEpoch,
    pub offset: Offset,
}

#[derive(Debug)]
pub struct Leader {
    node: NodeId,
    epoch: LeaderEpoch,
    /// Anything below this may have been committed by an earlier leader.
    epoch_start: Offset,
    partition_epoch: PartitionEpoch,
    min_in_sync: usize,
    max_lag: Duration,
    isr: Isr,
    followers: Vec<Progress>,
    log_end: Offset,
    high_watermark: Offset,
}

impl Leader {
    pub fn new(
        assignment: Assignment<'_>,
        log_end: Offset,
        high_watermark: Offset,
        max_lag: Duration,
        now: Instant,
    ) -> Leader {
        let mut leader = Leader {
            node: assignment.leader,
            epoch: assignment.leader_epoch,
            epoch_start: log_end,
            partition_epoch: PartitionEpoch::NONE,
            min_in_sync: 1,
            max_lag,
            isr: Isr { committed: Vec::new(), pending: None },
            followers: Vec::new(),
            log_end,
            high_watermark: high_watermark.min(log_end),
        };
        leader.on_metadata(assignment, now);
        leader
    }

    pub fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    pub fn high_watermark(&self) -> Offset {
        self.high_watermark
    }

    /// Until this holds, the high watermark may be below one that an earlier leader has shown.
    pub fn knows_committed_end(&self) -> bool {
        self.high_watermark >= self.epoch_start
    }

    pub fn has_enough_in_sync(&self) -> bool {
        self.isr.committed.len() >= self.min_in_sync
    }

    /// Takes newer metadata of the same leadership.
    pub fn on_metadata(&mut self, assignment: Assignment<'_>, now: Instant) {
        self.min_in_sync = assignment.min_in_sync.min(assignment.replicas.len()).max(1);
        if assignment.partition_epoch <= self.partition_epoch {
            return;
        }
        self.followers.retain(|follower| assignment.replicas.contains(&follower.node));
        for &node in assignment.replicas.iter().filter(|node| **node != self.node) {
            let in_sync = assignment.isr.contains(&node);
            match self.followers.iter_mut().find(|follower| follower.node == node) {
                None => self.followers.push(Progress::new(node, in_sync, now)),
                Some(follower) if in_sync && !self.isr.committed.contains(&node) => follower.on_join(now),
                Some(_) => {}
            }
        }
        // A pending proposal names the old partition epoch, so it has been committed or never will be.
        self.partition_epoch = assignment.partition_epoch;
        self.isr = Isr { committed: assignment.isr.to_vec(), pending: None };
    }

    pub fn on_append(&mut self, log_end: Offset, now: Instant) {
        for follower in &mut self.followers {
            follower.on_append(self.log_end, now);
        }
        self.log_end = log_end;
    }

    /// Refuses a fetch from a broker that is no replica, or from a process that has been replaced.
    pub fn admit(&self, fetch: FollowerFetch) -> Result<(), ErrorCode> {
        let follower = self.followers.iter().find(|follower| follower.node == fetch.node);
        match follower.ok_or(ErrorCode::UNKNOWN_LEADER_EPOCH)?.last_fetch {
            Some(last) if fetch.broker_epoch < last.broker_epoch => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
            _ => Ok(()),
        }
    }

    /// Counts an admitted fetch as an acknowledgement. It must lie within the log and not have diverged.
    pub fn on_fetch(&mut self, fetch: FollowerFetch, now: Instant) {
        if let Some(follower) = self.followers.iter_mut().find(|follower| follower.node == fetch.node) {
            follower.on_fetch(fetch.broker_epoch, fetch.offset, self.log_end, now);
        }
    }

    /// Raises the high watermark as far as is safe, and tells whether it moved. The leader's own log
    /// counts up to `own_end`, which lags while an fsync that the topic asks for is still to come.
    pub fn advance(&mut self, own_end: Offset, brokers: &impl LiveBrokers, now: Instant) -> bool {
        // Frozen below the minimum, so that a replica which left then still holds all that is committed.
        if !self.has_enough_in_sync() {
            return false;
        }
        let awaited = self.followers.iter().filter(|follower| self.is_awaited(follower, brokers, now));
        let floor =
            awaited.map(|follower| follower.log_end().unwrap_or(Offset::NONE)).fold(own_end, Ord::min);
        let moved = floor > self.high_watermark;
        self.high_watermark = self.high_watermark.max(floor);
        moved
    }

    /// Starts a change of the in-sync set if one is due. The caller must send it until it is answered.
    pub fn propose(&mut self, brokers: &impl LiveBrokers, now: Instant) -> Option<IsrProposal> {
        let belongs = |follower: &&Progress| {
            if self.isr.committed.contains(&follower.node) {
                follower.keeps_up(self.log_end, self.max_lag, now)
            } else {
                follower.log_end().is_some_and(|end| end >= self.high_watermark.max(self.epoch_start))
                    && self.is_live_and_keeps_up(follower, brokers, now)
            }
        };
        let is_placed_rightly = |follower| belongs(&follower) == self.isr.committed.contains(&follower.node);
        if self.isr.pending.is_some() || self.followers.iter().all(is_placed_rightly) {
            return None;
        }
        let epoch_of = |follower: &Progress| {
            follower.last_fetch.map(|fetch| fetch.broker_epoch).or_else(|| brokers.live_epoch(follower.node))
        };
        let followers =
            self.followers.iter().filter(belongs).map(|follower| (follower.node, epoch_of(follower)));
        let members = std::iter::once((self.node, brokers.live_epoch(self.node)))
            .chain(followers)
            .map(|(node, epoch)| (node, epoch.unwrap_or(BrokerEpoch::NONE)))
            .collect();
        self.isr.pending =
            Some(IsrProposal { leader_epoch: self.epoch, partition_epoch: self.partition_epoch, members });
        self.isr.pending.clone()
    }

    /// The proposal that awaits an answer or the metadata that settles it.
    pub fn pending(&self) -> Option<&IsrProposal> {
        self.isr.pending.as_ref()
    }

    /// Takes back a proposal that the controller has refused for good.
    pub fn withdraw(&mut self, proposal: &IsrProposal) {
        self.isr.pending.take_if(|pending| pending == proposal);
    }

    /// Whether the high watermark waits for this follower, which must then not be throttled.
    pub fn awaits(&self, node: NodeId, brokers: &impl LiveBrokers, now: Instant) -> bool {
        self.followers.iter().any(|follower| follower.node == node && self.is_awaited(follower, brokers, now))
    }

    pub fn followers(&self) -> impl Iterator<Item = NodeId> {
        self.followers.iter().map(|follower| follower.node)
    }

    /// Where a follower's log ends, if it has fetched under this leadership.
    pub fn log_end_of(&self, node: NodeId) -> Option<Offset> {
        self.followers.iter().find(|follower| follower.node == node)?.log_end()
    }

    /// Whether the node is in sync, or the controller may be about to say so.
    pub fn may_be_in_sync(&self, node: NodeId) -> bool {
        self.isr.may_hold(node)
    }

    /// The in-sync followers that hold `offset`, in assignment order.
    pub fn followers_holding(&self, offset: Offset) -> impl Iterator<Item = NodeId> {
        let holding =
            self.followers.iter().filter(move |follower| follower.log_end().is_some_and(|end| end >= offset));
        holding.map(|follower| follower.node).filter(|node| self.isr.committed.contains(node))
    }

    /// One that is about to join is awaited too, or under load it would never reach the watermark.
    fn is_awaited(&self, follower: &Progress, brokers: &impl LiveBrokers, now: Instant) -> bool {
        self.isr.may_hold(follower.node) || self.is_live_and_keeps_up(follower, brokers, now)
    }

    fn is_live_and_keeps_up(&self, follower: &Progress, brokers: &impl LiveBrokers, now: Instant) -> bool {
        follower.keeps_up(self.log_end, self.max_lag, now)
            && follower
                .last_fetch
                .is_some_and(|fetch| brokers.live_epoch(follower.node) == Some(fetch.broker_epoch))
    }
}
