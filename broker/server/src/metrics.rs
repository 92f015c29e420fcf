//! A node's Prometheus metrics. Each scrape reads them afresh, so a series goes away with its topic or
//! its role. Names without `klamm_` are those of Strimzi's dashboards and of kafka_exporter.

use klamm_controller::Controller;
use prometheus::{IntCounter, IntCounterVec, IntGauge, Opts, Registry, Result, TextEncoder};

use crate::api::SERVED;
use crate::broker::Broker;
use crate::counters::{Counter, Traffic};
use crate::partition::Status;
use crate::{Node, Readiness};

pub fn render(node: &Node) -> Result<String> {
    let scrape = Scrape(Registry::new());
    scrape.gauge("klamm_ready", "1 if /readyz succeeds.", node.readiness() == Readiness::Ready)?;
    if let Some(controller) = node.controller.get() {
        scrape.controller(controller)?;
    }
    if let Some(broker) = node.broker.get() {
        scrape.replication(broker)?;
        scrape.traffic(broker)?;
        scrape.network(broker)?;
    }
    TextEncoder::new().encode_to_string(&scrape.0.gather())
}

struct Scrape(Registry);

impl Scrape {
    fn controller(&self, controller: &Controller) -> Result<()> {
        let status = controller.status();
        self.gauge(
            "kafka_controller_kafkacontroller_activecontrollercount",
            "1 on the active controller.",
            status.active,
        )?;
        self.counter(
            "kafka_controller_controllerstats_uncleanleaderelections_total",
            "Elections by this process that may have lost records.",
            status.unclean_elections,
        )?;
        // Dashboards sum cluster-wide figures over all nodes, so only one may report them.
        if status.active {
            let image = controller.image();
            let brokers = image.brokers().filter(|broker| !broker.fenced).count();
            self.gauge("kafka_brokers", "Brokers that serve clients.", brokers)?;
            self.gauge(
                "kafka_controller_kafkacontroller_offlinepartitionscount",
                "Partitions without a leader.",
                image.partitions().filter(|(_, partition)| partition.leader.is_none()).count(),
            )?;
        }
        Ok(())
    }

    fn replication(&self, broker: &Broker) -> Result<()> {
        let replicas: Vec<Status> = broker.replicas.all().iter().map(|replica| replica.status()).collect();
        let count = |test: fn(&Status) -> bool| replicas.iter().filter(|status| test(status)).count();
        for (name, help, value) in [
            ("kafka_server_replicamanager_partitioncount", "Replicas on this broker.", replicas.len()),
            ("kafka_server_replicamanager_leadercount", "Partitions led here.", count(|status| status.leads)),
            (
                "kafka_server_replicamanager_underreplicatedpartitions",
                "Partitions led here with a replica that is out of sync.",
                count(|status| status.under_replicated),
            ),
            (
                "kafka_server_replicamanager_underminisrpartitioncount",
                "Partitions led here with too few replicas in sync for acks=all.",
                count(|status| status.under_minimum),
            ),
        ] {
            self.gauge(name, help, value)?;
        }
        self.counter(
            "kafka_server_replicamanager_isrshrinks_total",
            "Times that this leader took a follower out of the in-sync replicas.",
            broker.counters.isr_shrinks.get(),
        )?;
        self.counter(
            "kafka_server_replicamanager_isrexpands_total",
            "Times that this leader took a follower into the in-sync replicas.",
            broker.counters.isr_expands.get(),
        )
    }

    fn traffic(&self, broker: &Broker) -> Result<()> {
        let mut topics = broker.replicas.all();
        // A topic's partitions are neighbours, and share their counters.
        topics.dedup_by_key(|replica| replica.id.topic);
        let by_topic = |name, help, counter: fn(&Traffic) -> &Counter| {
            let series = topics.iter().map(|replica| (&*replica.topic, counter(&replica.traffic).get()));
            self.counters(name, help, "topic", series)
        };
        by_topic(
            "kafka_server_brokertopicmetrics_bytesin_total",
            "Record bytes from producers.",
            |traffic| &traffic.bytes_in,
        )?;
        by_topic("kafka_server_brokertopicmetrics_messagesin_total", "Records from producers.", |traffic| {
            &traffic.records_in
        })?;
        by_topic("kafka_server_brokertopicmetrics_bytesout_total", "Record bytes to consumers.", |traffic| {
            &traffic.bytes_out
        })
    }

    fn network(&self, broker: &Broker) -> Result<()> {
        let counters = &broker.counters;
        self.gauge(
            "kafka_server_socket_server_metrics_connection_count",
            "Open connections from clients and followers.",
            counters.connections.get(),
        )?;
        self.gauge("klamm_fetch_sessions", "Incremental fetch sessions.", counters.fetch_sessions.get())?;
        self.counter(
            "klamm_sendfile_bytes_total",
            "Record bytes that went from the page cache to a socket without a copy.",
            counters.sendfile_bytes.get(),
        )?;
        let requests = SERVED.iter().map(|api| (api.name, counters.requests(api.key)));
        self.counters("klamm_requests_total", "Requests received.", "api", requests)
    }

    fn gauge(&self, name: &str, help: &str, value: impl TryInto<i64>) -> Result<()> {
        let gauge = IntGauge::new(name, help)?;
        gauge.set(value.try_into().unwrap_or(i64::MAX));
        self.0.register(Box::new(gauge))
    }

    fn counter(&self, name: &str, help: &str, value: u64) -> Result<()> {
        let counter = IntCounter::new(name, help)?;
        counter.inc_by(value);
        self.0.register(Box::new(counter))
    }

    fn counters<'a>(
        &self,
        name: &str,
        help: &str,
        label: &str,
        series: impl Iterator<Item = (&'a str, u64)>,
    ) -> Result<()> {
        let counters = IntCounterVec::new(Opts::new(name, help), &[label])?;
        for (labelled, value) in series {
            counters.get_metric_with_label_values(&[labelled])?.inc_by(value);
        }
        self.0.register(Box::new(counters))
    }
}
