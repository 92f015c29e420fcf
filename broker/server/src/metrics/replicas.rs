//! The replicas on a broker: in total, by topic, and one by one.

use std::sync::Arc;

use klamm_metadata::Image;
use klamm_metrics::Kind::{Counter, Gauge, Histogram};
use klamm_metrics::{Labels, Page};

use crate::broker::Broker;
use crate::counters::Traffic;
use crate::partition::{Backlog, Partition, Status};

struct Replica {
    partition: Arc<Partition>,
    status: Status,
    backlog: Backlog,
}

impl Replica {
    fn stable_offset_lag(&self) -> i64 {
        self.status.high_watermark - self.status.last_stable_offset
    }
}

/// Only a broker that is `in_touch` with the controller can be sure of what it leads.
pub(super) fn write(page: &mut Page, broker: &Broker, in_touch: bool) {
    let image = broker.image();
    let look_at = |partition: Arc<Partition>| {
        let joining = image.partition(partition.id).into_iter().flat_map(|assigned| assigned.adding());
        Replica { status: partition.status(), backlog: partition.backlog(joining), partition }
    };
    let replicas: Vec<_> = broker.replicas.all().into_iter().map(look_at).collect();
    // A topic's partitions are neighbours.
    let topics = replicas.chunk_by(|one, next| one.partition.id.topic == next.partition.id.topic);
    let mut topics: Vec<_> =
        topics.map(|held| (Labels::of("topic", &held[0].partition.topic), held)).collect();
    // For a moment, a broker may hold both a deleted topic and its namesake.
    topics.retain(|(_, held)| image.topic(held[0].partition.id.topic).is_some());

    identity(page, broker, &image);
    totals(page, broker, &replicas);
    by_topic(page, &topics);
    if broker.settings.per_partition_metrics {
        let labelled = topics.iter().flat_map(|(labels, held)| {
            held.iter().map(|replica| (labels.and("partition", replica.partition.id.index), replica))
        });
        let mut labelled: Vec<_> = labelled.collect();
        page.family(Gauge, "kafka_log_log_size", "The bytes in this broker's replica.")
            .add_all(labelled.iter().map(|(labels, replica)| (labels, replica.status.bytes)));
        labelled.retain(|(_, replica)| in_touch && replica.status.leads);
        as_leader(page, &image, &labelled);
    }
}

fn identity(page: &mut Page, broker: &Broker, image: &Image) {
    let Some(own) = image.broker(broker.settings.node_id) else { return };
    let own = &own.registration;
    let for_clients = own.endpoints.iter().find(|endpoint| endpoint.listener != own.inter_broker_listener);
    if let Some(endpoint) = for_clients.or(own.endpoints.first()) {
        let labels =
            Labels::of("address", format_args!("{}:{}", endpoint.host, endpoint.port)).and("id", own.id);
        page.family(Gauge, "kafka_broker_info", "This broker's id, and its first address for clients.")
            .add(&labels, 1);
    }
}

fn totals(page: &mut Page, broker: &Broker, replicas: &[Replica]) {
    page.gauge("kafka_server_replicamanager_partitioncount", "Replicas on this broker.", replicas.len());
    let mut sum_of_led = |name, help, value: fn(&Replica) -> i64| {
        page.gauge(
            name,
            help,
            replicas.iter().filter(|replica| replica.status.leads).map(value).sum::<i64>(),
        );
    };
    sum_of_led("kafka_server_replicamanager_leadercount", "Partitions led here.", |_| 1);
    sum_of_led(
        "kafka_server_replicamanager_underreplicatedpartitions",
        "Partitions led here with a replica that is out of sync.",
        |it| it.status.under_replicated.into(),
    );
    sum_of_led(
        "kafka_server_replicamanager_underminisrpartitioncount",
        "Partitions led here with too few replicas in sync for acks=all.",
        |it| it.status.under_minimum.into(),
    );
    sum_of_led(
        "klamm_move_remaining_bytes",
        "About how much running moves have yet to copy from this leader.",
        |it| it.backlog.to_move as i64,
    );
    sum_of_led(
        "klamm_open_transactions",
        "Open transactions, once for each partition led here that they wrote to.",
        |it| it.status.open_transactions as i64,
    );
    sum_of_led(
        "klamm_stable_offset_lag",
        "Offsets that open transactions withhold from read_committed consumers, in partitions led here.",
        Replica::stable_offset_lag,
    );
    page.counter(
        "kafka_server_replicamanager_isrshrinks_total",
        "Times that this leader took a follower out of the in-sync replicas.",
        broker.counters.isr_shrinks.get(),
    );
    page.counter(
        "kafka_server_replicamanager_isrexpands_total",
        "Times that this leader took a follower into the in-sync replicas.",
        broker.counters.isr_expands.get(),
    );
    page.family(Histogram, "klamm_log_flush_duration_seconds", "How long making a log durable took.")
        .add_histogram(Labels::NONE, &broker.replicas.surroundings.flushes);
}

fn by_topic(page: &mut Page, topics: &[(Labels, &[Replica])]) {
    let mut counters = |name, help, counter: fn(&Traffic) -> &klamm_metrics::Counter| {
        let series = topics.iter().map(|(labels, held)| (labels, counter(&held[0].partition.traffic).get()));
        page.family(Counter, name, help).add_all(series);
    };
    counters("kafka_server_brokertopicmetrics_bytesin_total", "Record bytes from producers.", |it| {
        &it.bytes_in
    });
    counters("kafka_server_brokertopicmetrics_messagesin_total", "Records from producers.", |it| {
        &it.records_in
    });
    counters("kafka_server_brokertopicmetrics_bytesout_total", "Record bytes to consumers.", |it| {
        &it.bytes_out
    });
    counters("kafka_server_brokertopicmetrics_totalproducerequests_total", "Writes to a partition.", |it| {
        &it.writes
    });
    counters("kafka_server_brokertopicmetrics_failedproducerequests_total", "Writes that failed.", |it| {
        &it.failed_writes
    });
    counters(
        "kafka_server_brokertopicmetrics_totalfetchrequests_total",
        "Consumers' reads of a partition that had news.",
        |it| &it.reads,
    );
    counters("kafka_server_brokertopicmetrics_failedfetchrequests_total", "Reads that failed.", |it| {
        &it.failed_reads
    });
    counters("klamm_topic_replication_bytes_total", "Record bytes to followers.", |it| {
        &it.bytes_to_followers
    });

    let mut sums = |name, help, value: fn(&Replica) -> Option<u64>| {
        let sum = |held: &[Replica]| held.iter().map(value).sum::<Option<u64>>();
        page.family(Gauge, name, help)
            .add_all(topics.iter().filter_map(|(labels, held)| Some((labels, sum(held)?))));
    };
    sums("klamm_topic_log_bytes", "The bytes in this broker's replicas.", |it| Some(it.status.bytes));
    sums("klamm_topic_compaction_backlog_bytes", "Bytes in finished segments that await compaction.", |it| {
        it.backlog.to_compact
    });
}

fn as_leader(page: &mut Page, image: &Image, led: &[(Labels, &Replica)]) {
    let mut gauges = |name, help, value: &dyn Fn(&Replica) -> Option<i64>| {
        page.family(Gauge, name, help)
            .add_all(led.iter().filter_map(|(labels, replica)| Some((labels, value(replica)?))));
    };
    gauges("kafka_topic_partition_current_offset", "The high watermark.", &|it| {
        Some(it.status.high_watermark.0)
    });
    gauges("kafka_topic_partition_oldest_offset", "The log's start.", &|it| Some(it.status.log_start.0));
    gauges("kafka_cluster_partition_replicascount", "Replicas.", &|it| {
        Some(image.partition(it.partition.id)?.replicas.len() as i64)
    });
    gauges("kafka_cluster_partition_underminisr", "1 if too few replicas are in sync for acks=all.", &|it| {
        Some(it.status.under_minimum.into())
    });
    gauges("kafka_cluster_partition_atminisr", "1 if just enough are.", &|it| {
        let (topic, partition) = image.topic(it.partition.id.topic).zip(image.partition(it.partition.id))?;
        Some((partition.isr.len() == image.min_isr(topic, partition)).into())
    });
    gauges(
        "kafka_cluster_partition_laststableoffsetlag",
        "Offsets that open transactions withhold.",
        &|it| Some(it.stable_offset_lag()),
    );
    gauges(
        "klamm_partition_first_unstable_offset",
        "Where the oldest open transaction began, while there is one.",
        &|it| (it.stable_offset_lag() > 0).then_some(it.status.last_stable_offset.0),
    );
}
