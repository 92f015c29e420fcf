//! What this process uses of the machine, as Linux reports it. Only metrics ask, so no decision rests on it.

use std::fs;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};

/// `USER_HZ`, in which /proc counts time.
const TICK: Duration = Duration::from_millis(10);

/// A figure is absent where the kernel or a sandbox withholds it.
#[derive(Clone, Copy, Debug)]
pub struct ProcessUsage {
    pub cpu: Option<Duration>,
    /// Since the Unix epoch.
    pub started: Option<Duration>,
    pub resident_bytes: Option<u64>,
    pub threads: Option<u64>,
    pub open_files: Option<u64>,
    pub max_open_files: Option<u64>,
    pub disk_read_bytes: Option<u64>,
    pub disk_written_bytes: Option<u64>,
}

impl ProcessUsage {
    /// Blocks for as long as listing the open files takes.
    pub fn measure() -> ProcessUsage {
        let [stat, status, io, machine] = ["self/stat", "self/status", "self/io", "stat"]
            .map(|name| fs::read_to_string(format!("/proc/{name}")).unwrap_or_default());
        // Numbered as in proc(5). The second field is the program's name, which may hold anything.
        let time = |field: usize| {
            let ticks: u64 = stat.rsplit_once(')')?.1.split_whitespace().nth(field - 3)?.parse().ok()?;
            Some(TICK.mul_f64(ticks as f64))
        };
        let booted = number_after("btime", &machine).map(Duration::from_secs);
        ProcessUsage {
            cpu: time(14).zip(time(15)).map(|(user, system)| user + system),
            started: booted.zip(time(22)).map(|(booted, later)| booted + later),
            resident_bytes: number_after("VmRSS:", &status).map(|kib| kib * 1024),
            threads: number_after("Threads:", &status),
            open_files: fs::read_dir("/proc/self/fd").ok().map(|files| files.count() as u64),
            max_open_files: getrlimit(Resource::Nofile).current,
            disk_read_bytes: number_after("read_bytes:", &io),
            disk_written_bytes: number_after("write_bytes:", &io),
        }
    }
}

fn number_after(key: &str, text: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}
