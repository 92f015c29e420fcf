use bytes::Bytes;
use klamm_quorum::{QuorumError, Role};

use crate::harness::Cluster;

#[tokio::test]
async fn a_leader_that_crashes_before_its_own_flush_does_not_reuse_the_entrys_id() {
    let mut cluster = Cluster::of_three(|_| {}).await;
    let (old, term) = cluster.leader().await;
    let followers = cluster.others(old);
    cluster.machines[&old].writes.shut();
    cluster.quorum(old).propose(term, "only on the followers".into()).await.unwrap();
    // The followers must not get the chance to elect one of themselves first.
    for id in &followers {
        cluster.freeze(*id).await;
    }
    cluster.running().into_iter().for_each(|id| cluster.kill(id));

    cluster.start(&[old]).await;
    assert_ne!(cluster.status(old).role, Role::Leader);
    cluster.start(&followers).await;
    cluster.write("after the crash").await;
    assert_eq!(cluster.agree().await, ["first", "only on the followers", "after the crash"]);
}

#[tokio::test]
async fn a_power_cut_of_the_whole_cluster_loses_nothing_acknowledged() {
    let mut cluster = Cluster::of_three(|config| config.snapshot_after_entries = 10).await;
    let mut acknowledged = Vec::new();
    for seed in 0..8 {
        let (leader, term) = cluster.leader().await;
        let mut proposals = Vec::new();
        for number in 0..16 {
            let entry = Bytes::from(format!("{seed}.{number}"));
            proposals.push((cluster.submit(leader, term, entry.clone()), entry));
        }
        for (proposal, entry) in proposals.into_iter().take(1 + seed as usize) {
            proposal.await.unwrap().unwrap();
            acknowledged.push(entry);
        }
        cluster.running().into_iter().for_each(|id| cluster.kill_with_seed(id, seed));
        cluster.start(&[1, 2, 3]).await;
        let mut entries = cluster.agree().await;
        entries.retain(|entry| acknowledged.contains(entry));
        assert_eq!(entries, acknowledged, "seed {seed}");
    }
}

/// Covers creating the file, forming, appending, taking a snapshot and purging.
#[tokio::test]
async fn a_sole_voter_survives_a_power_cut_at_every_disk_call() {
    for calls in 0.. {
        let mut cluster = Cluster::new(1);
        cluster.machine(1).config.snapshot_after_entries = 4;
        cluster.machine(1).disk.fail_after(calls);
        let (mut acknowledged, mut cluster_id) = (Vec::new(), None);
        if cluster.try_start(1).await.is_ok() {
            let mut status = cluster.quorum(1).status();
            let status =
                status.wait_for(|status| status.active || status.failure.is_some()).await.unwrap().clone();
            cluster_id = status.cluster_id;
            for entry in ["a", "b", "c", "d", "e"] {
                match cluster.quorum(1).propose(status.term, entry.into()).await {
                    Ok(_) => acknowledged.push(Bytes::from(entry)),
                    Err(error) => assert_eq!(error, QuorumError::Stopped),
                }
            }
            cluster.kill_with_seed(1, calls);
        } else {
            cluster.machine(1).disk.cut_power(calls);
        }

        cluster.start(&[1]).await;
        assert!(cluster.agree().await.starts_with(&acknowledged), "after {calls} calls");
        assert!(cluster_id.is_none() || cluster_id == cluster.status(1).cluster_id, "after {calls} calls");
        if acknowledged.len() == 5 {
            assert!(calls > 20);
            return;
        }
    }
}

#[tokio::test]
async fn a_founder_that_dies_before_anyone_has_the_log_may_come_back_with_or_without_its_disk() {
    for is_wiped in [false, true] {
        let mut cluster = Cluster::new(3);
        cluster.start(&[2, 3]).await;
        // They can say that they are blank, but cannot store a vote.
        [2, 3].iter().for_each(|id| cluster.machines[id].writes.shut());
        cluster.start(&[1]).await;
        cluster.until("the founder stands", || cluster.status(1).role == Role::Candidate).await;
        cluster.kill(1);
        if is_wiped {
            cluster.wipe(1);
        }
        [2, 3].iter().for_each(|id| cluster.machines[id].writes.open());
        cluster.start(&[1]).await;
        cluster.write("first").await;
        assert_eq!(cluster.agree().await, ["first"]);
    }
}

#[tokio::test]
async fn a_leader_whose_disk_fails_stops_and_is_replaced() {
    let cluster = Cluster::of_three(|_| {}).await;
    let (old, term) = cluster.leader().await;
    cluster.machines[&old].disk.fail_syncs(true);
    drop(cluster.submit(old, term, "second".into()));
    cluster.until("the failure is shown", || cluster.status(old).failure.is_some()).await;
    assert_ne!(cluster.leader_after(term).await.0, old);
}
