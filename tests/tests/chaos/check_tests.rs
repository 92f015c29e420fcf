//! The checker must find each kind of harm in a history made by hand.

use crate::check::Violation::*;
use crate::check::violations;
use crate::history::Step::*;
use crate::history::{History, Place, Write};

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
