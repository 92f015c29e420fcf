//! Consumers read from a follower in their own rack.

use klamm_protocol::messages::fetch::FetchRequest;
use klamm_protocol::{ErrorCode, NodeId, Offset};
use klamm_tests::raw::{Batch, Partition, topic_on};
use klamm_tests::{Cluster, PATIENCE};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer;

use crate::librdkafka::{consumer, take, texts};
use crate::records::fetch::{long_poll, values_in};
use crate::{A, B, C};

/// A leads. Followers' own polls outlast the test, so only a wake-up brings them news.
fn start() -> (Cluster, Partition) {
    let cluster = Cluster::with_controllers(1, 3)
        .racks(&["a", "b", "c"])
        .set("replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector")
        .set("replica.fetch.wait.max.ms", 5 * PATIENCE.as_millis())
        .set("replica.lag.time.max.ms", 10 * PATIENCE.as_millis())
        .start();
    let partition = cluster.create_one(topic_on("near", &[A, B, C]));
    cluster.append(&partition, Batch::of(&["first"]).bytes()).unwrap();
    (cluster, partition)
}

/// Where the leader sends a consumer in `rack`, and what it gives it.
fn ask_leader(cluster: &Cluster, partition: &Partition, rack: &str) -> (NodeId, Vec<String>) {
    let request = FetchRequest { rack_id: rack.to_owned(), ..long_poll(partition, Offset(0)) };
    let response = cluster.node(A).connect().call(18, &request).unwrap();
    let answer = &response.responses[0].partitions[0];
    assert_eq!(answer.error_code, ErrorCode::NONE);
    (answer.preferred_read_replica, values_in(&response))
}

#[test]
fn the_leader_names_an_in_sync_follower_in_the_clients_rack_or_serves_it_itself() {
    let (mut cluster, partition) = start();
    let served = (NodeId::NONE, vec!["first".to_owned()]);
    assert_eq!(ask_leader(&cluster, &partition, "b"), (B, vec![]));
    assert_eq!(ask_leader(&cluster, &partition, "c"), (C, vec![]));
    for rack in ["a", "", "unknown"] {
        assert_eq!(ask_leader(&cluster, &partition, rack), served, "rack {rack:?}");
    }
    cluster.stop(C);
    cluster.wait_for_isr(&partition, &[A, B]);
    assert_eq!(ask_leader(&cluster, &partition, "c"), served);
}

#[test]
fn a_follower_hears_of_the_high_watermark_at_once_and_never_resets_a_consumer() {
    let (cluster, partition) = start();
    let mut near = cluster.node(B).connect();
    for (offset, value) in [(1, "second"), (2, "third")] {
        let poll = near.send(18, &long_poll(&partition, Offset(offset))).unwrap();
        cluster.append(&partition, Batch::of(&[value]).bytes()).unwrap();
        assert_eq!(values_in(&near.receive(poll).unwrap()), [value]);
    }
    assert_eq!(near.fetch(&partition, Offset(9)).unwrap().error_code, ErrorCode::NOT_LEADER_OR_FOLLOWER);
}

#[test]
fn librdkafka_reads_from_its_rack_and_from_the_leader_once_that_follower_is_gone() {
    let (mut cluster, partition) = start();
    // Without a refresh it would wait five minutes for its follower.
    let settings = [("client.rack", "b"), ("topic.metadata.refresh.interval.ms", "500")];
    let consumer = consumer(&cluster.node(A).address().to_string(), "reader", &settings);
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_offset(&partition.topic, 0, rdkafka::Offset::Offset(0)).unwrap();
    consumer.assign(&assignment).unwrap();

    assert_eq!(texts(&take(&cluster, &consumer, 1)), ["first"]);
    let sent_by = |id| {
        cluster.node(id).metric("kafka_server_brokertopicmetrics_bytesout_total{topic=\"near\"}").unwrap()
    };
    assert_eq!([A, B, C].map(|id| sent_by(id) > 0.0), [false, true, false]);

    cluster.stop(B);
    cluster.append(&partition, Batch::of(&["second"]).bytes()).unwrap();
    assert_eq!(texts(&take(&cluster, &consumer, 1)), ["second"]);
}
