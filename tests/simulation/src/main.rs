//! Whole clusters on a simulated network, disk and clock, replayed from a seed. See the README.

mod checks;
mod clients;
mod disk;
mod faults;
mod fuse;
mod machine;
mod nemesis;
mod network;
mod process;
mod run;
mod shape;
mod world;

use std::fmt;
use std::ops::Range;
use std::process::ExitCode;
use std::time::Instant;

use parking_lot::Mutex;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;

use checks::Violation;
use process::{REPLAYS_EXACTLY, RUNNING};
use run::{Failure, Summary, run};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "usage: simulate [COUNT | FIRST..END | --seed SEED]";
/// Every so many seeds, one runs twice to prove that it replays.
const REPLAY_INTERVAL: u64 = 100;
const PROGRESS_INTERVAL: usize = 1000;
const MOST_FAILURES: usize = 10;

#[derive(Default)]
struct Tally {
    clean: Vec<Summary>,
    failed: Vec<u64>,
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let Some(seeds) = parse(&arguments).filter(|seeds| !seeds.is_empty()) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    if !REPLAYS_EXACTLY {
        eprintln!("This build does not replay seeds exactly; tests/simulate makes one that does.");
    }
    let is_replay = arguments.first().is_some_and(|first| first == "--seed");
    if is_replay {
        show_logs();
    }
    let (started, queue, tally) = (Instant::now(), Mutex::new(seeds), Mutex::new(Tally::default()));
    let next_seed = || queue.lock().next().filter(|_| tally.lock().failed.len() < MOST_FAILURES);
    std::thread::scope(|threads| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            threads.spawn(|| {
                while let Some(seed) = next_seed() {
                    let twice = REPLAYS_EXACTLY && !is_replay && seed.is_multiple_of(REPLAY_INTERVAL);
                    let outcome = if twice { run_twice(seed) } else { run(seed) };
                    tally.lock().add(outcome);
                }
            });
        }
    });
    let tally = tally.into_inner();
    println!("{tally}, in {:.1?}", started.elapsed());
    if tally.failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn parse(arguments: &[String]) -> Option<Range<u64>> {
    match arguments {
        [] => Some(0..1000),
        [flag, seed] if flag == "--seed" => {
            seed.parse().ok().and_then(|seed: u64| Some(seed..seed.checked_add(1)?))
        }
        [seeds] => {
            let (first, end) = seeds.split_once("..").unwrap_or(("0", seeds));
            Some(first.parse().ok()?..end.parse().ok()?)
        }
        _ => None,
    }
}

fn run_twice(seed: u64) -> Result<Summary, Failure> {
    let (first, second) = (run(seed)?, run(seed)?);
    let violation = Violation("the second run differs from the first".to_owned());
    (first == second).then_some(first).ok_or(Failure {
        seed,
        violation,
        story: format!("{first:?}\n{second:?}"),
    })
}

/// Stamps each line with the simulated time and the machine.
fn show_logs() {
    let stamp: fn(&mut Writer<'_>) -> fmt::Result = |line| match RUNNING.get() {
        (now, Some(place)) => write!(line, "{now:>6} node {place}"),
        (now, None) => write!(line, "{now:>6} ------"),
    };
    let filter = EnvFilter::try_from_env("KLAMM_LOG").unwrap_or_else(|_| "klamm=debug,simulate=info".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_timer(stamp)
        .with_target(false)
        .with_ansi(false)
        .init();
}

impl Tally {
    fn add(&mut self, outcome: Result<Summary, Failure>) {
        match outcome {
            Ok(summary) => self.clean.push(summary),
            Err(failure) => {
                println!("{failure}\n");
                self.failed.push(failure.seed);
            }
        }
        if (self.clean.len() + self.failed.len()).is_multiple_of(PROGRESS_INTERVAL) {
            eprintln!("so far: {self}");
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sum = |part: fn(&Summary) -> u64| self.clean.iter().map(part).sum::<u64>();
        write!(
            f,
            "{} seeds clean, {} failed {:?}; {} simulated seconds, {} faults, {} leaderships, {} records, \
             {} transactions, {} of {} topics within the promise",
            self.clean.len(),
            self.failed.len(),
            self.failed,
            sum(|run| run.simulated) / 1000,
            sum(|run| run.faults),
            sum(|run| run.leaderships),
            sum(|run| run.records),
            sum(|run| run.transactions),
            sum(|run| run.covered_topics),
            sum(|run| run.topics),
        )
    }
}
