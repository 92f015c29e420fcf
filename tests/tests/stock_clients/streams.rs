//! Kafka Streams with `exactly_once_v2`, a repartition and a state store.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{bail, ensure};
use klamm_protocol::NodeId;
use klamm_tests::raw::{NewTopic, Partition, topic};
use klamm_tests::{Cluster, PATIENCE, Process};
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};

use crate::program;
use crate::tail::Tail;

const WORDS: usize = 30;

type Counts = BTreeMap<String, u64>;

#[test]
#[ignore = "needs Java"]
fn counts_are_exact_while_brokers_and_the_application_are_killed() {
    let mut cluster = Cluster::of(3).start();
    let inputs = cluster.create(topic("words", 3, 3).with("min.insync.replicas", 2));
    let outputs = cluster.create(topic("counts", 3, 3).with("min.insync.replicas", 2));
    let mut committed = Tail::new(&cluster, &outputs, "read_committed");
    let mut written = Tail::new(&cluster, &outputs, "read_uncommitted");
    let (stop_feeding, stop) = mpsc::channel::<()>();
    let bootstrap = cluster.bootstrap();
    let feeder = thread::spawn(move || feed(&bootstrap, &stop));

    let start = |cluster: &Cluster, folder| {
        program::start(cluster, "streams", &[&cluster.bootstrap(), folder], Stdio::null())
    };
    let mut instances = vec![start(&cluster, "state-0"), start(&cluster, "state-1")];
    instances.iter().for_each(|instance| instance.wait_for_output("state RUNNING"));
    wait_for_progress(&cluster, &instances, &mut committed);

    // One of them is each coordinator, and one the controller.
    for victim in [0, 1, 2].map(NodeId) {
        cluster.kill(victim);
        wait_for_progress(&cluster, &instances, &mut committed);
        cluster.start(victim);
        cluster.wait_until_whole();
    }

    // Nobody takes this one's transactional id, so its transaction must time out.
    kill_inside_transaction(&cluster, instances.remove(1), &outputs);
    wait_for_progress(&cluster, &instances, &mut committed);

    // This one fences itself, and rebuilds its store from the changelog. A transaction whose commit
    // was already on its way is not aborted, and such a kill proves less.
    for attempt in 1.. {
        kill_inside_transaction(&cluster, instances.remove(0), &outputs);
        instances.push(start(&cluster, "state-0"));
        instances[0].wait_for_output("state RUNNING");
        wait_for_progress(&cluster, &instances, &mut committed);
        if has_aborted_counts(&cluster, &mut written, &mut committed) {
            break;
        }
        assert!(attempt < 5, "no kill has left anything to abort");
    }

    drop(stop_feeding);
    let fed = feeder.join().unwrap();
    let stored: i64 = inputs.iter().map(|partition| cluster.end(partition).0).sum();
    assert_eq!(stored as u64, fed.values().sum::<u64>());
    cluster.eventually("every word is counted", || {
        let counted = counts(&mut committed);
        ensure!(counted == fed, "{fed:?} were counted as {counted:?}");
        Ok(())
    });
    eprintln!("{stored} words were counted, and {} counts written", written.records().len());
}

/// Freezes the instance until it is caught while some counts are written and not committed.
fn kill_inside_transaction(cluster: &Cluster, instance: Process, outputs: &[Partition]) {
    let is_open = |partition| cluster.end(partition) > cluster.stable_end(partition);
    cluster.eventually("a transaction is open", || {
        ensure!(outputs.iter().any(is_open), "none is");
        instance.pause();
        if !outputs.iter().any(is_open) {
            instance.resume();
            bail!("it has just ended");
        }
        Ok(())
    });
}

/// An aborted count is written again.
fn has_aborted_counts(cluster: &Cluster, written: &mut Tail, committed: &mut Tail) -> bool {
    let committed = BTreeSet::from_iter(committed.records());
    cluster.eventually("the reader of uncommitted counts has caught up", || {
        let written = written.records();
        let distinct = BTreeSet::from_iter(written);
        ensure!(distinct.is_superset(&committed), "it has {} of {}", distinct.len(), committed.len());
        Ok(distinct.len() < written.len())
    })
}

/// Writes words, evenly spread over the partitions, until told to stop.
fn feed(bootstrap: &str, stop: &mpsc::Receiver<()>) -> Counts {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", bootstrap).set("reconnect.backoff.max.ms", "500");
    let producer: ThreadedProducer<DefaultProducerContext> =
        config.set("enable.idempotence", "true").create().unwrap();
    let mut fed = Counts::new();
    for number in 0.. {
        let (key, word) = (number.to_string(), format!("word-{}", number % WORDS));
        producer.send(BaseRecord::to("words").key(&key).payload(&word)).unwrap();
        *fed.entry(word).or_default() += 1;
        if stop.recv_timeout(Duration::from_millis(10)) != Err(RecvTimeoutError::Timeout) {
            break;
        }
    }
    producer.flush(PATIENCE).unwrap();
    fed
}

/// The latest count of each word. Panics unless each has counted 1, 2, 3 with no gap or repeat.
fn counts(committed: &mut Tail) -> Counts {
    let mut counts = Counts::new();
    for (word, count) in committed.records() {
        let before = counts.insert(word.clone(), *count).unwrap_or(0);
        assert_eq!(*count, before + 1, "the next count of {word}");
    }
    counts
}

/// Waits until every word's count has risen by more than was in flight.
#[track_caller]
fn wait_for_progress(cluster: &Cluster, instances: &[Process], committed: &mut Tail) {
    let before = counts(committed);
    cluster.eventually("the counts rise", || {
        assert!(!instances.iter().any(Process::has_ended), "the application has failed");
        let now = counts(committed);
        let risen = now.iter().filter(|&(word, count)| *count >= before.get(word).unwrap_or(&0) + 8);
        ensure!(risen.count() == WORDS, "they went from {before:?} to {now:?}");
        Ok(())
    });
}
