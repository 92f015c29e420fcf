//! Transactions, in the raw protocol: with one epoch for many, as librdkafka runs them, and with an
//! epoch for each, as Java does.

mod failures;
mod late_requests;
mod offsets;

use std::time::{Duration, Instant};

use klamm_protocol::messages::find_coordinator::FindCoordinatorRequest;
use klamm_protocol::record::Outcome::{self, Abort, Commit};
use klamm_protocol::{ErrorCode, Offset, TRANSACTIONS_TOPIC};
use klamm_tests::Cluster;
use klamm_tests::raw::{Partition, Transactor, succeeded, topic};

/// No test lasts this long.
pub const LONG: Duration = Duration::from_mins(15);
const NOTHING: [&str; 0] = [];

/// The versions of EndTxn.
const SHARED_EPOCH: i16 = 4;
const OWN_EPOCH: i16 = 5;

/// Writes the way that goes with that version of EndTxn.
#[track_caller]
fn write(
    cluster: &Cluster,
    producer: &Transactor,
    version: i16,
    partition: &Partition,
    sequence: i32,
    value: &str,
) {
    if version == SHARED_EPOCH {
        return cluster.write_as(producer, partition, sequence, &[value]);
    }
    let request = producer.write(partition, 0, &[value]);
    cluster.eventually("the write is taken", || {
        succeeded(cluster.connect_to_leader(partition).write(12, &request)?)
    });
}

#[test]
fn a_transaction_is_seen_on_all_brokers_or_on_none() {
    let cluster = Cluster::of(3).start();
    for version in [SHARED_EPOCH, OWN_EPOCH] {
        let partitions = cluster.create(topic(&format!("orders-{version}"), 3, 3));
        let mut producer = cluster.transactor("app", LONG);
        let mut seen = Vec::new();
        for (sequence, (value, outcome)) in (0..).zip([("a", Commit), ("b", Abort), ("c", Commit)]) {
            for partition in &partitions {
                write(&cluster, &producer, version, partition, sequence, value);
                assert_eq!(cluster.stable_end(partition), Offset(2 * i64::from(sequence)));
                assert_eq!(cluster.committed_values(partition), seen);
            }
            producer = cluster.end_as(&producer, version, outcome);
            seen.extend((outcome == Commit).then_some(value));
            partitions.iter().for_each(|partition| assert_eq!(cluster.settled_values(partition), seen));
        }
        partitions.iter().for_each(|partition| cluster.wait_for_equal_replicas(partition));
    }
}

#[test]
fn the_next_transaction_waits_for_the_markers_and_is_not_sent_away() {
    const PATIENCE_OF_THE_BROKER: Duration = Duration::from_secs(1);
    let cluster = Cluster::of(3).start();
    for version in [SHARED_EPOCH, OWN_EPOCH] {
        let partitions = cluster.create(topic(&format!("orders-{version}"), 3, 3));
        let mut leaders: Vec<_> = partitions.iter().map(|it| cluster.connect_to_leader(it)).collect();
        let mut producer = cluster.transactor("app", LONG);
        let mut coordinator = cluster.connect_to_coordinator(&producer);
        let mut ended_at = Instant::now();
        for round in 0..20 {
            // Only a machine so slow that the markers are overdue may see a refusal.
            let until_taken = |step: &mut dyn FnMut() -> ErrorCode| {
                while let Err(refusal) = succeeded(step()) {
                    let waited = ended_at.elapsed();
                    assert!((PATIENCE_OF_THE_BROKER..klamm_tests::PATIENCE).contains(&waited), "{refusal}");
                }
            };
            for (partition, leader) in partitions.iter().zip(&mut leaders) {
                if version == SHARED_EPOCH {
                    until_taken(&mut || {
                        coordinator.add_partitions(3, &producer.add(&[partition])).unwrap()[0]
                    });
                    until_taken(&mut || leader.write(11, &producer.write(partition, round, &["x"])).unwrap());
                } else {
                    until_taken(&mut || leader.write(12, &producer.write(partition, 0, &["x"])).unwrap());
                }
            }
            ended_at = Instant::now();
            let ended = coordinator.call(version, &producer.end(Commit)).unwrap();
            assert_eq!(ended.error_code, ErrorCode::NONE);
            producer.epoch = ended.producer_epoch.known().unwrap_or(producer.epoch);
        }
        partitions.iter().for_each(|partition| assert_eq!(cluster.settled_values(partition).len(), 20));
    }
}

#[test]
fn a_new_producer_aborts_what_the_old_one_left_open_and_fences_it() {
    let cluster = Cluster::of(1).start();
    let [written, untouched] = cluster.create(topic("orders", 2, 1)).try_into().unwrap();
    let old = cluster.transactor("app", LONG);
    cluster.write_as(&old, &written, 0, &["old"]);
    let new = cluster.transactor("app", LONG);
    assert!(new.id == old.id && new.epoch > old.epoch);

    let mut broker = cluster.connect();
    for (version, (partition, sequence)) in
        [11, 12].into_iter().flat_map(|it| [(it, (&written, 1)), (it, (&untouched, 0))])
    {
        let refusal = broker.write(version, &old.write(partition, sequence, &["zombie"])).unwrap();
        assert_eq!(refusal, ErrorCode::INVALID_PRODUCER_EPOCH);
    }
    assert_eq!(broker.call(5, &old.end(Commit)).unwrap().error_code, ErrorCode::PRODUCER_FENCED);
    assert_eq!(broker.call(4, &old.init(LONG)).unwrap().error_code, ErrorCode::PRODUCER_FENCED);

    cluster.write_as(&new, &written, 0, &["new"]);
    cluster.end_as(&new, SHARED_EPOCH, Commit);
    assert_eq!(cluster.settled_values(&written), ["new"]);
    assert_eq!(cluster.end(&untouched), Offset(0));
}

#[test]
fn an_abandoned_transaction_times_out_and_its_id_then_expires() {
    let cluster = Cluster::of(1).set("transactional.id.expiration.ms", 5000).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    // On a slow machine the timeout may beat the write.
    let gone = cluster.eventually("a write gets in", || {
        let producer = cluster.transactor("app", Duration::from_millis(500));
        succeeded(cluster.connect().write(12, &producer.write(&partition, 0, &["abandoned"]))?)
            .map(|()| producer)
    });
    assert_eq!(cluster.settled_values(&partition), NOTHING);
    cluster.wait_for_transaction(&gone, "");
    let refusal = cluster.connect().call(5, &gone.end(Commit)).unwrap().error_code;
    assert_eq!(refusal, ErrorCode::INVALID_PRODUCER_ID_MAPPING);
    assert_ne!(cluster.transactor("app", LONG).id, gone.id);
}

#[test]
fn a_producer_that_uses_up_its_epochs_goes_on_under_a_new_id() {
    const LAST_EPOCH: i16 = i16::MAX - 1;
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    let first = cluster.transactor("app", LONG);
    let mut coordinator = cluster.connect();
    for epochs in (0..LAST_EPOCH).collect::<Vec<_>>().chunks(500) {
        let bumps: Vec<_> =
            epochs.iter().map(|it| coordinator.send(4, &first.at(*it).init(LONG)).unwrap()).collect();
        bumps.into_iter().for_each(|bump| succeeded(coordinator.receive(bump).unwrap().error_code).unwrap());
    }
    let last = first.at(LAST_EPOCH);
    write(&cluster, &last, OWN_EPOCH, &partition, 0, "last");
    let renewed = cluster.end_as(&last, OWN_EPOCH, Commit);
    assert!(renewed.id != last.id && renewed.epoch.0 == 0, "{renewed:?}");
    assert_eq!(cluster.end_as(&last, OWN_EPOCH, Commit), renewed);
    write(&cluster, &renewed, OWN_EPOCH, &partition, 0, "first");
    cluster.end_as(&renewed, OWN_EPOCH, Commit);
    assert_eq!(cluster.settled_values(&partition), ["last", "first"]);
}

#[test]
fn a_deleted_topic_does_not_hold_up_its_transaction() {
    let cluster = Cluster::of(1).start();
    let [kept, deleted] = ["kept", "deleted"].map(|name| cluster.create_one(topic(name, 1, 1)));
    let producer = cluster.transactor("app", LONG);
    [&kept, &deleted].into_iter().for_each(|partition| cluster.write_as(&producer, partition, 0, &["a"]));
    assert_eq!(cluster.connect().delete_topic("deleted").unwrap(), ErrorCode::NONE);
    cluster.end_as(&producer, SHARED_EPOCH, Commit);
    cluster.wait_for_transaction(&producer, "CompleteCommit");
    assert_eq!(cluster.committed_values(&kept), ["a"]);
}

#[test]
fn no_marker_gets_into_the_coordinators_own_log() {
    let cluster = Cluster::of(1).set("transaction.state.log.num.partitions", 1).start();
    let producer = cluster.transactor("app", LONG);
    let mut broker = cluster.connect();
    let own = Partition::listed_in(&broker.describe(TRANSACTIONS_TOPIC).unwrap()).remove(0);
    let end = cluster.end(&own);
    assert_eq!(
        broker.add_partitions(3, &producer.add(&[&own])).unwrap(),
        [ErrorCode::INVALID_TOPIC_EXCEPTION]
    );
    assert!(write_marker(&cluster, &producer, &own, Abort, 0).is_error());
    assert_eq!(cluster.end(&own), end);
}

fn write_marker(
    cluster: &Cluster,
    producer: &Transactor,
    partition: &Partition,
    outcome: Outcome,
    epoch: i32,
) -> ErrorCode {
    let response = cluster.connect_to_leader(partition).call(1, &producer.marker(partition, outcome, epoch));
    response.unwrap().markers[0].topics[0].partitions[0].error_code
}

#[test]
fn a_cluster_too_small_for_the_state_topic_names_the_setting() {
    let cluster = Cluster::of(1).set("transaction.state.log.replication.factor", 3).start();
    let request = FindCoordinatorRequest { key: "app".into(), key_type: 1, ..Default::default() };
    let found = cluster.connect().call(3, &request).unwrap();
    assert_eq!(found.error_code, ErrorCode::COORDINATOR_NOT_AVAILABLE);
    let cause = "transaction.state.log.replication.factor is 3, but the number of brokers is 1.";
    assert_eq!(found.error_message.as_deref(), Some(cause));
    cluster.wait_for_log(crate::A, TRANSACTIONS_TOPIC);
}
