//! Offsets that are committed inside a transaction.

use klamm_protocol::messages::offset_fetch::OffsetFetchRequest;
use klamm_protocol::record::Outcome::{Abort, Commit};
use klamm_protocol::{ErrorCode, Offset};
use klamm_tests::Cluster;
use klamm_tests::raw::{Partition, Transactor, succeeded, topic};

use super::{LONG, OWN_EPOCH, SHARED_EPOCH};

const GROUP: &str = "readers";

/// From version 5, the commit itself brings the group into the transaction.
fn commit(cluster: &Cluster, producer: &Transactor, version: i16, partition: &Partition, offset: i64) {
    cluster.eventually("the offset is taken", || {
        if version == SHARED_EPOCH {
            succeeded(
                cluster.connect_to_coordinator(producer).call(3, &producer.add_offsets(GROUP))?.error_code,
            )?;
        }
        let request = producer.commit_offset(GROUP, partition, offset);
        let response = cluster.node(cluster.coordinator(GROUP)).connect().call(version, &request)?;
        succeeded(response.topics[0].partitions[0].error_code)
    });
}

fn stable_offset(cluster: &Cluster, partition: &Partition) -> Result<Offset, ErrorCode> {
    let request = OffsetFetchRequest { require_stable: true, ..partition.committed(GROUP) };
    let response = cluster.node(cluster.coordinator(GROUP)).connect().call(7, &request).unwrap();
    let answer = &response.topics[0].partitions[0];
    if answer.error_code.is_error() { Err(answer.error_code) } else { Ok(answer.committed_offset) }
}

#[test]
fn an_offset_counts_once_its_transaction_commits_even_under_a_new_group_coordinator() {
    let mut cluster = Cluster::with_controllers(1, 3).start();
    let partition = cluster.create_one(topic("orders", 1, 3));
    let mut settled = Offset::NONE;
    for (offset, version, outcome, state) in [
        (1, SHARED_EPOCH, Commit, "CompleteCommit"),
        (2, SHARED_EPOCH, Abort, "CompleteAbort"),
        (3, OWN_EPOCH, Commit, "CompleteCommit"),
        (4, OWN_EPOCH, Abort, "CompleteAbort"),
    ] {
        let producer = cluster.transactor("app", LONG);
        commit(&cluster, &producer, version, &partition, offset);
        if let 2 | 3 = offset {
            cluster.wait_until_whole();
            let coordinator = cluster.coordinator(GROUP);
            cluster.kill(coordinator);
            assert_ne!(cluster.coordinator(GROUP), coordinator);
            cluster.start(coordinator);
        }
        assert_eq!(stable_offset(&cluster, &partition), Err(ErrorCode::UNSTABLE_OFFSET_COMMIT));
        assert_eq!(cluster.committed(GROUP, &partition), settled);

        cluster.end_as(&producer, version, outcome);
        cluster.wait_for_transaction(&producer, state);
        settled = if outcome == Commit { Offset(offset) } else { settled };
        assert_eq!(stable_offset(&cluster, &partition), Ok(settled));
    }
}
