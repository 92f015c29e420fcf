//! What only the active controller reports: the cluster as its metadata has it, leaderless partitions included.

use std::collections::BTreeMap;

use klamm_metadata::{Image, Partition};
use klamm_metrics::Kind::Gauge;
use klamm_metrics::{Labels, Page};

pub(super) fn write(page: &mut Page, image: &Image, per_partition: bool) {
    totals(page, image);
    brokers(page, image);
    let topics: Vec<_> = image.topics().map(|topic| (Labels::of("topic", &topic.name), topic)).collect();
    page.family(Gauge, "kafka_topic_partitions", "The topic's partitions.")
        .add_all(topics.iter().map(|(labels, topic)| (labels, topic.partition_count())));
    if per_partition {
        let labelled = topics.iter().flat_map(|(labels, topic)| {
            topic.partitions().map(|(index, partition)| (labels.and("partition", index), partition))
        });
        partitions(page, &labelled.collect::<Vec<_>>());
    }
}

fn is_led_by_preferred(partition: &Partition) -> bool {
    partition.leader == partition.replicas.first().copied()
}

fn totals(page: &mut Page, image: &Image) {
    let health = image.health();
    let count =
        |test: fn(&Partition) -> bool| image.partitions().filter(|(_, partition)| test(partition)).count();
    for (name, help, value) in [
        ("kafka_controller_kafkacontroller_globaltopiccount", "Topics.", image.topic_count()),
        ("kafka_controller_kafkacontroller_globalpartitioncount", "Partitions.", image.partition_count()),
        (
            "kafka_controller_kafkacontroller_offlinepartitionscount",
            "Partitions without a leader.",
            health.offline.count,
        ),
        (
            "kafka_controller_kafkacontroller_preferredreplicaimbalancecount",
            "Partitions that their first replica does not lead.",
            count(|partition| !is_led_by_preferred(partition)),
        ),
        (
            "klamm_partitions_moving",
            "Partitions whose replicas are being moved.",
            count(|it| it.moving.is_some()),
        ),
    ] {
        page.gauge(name, help, value);
    }
}

fn brokers(page: &mut Page, image: &Image) {
    let fenced = image.brokers().filter(|broker| broker.fenced).count();
    page.gauge("kafka_brokers", "Brokers that serve clients.", image.brokers().count() - fenced);
    page.gauge(
        "kafka_controller_kafkacontroller_fencedbrokercount",
        "Registered brokers that do not.",
        fenced,
    );

    // A long roll always has some replica out of sync, but each broker's only for its own turn.
    let mut behind: BTreeMap<_, usize> = image.brokers().map(|broker| (broker.id(), 0)).collect();
    for broker in image.partitions().flat_map(|(_, partition)| partition.lagging()) {
        *behind.entry(broker).or_default() += 1;
    }
    let help = "A broker's replicas that are out of sync, but for those that a move is adding.";
    let mut family = page.family(Gauge, "klamm_broker_replicas_out_of_sync", help);
    behind.into_iter().for_each(|(broker, count)| family.add(&Labels::of("broker", broker), count));
}

fn partitions(page: &mut Page, all: &[(Labels, &Partition)]) {
    let mut gauges = |name, help, value: fn(&Partition) -> i64| {
        page.family(Gauge, name, help)
            .add_all(all.iter().map(|(labels, partition)| (labels, value(partition))));
    };
    gauges("kafka_topic_partition_leader", "The leader's id, or -1.", |it| {
        it.leader.map_or(-1, |id| id.0.into())
    });
    gauges("kafka_topic_partition_replicas", "Replicas.", |it| it.replicas.len() as i64);
    gauges("kafka_topic_partition_in_sync_replica", "Replicas in sync.", |it| it.isr.len() as i64);
    gauges("kafka_topic_partition_leader_is_preferred", "1 if the first replica leads.", |it| {
        is_led_by_preferred(it).into()
    });
    gauges("kafka_topic_partition_under_replicated_partition", "1 if a replica is out of sync.", |it| {
        it.is_under_replicated().into()
    });
}
