//! The figures that every Prometheus client gives of its process, under the usual names.

use klamm_host::ProcessUsage;

use crate::Kind::{Counter, Gauge};
use crate::{Labels, Page};

impl Page {
    pub fn process(&mut self, usage: &ProcessUsage) {
        let seconds = |span: Option<std::time::Duration>| span.map(|span| span.as_secs_f64());
        let number = |count: Option<u64>| count.map(|count| count as f64);
        for (kind, name, help, value) in [
            (Counter, "process_cpu_seconds_total", "User and system CPU time.", seconds(usage.cpu)),
            (Gauge, "process_start_time_seconds", "When the process started.", seconds(usage.started)),
            (Gauge, "process_resident_memory_bytes", "Resident memory.", number(usage.resident_bytes)),
            (Gauge, "process_threads", "Threads.", number(usage.threads)),
            (Gauge, "process_open_fds", "Open files and sockets.", number(usage.open_files)),
            (Gauge, "process_max_fds", "The limit on open files and sockets.", number(usage.max_open_files)),
        ] {
            self.family(kind, name, help).add_all(value.map(|value| (Labels::NONE, value)));
        }
    }
}
