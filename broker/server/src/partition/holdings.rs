//! What replicas tell each other of their logs' beginnings: how much is deleted, and how much compacted.
//!
//! A tombstone may go only once every assigned replica has compacted past it. No log then holds the
//! records that it deletes, so none can reach a replica that is added later. That makes the offset safe
//! to act on however old it is, and whichever leader worked it out.

use std::collections::BTreeMap;

use klamm_protocol::{NodeId, Offset, Timestamp};
use klamm_replication::{Leader, LiveBrokers};

use super::{News, Role, State};

/// What a follower's fetch says of its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holdings {
    pub log_start: Offset,
    pub compacted_below: Offset,
}

impl Holdings {
    pub const UNKNOWN: Holdings = Holdings { log_start: Offset::NONE, compacted_below: Offset(0) };

    pub fn starts_before(self, start: Offset) -> bool {
        self.log_start.known().is_some_and(|own| own < start)
    }
}

/// What a leader's reply says of compaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Advice {
    /// Every replica has compacted its log below this.
    pub compacted_everywhere: Offset,
    /// The leader holds tombstones back until every replica has compacted below this.
    pub wanted_below: Offset,
}

#[derive(Default)]
pub(super) struct Peers {
    /// As reported under the present leadership.
    pub holdings: BTreeMap<NodeId, Holdings>,
    pub advice: Advice,
}

impl Peers {
    fn of(&self, node: NodeId) -> Holdings {
        self.holdings.get(&node).copied().unwrap_or(Holdings::UNKNOWN)
    }

    /// The lowest log start among the followers that are alive, or may still be elected.
    pub fn lowest_start(&self, leader: &Leader, brokers: &impl LiveBrokers) -> Option<Offset> {
        let counts = |node: &NodeId| brokers.live_epoch(*node).is_some() || leader.may_be_in_sync(*node);
        leader.followers().filter(counts).map(|node| self.of(node).log_start).min()
    }

    /// Offsets past a truncation will be given to other records.
    pub fn forget_past(&mut self, end: Offset) {
        self.advice.compacted_everywhere = self.advice.compacted_everywhere.min(end);
    }
}

impl State {
    pub(super) fn holdings(&self) -> Holdings {
        let compacted_below =
            if self.terms.settings.compacted { self.log.compacted_below() } else { Offset(0) };
        Holdings { log_start: self.log.start_offset(), compacted_below }
    }

    /// Works out the advice anew, if this broker leads.
    pub(super) fn review_advice(&mut self, now: Timestamp) {
        let Role::Leader(leader) = &self.role else { return };
        let reported = leader.followers().map(|node| self.peers.of(node).compacted_below);
        let everywhere = reported.fold(self.holdings().compacted_below, Ord::min);
        let advice = Advice {
            compacted_everywhere: everywhere.max(self.peers.advice.compacted_everywhere),
            wanted_below: self.log.overdue_tombstones_end(now).unwrap_or_default(),
        };
        if std::mem::replace(&mut self.peers.advice, advice) != advice {
            self.watchers.tell(News::Committed);
        }
    }
}
