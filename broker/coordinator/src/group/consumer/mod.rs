//! The consumer group protocol: the coordinator makes a target assignment, and each member moves
//! towards it in its own heartbeats.

mod assignor;
mod classic_members;
mod draft;
mod embedded;
mod heartbeat;
mod ledger;
mod membership;
mod migration;
mod patterns;
mod reconcile;
mod record;
mod sessions;
mod target;
mod view;

use std::time::{Duration, Instant};

use klamm_protocol::ErrorCode;

use super::{GroupConfig, Record, Turn};
use crate::{Now, Topics};
pub use assignor::Assignor;
pub(super) use classic_members::ClassicJoin;
use draft::Draft;
pub use embedded::classic_assignment;
pub use heartbeat::{Beat, Timing, Visible};
use ledger::Ledger;
use patterns::Scans;
pub use record::Entry;
use sessions::Sessions;
pub(super) use view::STATES;

pub(super) const PROTOCOL_TYPE: &str = "consumer";
/// For work of the group's own whose records the log refused.
const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Consumer {
    /// Durable.
    pub ledger: Ledger,
    soft: Soft,
}

/// What a new coordinator starts afresh.
#[derive(Default)]
struct Soft {
    sessions: Sessions,
    scans: Scans,
    /// The version of the topics for which the stored hash is known to be right.
    topics_seen: Option<u64>,
    downgrade_at: Option<Instant>,
}

/// An error with the words that clients show for it.
#[derive(Debug)]
pub(super) struct Refusal(pub ErrorCode, pub String);

impl Refusal {
    pub fn new(code: ErrorCode, reason: impl Into<String>) -> Refusal {
        Refusal(code, reason.into())
    }
}

impl From<Refusal> for ErrorCode {
    fn from(refusal: Refusal) -> ErrorCode {
        refusal.0
    }
}

/// One decision about a consumer group, in the making.
struct Step<'a> {
    group: &'a str,
    draft: Draft<'a>,
    soft: &'a mut Soft,
    topics: &'a dyn Topics,
    config: &'a GroupConfig,
    now: Now,
    /// Whether the records are safe only if the log takes all of them.
    atomic: bool,
}

impl Consumer {
    /// Writes what `work` drafted, or nothing if it fails.
    fn step<T>(
        &mut self,
        topics: &dyn Topics,
        turn: &mut Turn<'_>,
        work: impl FnOnce(&mut Step<'_>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let (members, bytes, now, config) = (self.ledger.len(), self.ledger.bytes(), turn.now, turn.config);
        let draft = Draft::on(&mut self.ledger);
        let mut step =
            Step { group: turn.group, draft, soft: &mut self.soft, topics, config, now, atomic: false };
        let mut outcome = work(&mut step);

        // Those who are in get more room than those who want in, so that a full shard still rebalances.
        let limit = config.max_member_bytes.saturating_mul(if step.draft.len() > members { 1 } else { 2 });
        let growth = step.draft.bytes().saturating_sub(bytes);
        if outcome.is_ok() && growth > 0 && turn.member_bytes + growth > limit {
            let reason = "The coordinator has no memory left for members and their assignments.";
            outcome = Err(Refusal::new(ErrorCode::COORDINATOR_NOT_AVAILABLE, reason));
        }
        step.soft.plan_downgrade(&step.draft, config, now);
        let Step { draft, atomic, .. } = { step };
        let entries = draft.finish();
        if outcome.is_ok() {
            turn.effects.divisible = !atomic;
            entries
                .into_iter()
                .for_each(|entry| turn.write(Record::Consumer { group: turn.group.clone(), entry }));
        } else if !entries.is_empty() {
            self.on_refused(now);
        }
        outcome
    }

    pub fn apply(&mut self, entry: Entry) {
        if let Entry::Profile(id, None) = &entry {
            self.soft.sessions.end(id);
        }
        self.ledger.apply(entry);
    }

    pub fn activate(&mut self, turn: &Turn<'_>) {
        self.soft.sessions.set_timeout(turn.config.consumer.session_timeout, turn.now);
        for (id, profile) in self.ledger.members() {
            self.soft.sessions.hear(id, profile, turn.now);
        }
        self.soft.plan_downgrade(&self.ledger, turn.config, turn.now);
    }

    /// Forgets whatever assumed records that were not written.
    pub fn on_refused(&mut self, now: Now) {
        self.soft.sessions.fall_back_to(&self.ledger, now.instant + RETRY);
        (self.soft.scans, self.soft.topics_seen) = Default::default();
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        [self.soft.sessions.next_deadline(), self.soft.scans.next_deadline(), self.soft.downgrade_at]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn on_deadline(&mut self, topics: &dyn Topics, turn: &mut Turn<'_>) {
        // Without room for a pattern's matches, the next heartbeat tries again and is told.
        _ = self.step(topics, turn, |step| {
            step.remove_the_late();
            step.continue_scan();
            if step.draft.has_raised_epoch() {
                step.notice_topics();
            }
            Ok(())
        });
    }
}
