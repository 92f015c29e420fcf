//! The checker must find each kind of harm in a history made by hand.

use std::collections::BTreeMap;

use klamm_protocol::record::Outcome;

use crate::check::Violation::*;
use crate::check::violations;
use crate::history::Step::*;
use crate::history::{History, Place, Told, Transactions, Write};

fn write(number: u32) -> Write {
    Write { producer: 0, partition: 0, number }
}

fn at(offset: i64) -> Place {
    Place { partition: 0, offset }
}

fn log(numbers: &[u32]) -> Vec<(Place, Write)> {
    (0..).zip(numbers).map(|(offset, &number)| (at(offset), write(number))).collect()
}

/// Records 0 to 2 were acknowledged without offsets, and every consumer read the log as it ended.
fn ending_as(numbers: &[u32]) -> History {
    History {
        acknowledged: (0..3).map(|number| (write(number), None)).collect(),
        tails: vec![log(numbers)],
        group: log(numbers),
        logs: log(numbers).into_iter().collect(),
        ..History::default()
    }
}

fn sound() -> History {
    ending_as(&[0, 1, 2])
}

#[test]
fn a_sound_history_passes_even_if_the_group_repeats_records() {
    let mut history = sound();
    history.acknowledged[1].1 = Some(1);
    history.group.extend(log(&[0, 1]));
    assert_eq!(violations(&history), []);
}

#[test]
fn harm_to_the_log_is_found() {
    assert_eq!(violations(&ending_as(&[0, 2])), [Lost(write(1))]);
    assert_eq!(violations(&ending_as(&[0, 1, 1, 2])), [Duplicated(write(1), at(2))]);
    assert_eq!(violations(&ending_as(&[0, 2, 1])), [Reordered(write(1), at(2))]);
    assert_eq!(violations(&ending_as(&[0, 1, 2, 3])), [Unacknowledged(write(3), at(3))]);
}

#[test]
fn a_record_must_stay_where_it_was_acknowledged() {
    let mut history = sound();
    history.acknowledged[1].1 = Some(2);
    assert_eq!(violations(&history), [Moved(write(1), at(2))]);
}

#[test]
fn a_record_must_stay_where_it_was_read() {
    let history = History { tails: vec![log(&[0, 2, 9])], ..sound() };
    assert_eq!(violations(&history), [Moved(write(2), at(1)), Lost(write(9))]);
    let history = History { group: log(&[0, 1, 9]), ..sound() };
    assert_eq!(violations(&history), [Lost(write(9))]);
}

#[test]
fn consumers_must_be_given_every_record() {
    let mut history = sound();
    history.group.remove(0);
    history.tails[0].remove(1);
    assert_eq!(violations(&history), [Skipped(at(1)), Skipped(at(0)), Jumped(at(2))]);
}

#[test]
fn a_lone_consumer_must_not_be_sent_back() {
    let mut history = sound();
    history.tails[0].push((at(2), write(2)));
    assert_eq!(violations(&history), [Jumped(at(2))]);
}

#[test]
fn only_a_doubtful_commit_may_take_an_offset_back() {
    let judge = |steps| violations(&History { bookmarks: vec![steps], ..sound() });
    assert_eq!(judge(vec![Read(-1), InDoubt(1), Committed(2), Read(1), Committed(3), Read(3)]), []);
    assert_eq!(judge(vec![Committed(1), Committed(2), Read(1)]), [OffsetWentBack { committed: 2, read: 1 }]);
    assert_eq!(
        judge(vec![InDoubt(1), Read(1), Committed(2), Read(1)]),
        [OffsetWentBack { committed: 2, read: 1 }]
    );
}

#[test]
fn a_clients_complaint_is_never_excused() {
    let history = History { complaints: vec!["fatal".to_owned()], ..sound() };
    assert_eq!(violations(&history), [Complaint("fatal".to_owned())]);
}

/// Transaction 0 of librdkafka, with these markers in its partitions, as one consumer has rightly read it.
fn marked(told: Told, markers: [Option<Outcome>; 4]) -> History {
    let record =
        |(partition, marker)| (Place { partition, offset: 0 }, (Write { partition, ..write(0) }, marker));
    let logs: BTreeMap<_, _> = (0..).zip(markers).map(record).collect();
    let committed = logs.iter().filter(|(_, (_, marker))| *marker == COMMIT);
    let reads = vec![committed.map(|(place, (write, _))| (*place, *write)).collect()];
    History { transactions: Transactions { told: [vec![told], vec![]], reads, logs, offset: 0 }, ..sound() }
}

const COMMIT: Option<Outcome> = Some(Outcome::Commit);
const ABORT: Option<Outcome> = Some(Outcome::Abort);

#[test]
fn a_transaction_must_end_everywhere_as_its_producer_was_told() {
    let (producer, number) = (0, 0);
    for (told, markers, want) in [
        (Told::Committed, [COMMIT; 4], None),
        (Told::InDoubt, [COMMIT; 4], None),
        (Told::InDoubt, [ABORT; 4], None),
        (Told::NeverCommitted, [ABORT; 4], None),
        (Told::Committed, [ABORT; 4], Some(CommitLost { producer, number })),
        (Told::NeverCommitted, [COMMIT; 4], Some(CommittedUnasked { producer, number })),
        (Told::InDoubt, [COMMIT, COMMIT, COMMIT, ABORT], Some(Torn { producer, number })),
        (Told::NeverCommitted, [None, ABORT, ABORT, ABORT], Some(Hanging(write(0), at(0)))),
    ] {
        assert_eq!(violations(&marked(told, markers)), Vec::from_iter(want));
    }
}

#[test]
fn a_read_committed_consumer_must_get_what_is_committed_and_no_more() {
    let mut history = marked(Told::NeverCommitted, [ABORT; 4]);
    history.transactions.reads[0].push((at(0), write(0)));
    assert_eq!(violations(&history), [AbortedRead(write(0), at(0))]);
    let mut history = marked(Told::Committed, [COMMIT; 4]);
    history.transactions.reads[0].push((at(0), write(0)));
    assert_eq!(violations(&history), [Jumped(at(0))]);
    history.transactions.reads[0].clear();
    assert_eq!(violations(&history), [Skipped(at(0))]);
}

#[test]
fn an_offset_must_go_with_its_transaction() {
    let mut history = marked(Told::Committed, [COMMIT; 4]);
    history.transactions.offset = 1;
    assert_eq!(violations(&history), [OffsetApart { last_transaction: 0, offset: 1 }]);
}
