use crate::harness::Cluster;

#[tokio::test]
async fn a_node_that_is_far_behind_catches_up_from_a_snapshot_of_many_chunks() {
    let mut cluster = Cluster::of_three(|config| config.snapshot_after_entries = 10).await;
    let behind = cluster.others(cluster.leader().await.0)[0];
    cluster.kill(behind);
    for number in 0..3 {
        cluster.write(vec![number; 750_000]).await;
    }
    for number in 0..25 {
        cluster.write(format!("entry {number}")).await;
    }
    // The leader keeps the entries that it is sending, so it trims its log only when a send has failed.
    cluster.after_some_retries().await;
    cluster.start(&[behind]).await;
    assert_eq!(cluster.agree().await.len(), 29);
    assert!(cluster.machines[&behind].journal.0.lock().restores > 0);

    cluster.running().into_iter().for_each(|id| cluster.kill(id));
    cluster.start(&[behind]).await;
    assert!(cluster.entries(behind).len() > 1, "the snapshot is restored with no leader");
    cluster.start(&[if behind == 1 { 2 } else { 1 }]).await;
    assert_eq!(cluster.agree().await.len(), 29);
}

#[tokio::test]
async fn a_few_large_entries_make_a_snapshot_that_a_wiped_voter_starts_from() {
    let mut cluster = Cluster::of_three(|config| config.snapshot_after_bytes = 4000).await;
    for number in 0..40 {
        cluster.write(vec![number; 1000]).await;
    }
    let wiped = cluster.others(cluster.leader().await.0)[0];
    cluster.wipe(wiped);
    cluster.after_some_retries().await;
    cluster.start(&[wiped]).await;
    assert_eq!(cluster.agree().await.len(), 41);
    assert!(cluster.machines[&wiped].journal.0.lock().restores > 0);
}
