//! The APIs that move records.

use klamm_protocol::messages::init_producer_id::InitProducerIdRequest;
use klamm_protocol::{ErrorCode, LeaderEpoch, NodeId, Offset};
use klamm_tests::Cluster;
use klamm_tests::raw::{Acks, Batch, LATEST, Partition, succeeded};

use crate::records::fetch::values_in;

fn append_two(cluster: &Cluster, partition: &Partition) {
    cluster.append(partition, Batch::of(&["a", "b"]).bytes()).unwrap();
}

pub fn produce(cluster: &Cluster, partition: &Partition, version: i16) {
    let mut connection = cluster.connect();
    let write = connection.send(version, &partition.produce(Acks::All, Batch::of(&["a"]).bytes())).unwrap();
    if version < 3 {
        // Kafka lists these and refuses them too: older librdkafka would not compress without them.
        connection.expect_close().unwrap();
        assert_eq!(cluster.end(partition), Offset(0));
    } else {
        let answer = &connection.receive(write).unwrap().responses[0].partition_responses[0];
        assert_eq!((answer.error_code, answer.base_offset), (ErrorCode::NONE, Offset(0)));
        assert_eq!(cluster.values(partition), ["a"]);
    }
}

pub fn fetch(cluster: &Cluster, partition: &Partition, version: i16) {
    append_two(cluster, partition);
    let response = cluster.connect().call(version, &partition.fetch(Offset(0))).unwrap();
    assert_eq!(values_in(&response), ["a", "b"]);
    let topic = &response.responses[0];
    assert!(if version < 13 { topic.topic == partition.topic } else { topic.topic_id == partition.topic_id });
    let answer = &topic.partitions[0];
    assert_eq!((answer.high_watermark, answer.preferred_read_replica), (Offset(2), NodeId::NONE));
}

pub fn list_offsets(cluster: &Cluster, partition: &Partition, version: i16) {
    append_two(cluster, partition);
    let answer =
        &cluster.connect().call(version, &partition.list_offset(LATEST)).unwrap().topics[0].partitions[0];
    assert_eq!((answer.error_code, answer.offset), (ErrorCode::NONE, Offset(2)));
}

pub fn delete_records(cluster: &Cluster, partition: &Partition, version: i16) {
    append_two(cluster, partition);
    let mut connection = cluster.connect();
    assert_eq!(
        connection.delete_records(version, &partition.delete_records(Offset(1))).unwrap(),
        Ok(Offset(1))
    );
    assert_eq!(connection.fetch(partition, Offset(0)).unwrap().error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
}

pub fn offset_for_leader_epoch(cluster: &Cluster, partition: &Partition, version: i16) {
    append_two(cluster, partition);
    let request = partition.end_of_epoch(LeaderEpoch(0));
    let answer = &cluster.connect().call(version, &request).unwrap().topics[0].partitions[0];
    assert_eq!((answer.error_code, answer.end_offset), (ErrorCode::NONE, Offset(2)));
}

pub fn init_producer_id(cluster: &Cluster, partition: &Partition, version: i16) {
    let producer = cluster.eventually("the broker hands out a producer id", || {
        let response = cluster.connect().call(version, &InitProducerIdRequest::default())?;
        succeeded(response.error_code).map(|()| response.producer_id)
    });
    for _ in 0..2 {
        assert_eq!(cluster.append(partition, Batch::of(&["once"]).by(producer, 0, 0).bytes()), Ok(Offset(0)));
    }
}
