use std::path::Path;

use klamm_host::disk::Disk;
use klamm_protocol::{ClusterId, NodeId};
use klamm_quorum::Role;
use klamm_rpc::Address;

use crate::harness::{Cluster, FOLDER, new_disk_id};

async fn until_voting(cluster: &Cluster, id: i32) {
    let disk_id = cluster.machines[&id].config.disk_id;
    let is_voting = |viewer| {
        let status = cluster.status(viewer);
        let has_new_disk = status.voters.iter().any(|voter| voter.disk_id == disk_id);
        status.voters.len() == 3 && status.learners.is_empty() && has_new_disk
    };
    let votes = || matches!(cluster.status(id).role, Role::Follower | Role::Leader);
    cluster
        .until("the node is a voter again", || votes() && cluster.running().into_iter().all(is_voting))
        .await;
}

#[tokio::test]
async fn a_cluster_forms_only_once_every_voter_answers() {
    let mut cluster = Cluster::new(3);
    cluster.start(&[1, 2]).await;
    cluster.after_some_retries().await;
    assert_eq!([1, 2].map(|id| cluster.status(id).role), [Role::Outside; 2]);
    cluster.start(&[3]).await;
    cluster.agree().await;
    assert_eq!(
        [1, 2, 3].map(|id| cluster.status(id).cluster_id),
        [Some(cluster.status(1).cluster_id.unwrap()); 3]
    );
}

#[tokio::test]
async fn voters_given_only_as_addresses_form_a_cluster_and_may_move() {
    let mut cluster = Cluster::of_three(|config| {
        config.unnamed_voters = std::mem::take(&mut config.voters).into_values().collect();
    })
    .await;
    for id in 1..=3 {
        cluster.kill(id);
        let machine = cluster.machine(id);
        machine.name = format!("moved{id}");
        machine.config.unnamed_voters = (1..=3).map(|id| Address::new(format!("moved{id}"), 9)).collect();
    }
    cluster.start(&[2, 3]).await;
    assert_eq!(cluster.agree().await, ["first"]);
}

#[tokio::test]
async fn configured_addresses_win_over_stored_ones() {
    let mut cluster = Cluster::of_three(|_| {}).await;
    for id in 1..=3 {
        cluster.kill(id);
        let machine = cluster.machine(id);
        machine.name.push_str(".moved");
        machine.config.voters.values_mut().for_each(|address| address.host.push_str(".moved"));
    }
    cluster.start(&[1, 2, 3]).await;
    assert_eq!(cluster.agree().await, ["first"]);
    assert!(cluster.status(1).voters.iter().all(|voter| voter.address.host.ends_with(".moved")));
}

#[tokio::test]
async fn a_node_that_is_not_listed_stays_outside() {
    let mut cluster = Cluster::new(1);
    cluster.start(&[2, 1]).await;
    cluster.write("first").await;
    assert_eq!(cluster.status(2), Default::default());
    assert_eq!(cluster.status(1).voters.len(), 1);
}

#[tokio::test]
async fn every_voter_in_turn_can_lose_its_disk() {
    let mut cluster = Cluster::of_three(|_| {}).await;
    let cluster_id = cluster.status(1).cluster_id;
    for id in 1..=3 {
        cluster.wipe(id);
        cluster.start(&[id]).await;
        until_voting(&cluster, id).await;
        cluster.agree().await;
    }
    assert_eq!(cluster.agree().await, ["first"]);
    assert_eq!(cluster.status(1).cluster_id, cluster_id);
}

#[tokio::test]
async fn a_voter_that_forgot_an_entry_cannot_elect_one_that_missed_it() {
    for keeps_disk_id in [false, true] {
        let mut cluster = Cluster::of_three(|_| {}).await;
        let (leader, _) = cluster.leader().await;
        let [forgetful, behind] = cluster.others(leader)[..] else { unreachable!() };
        cluster.kill(behind);
        cluster.write("second").await;
        cluster.kill(leader);
        if keeps_disk_id {
            cluster.kill(forgetful);
            cluster.machine(forgetful).disk.remove_folder(FOLDER.as_ref()).unwrap();
        } else {
            cluster.wipe(forgetful);
        }

        cluster.start(&[forgetful, behind]).await;
        cluster.after_some_retries().await;
        assert_eq!((cluster.status(forgetful).role, cluster.status(behind).leader), (Role::Outside, None));
        cluster.start(&[leader]).await;
        until_voting(&cluster, forgetful).await;
        assert_eq!(cluster.agree().await, ["first", "second"]);
    }
}

#[tokio::test]
async fn a_node_of_another_cluster_is_left_alone() {
    let mut ours = Cluster::of_three(|_| {}).await;
    let mut theirs = Cluster::of_three(|_| {}).await;
    theirs.write("theirs").await;
    theirs.agree().await;
    let their_id = theirs.status(3).cluster_id;
    theirs.kill(3);
    ours.kill(3);
    std::mem::swap(ours.machine(3), theirs.machine(3));
    // The stranger also calls a node that is down, which shows that it has been at work.
    ours.kill(2);
    ours.start(&[3]).await;
    ours.after_some_retries().await;
    ours.start(&[2]).await;
    ours.write("second").await;

    let (leader, _) = ours.leader().await;
    assert_eq!(ours.entries(leader), ["first", "second"]);
    assert_eq!(ours.status(leader).learners, []);
    assert_eq!((ours.status(3).leader, ours.entries(3)), (None, vec![]));
    ours.kill(3);
    std::mem::swap(ours.machine(3), theirs.machine(3));
    theirs.start(&[3]).await;
    assert_eq!(theirs.agree().await, ["first", "theirs"]);
    assert_eq!(theirs.status(3).cluster_id, their_id);
}

#[tokio::test]
async fn a_folder_of_another_node_disk_or_cluster_is_refused() {
    let mut cluster = Cluster::new(1);
    cluster.start(&[1]).await;
    cluster.leader().await;
    cluster.kill(1);
    let right = cluster.machine(1).config.clone();
    let mut wrong = [right.clone(), right.clone(), right];
    wrong[0].node_id = NodeId(2);
    wrong[1].disk_id = new_disk_id();
    wrong[2].cluster_id = Some(ClusterId([5; 16]));
    for (config, cause) in
        wrong.into_iter().zip(["this is node 2", "written by node 1 on disk", "belongs to cluster"])
    {
        cluster.machine(1).config = config;
        let error = cluster.try_start(1).await.unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains(FOLDER), "{error}");
    }
}

#[tokio::test]
async fn a_follower_that_is_restored_from_a_backup_is_refilled() {
    let mut cluster = Cluster::of_three(|_| {}).await;
    let (leader, term) = cluster.leader().await;
    let follower = cluster.others(leader)[0];
    let (disk, path) = (cluster.machine(follower).disk.clone(), Path::new(FOLDER).join("quorum.redb"));
    let disk: &dyn Disk = &disk;
    cluster.kill(follower);
    let backup = disk.read(&path, usize::MAX).unwrap().unwrap();
    cluster.start(&[follower]).await;
    cluster.write("second").await;
    let is_stored = || {
        let status = cluster.status(leader);
        status.voters.iter().all(|voter| voter.matched == status.applied)
    };
    cluster.agree().await;
    cluster.until("every voter has stored it", is_stored).await;
    cluster.kill(follower);
    disk.replace(&path, &backup).unwrap();
    cluster.start(&[follower]).await;
    assert_eq!(cluster.agree().await, ["first", "second"]);
    assert_eq!(cluster.leader().await, (leader, term));
}
