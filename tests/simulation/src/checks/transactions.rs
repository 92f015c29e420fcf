//! What has become of each transaction. Every witness must tell the same: its producer, each
//! `read_committed` consumer, and the markers in each log.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::messages::fetch::PartitionResponse;
use klamm_protocol::record::Outcome;
use klamm_protocol::{Offset, ProducerEpoch, ProducerId};

use super::ledger::{Ledger, RecordId, Source};
use super::logs::Entry;
use crate::shape::STATE;

/// The serial numbers that each transaction has for its records.
pub const SERIALS_PER_TRANSACTION: u32 = 16;

#[derive(Default)]
pub struct Fate {
    /// Whether its producer has asked for a commit.
    pub may_commit: bool,
    /// With its first witness.
    pub outcome: Option<(Outcome, String)>,
}

impl Ledger {
    /// Gives the new transaction's number.
    pub fn begin_transaction(&mut self) -> u32 {
        self.transactions.push(Fate::default());
        self.transactions.len() as u32 - 1
    }

    /// Tells whether the epoch is new. Only a coordinator that has lost records may grant one twice.
    pub fn grant(&mut self, producer: ProducerId, epoch: ProducerEpoch) -> bool {
        let is_new = self.grants.insert((producer, epoch));
        if !is_new {
            self.accounts[STATE].report_loss(format!("producer {producer} got epoch {epoch} twice"));
        }
        is_new
    }

    /// Whether neither this topic nor the coordinator may have lost anything.
    pub fn covers_transactions_of(&self, account: usize) -> bool {
        !self.accounts[account].is_beyond_promise && !self.accounts[STATE].is_beyond_promise
    }

    pub fn witness(&mut self, account: usize, transaction: u32, outcome: Outcome, witness: &str) {
        if !self.covers_transactions_of(account) {
            return;
        }
        let (fate, account) = (&mut self.transactions[transaction as usize], &mut self.accounts[account]);
        let first =
            fate.outcome.get_or_insert_with(|| (outcome, format!("{witness} of {}", account.topic.name)));
        if outcome == Outcome::Commit && !fate.may_commit {
            account.report(format!("nobody has committed transaction {transaction}, yet {witness} shows it"));
        } else if first.0 != outcome {
            account.report(format!(
                "transaction {transaction} is torn: {outcome:?} by {witness}, but {first:?}"
            ));
        }
    }

    /// Filters a fetch as a `read_committed` consumer does.
    pub fn read_committed(
        &mut self,
        account: usize,
        fetched: &PartitionResponse,
        from: Offset,
        entries: &[Entry],
    ) {
        let mut ahead = fetched.aborted_transactions.clone().unwrap_or_default();
        let mut aborted = BTreeSet::new();
        for &Entry { offset, id, producer } in entries {
            aborted.extend(ahead.extract_if(.., |it| it.first_offset <= offset).map(|it| it.producer_id));
            if offset >= fetched.last_stable_offset {
                self.accounts[account].report(format!("a consumer got {offset}, which is not stable"));
            }
            match id.source {
                Source::AbortMarker => _ = aborted.remove(&producer),
                Source::Transactional if offset >= from => {
                    let outcome = if aborted.contains(&producer) { Outcome::Abort } else { Outcome::Commit };
                    self.witness(account, transaction_of(id), outcome, "a consumer");
                }
                _ => {}
            }
        }
        self.accounts[account].stable_end = fetched.last_stable_offset;
    }

    /// For a whole log, once every producer has stopped and every timeout has passed.
    pub fn read_markers(&mut self, account: usize, entries: &[Entry]) {
        let mut open = BTreeMap::<ProducerId, Vec<RecordId>>::new();
        for &Entry { id, producer, .. } in entries {
            let outcome = match id.source {
                Source::CommitMarker => Outcome::Commit,
                Source::AbortMarker => Outcome::Abort,
                Source::Transactional => {
                    open.entry(producer).or_default().push(id);
                    continue;
                }
                Source::Plain | Source::Idempotent => continue,
            };
            for id in open.remove(&producer).unwrap_or_default() {
                self.witness(account, transaction_of(id), outcome, "a marker");
            }
        }
        if let Some((producer, ids)) = open.first_key_value().filter(|_| self.covers_transactions_of(account))
        {
            self.accounts[account].report(format!("no marker has ended {ids:?} of producer {producer}"));
        }
    }
}

fn transaction_of(id: RecordId) -> u32 {
    id.serial / SERIALS_PER_TRANSACTION
}

#[cfg(test)]
mod tests {
    use klamm_protocol::messages::fetch::AbortedTransaction;
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::*;
    use crate::shape::Shape;

    const PRODUCER: ProducerId = ProducerId(7);

    /// One record of transaction 0, and what follows it.
    fn log(rest: &[Source]) -> Vec<Entry> {
        let entry = |(offset, source): (i64, &Source)| Entry {
            offset: Offset(offset),
            id: RecordId { source: *source, serial: 0 },
            producer: PRODUCER,
        };
        (0..).zip([Source::Transactional].iter().chain(rest)).map(entry).collect()
    }

    fn fetch(ledger: &mut Ledger, stable_end: i64, is_listed: bool) {
        let listed = AbortedTransaction { producer_id: PRODUCER, first_offset: Offset(0) };
        let fetched = PartitionResponse {
            last_stable_offset: Offset(stable_end),
            aborted_transactions: Some(Vec::from_iter(is_listed.then_some(listed))),
            ..Default::default()
        };
        ledger.read_committed(0, &fetched, Offset(0), &log(&[]));
    }

    #[test]
    fn only_a_coordinator_beyond_the_promise_may_grant_an_epoch_twice() {
        for is_beyond_promise in [false, true] {
            let mut ledger = Ledger::new(&Shape::draw(&mut StdRng::seed_from_u64(0)).topics);
            ledger.accounts[STATE].is_beyond_promise = is_beyond_promise;
            let are_new = [4, 5, 4].map(|epoch| ledger.grant(PRODUCER, ProducerEpoch(epoch)));
            assert_eq!(are_new, [true, true, false]);
            assert_eq!(ledger.verdict().is_ok(), is_beyond_promise);
        }
    }

    #[test]
    fn each_kind_of_harm_is_found() {
        type Events = fn(&mut Ledger);
        let cases: [(bool, Events, &str); 7] = [
            (true, |it| fetch(it, 1, false), ""),
            (false, |it| fetch(it, 1, true), ""),
            (false, |it| fetch(it, 1, false), "nobody has committed"),
            (true, |it| fetch(it, 0, false), "not stable"),
            (true, |it| it.read_markers(0, &log(&[])), "no marker"),
            (
                true,
                |it| {
                    it.witness(STATE, 0, Outcome::Commit, "the coordinator");
                    fetch(it, 1, true);
                },
                "is torn",
            ),
            (
                true,
                |it| {
                    it.read_markers(0, &log(&[Source::CommitMarker]));
                    it.read_markers(1, &log(&[Source::AbortMarker, Source::CommitMarker]));
                },
                "is torn",
            ),
        ];
        for (may_commit, events, symptom) in cases {
            let mut ledger = Ledger::new(&Shape::draw(&mut StdRng::seed_from_u64(0)).topics);
            ledger.transactions.push(Fate { may_commit, outcome: None });
            events(&mut ledger);
            let found = ledger.verdict().err().map(|violation| violation.0).unwrap_or_default();
            assert!(found.contains(symptom) && found.is_empty() == symptom.is_empty(), "{symptom}: {found}");
        }
    }
}
