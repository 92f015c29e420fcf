//! Judges a history.

mod tests;
mod transactions;

use std::collections::{BTreeMap, BTreeSet};

use crate::history::{History, Place, Step, Write};

#[derive(Debug, PartialEq, Eq)]
pub enum Violation {
    Lost(Write),
    Duplicated(Write, Place),
    /// It stands behind a later record of its producer.
    Reordered(Write, Place),
    /// A client was told of this place, and the record is at another.
    Moved(Write, Place),
    /// It is in a log, though every record that was sent had been answered.
    Unacknowledged(Write, Place),
    /// A consumer was given this offset out of turn.
    Jumped(Place),
    /// The first record that a consumer, or the whole group, was never given.
    Skipped(Place),
    OffsetWentBack {
        committed: i64,
        read: i64,
    },
    Complaint(String),
    /// A `read_committed` consumer was given a record that no marker has committed.
    AbortedRead(Write, Place),
    /// The transaction is committed in some of its partitions only.
    Torn {
        producer: u8,
        number: u32,
    },
    CommitLost {
        producer: u8,
        number: u32,
    },
    CommittedUnasked {
        producer: u8,
        number: u32,
    },
    /// No marker follows it, so the stable offset cannot pass it.
    Hanging(Write, Place),
    /// The group's offset is not the one that the last committed transaction carried.
    OffsetApart {
        last_transaction: u32,
        offset: i64,
    },
}

pub fn violations(history: &History) -> Vec<Violation> {
    let mut found: Vec<_> = history.complaints.iter().cloned().map(Violation::Complaint).collect();
    let places = check_logs(&history.logs, &mut found);
    check_acknowledgements(history, &places, &mut found);
    for reads in history.tails.iter().chain([&history.group]) {
        check_reads(reads, &history.logs, &places, &mut found);
    }
    history.tails.iter().for_each(|reads| check_turns(reads, &mut found));
    history.bookmarks.iter().for_each(|steps| check_bookmark(steps, &mut found));
    transactions::check(&history.transactions, &mut found);
    found
}

/// Returns the first place of each record.
fn check_logs(logs: &BTreeMap<Place, Write>, found: &mut Vec<Violation>) -> BTreeMap<Write, Place> {
    let (mut places, mut latest) = (BTreeMap::new(), BTreeMap::new());
    for (&place, &write) in logs {
        if *places.entry(write).or_insert(place) != place {
            found.push(Violation::Duplicated(write, place));
        } else if latest.insert((write.producer, write.partition), write.number) > Some(write.number) {
            found.push(Violation::Reordered(write, place));
        }
    }
    places
}

fn check_acknowledgements(history: &History, places: &BTreeMap<Write, Place>, found: &mut Vec<Violation>) {
    let mut unclaimed = places.clone();
    for &(write, offset) in &history.acknowledged {
        let Some(place) = unclaimed.remove(&write) else {
            found.push(Violation::Lost(write));
            continue;
        };
        let told = Place { partition: write.partition, offset: offset.unwrap_or(place.offset) };
        if told != place {
            found.push(Violation::Moved(write, told));
        }
    }
    found.extend(unclaimed.into_iter().map(|(write, place)| Violation::Unacknowledged(write, place)));
}

fn check_reads(
    reads: &[(Place, Write)],
    logs: &BTreeMap<Place, Write>,
    places: &BTreeMap<Write, Place>,
    found: &mut Vec<Violation>,
) {
    for &(place, write) in reads.iter().filter(|(place, write)| logs.get(place) != Some(write)) {
        found.push(match places.get(&write) {
            Some(_) => Violation::Moved(write, place),
            None => Violation::Lost(write),
        });
    }
    let seen: BTreeSet<_> = reads.iter().map(|(place, _)| place).collect();
    found.extend(logs.keys().find(|place| !seen.contains(place)).copied().map(Violation::Skipped));
}

fn check_turns(reads: &[(Place, Write)], found: &mut Vec<Violation>) {
    let mut next = BTreeMap::new();
    for &(place, _) in reads {
        if next.insert(place.partition, place.offset + 1).unwrap_or(0) != place.offset {
            found.push(Violation::Jumped(place));
        }
    }
}

fn check_bookmark(steps: &[Step], found: &mut Vec<Violation>) {
    let (mut committed, mut in_doubt) = (-1, BTreeSet::new());
    for &step in steps {
        match step {
            Step::Committed(offset) => committed = offset,
            Step::InDoubt(offset) => _ = in_doubt.insert(offset),
            // A doubtful commit takes effect once at most.
            Step::Read(read) if read == committed || in_doubt.remove(&read) => committed = read,
            Step::Read(read) => found.push(Violation::OffsetWentBack { committed, read }),
        }
    }
}
