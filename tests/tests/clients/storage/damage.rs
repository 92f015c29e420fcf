//! A broker's files change while it is down.

use std::fs;

use klamm_protocol::{NodeId, Offset};
use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, NewTopic, Partition, topic_on};

use crate::{A, B};

const VALUES: [&str; 3] = ["before", "in the middle", "after"];

/// A leads and B follows. Both are eligible to lead after both have stopped.
fn start() -> (Cluster, Partition) {
    let cluster = Cluster::with_controllers(1, 2).start();
    let partition = cluster.create_one(topic_on("damaged", &[A, B]).with("min.insync.replicas", 2));
    for value in VALUES {
        cluster.append(&partition, Batch::of(&[value]).bytes()).unwrap();
    }
    (cluster, partition)
}

fn corrupt_the_middle(cluster: &Cluster, id: NodeId, partition: &Partition) {
    let segment = &cluster.node(id).segments(partition).unwrap()[0];
    let mut bytes = fs::read(segment).unwrap();
    let middle = bytes.windows(VALUES[1].len()).position(|text| text == VALUES[1].as_bytes()).unwrap();
    bytes[middle] ^= 1;
    fs::write(segment, bytes).unwrap();
}

/// B leads with every record, and A serves the same once it has refilled.
fn assert_a_refills(mut cluster: Cluster, partition: &Partition) {
    assert_eq!(cluster.leader(partition), B);
    cluster.wait_for_equal_replicas(partition);
    assert_eq!(cluster.append(partition, Batch::of(&["new"]).bytes()), Ok(Offset(3)));
    cluster.stop(B);
    cluster.start(B);
    cluster.wait_for_equal_replicas(partition);
    assert_eq!(cluster.leader(partition), A);
    assert_eq!(cluster.values(partition), [&VALUES[..], &["new"]].concat());
}

#[test]
fn a_killed_follower_with_a_corrupt_batch_refills() {
    let (mut cluster, partition) = start();
    cluster.kill(B);
    corrupt_the_middle(&cluster, B, &partition);
    cluster.start(B);
    cluster.wait_for_equal_replicas(&partition);
    cluster.stop(A);
    cluster.start(A);
    cluster.wait_for_equal_replicas(&partition);
    assert_eq!(cluster.leader(&partition), B);
    assert_eq!(cluster.values(&partition), VALUES);
}

#[test]
fn a_killed_leader_with_a_corrupt_batch_loses_the_election_and_refills() {
    let (mut cluster, partition) = start();
    cluster.kill_all();
    corrupt_the_middle(&cluster, A, &partition);
    cluster.start_all();
    assert_a_refills(cluster, &partition);
}

#[test]
fn a_broker_whose_partition_folder_was_deleted_after_a_clean_stop_does_not_lead() {
    let (mut cluster, partition) = start();
    cluster.stop(B);
    cluster.stop(A);
    fs::remove_dir_all(cluster.node(A).folder_of(&partition)).unwrap();
    cluster.start(A);
    assert_eq!(cluster.state(&partition).unwrap().leader_id, NodeId::NONE);
    cluster.start(B);
    assert_a_refills(cluster, &partition);
}

#[test]
fn folders_that_the_cluster_does_not_know_are_set_aside_whole() {
    let (mut cluster, partition) = start();
    let (mut other, foreign) = start();
    other.stop(A);
    cluster.stop(A);
    let (data, records) = (cluster.node(A).data(), other.node(A).stored(&foreign).unwrap());
    fs::rename(other.node(A).folder_of(&foreign), data.join("foreign-0")).unwrap();
    fs::create_dir(data.join("notes-1")).unwrap();
    fs::write(data.join("notes-1/mine"), "keep").unwrap();

    cluster.start(A);
    cluster.wait_for_equal_replicas(&partition);
    let set_aside = |file: &str| {
        let mut batches = fs::read_dir(data.join(".set-aside")).unwrap();
        batches.find_map(|batch| fs::read(batch.unwrap().path().join(file)).ok())
    };
    assert_eq!(set_aside("foreign-0/00000000000000000000.log"), Some(records));
    assert_eq!(set_aside("notes-1/mine"), Some(b"keep".to_vec()));
    assert!(!data.join("foreign-0").exists() && !data.join("notes-1").exists());
}
