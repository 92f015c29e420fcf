//! The records of one decision about a consumer group, before the log has them.

use std::ops::Deref;

use klamm_protocol::{Generation, Timestamp};

use super::ledger::{FIRST_EPOCH, Ledger};
use super::record::{Entry, Epoch, TargetEpoch};

/// Lets each part of a decision see what the earlier parts wrote, and leaves the ledger as it found it:
/// only records that the log took may change it for good.
pub(super) struct Draft<'a> {
    ledger: &'a mut Ledger,
    /// The epoch before this decision.
    epoch: Epoch,
    entries: Vec<Entry>,
    undo: Vec<Entry>,
}

impl<'a> Draft<'a> {
    pub fn on(ledger: &'a mut Ledger) -> Draft<'a> {
        Draft { epoch: ledger.epoch(), ledger, entries: Vec::new(), undo: Vec::new() }
    }

    /// The epoch is written first, so if the log takes only a part, the group still makes a new target.
    pub fn set(&mut self, entry: Entry) {
        self.undo.push(self.ledger.apply(entry.clone()));
        match (&entry, self.entries.first_mut()) {
            (Entry::Epoch(_), Some(first @ Entry::Epoch(_))) => *first = entry,
            (Entry::Epoch(_), _) => self.entries.insert(0, entry),
            _ => self.entries.push(entry),
        }
    }

    /// By one, however often a decision asks.
    pub fn raise_epoch(&mut self) {
        if !self.has_raised_epoch() {
            let epoch = self.ledger.epoch();
            self.set(Entry::Epoch(Some(Epoch { epoch: epoch.epoch.next(), ..epoch })));
        }
    }

    pub fn has_raised_epoch(&self) -> bool {
        self.ledger.epoch().epoch != self.epoch.epoch
    }

    /// Makes `epoch` the one that this decision started from.
    pub fn start_at(&mut self, epoch: Generation) {
        self.epoch = Epoch { epoch: epoch.max(FIRST_EPOCH), topics_hash: 0 };
        self.set(Entry::Epoch(Some(self.epoch)));
        self.set(Entry::TargetEpoch(Some(TargetEpoch { epoch: self.epoch.epoch, timestamp: Timestamp(0) })));
    }

    pub fn finish(mut self) -> Vec<Entry> {
        std::mem::take(&mut self.entries)
    }
}

impl Deref for Draft<'_> {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        self.ledger
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        while let Some(entry) = self.undo.pop() {
            self.ledger.apply(entry);
        }
    }
}
