//! Every request in every state.

use klamm_protocol::ErrorCode;
use klamm_protocol::record::Outcome::{Abort, Commit};

use super::rig::*;
use crate::transaction::Step;

const FENCED: ErrorCode = ErrorCode::PRODUCER_FENCED;
const WRONG_STATE: ErrorCode = ErrorCode::INVALID_TXN_STATE;
const WRONG_ID: ErrorCode = ErrorCode::INVALID_PRODUCER_ID_MAPPING;
const WAITS: Option<Answer> = None;

/// Each row starts afresh from `arrange`, once with a failover in between. `None` keeps the state.
#[track_caller]
fn check<const N: usize>(arrange: impl Fn() -> Rig, rows: [(Step, Option<Answer>, Option<&str>); N]) {
    for (step, answer, after) in rows {
        for fails_over in [false, true] {
            let mut rig = arrange();
            if fails_over {
                rig.fail_over();
            }
            let (before, records) = (rig.state(), rig.changes());
            assert_eq!(rig.ask(step.clone()), answer, "{step:?} in {before}");
            assert_eq!(rig.state(), after.unwrap_or(&before), "{step:?} in {before}");
            assert_eq!(rig.changes() - records, usize::from(after.is_some()), "{step:?} in {before}");
        }
    }
}

fn open(epoch: i16) -> Rig {
    let mut rig = Rig::at_epoch(epoch);
    rig.ask(add(at(epoch), &[0, 1]));
    rig
}

fn after(mut rig: Rig, step: Step) -> Rig {
    rig.ask(step);
    rig
}

fn marked(mut rig: Rig) -> Rig {
    assert_eq!(rig.write_markers().len(), 1);
    rig
}

fn timed_out(epoch: i16) -> Rig {
    let mut rig = open(epoch);
    rig.pass(TIMEOUT);
    marked(rig)
}

#[test]
fn an_unknown_id() {
    check(
        Rig::new,
        [
            (init(None), granted(at(0)), Some("Empty 1000/0")),
            (init(Some(producer(7, 7))), granted(at(0)), Some("Empty 1000/0")),
            (add(at(0), &[0]), refused(WRONG_ID), None),
            (verify(at(0), &[0]), refused(WRONG_ID), None),
            (end_v4(at(0), Abort), refused(WRONG_ID), None),
            (end_v5(at(0), Abort), refused(WRONG_ID), None),
        ],
    );
}

#[test]
fn nothing_open() {
    check(
        || Rig::at_epoch(5),
        [
            (init(None), granted(at(6)), Some("Empty 1000/6")),
            (init(Some(at(5))), granted(at(6)), Some("Empty 1000/6")),
            (init(Some(at(4))), refused(FENCED), None),
            (init(Some(at(6))), refused(FENCED), None),
            (init(Some(producer(7, 5))), refused(FENCED), None),
            (add(at(5), &[0]), missing(&[]), Some("Ongoing 1000/5")),
            (add(at(4), &[0]), refused(FENCED), None),
            (add(at(6), &[0]), refused(FENCED), None),
            (add(producer(7, 5), &[0]), refused(WRONG_ID), None),
            (verify(at(5), &[0]), missing(&[0]), None),
            (end_v4(at(5), Commit), refused(WRONG_STATE), None),
            (end_v4(at(5), Abort), refused(WRONG_STATE), None),
            (end_v5(at(5), Commit), refused(WRONG_STATE), None),
            (end_v5(at(5), Abort), granted(at(6)), Some("PrepareAbort 1000/6")),
            (end_v5(at(4), Abort), refused(FENCED), None),
        ],
    );
}

#[test]
fn after_a_producer_has_asked_for_its_next_epoch() {
    check(
        || after(Rig::at_epoch(5), init(Some(at(5)))),
        [
            (init(Some(at(5))), granted(at(6)), Some("Empty 1000/6")),
            (init(Some(at(6))), granted(at(7)), Some("Empty 1000/7")),
            (add(at(5), &[0]), refused(FENCED), None),
            (end_v5(at(5), Abort), refused(FENCED), None),
        ],
    );
    // Once the new epoch is in use, that retry is a late copy, and must abort nothing.
    check(
        || after(after(Rig::at_epoch(5), init(Some(at(5)))), add(at(6), &[0])),
        [(init(Some(at(5))), refused(FENCED), None)],
    );
}

#[test]
fn an_open_transaction() {
    check(
        || open(5),
        [
            (init(None), WAITS, Some("PrepareAbort 1000/6")),
            (init(Some(at(5))), WAITS, Some("PrepareAbort 1000/6")),
            (init(Some(at(4))), refused(FENCED), None),
            (add(at(5), &[1, 0]), missing(&[]), None),
            (add(at(5), &[1, 2]), missing(&[]), Some("Ongoing 1000/5")),
            (verify(at(5), &[1, 2]), missing(&[2]), None),
            (verify(at(4), &[1]), refused(FENCED), None),
            (end_v4(at(5), Commit), granted(at(5)), Some("PrepareCommit 1000/5")),
            (end_v4(at(5), Abort), granted(at(5)), Some("PrepareAbort 1000/5")),
            (end_v4(at(4), Abort), refused(FENCED), None),
            (end_v5(at(5), Commit), granted(at(6)), Some("PrepareCommit 1000/6")),
            (end_v5(at(5), Abort), granted(at(6)), Some("PrepareAbort 1000/6")),
            (end_v5(at(4), Commit), refused(FENCED), None),
            (end_v5(producer(7, 5), Commit), refused(WRONG_ID), None),
        ],
    );
}

#[test]
fn a_commit_that_keeps_its_epoch() {
    let prepared = || after(open(5), end_v4(at(5), Commit));
    check(
        prepared,
        [
            (init(None), WAITS, None),
            (add(at(5), &[0]), WAITS, None),
            (add(at(4), &[0]), refused(FENCED), None),
            (verify(at(5), &[0]), refused(ErrorCode::CONCURRENT_TRANSACTIONS), None),
            (end_v4(at(5), Commit), WAITS, None),
            (end_v4(at(5), Abort), refused(WRONG_STATE), None),
        ],
    );
    check(
        || marked(prepared()),
        [
            (init(None), granted(at(6)), Some("Empty 1000/6")),
            (add(at(5), &[0]), missing(&[]), Some("Ongoing 1000/5")),
            (verify(at(5), &[0]), missing(&[0]), None),
            (end_v4(at(5), Commit), granted(at(5)), None),
            (end_v4(at(5), Abort), refused(WRONG_STATE), None),
            // That epoch never committed anything, so this is no retry.
            (end_v5(at(4), Commit), refused(FENCED), None),
        ],
    );
}

#[test]
fn a_commit_that_raises_its_epoch() {
    let prepared = || after(open(5), end_v5(at(5), Commit));
    check(
        prepared,
        [
            (add(at(6), &[0]), WAITS, None),
            (add(at(5), &[0]), refused(FENCED), None),
            (end_v5(at(5), Commit), WAITS, None),
            (end_v5(at(5), Abort), refused(WRONG_STATE), None),
            (end_v5(at(6), Abort), WAITS, None),
            (end_v5(at(4), Commit), refused(FENCED), None),
        ],
    );
    check(
        || marked(prepared()),
        [
            (init(Some(at(5))), granted(at(6)), Some("Empty 1000/6")),
            (add(at(5), &[0]), refused(FENCED), None),
            (end_v5(at(5), Commit), granted(at(6)), None),
            (end_v5(at(5), Abort), refused(WRONG_STATE), None),
            (end_v5(at(6), Commit), refused(WRONG_STATE), None),
            (end_v5(at(6), Abort), granted(at(7)), Some("PrepareAbort 1000/7")),
            (end_v4(at(5), Commit), refused(FENCED), None),
        ],
    );
    check(
        || after(marked(prepared()), add(at(6), &[0])),
        [(end_v5(at(5), Commit), refused(FENCED), None), (end_v5(at(5), Abort), refused(FENCED), None)],
    );
}

#[test]
fn after_a_timeout_the_producer_may_come_back_but_never_commit() {
    check(
        || timed_out(5),
        [
            (init(Some(at(5))), granted(at(6)), Some("Empty 1000/6")),
            (end_v5(at(5), Abort), granted(at(6)), None),
            (end_v5(at(5), Commit), refused(FENCED), None),
            (end_v4(at(5), Commit), refused(FENCED), None),
            (end_v4(at(5), Abort), refused(FENCED), None),
            (add(at(5), &[0]), refused(FENCED), None),
        ],
    );
}

#[test]
fn a_replaced_producer_never_comes_back() {
    let rows = || {
        [
            (init(Some(at(5))), refused(FENCED), None),
            (end_v5(at(5), Abort), refused(FENCED), None),
            (end_v5(at(5), Commit), refused(FENCED), None),
            (add(at(5), &[0]), refused(FENCED), None),
        ]
    };
    check(|| after(open(5), init(None)), rows());
    check(|| marked(after(open(5), init(None))), rows());
    check(|| after(Rig::at_epoch(5), init(None)), rows());
}

#[test]
fn the_last_epoch_leads_to_a_new_producer_id() {
    let (last, beyond, renewed) = (at(LAST_EPOCH), at(i16::MAX), producer(FIRST_ID + 1, 0));
    check(|| Rig::at_epoch(LAST_EPOCH - 1), [(init(None), granted(last), Some("Empty 1000/32766"))]);
    check(
        || Rig::at_epoch(LAST_EPOCH),
        [
            (init(None), granted(renewed), Some("Empty 1001/0")),
            (init(Some(last)), granted(renewed), Some("Empty 1001/0")),
            (end_v5(last, Abort), granted(renewed), Some("PrepareAbort 1000/32767")),
        ],
    );
    check(
        || after(Rig::at_epoch(LAST_EPOCH), init(Some(last))),
        [
            (init(Some(last)), granted(renewed), Some("Empty 1001/0")),
            (add(last, &[0]), refused(WRONG_ID), None),
        ],
    );

    let prepared = || after(open(LAST_EPOCH), end_v5(last, Commit));
    assert_eq!(prepared().endings()[0].producer, beyond);
    check(
        prepared,
        [
            (add(renewed, &[0]), WAITS, None),
            (add(beyond, &[0]), refused(FENCED), None),
            (end_v5(last, Commit), WAITS, None),
        ],
    );
    check(
        || marked(prepared()),
        [
            (end_v5(last, Commit), granted(renewed), None),
            (end_v5(last, Abort), refused(WRONG_STATE), None),
            (add(renewed, &[0]), missing(&[]), Some("Ongoing 1001/0")),
            (add(last, &[0]), refused(WRONG_ID), None),
        ],
    );
}

#[test]
fn a_timeout_in_the_last_epoch_fences_and_still_lets_the_producer_recover() {
    let (last, beyond, renewed) = (at(LAST_EPOCH), at(i16::MAX), producer(FIRST_ID + 1, 0));
    check(
        || timed_out(LAST_EPOCH),
        [
            (init(None), granted(renewed), Some("Empty 1001/0")),
            (init(Some(last)), granted(renewed), Some("Empty 1001/0")),
            (end_v5(last, Abort), granted(renewed), Some("CompleteAbort 1001/0")),
            (init(Some(beyond)), refused(FENCED), None),
            (add(beyond, &[0]), refused(FENCED), None),
            (end_v5(beyond, Abort), refused(FENCED), None),
        ],
    );
    check(
        || after(timed_out(LAST_EPOCH), end_v5(last, Abort)),
        [(end_v5(last, Abort), granted(renewed), None)],
    );
}
