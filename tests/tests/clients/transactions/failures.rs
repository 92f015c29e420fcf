//! Brokers that fail in the middle of a transaction.

use std::time::Duration;

use klamm_protocol::record::Outcome::{Abort, Commit};
use klamm_protocol::{ErrorCode, NodeId, Offset};
use klamm_tests::Cluster;
use klamm_tests::raw::{succeeded, topic, topic_on};

use super::{LONG, NOTHING, OWN_EPOCH, SHARED_EPOCH, write};
use crate::{A, B, C};

fn others(node: NodeId) -> [NodeId; 2] {
    let others: Vec<_> = [A, B, C].into_iter().filter(|other| *other != node).collect();
    others.try_into().unwrap()
}

#[test]
fn a_new_coordinator_finishes_a_commit_that_is_half_done() {
    let mut cluster = Cluster::with_controllers(1, 3).start();
    for version in [SHARED_EPOCH, OWN_EPOCH] {
        let producer = cluster.transactor("app", LONG);
        let coordinator = cluster.transaction_coordinator("app");
        let [present, absent] = others(coordinator);
        let [near, far] =
            [present, absent].map(|id| cluster.create_one(topic_on(&format!("on-{id}-{version}"), &[id])));
        [&near, &far]
            .into_iter()
            .for_each(|partition| write(&cluster, &producer, version, partition, 0, "a"));
        cluster.wait_until_whole();

        cluster.stop(absent);
        cluster.end_as(&producer, version, Commit);
        assert_eq!(cluster.settled_values(&near), ["a"]);
        cluster.wait_for_transaction(&producer, "PrepareCommit");
        cluster.kill(coordinator);
        cluster.start(absent);

        assert_eq!(cluster.settled_values(&far), ["a"]);
        cluster.wait_for_transaction(&producer, "CompleteCommit");
        assert_eq!(cluster.settled_values(&near), ["a"]);
        cluster.start(coordinator);
    }
}

#[test]
fn no_marker_is_written_while_the_decision_could_still_be_lost() {
    let mut cluster = Cluster::with_controllers(1, 3).start();
    let producer = cluster.transactor("app", LONG);
    let coordinator = cluster.transaction_coordinator("app");
    let partition = cluster.create_one(topic_on("orders", &[coordinator]));
    cluster.write_as(&producer, &partition, 0, &["a"]);

    others(coordinator).into_iter().for_each(|id| cluster.pause(id));
    let answer = cluster.node(coordinator).connect().call(SHARED_EPOCH, &producer.end(Commit)).unwrap();
    assert_eq!(answer.error_code, ErrorCode::COORDINATOR_NOT_AVAILABLE);
    assert_eq!((cluster.end(&partition), cluster.stable_end(&partition)), (Offset(1), Offset(0)));

    others(coordinator).into_iter().for_each(|id| cluster.resume(id));
    cluster.end_as(&producer, SHARED_EPOCH, Commit);
    assert_eq!(cluster.settled_values(&partition), ["a"]);
}

#[test]
fn markers_follow_a_partition_away_from_a_frozen_leader() {
    let mut cluster = Cluster::with_controllers(1, 3).start();
    let [committer, aborter] = ["app", "app-too"].map(|name| cluster.transactor(name, LONG));
    let coordinators = ["app", "app-too"].map(|name| cluster.transaction_coordinator(name));
    let leader = [A, B, C].into_iter().find(|id| !coordinators.contains(id)).unwrap();
    let partition = cluster.create_one(topic_on("orders", &[leader, others(leader)[0], others(leader)[1]]));
    cluster.write_as(&aborter, &partition, 0, &["aborted"]);
    cluster.write_as(&committer, &partition, 0, &["committed"]);

    // Each decision is stored on the frozen broker too, so these wait until it is fenced.
    cluster.pause(leader);
    cluster.end_as(&committer, SHARED_EPOCH, Commit);
    cluster.wait_for_transaction(&committer, "CompleteCommit");
    assert_eq!(cluster.committed_values(&partition), NOTHING, "the new leader knows what is still open");
    cluster.end_as(&aborter, SHARED_EPOCH, Abort);
    assert_eq!(cluster.settled_values(&partition), ["committed"]);
    cluster.resume(leader);
    cluster.wait_for_equal_replicas(&partition);
}

#[test]
fn open_transactions_outlive_a_crash_and_still_time_out() {
    let mut cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    let patient = cluster.transactor("patient", LONG);
    cluster.write_as(&patient, &partition, 0, &["before"]);
    cluster.eventually("a write gets in before its timeout", || {
        let hasty = cluster.transactor("hasty", Duration::from_secs(2));
        succeeded(cluster.connect().write(12, &hasty.write(&partition, 0, &["abandoned"]))?)
    });
    cluster.kill_all();
    cluster.start_all();

    assert_eq!(cluster.stable_end(&partition), Offset(0));
    cluster.write_as(&patient, &partition, 1, &["after"]);
    cluster.end_as(&patient, SHARED_EPOCH, Commit);
    assert_eq!(cluster.settled_values(&partition), ["before", "after"]);
}
