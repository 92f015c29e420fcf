//! Markers, and the requests that wait for them.

use klamm_protocol::record::Outcome::{Abort, Commit};
use klamm_protocol::{ErrorCode, Offset};

use super::rig::*;
use crate::transaction::{Command, Ending, Reply, TransactionConfig, TransactionVersion};

fn open() -> Rig {
    let mut rig = Rig::new();
    rig.ask(init(None));
    rig.ask(add(at(0), &[0, 1]));
    rig
}

#[test]
fn the_courier_is_woken_by_a_decision_and_hears_of_it_once() {
    let mut rig = open();
    let courier = rig.send(Command::AwaitEndings(Offset(0)));
    assert_eq!(rig.reply(courier), None);
    rig.ask(end_v5(at(0), Commit));
    let (offset, version) = (Offset(2), TransactionVersion::OwnEpoch);
    let ending =
        Ending { offset, producer: at(1), outcome: Commit, version, partitions: partitions(&[0, 1]) };
    assert_eq!(rig.reply(courier), Some(Ok(Reply::Endings(vec![ending]))));
    assert_eq!(rig.command(Command::AwaitEndings(offset.next())), None);
}

#[test]
fn a_new_coordinator_finishes_what_was_decided_and_nothing_else() {
    let mut rig = open();
    rig.fail_over();
    assert_eq!(rig.endings(), []);
    rig.ask(end_v4(at(0), Commit));
    let decided = rig.endings();
    rig.fail_over();
    assert_eq!((decided.len(), rig.write_markers()), (1, decided));
    rig.fail_over();
    assert_eq!((rig.endings(), rig.state()), (vec![], "CompleteCommit 1000/0".into()));
}

#[test]
fn a_late_report_of_markers_does_not_complete_the_next_transaction() {
    let mut rig = open();
    rig.ask(end_v4(at(0), Commit));
    let first = rig.write_markers()[0].offset;
    rig.ask(add(at(0), &[0]));
    rig.ask(end_v4(at(0), Commit));
    rig.send(Command::Marked(first));
    assert_eq!(rig.state(), "PrepareCommit 1000/0");
}

#[test]
fn the_next_transaction_begins_as_soon_as_the_markers_are_written() {
    let mut rig = open();
    rig.ask(end_v5(at(0), Commit));
    let waiting = [2, 3].map(|index| rig.begin(add(at(1), &[index])));
    assert_eq!(waiting.map(|ticket| rig.reply(ticket)), [None, None]);
    rig.write_markers();
    assert_eq!(waiting.map(|ticket| rig.reply(ticket)), [missing(&[]), missing(&[])]);
    assert_eq!(rig.ask(verify(at(1), &[0, 1, 2, 3])), missing(&[0, 1]));
}

#[test]
fn a_successor_gets_its_epoch_once_the_open_transaction_is_aborted() {
    for (claimed, epoch) in [(None, 2), (Some(at(0)), 1)] {
        let mut rig = open();
        let successor = rig.begin(init(claimed));
        let ending = rig.write_markers().remove(0);
        assert_eq!((ending.producer, ending.outcome), (at(1), Abort));
        assert_eq!(rig.reply(successor), granted(at(epoch)));
    }
}

#[test]
fn nobody_waits_for_markers_that_are_overdue() {
    let mut rig = open();
    rig.ask(end_v4(at(0), Commit));
    let early = rig.begin(add(at(0), &[0]));
    rig.pass(TransactionConfig::default().patience);
    assert_eq!(rig.reply(early), refused(ErrorCode::CONCURRENT_TRANSACTIONS));
    assert_eq!(rig.ask(add(at(0), &[0])), refused(ErrorCode::CONCURRENT_TRANSACTIONS));
    rig.pass(TIMEOUT * 100_000);
    assert_eq!(rig.write_markers()[0].outcome, Commit, "a decision neither times out nor expires");
}

#[test]
fn a_step_that_the_log_refuses_fails_whoever_waits_for_it_and_changes_nothing() {
    let mut rig = open();
    rig.log_refuses = true;
    for step in [init(None), add(at(0), &[2]), end_v5(at(0), Commit)] {
        assert_eq!(rig.ask(step), refused(ErrorCode::COORDINATOR_NOT_AVAILABLE));
    }
    assert_eq!((rig.endings(), rig.state()), (vec![], "Ongoing 1000/0".into()));
    rig.log_refuses = false;
    assert_eq!(rig.ask(end_v5(at(0), Commit)), granted(at(1)));
    assert_eq!(rig.write_markers()[0].partitions, partitions(&[0, 1]));
    assert_eq!(rig.state(), "CompleteCommit 1000/1");
}

#[test]
fn a_coordinator_that_cannot_commit_gives_no_answer_that_a_successor_may_have_outdated() {
    let mut rig = open();
    rig.log_refuses = true;
    assert_eq!(rig.ask(verify(at(0), &[0])), missing(&[]), "the common question costs no write");
    for step in [verify(at(0), &[2]), add(at(0), &[0]), add(at(1), &[0]), end_v5(producer(7, 0), Commit)] {
        assert_eq!(rig.ask(step), refused(ErrorCode::COORDINATOR_NOT_AVAILABLE));
    }
    rig.log_refuses = false;
    rig.ask(end_v4(at(0), Commit));
    rig.write_markers();
    // This looks like a retry, but may be about a later transaction that only the successor knows.
    rig.log_refuses = true;
    assert_eq!(rig.ask(end_v4(at(0), Commit)), refused(ErrorCode::COORDINATOR_NOT_AVAILABLE));
}
