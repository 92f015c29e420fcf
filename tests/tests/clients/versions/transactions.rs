//! The APIs of transactions. Each check's transactional id and group are named like its topic.

use klamm_protocol::messages::list_transactions::ListTransactionsRequest;
use klamm_protocol::record::Outcome::{Abort, Commit};
use klamm_protocol::{ErrorCode, OFFSETS_TOPIC, Offset};
use klamm_tests::Cluster;
use klamm_tests::raw::{Partition, Transactor, only};

use crate::transactions::LONG;

fn open(cluster: &Cluster, partition: &Partition) -> Transactor {
    let producer = cluster.transactor(&partition.topic, LONG);
    cluster.write_as(&producer, partition, 0, &["a"]);
    producer
}

fn open_topics(cluster: &Cluster, producer: &Transactor) -> Vec<String> {
    cluster.wait_for_transaction(producer, "Ongoing").topics.into_iter().map(|it| it.topic).collect()
}

pub fn init_producer_id(cluster: &Cluster, partition: &Partition, version: i16) {
    super::records::init_producer_id(cluster, partition, version);
    let first = cluster.transactor(&partition.topic, LONG);
    let second = cluster.connect().call(version, &first.init(LONG)).unwrap();
    assert_eq!((second.producer_id, second.producer_epoch), (first.id, first.epoch.next()));
}

pub fn add_partitions_to_txn(cluster: &Cluster, partition: &Partition, version: i16) {
    let producer = cluster.transactor(&partition.topic, LONG);
    assert_eq!(
        cluster.connect().add_partitions(version, &producer.add(&[partition])).unwrap(),
        [ErrorCode::NONE]
    );
    assert_eq!(open_topics(cluster, &producer), [&*partition.topic]);
}

pub fn add_offsets_to_txn(cluster: &Cluster, partition: &Partition, version: i16) {
    let producer = cluster.transactor(&partition.topic, LONG);
    cluster.coordinator(&partition.topic);
    let response = cluster.connect().call(version, &producer.add_offsets(&partition.topic)).unwrap();
    assert_eq!(response.error_code, ErrorCode::NONE);
    assert_eq!(open_topics(cluster, &producer), [OFFSETS_TOPIC]);
}

pub fn end_txn(cluster: &Cluster, partition: &Partition, version: i16) {
    let next = cluster.end_as(&open(cluster, partition), version, Commit);
    assert_eq!(next.epoch.0, i16::from(version >= 5));
    assert_eq!(cluster.settled_values(partition), ["a"]);
}

pub fn write_txn_markers(cluster: &Cluster, partition: &Partition, version: i16) {
    let response =
        cluster.connect().call(version, &open(cluster, partition).marker(partition, Abort, 0)).unwrap();
    assert_eq!(response.markers[0].topics[0].partitions[0].error_code, ErrorCode::NONE);
    assert_eq!((cluster.stable_end(partition), cluster.committed_values(partition)), (Offset(2), vec![]));
}

pub fn txn_offset_commit(cluster: &Cluster, partition: &Partition, version: i16) {
    let (producer, group) = (cluster.transactor(&partition.topic, LONG), &partition.topic);
    cluster.coordinator(group);
    let mut broker = cluster.connect();
    if version < 5 {
        broker.call(0, &producer.add_offsets(group)).unwrap();
    }
    let response = broker.call(version, &producer.commit_offset(group, partition, 7)).unwrap();
    assert_eq!(response.topics[0].partitions[0].error_code, ErrorCode::NONE);
    assert_eq!(cluster.committed(group, partition), Offset::NONE);
    cluster.end_as(&producer, version.clamp(4, 5), Commit);
    cluster.wait_for_transaction(&producer, "CompleteCommit");
    assert_eq!(cluster.committed(group, partition), Offset(7));
}

pub fn describe_producers(cluster: &Cluster, partition: &Partition, version: i16) {
    let producer = open(cluster, partition);
    let mut response = cluster.connect().call(version, &partition.describe_producers()).unwrap();
    let active = only(response.topics.remove(0).partitions.remove(0).active_producers).unwrap();
    assert_eq!((active.producer_id, active.current_txn_start_offset), (producer.id, Offset(0)));
}

pub fn describe_transactions(cluster: &Cluster, partition: &Partition, version: i16) {
    assert_eq!(version, 0, "the harness asks in version 0");
    let producer = open(cluster, partition);
    let described = cluster.wait_for_transaction(&producer, "Ongoing");
    assert_eq!(
        (described.producer_id, &*described.topics[0].partitions),
        (producer.id, &[partition.index][..])
    );
}

pub fn list_transactions(cluster: &Cluster, partition: &Partition, version: i16) {
    let producer = open(cluster, partition);
    let request = ListTransactionsRequest { producer_id_filters: vec![producer.id], ..Default::default() };
    let listed = only(cluster.connect().call(version, &request).unwrap().transaction_states).unwrap();
    assert_eq!((listed.transactional_id, &*listed.transaction_state), (producer.name, "Ongoing"));
}
