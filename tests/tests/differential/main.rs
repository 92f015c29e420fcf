//! Runs one script against Klamm and against Apache Kafka, and compares the answers field by field.
//! Each difference must stand in docs/compatibility.md, and each one there must occur.
//!
//! ```sh
//! cargo build -p klamm && cargo test -p klamm-tests --test differential -- --ignored
//! ```
#![cfg(test)]

mod access;
mod cluster;
mod consumers;
mod fields;
mod groups;
mod manual;
mod records;
mod session;
mod settings;
mod topics;
mod transactions;

use std::collections::{BTreeMap, BTreeSet};
use std::thread;

use klamm_protocol::messages::api_versions::ApiVersionsRequest;
use klamm_protocol::{ApiKey, NodeId};
use klamm_tests::{Cluster, Program};

use session::{Session, Transcript};

fn run(program: Program) -> Transcript {
    let mut cluster = Cluster::of(1)
        .program(program)
        .set("log.retention.ms", -1)
        .set("group.consumer.assignment.interval.ms", 0)
        .set("transaction.abort.timed.out.transaction.cleanup.interval.ms", 500)
        .prepare();
    cluster.launch(NodeId(0));
    cluster.eventually("the node listens", || cluster.node(NodeId(0)).try_connect());
    cluster.wait_until_ready();
    let mut session = Session::new(&cluster);
    for script in [
        cluster::script,
        topics::script,
        records::script,
        groups::script,
        consumers::script,
        transactions::script,
        settings::script,
        access::unguarded,
    ] {
        script(&mut session);
    }
    session.finish()
}

fn run_guarded(program: Program) -> Transcript {
    let mut cluster = Cluster::of(1).program(program).set("log.retention.ms", -1).with_all_users().prepare();
    cluster.launch(NodeId(0));
    cluster.eventually("the node listens", || cluster.node(NodeId(0)).try_connect());
    cluster.wait_until_ready();
    let mut session = Session::new(&cluster);
    access::guarded(&mut session);
    session.finish()
}

/// From `API vN case: field` to both values.
fn differences(kafka: &Transcript, klamm: &Transcript) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    for step in kafka.answers.keys().chain(klamm.answers.keys()) {
        let (theirs, ours) = (&kafka.answers[step], &klamm.answers[step]);
        for path in theirs.keys().chain(ours.keys()) {
            // What only one side has is one difference, however many fields it holds.
            let parent = path.rsplit_once('/').map(|(parent, _)| parent);
            let shared = parent.is_none_or(|it| theirs.contains_key(it) && ours.contains_key(it));
            let [theirs, ours] = [theirs, ours].map(|it| it.get(path).map_or("absent", String::as_str));
            if shared && theirs != ours {
                found.insert(format!("{step}: {path}"), format!("{theirs} -> {ours}"));
            }
        }
    }
    found
}

/// Gives Klamm's transcript, and where the manual's sections do not match the differences.
fn compare(run: fn(Program) -> Transcript, sections: &[&str]) -> (Transcript, Vec<String>) {
    let (kafka, klamm) = thread::scope(|scope| {
        let kafka = scope.spawn(|| run(Program::ApacheKafka));
        let klamm = run(Program::Klamm);
        (kafka.join().unwrap(), klamm)
    });
    let found: Vec<_> = differences(&kafka, &klamm).iter().map(|(at, how)| format!("{at} = {how}")).collect();
    let patterns = manual::patterns(sections);
    let mut faults = Vec::new();
    for line in found.iter().filter(|line| !patterns.iter().any(|it| manual::matches(it, line))) {
        faults.push(format!("unexplained: {line}"));
    }
    for pattern in patterns.iter().filter(|it| !found.iter().any(|line| manual::matches(it, line))) {
        faults.push(format!("stale: {pattern}"));
    }
    println!("compared {} answers, in which {} fields differ", klamm.answers.len(), found.len());
    (klamm, faults)
}

#[test]
#[ignore = "needs Java"]
fn klamm_allows_and_denies_as_apache_kafka_does() {
    let (_, faults) = compare(run_guarded, &["With logins and ACLs"]);
    assert!(faults.is_empty(), "Kafka's value -> Klamm's\n{}", faults.join("\n"));
}

#[test]
#[ignore = "needs Java"]
fn klamm_answers_as_apache_kafka_does() {
    let (klamm, mut faults) = compare(run, &["Deliberate differences", "Not built"]);
    let cluster = Cluster::of(1).program(Program::Klamm).start();
    let advertised = cluster.connect().call(0, &ApiVersionsRequest::default()).unwrap().api_keys;
    let mut ranges = BTreeSet::new();
    for api in advertised.iter().filter(|api| api.api_key < ApiKey(10_000)) {
        ranges.insert(format!("{} | {} to {}", api.api_key.0, api.min_version, api.max_version));
        let missed = (api.min_version..=api.max_version).filter(|v| !klamm.sent.contains(&(api.api_key, *v)));
        faults.extend(missed.map(|version| format!("not compared: {:?} v{version}", api.api_key)));
    }
    faults.extend(ranges.symmetric_difference(&manual::apis()).map(|row| format!("table of APIs: {row}")));
    assert!(faults.is_empty(), "Kafka's value -> Klamm's\n{}", faults.join("\n"));
}
