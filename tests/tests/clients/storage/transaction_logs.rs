//! Transactions in logs that are compacted, deleted from, copied and read from followers.

use klamm_protocol::record::Outcome::{self, Abort, Commit};
use klamm_protocol::{ErrorCode, Offset};
use klamm_tests::raw::{NewTopic, Partition, Transactor, committed_batches, only, succeeded, topic_on};
use klamm_tests::{Cluster, PATIENCE};

use crate::storage::compaction::{eager, read_to_end, wait_for_records, write};
use crate::{A, B, C};

fn begin(cluster: &Cluster, name: &str, partition: &Partition, records: &[&str]) -> Transactor {
    let producer = cluster.transactor(name, 5 * PATIENCE);
    cluster.send_as(&producer, partition, &producer.write_keyed(partition, 0, records));
    producer
}

/// Returns once the marker is written.
fn finish(cluster: &Cluster, producer: &Transactor, outcome: Outcome) {
    cluster.end_as(producer, 4, outcome);
    cluster
        .wait_for_transaction(producer, if outcome == Commit { "CompleteCommit" } else { "CompleteAbort" });
}

#[test]
fn a_replica_that_was_away_past_the_horizon_still_gets_the_markers() {
    let mut cluster = eager(3).set("transaction.state.log.min.isr", 1).start();
    let lazy = topic_on("away", &[A, B, C]).with("cleanup.policy", "compact").with("delete.retention.ms", 0);
    let partition = cluster.create_one(lazy);
    let committing = begin(&cluster, "committing", &partition, &["kept=1"]);
    let aborting = begin(&cluster, "aborting", &partition, &["kept=aborted", "other=aborted"]);
    cluster.stop(C);
    finish(&cluster, &aborting, Abort);
    finish(&cluster, &committing, Commit);
    cluster.configure(&partition, "max.compaction.lag.ms", 1);
    // Each of these passes comes after the horizon that the first one set, and leaves both markers.
    for round in 1..=3 {
        write(&cluster, &partition, &[&format!("round={round}")]);
        wait_for_records(&cluster, &partition, &[A, B], 4);
    }

    cluster.configure(&partition, "max.compaction.lag.ms", i64::MAX);
    cluster.start(C);
    wait_for_records(&cluster, &partition, &[A, B, C], 2);
    cluster.wait_for_isr(&partition, &[A, B, C]);
    [A, B].into_iter().for_each(|node| cluster.stop(node));
    assert_eq!((cluster.leader(&partition), cluster.stable_end(&partition)), (C, Offset(8)));
    assert_eq!(read_to_end(&cluster, &partition), ["0:kept=1", "7:round=3"]);
}

#[test]
fn a_new_disk_that_copies_from_inside_a_transaction_hides_the_rest_of_it() {
    let mut cluster = eager(2).set("transaction.state.log.min.isr", 1).start();
    let partition = cluster.create_one(topic_on("trimmed", &[A, B]));
    let producer = begin(&cluster, "aborting", &partition, &["a=aborted"]);
    cluster.send_as(&producer, &partition, &producer.write_keyed(&partition, 1, &["b=aborted"]));
    write(&cluster, &partition, &["c=1"]);
    let deleted =
        cluster.connect_to_leader(&partition).delete_records(2, &partition.delete_records(Offset(1)));
    assert_eq!((deleted.unwrap(), cluster.stable_end(&partition)), (Ok(Offset(1)), Offset(1)));

    cluster.stop(B);
    cluster.wipe(B);
    cluster.start(B);
    cluster.wait_until_whole();
    cluster.stop(A);
    assert_eq!(cluster.stable_end(&partition), Offset(1));
    finish(&cluster, &producer, Abort);
    assert_eq!(read_to_end(&cluster, &partition), ["2:c=1"]);
}

#[test]
fn a_follower_holds_a_consumer_back_and_names_what_was_aborted() {
    let rack_aware = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
    let cluster = eager(2).racks(&["a", "b"]).set("replica.selector.class", rack_aware).start();
    let partition = cluster.create_one(topic_on("near", &[A, B]));
    finish(&cluster, &begin(&cluster, "aborting", &partition, &["a=aborted"]), Abort);
    write(&cluster, &partition, &["b=1"]);
    begin(&cluster, "open", &partition, &["c=open"]);
    let fetched = cluster.eventually("the follower knows that all is replicated", || {
        let response = cluster.node(B).connect().call(18, &partition.fetch_committed(Offset(0)))?;
        let fetched = only(only(response.responses)?.partitions)?;
        anyhow::ensure!(fetched.high_watermark == Offset(4), "{fetched:?}");
        Ok(fetched)
    });
    assert_eq!((fetched.error_code, fetched.last_stable_offset), (ErrorCode::NONE, Offset(3)));
    assert_eq!(committed_batches(fetched).iter().flat_map(|batch| batch.values()).collect::<Vec<_>>(), ["1"]);
}

#[test]
fn offsets_from_transactions_outlast_compaction_and_a_new_coordinator() {
    let builder = eager(2).set("offsets.topic.num.partitions", 1).set("transaction.state.log.min.isr", 1);
    let mut cluster = builder.start();
    let partition = cluster.create_one(topic_on("read", &[A, B]));
    let commit_in = |cluster: &Cluster, name, offset| {
        let producer = cluster.transactor(name, 5 * PATIENCE);
        cluster.eventually("the offset is taken", || {
            let mut coordinator = cluster.node(cluster.coordinator("readers")).connect();
            let response = coordinator.call(5, &producer.commit_offset("readers", &partition, offset))?;
            succeeded(only(only(response.topics)?.partitions)?.error_code)
        });
        producer
    };
    for (offset, outcome) in [(1, Commit), (2, Commit), (3, Abort)] {
        finish(&cluster, &commit_in(&cluster, "steady", offset), outcome);
    }
    let offsets = &Partition::listed_in(&cluster.connect().describe("__consumer_offsets").unwrap())[0];
    cluster.configure(offsets, "delete.retention.ms", 0);
    cluster.configure(offsets, "max.compaction.lag.ms", 1);
    // The offset, and the marker that ends the segment.
    wait_for_records(&cluster, offsets, &[A, B], 2);
    let pending = commit_in(&cluster, "pending", 4);

    cluster.kill(cluster.coordinator("readers"));
    assert_eq!(cluster.committed("readers", &partition), Offset(2));
    finish(&cluster, &pending, Commit);
    assert_eq!(cluster.committed("readers", &partition), Offset(4));
}
