use std::time::Duration;

use bytes::Bytes;
use klamm_host::disk::Disk;
use tokio::time::timeout;

use crate::harness::{Cluster, FOLDER};

/// Long enough for a second try.
const A_WHILE: Duration = Duration::from_millis(400);

fn fill(cluster: &Cluster, id: i32) {
    let disk = &cluster.machines[&id].disk;
    let space = disk.space(FOLDER.as_ref()).unwrap();
    disk.set_capacity(Some(space.total - space.free));
}

/// More than the file has free.
fn large() -> Bytes {
    vec![7; 3 << 20].into()
}

#[tokio::test]
async fn a_write_waits_until_there_is_room() {
    let cluster = Cluster::of_three(|_| {}).await;
    (1..=3).for_each(|id| fill(&cluster, id));
    let mut writing = Box::pin(cluster.write(large()));
    assert!(timeout(A_WHILE, &mut writing).await.is_err());
    cluster.machines.values().for_each(|machine| machine.disk.set_capacity(None));
    writing.await;
    assert!(cluster.agree().await.starts_with(&["first".into(), large()]));
    assert!((1..=3).all(|id| cluster.status(id).failure.is_none()));
}

#[tokio::test]
async fn a_node_with_a_full_disk_stops_when_asked_and_starts_again() {
    let mut cluster = Cluster::new(1);
    cluster.start(&[1]).await;
    cluster.write("first").await;
    fill(&cluster, 1);
    assert!(timeout(A_WHILE, cluster.write(large())).await.is_err());
    cluster.quorum(1).shutdown().await;
    assert_eq!(cluster.status(1).failure, None);
    cluster.kill(1);
    let disk = cluster.machine(1).disk.clone();
    let make_room = async {
        tokio::time::sleep(A_WHILE).await;
        disk.set_capacity(None);
    };
    tokio::join!(cluster.start(&[1]), make_room);
    cluster.write("second").await;
    assert_eq!(cluster.entries(1), ["first", "second"]);
}

#[tokio::test]
async fn a_failed_sync_is_fatal_on_a_full_disk_too() {
    let mut cluster = Cluster::new(1);
    cluster.start(&[1]).await;
    let (_, term) = cluster.leader().await;
    fill(&cluster, 1);
    cluster.machine(1).disk.fail_syncs(true);
    assert!(cluster.quorum(1).propose(term, large()).await.is_err());
    cluster.until("the failure is shown", || cluster.status(1).failure.is_some()).await;
}
