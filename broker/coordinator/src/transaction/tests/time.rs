use std::time::Duration;

use klamm_protocol::record::Outcome::Commit;

use super::rig::*;
use crate::transaction::TransactionConfig;

const TICK: Duration = Duration::from_millis(1);
const FORGOTTEN: &str = "TRANSACTIONAL_ID_NOT_FOUND";

#[track_caller]
fn changes_in(rig: &mut Rig, span: Duration, before: &str, after: &str) {
    rig.pass(span - TICK);
    assert_eq!(rig.state(), before);
    rig.pass(TICK);
    assert_eq!(rig.state(), after);
}

#[test]
fn a_timeout_counts_from_the_first_partition_whatever_happens_since() {
    type Event = fn(&mut Rig);
    let events: [Event; 3] = [
        |rig| _ = rig.ask(add(at(0), &[1])),
        Rig::fail_over,
        |rig| {
            rig.now.wall = rig.now.wall + TIMEOUT * 10;
            rig.ask(add(at(0), &[1]));
        },
    ];
    for event in events {
        let mut rig = Rig::at_epoch(0);
        rig.pass(TIMEOUT * 3);
        rig.ask(add(at(0), &[0]));
        rig.pass(TIMEOUT / 2);
        event(&mut rig);
        changes_in(&mut rig, TIMEOUT / 2, "Ongoing 1000/0", "PrepareAbort 1000/1");
    }
}

#[test]
fn a_new_coordinator_whose_clock_is_far_behind_waits_one_timeout_at_most() {
    let mut rig = Rig::at_epoch(0);
    rig.ask(add(at(0), &[0]));
    rig.now.wall.0 = 0;
    rig.fail_over();
    changes_in(&mut rig, TIMEOUT, "Ongoing 1000/0", "PrepareAbort 1000/1");
}

#[test]
fn an_abort_that_the_log_refuses_is_tried_again() {
    let mut rig = Rig::at_epoch(0);
    rig.ask(add(at(0), &[0]));
    rig.log_refuses = true;
    rig.pass(TIMEOUT);
    rig.log_refuses = false;
    changes_in(&mut rig, Duration::from_secs(1), "Ongoing 1000/0", "PrepareAbort 1000/1");
}

#[test]
fn an_id_expires_a_week_after_its_last_transaction() {
    let week = TransactionConfig::default().id_expiration;
    let mut rig = Rig::at_epoch(0);
    rig.pass(week / 2);
    rig.ask(add(at(0), &[0]));
    rig.ask(end_v4(at(0), Commit));
    rig.write_markers();
    rig.pass(week / 2);
    rig.fail_over();
    changes_in(&mut rig, week / 2, "CompleteCommit 1000/0", FORGOTTEN);
    rig.fail_over();
    assert_eq!(rig.state(), FORGOTTEN);
    assert_eq!(rig.ask(init(Some(at(0)))), granted(producer(FIRST_ID + 1, 0)));
}
