//! The follower's half of a fetch session: what it wants from one leader, and what that leader
//! has yet to be told.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use klamm_protocol::PartitionId;

use crate::{FetchPosition, SessionEpoch, SessionId};

/// Most failures only mean that the leader learns of a change a moment after the follower.
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The content of one fetch request.
#[derive(Debug, PartialEq, Eq)]
pub struct Delta {
    pub session: SessionId,
    pub epoch: SessionEpoch,
    pub fetch: Vec<(PartitionId, FetchPosition)>,
    pub forget: Vec<PartitionId>,
}

struct Wanted {
    position: FetchPosition,
    /// Set while the partition sits out after a failure.
    resume_at: Option<Instant>,
    next_pause: Duration,
}

#[derive(Default)]
pub struct Subscription {
    session: Option<(SessionId, SessionEpoch)>,
    wanted: BTreeMap<PartitionId, Wanted>,
    /// Partitions of which the leader's view is out of date.
    changed: BTreeSet<PartitionId>,
    paused: BTreeSet<(Instant, PartitionId)>,
}

impl Subscription {
    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    /// Whether a request made now would have any partition to wait on.
    pub fn has_work(&self, now: Instant) -> bool {
        self.wanted.len() > self.paused.len() || self.next_resumption().is_some_and(|at| at <= now)
    }

    /// The position that the leader was last given, while no call has changed it since.
    pub fn position(&self, id: PartitionId) -> Option<FetchPosition> {
        self.wanted.get(&id).filter(|wanted| wanted.resume_at.is_none()).map(|wanted| wanted.position)
    }

    /// Fetches the partition from `position`, ending any pause.
    pub fn set(&mut self, id: PartitionId, position: FetchPosition) {
        let previous = self.wanted.insert(id, Wanted { position, resume_at: None, next_pause: FIRST_PAUSE });
        match previous {
            Some(Wanted { resume_at: None, position: known, .. }) if known == position => return,
            Some(Wanted { resume_at: Some(at), .. }) => _ = self.paused.remove(&(at, id)),
            _ => {}
        }
        self.changed.insert(id);
    }

    /// Names the partition in the next request, though its position is the same.
    pub fn repeat(&mut self, id: PartitionId) {
        self.changed.insert(id);
    }

    pub fn remove(&mut self, id: PartitionId) {
        let Some(wanted) = self.wanted.remove(&id) else { return };
        if let Some(at) = wanted.resume_at {
            self.paused.remove(&(at, id));
        }
        self.changed.insert(id);
    }

    /// Leaves a failing partition out for a while, so that it does not cut every long poll short.
    pub fn pause(&mut self, id: PartitionId, now: Instant) {
        let Some(wanted) = self.wanted.get_mut(&id) else { return };
        let resume_at = now + wanted.next_pause;
        wanted.next_pause = (wanted.next_pause * 2).min(LONGEST_PAUSE);
        self.pause_until(id, resume_at);
    }

    pub fn pause_until(&mut self, id: PartitionId, resume_at: Instant) {
        let Some(wanted) = self.wanted.get_mut(&id).filter(|wanted| wanted.resume_at.is_none()) else {
            return;
        };
        wanted.resume_at = Some(resume_at);
        self.paused.insert((resume_at, id));
        self.changed.insert(id);
    }

    pub fn next_resumption(&self) -> Option<Instant> {
        self.paused.first().map(|(at, _)| *at)
    }

    pub fn next_request(&mut self, now: Instant) -> Delta {
        while let Some(&(at, id)) = self.paused.first().filter(|(at, _)| *at <= now) {
            self.paused.remove(&(at, id));
            self.changed.insert(id);
            if let Some(wanted) = self.wanted.get_mut(&id) {
                wanted.resume_at = None;
            }
        }
        let changed = std::mem::take(&mut self.changed);
        let active = |id: &PartitionId| self.position(*id).map(|position| (*id, position));
        match self.session {
            None => Delta {
                session: SessionId::NONE,
                epoch: SessionEpoch::OPEN,
                fetch: self.wanted.keys().filter_map(active).collect(),
                forget: Vec::new(),
            },
            Some((session, epoch)) => Delta {
                session,
                epoch,
                fetch: changed.iter().filter_map(active).collect(),
                forget: changed.iter().copied().filter(|id| self.position(*id).is_none()).collect(),
            },
        }
    }

    /// The leader has answered the last request, within the session that it names.
    pub fn on_reply(&mut self, session: SessionId) {
        let epoch = self.session.map_or(SessionEpoch::OPEN, |(_, epoch)| epoch);
        self.session = (session != SessionId::NONE).then_some((session, epoch.next()));
    }

    /// The session is lost, so the next request names every partition.
    pub fn restart(&mut self) {
        self.session = None;
    }
}
