//! When each member must next be heard from, and what it still owes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use klamm_protocol::Generation;

use super::Step;
use super::ledger::Ledger;
use super::reconcile::Stage;
use super::record::Profile;
use crate::Now;

/// Members that fall silent one after another are removed a few at a time.
const LEAST_SLEEP: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Sessions {
    members: BTreeMap<String, Session>,
    /// For all but classic members, who bring their own.
    timeout: Duration,
    /// No deadline is earlier. It may be too early, which spares heartbeats any timer work.
    wake: Option<Instant>,
}

struct Session {
    heard: Instant,
    own_timeout: Option<Duration>,
    duty: Option<(Duty, Instant)>,
    /// When, and at which epoch of the group, its pattern's matches were checked against its rights.
    vetted: Option<(Instant, Generation)>,
}

/// What a member must do within its rebalance timeout. The last two are for classic members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Duty {
    Revoke,
    Join,
    Sync,
}

fn millis(wire: i32) -> Duration {
    Duration::from_millis(u64::try_from(wire).unwrap_or_default())
}

impl Sessions {
    pub fn next_deadline(&self) -> Option<Instant> {
        self.wake
    }

    fn wake_by(&mut self, deadline: Instant) {
        self.wake = Some(self.wake.map_or(deadline, |wake| wake.min(deadline)));
    }

    pub fn set_timeout(&mut self, timeout: Duration, now: Now) {
        if timeout < std::mem::replace(&mut self.timeout, timeout) {
            self.wake_by(now.instant);
        }
    }

    pub fn hear(&mut self, id: &str, profile: &Profile, now: Now) {
        let own_timeout = profile.classic.as_ref().map(|classic| millis(classic.session_timeout_ms));
        match self.members.get_mut(id) {
            Some(session) => (session.heard, session.own_timeout) = (now.instant, own_timeout),
            None => {
                let session = Session { heard: now.instant, own_timeout, duty: None, vetted: None };
                self.members.insert(id.to_owned(), session);
            }
        }
        self.wake_by(now.instant + own_timeout.unwrap_or(self.timeout));
    }

    pub fn end(&mut self, id: &str) {
        self.members.remove(id);
    }

    /// A duty that the member has already keeps its deadline.
    pub fn expect(&mut self, id: &str, duty: Duty, profile: &Profile, now: Now) {
        let due = now.instant + millis(profile.rebalance_timeout_ms);
        if let Some(session) =
            self.members.get_mut(id).filter(|it| it.duty.is_none_or(|(had, _)| had != duty))
        {
            session.duty = Some((duty, due));
            self.wake_by(due);
        }
    }

    pub fn discharge(&mut self, id: &str) {
        self.members.get_mut(id).into_iter().for_each(|session| session.duty = None);
    }

    pub fn awaits_a_sync(&self) -> bool {
        self.members.values().any(|session| matches!(session.duty, Some((Duty::Sync, _))))
    }

    pub fn vetted(&mut self, id: &str) -> Option<&mut Option<(Instant, Generation)>> {
        self.members.get_mut(id).map(|session| &mut session.vetted)
    }

    /// Members whose removal was not written are looked at again by `retry`.
    pub fn fall_back_to(&mut self, ledger: &Ledger, retry: Instant) {
        self.members.retain(|id, _| ledger.profile(id).is_some());
        for (id, session) in &mut self.members {
            session.vetted = None;
            session
                .duty
                .take_if(|(duty, _)| *duty == Duty::Revoke && ledger.progress(id).stage != Stage::Revoking);
        }
        self.wake_by(retry);
    }

    /// Plans the next look without them.
    fn late(&mut self, now: Instant) -> Vec<(String, &'static str)> {
        if self.wake.take_if(|wake| *wake <= now).is_none() {
            return Vec::new();
        }
        let mut late = Vec::new();
        for (id, session) in &self.members {
            let silent =
                (session.heard + session.own_timeout.unwrap_or(self.timeout), "its session timed out");
            let slow = session.duty.map(|(_, due)| (due, "it did not finish a rebalance in time"));
            let (deadline, reason) = slow.map_or(silent, |slow| slow.min(silent));
            if deadline <= now {
                late.push((id.clone(), reason));
            } else {
                self.wake = self.wake.into_iter().chain([deadline.max(now + LEAST_SLEEP)]).min();
            }
        }
        late
    }
}

impl Step<'_> {
    pub(super) fn remove_the_late(&mut self) {
        for (id, reason) in self.soft.sessions.late(self.now.instant) {
            self.remove(&id, reason);
        }
    }
}
