//! Subscriptions by regular expression. Matching takes linear time, and a long list of topics is gone
//! through in slices, so that no pattern holds up the other groups of its shard for long.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_protocol::ErrorCode;

use super::heartbeat::Visible;
use super::record::{Entry, Matches, Profile};
use super::{Refusal, Step};
use crate::re2::Dialect;

const MAX_PATTERNS_PER_GROUP: usize = 100;
/// The names that one pattern matches must fit in a record.
const MAX_MATCHED_BYTES: usize = 768 << 10;

const SLICE_BYTES: usize = 8 << 10;
const PAUSE_BETWEEN_SLICES: Duration = Duration::from_millis(5);
/// A scan rests this long for each slice that it took, so big clusters are scanned less often.
const REST_PER_SLICE: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(10);
/// How soon a change of a member's rights is noticed.
const VETTING_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Scans {
    /// One at a time.
    running: Option<Scan>,
    finished: BTreeMap<String, Finished>,
}

struct Scan {
    pattern: String,
    version: u64,
    after: String,
    found: Vec<String>,
    found_bytes: usize,
    slices: u32,
    resume_at: Instant,
}

struct Finished {
    version: u64,
    rests_until: Instant,
    overflowed: bool,
}

impl Scans {
    pub fn next_deadline(&self) -> Option<Instant> {
        self.running.as_ref().map(|scan| scan.resume_at)
    }
}

fn invalid(reason: impl Into<String>) -> Refusal {
    Refusal::new(ErrorCode::INVALID_REGULAR_EXPRESSION, reason)
}

/// Whether a group that has `others` may have this pattern too.
pub(super) fn admit(pattern: &str, others: usize) -> Result<(), Refusal> {
    if others >= MAX_PATTERNS_PER_GROUP {
        return Err(invalid(format!("A group has at most {MAX_PATTERNS_PER_GROUP} regular expressions.")));
    }
    Dialect::TOPIC_NAMES.compile(pattern).map(drop).map_err(invalid)
}

impl Step<'_> {
    /// Starts a scan if the topics have changed since the last. In a small cluster it ends here too.
    pub(super) fn refresh_pattern(&mut self, pattern: &str) -> Result<(), Refusal> {
        let (scans, version, now) = (&mut self.soft.scans, self.topics.version(), self.now.instant);
        let is_due = |last: &Finished| last.version != version && last.rests_until <= now;
        if scans.running.is_none() && scans.finished.get(pattern).is_none_or(is_due) {
            let (pattern, after, found) = (pattern.to_owned(), String::new(), Vec::new());
            scans.running =
                Some(Scan { pattern, version, after, found, found_bytes: 0, slices: 0, resume_at: now });
            self.continue_scan();
        }
        if self.soft.scans.finished.get(pattern).is_some_and(|last| last.overflowed) {
            return Err(invalid(format!(
                "The names that a regular expression matches take at most {MAX_MATCHED_BYTES} bytes."
            )));
        }
        Ok(())
    }

    pub(super) fn continue_scan(&mut self) {
        let now = self.now.instant;
        let Some(mut scan) = self.soft.scans.running.take_if(|scan| scan.resume_at <= now) else { return };
        let regex = Dialect::TOPIC_NAMES.compile(&scan.pattern).ok();
        let (mut names, mut read) = (self.topics.names_after(&scan.after), 0);
        scan.slices += 1;
        while scan.found_bytes <= MAX_MATCHED_BYTES
            && let Some(name) = names.next()
        {
            if regex.as_ref().is_some_and(|regex| regex.is_match(name.as_bytes())) {
                scan.found.push(name.to_owned());
                scan.found_bytes += name.len() + 2;
            }
            read += name.len();
            if read >= SLICE_BYTES {
                (scan.after, scan.resume_at) = (name.to_owned(), now + PAUSE_BETWEEN_SLICES);
                self.soft.scans.running = Some(scan);
                return;
            }
        }
        let Scan { pattern, version, found, .. } = scan;
        let overflowed = scan.found_bytes > MAX_MATCHED_BYTES;
        if !overflowed && (!self.draft.is_resolved(&pattern) || self.draft.matches_of(&pattern) != found) {
            let matches = Matches { topics: found, version: version.cast_signed(), timestamp: self.now.wall };
            self.draft.raise_epoch();
            self.draft.set(Entry::Matches(pattern.clone(), Some(Arc::new(matches))));
        }
        let rests_until = now + (REST_PER_SLICE * scan.slices).min(LONGEST_REST);
        self.soft.scans.finished.insert(pattern, Finished { version, rests_until, overflowed });
    }

    pub(super) fn drop_unused_patterns(&mut self) {
        self.soft.scans.running.take_if(|scan| !self.draft.uses_pattern(&scan.pattern));
        self.soft.scans.finished.retain(|pattern, _| self.draft.uses_pattern(pattern));
        for pattern in self.draft.unused_matches() {
            self.draft.set(Entry::Matches(pattern, None));
        }
    }

    /// Narrows a member's matches to those that it may describe, and returns whether they changed.
    /// New matches raise the epoch, so they are vetted before the member can be given any of them.
    pub(super) fn vet(&mut self, id: &str, profile: &Profile, may_describe: Option<&Visible>) -> bool {
        let (now, epoch) = (self.now.instant, self.draft.epoch().epoch);
        let Some(vetted) = self.soft.sessions.vetted(id) else { return false };
        if vetted.is_some_and(|(at, then)| then == epoch && now < at + VETTING_INTERVAL) {
            return false;
        }
        *vetted = Some((now, epoch));
        let matches = self.draft.matches_of(profile.pattern().unwrap_or_default());
        let visible =
            may_describe.map(|may| Vec::from_iter(matches.iter().filter(|name| may(name)).cloned()));
        let visible = visible.filter(|visible| visible.len() < matches.len());
        visible != profile.visible && self.set_profile(id, Profile { visible, ..profile.clone() })
    }
}
