//! A broker's connections and requests.

use klamm_metrics::Kind::{Counter, Histogram, Untyped};
use klamm_metrics::{Labels, Page};

use crate::api::SERVED;
use crate::counters::Counters;

pub(super) fn write(page: &mut Page, counters: &Counters) {
    let help = "Open connections from clients and followers.";
    page.family(Untyped, "kafka_server_socket_server_metrics_connection_count", help)
        .add(Labels::NONE, counters.connections.get());
    page.gauge("klamm_fetch_sessions", "Incremental fetch sessions.", counters.fetch_sessions.get());
    page.counter(
        "klamm_sendfile_bytes_total",
        "Record bytes that went from the page cache to a socket without a copy.",
        counters.sendfile_bytes.get(),
    );
    let mut pauses =
        page.family(Counter, "klamm_quota_pause_seconds_total", "Pauses that quotas imposed on connections.");
    for (direction, paused) in klamm_security::Direction::BOTH.into_iter().zip(&counters.quota_pause_ms) {
        pauses.add(&Labels::of("quota", direction.key()), paused.get() as f64 / 1000.0);
    }

    let apis: Vec<_> =
        SERVED.iter().map(|api| (Labels::of("api", api.name), counters.requests(api.key))).collect();
    page.family(Counter, "klamm_requests_total", "Requests received.")
        .add_all(apis.iter().map(|(labels, requests)| (labels, requests.received.get())));
    let help = "From a request's arrival to its reply, with any wait for replicas, records or a rebalance.";
    let mut durations = page.family(Histogram, "klamm_request_duration_seconds", help);
    for (labels, requests) in apis.iter().filter(|(_, requests)| requests.received.get() > 0) {
        durations.add_histogram(labels, &requests.durations);
    }

    let mut errors =
        page.family(Counter, "klamm_request_errors_total", "Replies with this error in any of their parts.");
    for ((key, error), count) in counters.errors() {
        if let Some(api) = SERVED.iter().find(|api| api.key == key) {
            errors.add(&Labels::of("api", api.name).and("error", error.name()), count);
        }
    }
}
