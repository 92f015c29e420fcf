//! Markers and the index of aborts, beside Apache Kafka's own.

use std::fs;
use std::sync::Arc;

use klamm_host::disk::OsDisk;
use klamm_log::{Log, LogConfig};
use klamm_protocol::record::Outcome::{Abort, Commit};
use klamm_protocol::{NodeId, Offset, Timestamp};
use klamm_tests::raw::{Partition, topic};
use klamm_tests::{Cluster, PATIENCE, Program};

use crate::dump_log::dump;
use crate::tool::{field, install};

const NODE: NodeId = NodeId(0);

/// Three transactions overlap. The second is aborted, the first committed, and the third left open.
fn overlapping(program: Program) -> (Cluster, Partition) {
    let mut cluster = Cluster::of(1).program(program).start();
    let partition = cluster.create_one(topic("marked", 1, 1));
    let producers = ["first", "second", "third"].map(|name| cluster.transactor(name, 5 * PATIENCE));
    producers.iter().for_each(|producer| cluster.write_as(producer, &partition, 0, &[&producer.name]));
    for (producer, outcome, state) in [(1, Abort, "CompleteAbort"), (0, Commit, "CompleteCommit")] {
        cluster.end_as(&producers[producer], 4, outcome);
        cluster.wait_for_transaction(&producers[producer], state);
    }
    cluster.stop(NODE);
    (cluster, partition)
}

#[test]
#[ignore = "needs Java"]
fn kafka_dump_log_reads_our_markers_and_aborts() {
    let (cluster, partition) = overlapping(Program::Klamm);
    let segment = cluster.node(NODE).segments(&partition).unwrap().remove(0);
    let dumped = dump(&cluster, "--deep-iteration", [segment.with_extension("txnindex"), segment]);
    let markers = dumped.lines().filter(|line| line.contains("endTxnMarker"));
    let markers: Vec<_> =
        markers.map(|line| ["offset", "endTxnMarker"].map(|name| field(line, name))).collect();
    assert_eq!(markers, [["3", "ABORT"], ["4", "COMMIT"]]);
    let abort = dumped.lines().find(|line| line.contains("lastStableOffset")).expect(&dumped);
    assert_eq!(
        ["firstOffset", "lastOffset", "lastStableOffset"].map(|name| field(abort, name)),
        ["1", "3", "0"]
    );
}

#[test]
#[ignore = "needs Java"]
fn apache_kafkas_transactions_give_the_index_that_it_wrote_itself() {
    install();
    let (cluster, partition) = overlapping(Program::ApacheKafka);
    let index = cluster.node(NODE).segments(&partition).unwrap()[0].with_extension("txnindex");
    let theirs = fs::read(&index).unwrap();
    fs::remove_file(&index).unwrap();
    let folder = cluster.node(NODE).folder_of(&partition);
    let (log, _) =
        Log::open(Arc::new(OsDisk), folder, partition.topic_id, LogConfig::default(), Timestamp(0)).unwrap();
    assert_eq!((fs::read(&index).unwrap(), log.last_stable_offset(log.end_offset())), (theirs, Offset(2)));
}
