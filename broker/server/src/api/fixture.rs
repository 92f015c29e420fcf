//! A cluster for the handlers' tests.

use std::time::Instant;

use klamm_host::Random;
use klamm_metadata::{Batch, Broker, Changes, Decider, Endpoint, Image, Partition, Record, Registration};
use klamm_protocol::messages::create_topics::{ConfigRequest, CreateTopicsRequest, TopicRequest};
use klamm_protocol::{BrokerEpoch, NodeId, TopicId};
use klamm_settings::NodeSettings;

use super::cluster_view::ClusterView;

pub const ORDERS: TopicId = TopicId([1; 16]);

pub fn settings(more: &[(&str, &str)]) -> NodeSettings {
    let required = [
        ("node.id", "1"),
        ("process.roles", "broker"),
        ("listeners", "PLAINTEXT://127.0.0.1:0"),
        ("controller.listener.names", "CONTROLLER"),
        ("controller.quorum.voters", "9@127.0.0.1:1"),
    ];
    NodeSettings::from_pairs(required.iter().chain(more).copied()).unwrap()
}

pub fn view(image: &Image) -> ClusterView<'_> {
    ClusterView { image, listener: "OUTSIDE" }
}

/// Broker 1 is well, 2 is fenced, 3 lacks the listener and 4 is shutting down. The partitions of `orders`
/// are led by broker 1, by none and by broker 3. `audit` and `users` have one each.
pub fn image() -> Image {
    let broker = |id, listener: &str| {
        let endpoints = vec![Endpoint { listener: listener.into(), host: format!("host-{id}"), port: 9092 }];
        let registration = Registration { id: NodeId(id), endpoints, ..Default::default() };
        let (fenced, shutting_down) = (id == 2, id == 4);
        Record::from(Broker {
            registration,
            epoch: BrokerEpoch(1),
            fenced,
            shutting_down,
            zone: None,
            addresses: Vec::new(),
        })
    };
    let mut image = Image::default();
    apply(
        &mut image,
        vec![broker(1, "OUTSIDE"), broker(2, "OUTSIDE"), broker(3, "INSIDE"), broker(4, "OUTSIDE")],
    );
    add_topic(&mut image, ORDERS, "orders", &[Some(1), None, Some(3)]);
    add_topic(&mut image, TopicId([2; 16]), "audit", &[Some(1)]);
    add_topic(&mut image, TopicId([3; 16]), "users", &[Some(1)]);
    image
}

/// Has a controller create the topic, then puts the given id and leaders in place of its random ones.
fn add_topic(image: &mut Image, id: TopicId, name: &str, leaders: &[Option<i32>]) {
    let configs = vec![ConfigRequest { name: "segment.ms".into(), value: Some("5000".into()) }];
    let topic = TopicRequest {
        name: name.into(),
        num_partitions: 1,
        replication_factor: 1,
        configs,
        assignments: vec![],
    };
    let request = CreateTopicsRequest { topics: vec![topic], ..Default::default() };
    let now = Instant::now();
    let mut controller =
        Decider::new(image.clone(), (&settings(&[])).into(), Random::from_seed(0).fork(), now);
    let mut records = controller.decide(request, now).records;
    let [Record::Topic(topic)] = &mut records[..] else { panic!("{records:?}") };
    let partitions = leaders.iter().map(|leader| {
        let (replicas, leader) = ([1, 2, 3].map(NodeId).into(), leader.map(NodeId));
        Partition { replicas, isr: leader.into_iter().collect(), leader, ..Default::default() }.into()
    });
    (topic.id, topic.partitions) = (id, partitions.collect());
    apply(image, records);
}

fn apply(image: &mut Image, records: Vec<Record>) {
    image.apply(Batch { after: image.offset(), records }, &mut Changes::default()).unwrap();
}
