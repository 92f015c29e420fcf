//! Judges the transactions of a history.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::record::Outcome;

use crate::PARTITIONS;
use crate::check::Violation;
use crate::history::{Place, Told, Transactions, Write};
use crate::transactors::LIBRDKAFKA;

pub fn check(transactions: &Transactions, found: &mut Vec<Violation>) {
    let Transactions { told, reads, logs, offset } = transactions;
    let mut partitions = BTreeMap::<_, BTreeSet<_>>::new();
    for (&place, &(write, outcome)) in logs {
        match outcome {
            None => found.push(Violation::Hanging(write, place)),
            Some(Outcome::Abort) => {}
            Some(Outcome::Commit) => {
                if !partitions.entry((write.producer, write.number)).or_default().insert(place.partition) {
                    found.push(Violation::Duplicated(write, place));
                }
            }
        }
    }
    for (producer, told) in (0..).zip(told) {
        for (number, told) in (0..).zip(told) {
            let committed_in = partitions.get(&(producer, number)).map_or(0, BTreeSet::len);
            found.extend(match (told, committed_in as i32) {
                (Told::NeverCommitted, 1..) => Some(Violation::CommittedUnasked { producer, number }),
                (Told::Committed, 0) => Some(Violation::CommitLost { producer, number }),
                (_, 1..PARTITIONS) => Some(Violation::Torn { producer, number }),
                _ => None,
            });
        }
    }
    let last = partitions.keys().rfind(|(producer, _)| *producer == LIBRDKAFKA).map(|(_, number)| *number);
    if let Some(last_transaction) = last.filter(|last| i64::from(*last) != *offset) {
        found.push(Violation::OffsetApart { last_transaction, offset: *offset });
    }
    reads.iter().for_each(|reads| check_reads(reads, logs, found));
}

/// A consumer must be given what is committed, once and in order, and nothing else.
fn check_reads(
    reads: &[(Place, Write)],
    logs: &BTreeMap<Place, (Write, Option<Outcome>)>,
    found: &mut Vec<Violation>,
) {
    let (mut latest, mut seen) = (BTreeMap::new(), BTreeSet::new());
    for &(place, write) in reads {
        if logs.get(&place) != Some(&(write, Some(Outcome::Commit))) {
            found.push(Violation::AbortedRead(write, place));
        } else if latest.insert(place.partition, place.offset) >= Some(place.offset) {
            found.push(Violation::Jumped(place));
        }
        seen.insert(place);
    }
    let mut committed = logs.iter().filter(|(_, (_, outcome))| *outcome == Some(Outcome::Commit));
    found.extend(
        committed.find(|(place, _)| !seen.contains(place)).map(|(place, _)| Violation::Skipped(*place)),
    );
}
