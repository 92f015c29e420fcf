//! Requests that the network has held up must open no transaction that nobody ends (KIP-890).

use klamm_protocol::record::Outcome::{Abort, Commit};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, TopicId};
use klamm_tests::Cluster;
use klamm_tests::raw::topic;

use super::{LONG, NOTHING, OWN_EPOCH, SHARED_EPOCH, write, write_marker};

#[test]
fn a_write_outside_its_transaction_is_refused_whichever_broker_coordinates() {
    let cluster = Cluster::of(3).start();
    let partitions = cluster.create(topic("orders", 3, 1));
    let producer = cluster.transactor("app", LONG);
    let refuse_all = |sequence| {
        for partition in &partitions {
            let (mut leader, late) =
                (cluster.connect_to_leader(partition), producer.write(partition, sequence, &["late"]));
            assert_eq!(leader.write(10, &late).unwrap(), ErrorCode::INVALID_TXN_STATE);
            assert_eq!(leader.write(11, &late).unwrap(), ErrorCode::TRANSACTION_ABORTABLE);
        }
    };
    refuse_all(0);
    partitions.iter().for_each(|partition| cluster.write_as(&producer, partition, 0, &["aborted"]));
    cluster.end_as(&producer, SHARED_EPOCH, Abort);
    cluster.wait_for_transaction(&producer, "CompleteAbort");
    refuse_all(1);
    for partition in &partitions {
        assert_eq!((cluster.end(partition), cluster.stable_end(partition)), (Offset(2), Offset(2)));
    }
}

#[test]
fn with_an_epoch_for_each_transaction_nothing_late_reaches_the_next() {
    let cluster = Cluster::of(1).start();
    let [partition, other] = cluster.create(topic("orders", 2, 1)).try_into().unwrap();
    let first = cluster.transactor("app", LONG);
    write(&cluster, &first, OWN_EPOCH, &partition, 0, "first");
    let second = cluster.end_as(&first, OWN_EPOCH, Commit);
    write(&cluster, &second, OWN_EPOCH, &partition, 0, "second");

    let mut broker = cluster.connect();
    for late in [first.write(&partition, 1, &["late"]), first.write(&other, 0, &["late"])] {
        assert_eq!(broker.write(12, &late).unwrap(), ErrorCode::INVALID_PRODUCER_EPOCH);
    }
    assert_eq!(broker.call(OWN_EPOCH, &first.end(Commit)).unwrap().error_code, ErrorCode::PRODUCER_FENCED);
    // The first transaction's marker carried the epoch that the second one writes in.
    let mut repeated = second.marker(&partition, Commit, 0);
    repeated.markers[0].transaction_version = 2;
    broker.call(2, &repeated).unwrap();
    assert_eq!(cluster.committed_values(&partition), ["first"]);

    cluster.end_as(&second, OWN_EPOCH, Abort);
    assert_eq!(cluster.settled_values(&partition), ["first"]);
    assert_eq!(cluster.end(&other), Offset(0));
}

#[test]
fn a_write_that_races_its_abort_never_hangs() {
    let cluster = Cluster::of(3).start();
    let partitions = cluster.create(topic("orders", 3, 3));
    let mut leaders: Vec<_> = partitions.iter().map(|it| cluster.connect_to_leader(it)).collect();
    for (round, (produce, end)) in
        [(11, SHARED_EPOCH), (12, OWN_EPOCH), (11, OWN_EPOCH)].repeat(10).into_iter().enumerate()
    {
        let producer = cluster.transactor(&format!("app-{round}"), LONG);
        let mut coordinator = cluster.connect_to_coordinator(&producer);
        let added = coordinator.add_partitions(3, &producer.add(&partitions.iter().collect::<Vec<_>>()));
        assert_eq!(added.unwrap(), [ErrorCode::NONE; 3]);
        let abort = coordinator.send(end, &producer.end(Abort)).unwrap();
        let writes = partitions.iter().zip(&mut leaders);
        let writes: Vec<_> = writes
            .map(|(it, leader)| leader.send(produce, &producer.write(it, 0, &["x"])).unwrap())
            .collect();
        assert_eq!(coordinator.receive(abort).unwrap().error_code, ErrorCode::NONE);
        writes.into_iter().zip(&mut leaders).for_each(|(write, leader)| _ = leader.receive(write).unwrap());
    }
    partitions.iter().for_each(|partition| assert_eq!(cluster.settled_values(partition), NOTHING));
}

#[test]
fn a_leader_that_has_heard_from_a_later_coordinator_does_not_trust_the_earlier() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    let producer = cluster.transactor("app", LONG);
    cluster.write_as(&producer, &partition, 0, &["a"]);
    assert_eq!(write_marker(&cluster, &producer, &partition, Abort, 7), ErrorCode::NONE);
    let late = producer.write(&partition, 1, &["late"]);
    assert_eq!(cluster.connect().write(11, &late).unwrap(), ErrorCode::NOT_ENOUGH_REPLICAS);
    assert_eq!(cluster.settled_values(&partition), NOTHING);
}

#[test]
fn a_coordinator_vouches_only_for_the_life_of_a_topic_that_it_knows() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    let producer = cluster.transactor("app", LONG);
    for (id, code) in
        [(TopicId([7; 16]), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION), (partition.topic_id, ErrorCode::NONE)]
    {
        let mut request = producer.add(&[&partition]);
        request.transactions[0].topics[0].topic_id = id;
        assert_eq!(cluster.connect().add_partitions(5, &request).unwrap(), [code]);
    }
}

#[test]
fn a_late_copy_of_a_marker_does_not_end_the_next_transaction_of_the_same_epoch() {
    let mut cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    let producer = cluster.transactor("app", LONG);
    cluster.write_as(&producer, &partition, 0, &["first"]);
    cluster.end_as(&producer, SHARED_EPOCH, Commit);
    cluster.write_as(&producer, &partition, 1, &["second"]);

    // As the coordinator sent it. Its log holds the id, the partition, and then the decision.
    let mut copy = producer.marker(&partition, Commit, 0);
    (copy.markers[0].decision, copy.markers[0].topics[0].leader_epochs) = (Offset(2), vec![LeaderEpoch(0)]);
    for refusal in [ErrorCode::INVALID_PRODUCER_EPOCH, ErrorCode::FENCED_LEADER_EPOCH] {
        let response = cluster.connect_to_leader(&partition).call(2, &copy).unwrap();
        assert_eq!(response.markers[0].topics[0].partitions[0].error_code, refusal);
        assert_eq!(cluster.committed_values(&partition), ["first"]);
        cluster.kill_all();
        cluster.start_all();
    }
    cluster.end_as(&producer, SHARED_EPOCH, Abort);
    assert_eq!(cluster.settled_values(&partition), ["first"]);
}
