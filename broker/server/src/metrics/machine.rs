//! What every node reports, whatever its roles: itself, its process, its disk and its certificates.

use klamm_host::ProcessUsage;
use klamm_metrics::Kind::{Gauge, Untyped};
use klamm_metrics::{Labels, Page};
use klamm_tls::Tls;

use crate::partition::reserve;
use crate::{Node, Readiness};

pub(super) fn write(page: &mut Page, node: &Node) {
    page.gauge("klamm_ready", "1 if /readyz succeeds.", u8::from(node.readiness() == Readiness::Ready));
    let identity = Labels::of("id", node.settings.node_id).and("version", env!("CARGO_PKG_VERSION"));
    page.family(Gauge, "klamm_node_info", "This node's id and version.").add(&identity, 1);

    let usage = ProcessUsage::measure();
    page.process(&usage);
    for (name, help, bytes) in [
        ("kafka_server_kafkaserver_linux_disk_read_bytes", "Bytes read from disks.", usage.disk_read_bytes),
        (
            "kafka_server_kafkaserver_linux_disk_write_bytes",
            "Bytes written to disks.",
            usage.disk_written_bytes,
        ),
    ] {
        page.family(Untyped, name, help).add_all(bytes.map(|bytes| (Labels::NONE, bytes)));
    }

    let space = node.host.disk.space(&node.settings.log_dir);
    page.gauge(
        "kafka_log_logmanager_offlinelogdirectorycount",
        "1 if the data folder cannot be reached.",
        u8::from(space.is_err()),
    );
    if let Ok(space) = space {
        page.gauge("klamm_disk_size_bytes", "The size of the data folder's file system.", space.total);
        page.gauge("klamm_disk_free_bytes", "What is free of it.", space.free);
        page.gauge(
            "klamm_disk_reserve_bytes",
            "With less than this free, records are refused.",
            reserve(space),
        );
    }
    certificates(page, node);
}

fn certificates(page: &mut Page, node: &Node) {
    let served = node.certificates.get().into_iter().flatten();
    let served: Vec<_> = served.map(|(listener, tls)| (Labels::of("listener", listener), tls)).collect();
    let mut gauges = |name, help, value: fn(&Tls) -> i64| {
        page.family(Gauge, name, help).add_all(served.iter().map(|(labels, tls)| (labels, value(tls))));
    };
    gauges(
        "klamm_certificate_not_before_timestamp_seconds",
        "When the certificate being served became valid.",
        |tls| tls.validity().from.0 / 1000,
    );
    gauges("klamm_certificate_not_after_timestamp_seconds", "When it expires.", |tls| {
        tls.validity().until.0 / 1000
    });
    gauges("klamm_certificate_reload_failing", "1 if the files have changed, and cannot be used.", |tls| {
        tls.reload_is_failing().into()
    });
}
