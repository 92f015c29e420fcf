use klamm_protocol::ErrorCode;
use klamm_protocol::record::Outcome::Commit;

use super::rig::*;
use crate::transaction::TransactionConfig;

#[test]
fn a_full_shard_refuses_new_ids_serves_the_old_and_has_room_again_after_expiry() {
    let config = TransactionConfig { max_id_bytes: 700, ..Default::default() };
    let mut rig = Rig::with(config.clone());
    assert_eq!(rig.ask_as(&"x".repeat(700), init(None)), refused(ErrorCode::POLICY_VIOLATION));
    let answers = ["a", "b", "c", "a"].map(|id| rig.ask_as(id, init(None)).unwrap().err());
    assert_eq!(answers, [None, None, Some(ErrorCode::POLICY_VIOLATION), None]);
    rig.pass(config.id_expiration);
    assert!(rig.ask_as("c", init(None)).unwrap().is_ok());
}

#[test]
fn a_transaction_that_is_too_large_takes_nothing_more_and_can_still_end() {
    let max_transaction_bytes = partitions(&[0, 1]).bytes();
    let mut rig = Rig::with(TransactionConfig { max_transaction_bytes, ..Default::default() });
    rig.ask(init(None));
    assert_eq!(rig.ask(add(at(0), &[0, 1])), missing(&[]));
    assert_eq!(rig.ask(add(at(0), &[2])), refused(ErrorCode::POLICY_VIOLATION));
    assert_eq!(rig.ask(end_v5(at(0), Commit)), granted(at(1)));
    assert_eq!(rig.write_markers()[0].partitions, partitions(&[0, 1]));
}

#[test]
fn when_open_transactions_fill_a_shard_the_next_is_told_to_retry() {
    let max_partition_bytes = partitions(&[0]).bytes();
    let mut rig = Rig::with(TransactionConfig { max_partition_bytes, ..Default::default() });
    let other = producer(FIRST_ID + 1, 0);
    rig.ask(init(None));
    rig.ask_as("other", init(None));
    rig.ask(add(at(0), &[0]));
    assert_eq!(rig.ask_as("other", add(other, &[0])), refused(ErrorCode::COORDINATOR_NOT_AVAILABLE));
    rig.ask(end_v4(at(0), Commit));
    rig.write_markers();
    assert_eq!(rig.ask_as("other", add(other, &[0])), missing(&[]));
}

#[test]
fn only_so_many_requests_wait_for_one_transaction() {
    let mut rig = Rig::with(TransactionConfig { max_waiting: 2, ..Default::default() });
    for step in [init(None), add(at(0), &[0]), end_v4(at(0), Commit)] {
        rig.ask(step);
    }
    let answers = [(); 3].map(|()| rig.ask(add(at(0), &[0])));
    assert_eq!(answers, [None, None, refused(ErrorCode::CONCURRENT_TRANSACTIONS)]);
}
