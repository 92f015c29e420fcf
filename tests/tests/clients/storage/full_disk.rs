//! Every node's disk fills up. The disks are small tmpfs mounts, so this needs root.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::ensure;
use klamm_protocol::ErrorCode;
use klamm_protocol::record::Outcome;
use klamm_tests::raw::{Batch, NewTopic, Partition, topic};
use klamm_tests::{Cluster, PATIENCE};

use crate::{A, B, C};

struct Mount(PathBuf);

impl Mount {
    fn at(path: PathBuf) -> Mount {
        fs::create_dir_all(&path).unwrap();
        let mounted =
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=48m", "tmpfs"]).arg(&path).status();
        assert!(mounted.unwrap().success(), "mounting a tmpfs");
        Mount(path)
    }

    fn take_the_rest(&self) {
        let mut filler = File::options().create(true).append(true).open(self.0.join("filler")).unwrap();
        while filler.write_all(&[1; 4096]).is_ok() {}
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn on_small_disks() -> (Cluster, [Mount; 3]) {
    let mut cluster = Cluster::of(3).prepare();
    let mounts = [A, B, C].map(|id| Mount::at(cluster.node(id).data()));
    cluster.start_all();
    (cluster, mounts)
}

fn append(cluster: &Cluster, partition: &Partition, value: &str) -> Result<(), ErrorCode> {
    cluster.append(partition, Batch::of(&[value]).bytes()).map(drop)
}

/// Writes `record` to a new topic named "hog" until each node refuses it.
#[track_caller]
fn fill_every_disk(cluster: &Cluster, record: &str) {
    for hog in cluster.create(topic("hog", 3, 1)) {
        let refusal = std::iter::repeat_with(|| append(cluster, &hog, record)).find_map(Result::err);
        assert_eq!(refusal, Some(ErrorCode::KAFKA_STORAGE_ERROR));
    }
}

#[track_caller]
fn append_once_writes_resume(cluster: &Cluster, partition: &Partition, value: &str) {
    cluster.eventually("writes resume", || {
        let outcome = append(cluster, partition, value);
        ensure!(outcome.is_ok(), "{outcome:?}");
        Ok(())
    });
}

#[test]
#[ignore = "needs root"]
fn full_disks_refuse_writes_and_stop_no_node_until_a_topic_is_deleted() {
    let (mut cluster, mounts) = on_small_disks();
    cluster.eventually("the ballast is in place", || {
        ensure!(mounts.iter().all(|mount| mount.0.join(".ballast").exists()));
        Ok(())
    });
    let kept = cluster.create_one(topic("kept", 1, 3));
    append(&cluster, &kept, "before").unwrap();
    cluster.commit("readers", &kept, 0);
    let large = "x".repeat(256 << 10);
    fill_every_disk(&cluster, &large);
    cluster.commit("readers", &kept, 1);
    assert_eq!(cluster.values(&kept), ["before"]);

    // Or the filler could take the ballast's room too.
    [A, B, C].into_iter().for_each(|id| cluster.pause(id));
    mounts.iter().for_each(Mount::take_the_rest);
    [A, B, C].into_iter().for_each(|id| cluster.resume(id));
    assert_eq!(append(&cluster, &kept, &large), Err(ErrorCode::KAFKA_STORAGE_ERROR));
    let controller = cluster.active_controller();
    cluster.kill(controller);
    cluster.start(controller);
    assert_eq!(cluster.values(&kept), ["before"]);
    cluster.commit("readers", &kept, 1);

    assert_eq!(cluster.connect().delete_topic("hog").unwrap(), ErrorCode::NONE);
    append_once_writes_resume(&cluster, &kept, "after");
    assert_eq!(cluster.values(&kept), ["before", "after"]);
    cluster.wait_for_equal_replicas(&kept);
}

#[test]
#[ignore = "needs root"]
fn full_disks_that_grow_take_writes_again_whether_or_not_their_node_restarted() {
    let (mut cluster, mounts) = on_small_disks();
    let partition = cluster.create_one(topic("hog", 1, 3).with("min.insync.replicas", 3));
    let record = |number: usize| format!("{number:0>9}{}", "x".repeat(256 << 10));
    let acknowledged =
        (0..).take_while(|number| append(&cluster, &partition, &record(*number)).is_ok()).count();
    assert!(acknowledged > 100, "writes stopped after {acknowledged} records");

    mounts.iter().for_each(Mount::take_the_rest);
    cluster.kill(A);
    cluster.kill(B);
    cluster.launch(A);
    for Mount(path) in &mounts {
        assert!(Command::new("mount").args(["-o", "remount,size=96m"]).arg(path).status().unwrap().success());
    }
    cluster.start(B);
    append_once_writes_resume(&cluster, &partition, "after");
    let values = cluster.values(&partition);
    assert!(values.iter().take(acknowledged).cloned().eq((0..acknowledged).map(record)), "a record is lost");
    assert_eq!(values.last().unwrap(), "after");
    cluster.wait_for_equal_replicas(&partition);
}

#[test]
#[ignore = "needs root"]
fn a_transaction_ends_on_replicas_whose_disks_are_full() {
    let (cluster, mounts) = on_small_disks();
    let kept = cluster.create_one(topic("kept", 1, 3).with("min.insync.replicas", 3));
    let producer = cluster.transactor("writer", 5 * PATIENCE);
    cluster.write_as(&producer, &kept, 0, &["last"]);
    let large = "x".repeat(256 << 10);
    fill_every_disk(&cluster, &large);
    // What was too little for a large record would do for a marker.
    mounts.iter().for_each(|Mount(path)| fs::write(path.join("filler"), large.repeat(2)).unwrap());

    cluster.end_as(&producer, 4, Outcome::Commit);
    assert_eq!(cluster.settled_values(&kept), ["last"]);
}
