//! Real nodes and real clients under overlapping faults. `tests/chaos` runs it.
#![cfg(test)]

mod bookmark;
mod check;
mod clients;
mod faults;
mod history;
mod network;
mod nodes;
#[path = "../shared/subscriber.rs"]
mod subscriber;
mod transactors;

use std::time::{Duration, Instant};
use std::{env, fs};

use klamm_tests::raw::{NewTopic, topic};
use rand::SeedableRng;
use rand::rngs::StdRng;

use clients::Clients;
use faults::Faults;
use nodes::Nodes;

const TOPIC: &str = "chaos";
/// For transactions.
const LEDGER: &str = "ledger";
const PARTITIONS: i32 = 4;

#[test]
#[ignore = "needs root, iproute2 and nftables"]
fn no_fault_loses_doubles_reorders_or_moves_a_record() {
    network::enter_own_namespace("no_fault_loses_doubles_reorders_or_moves_a_record");
    let length = Duration::from_secs(number("CHAOS_SECONDS").unwrap_or(60));
    let seed = number("CHAOS_SEED").unwrap_or_else(rand::random);
    let folder = tempfile::Builder::new().prefix("klamm-chaos-").tempdir().unwrap().keep();
    eprintln!("seed {seed}; a failure leaves the nodes' data and all logs in {}", folder.display());

    let mut nodes = Nodes::start(&folder);
    for name in [TOPIC, LEDGER] {
        nodes
            .create(topic(name, PARTITIONS, 3).with("min.insync.replicas", 2).with("segment.bytes", 1 << 20));
    }
    let mut clients = Clients::start(&folder);
    clients.wait_for_progress(&nodes);

    let mut faults = Faults::new(StdRng::seed_from_u64(seed));
    let began = Instant::now();
    while began.elapsed() < length {
        faults.round(&mut nodes);
        clients.wait_for_progress(&nodes);
    }

    clients.stop_writing(&nodes);
    nodes.wait_until_stable();
    let history = clients.finish(&nodes, nodes.records(), nodes.transactional_records());
    let violations = check::violations(&history);
    violations.iter().take(50).for_each(|violation| eprintln!("{violation:?}"));
    assert!(violations.is_empty(), "seed {seed}: {} violations", violations.len());
    nodes.stop();
    let (records, transactions) =
        (history.acknowledged.len(), history.transactions.told.map(|told| told.len()));
    eprintln!(
        "clean: {records} acknowledged records, {transactions:?} transactions; faults: {:?}",
        faults.tally
    );
    fs::remove_dir_all(folder).unwrap();
}

fn number(variable: &str) -> Option<u64> {
    let text = env::var(variable).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} takes a whole number, not {text:?}")))
}
