use std::time::Duration;

use klamm_protocol::NodeId;
use klamm_quorum::{Newcomer, QuorumError, Role, VoterError};
use klamm_rpc::Address;

use crate::harness::{Cluster, new_disk_id};

const PATIENCE: Duration = Duration::from_secs(60);

pub fn newcomer(id: i32) -> Newcomer {
    Newcomer { node_id: NodeId(id), address: Address::new(format!("n{id}"), 9), disk_id: None }
}

pub async fn add(cluster: &Cluster, newcomer: Newcomer) -> Result<(), VoterError> {
    let (leader, term) = cluster.leader().await;
    cluster.quorum(leader).add_voter(term, newcomer, PATIENCE).await
}

async fn remove(cluster: &Cluster, id: i32) -> Result<(), VoterError> {
    let (leader, term) = cluster.leader().await;
    cluster.quorum(leader).remove_voter(term, NodeId(id), None).await
}

async fn voters(cluster: &Cluster) -> Vec<i32> {
    cluster.status(cluster.leader().await.0).voters.iter().map(|voter| voter.node_id.0).collect()
}

/// Three voters, all configured with only the first.
async fn grown() -> Cluster {
    let mut cluster = Cluster::new(3);
    for machine in cluster.machines.values_mut() {
        machine.config.voters.retain(|id, _| id.0 == 1);
        machine.config.snapshot_after_entries = 2;
    }
    cluster.start(&[1, 2, 3]).await;
    cluster.write("first").await;
    for id in [2, 3] {
        assert_eq!(add(&cluster, newcomer(id)).await, Ok(()));
    }
    cluster
}

#[tokio::test]
async fn one_voter_grows_to_three_that_outlive_it_and_shrink_to_one() {
    let mut cluster = grown().await;
    cluster.agree().await;
    (1..=3).for_each(|id| cluster.kill(id));
    cluster.start(&[2, 3]).await;
    cluster.write("second").await;
    assert_eq!(remove(&cluster, 2).await, Err(VoterError::NoMajority { silent: vec![1] }));
    assert_eq!(remove(&cluster, 1).await, Ok(()));

    let (old, _) = cluster.leader().await;
    assert_eq!(remove(&cluster, old).await, Err(QuorumError::NotLeader.into()));
    assert_eq!(remove(&cluster, old).await, Ok(()));
    let last = cluster.others(old)[0];
    assert_eq!(voters(&cluster).await, [last]);
    assert_eq!(remove(&cluster, last).await, Err(VoterError::LastVoter(NodeId(last))));
    assert_eq!(remove(&cluster, old).await, Err(VoterError::NotAVoter(NodeId(old))));
    cluster.kill(old);
    cluster.write("third").await;
    assert_eq!(cluster.entries(last), ["first", "second", "third"]);
}

#[tokio::test]
async fn a_voter_that_was_removed_while_down_learns_of_it_and_may_be_added_again() {
    let mut cluster = Cluster::of_three(|_| {}).await;
    let (leader, term) = cluster.leader().await;
    let removed = cluster.others(leader)[0];
    cluster.kill(removed);
    assert_eq!(remove(&cluster, removed).await, Ok(()));
    cluster.start(&[removed]).await;
    cluster.until("it knows", || cluster.status(removed).role == Role::Outside).await;
    cluster.write("second").await;
    assert_eq!(add(&cluster, newcomer(removed)).await, Ok(()));
    assert_eq!(cluster.agree().await, ["first", "second"]);
    assert_eq!((cluster.status(removed).role, cluster.leader().await), (Role::Follower, (leader, term)));
}

#[tokio::test]
async fn an_unfit_newcomer_is_refused_with_the_reason() {
    let mut cluster = Cluster::new(1);
    cluster.start(&[1]).await;
    let refusal = async |cluster: &Cluster, newcomer| add(cluster, newcomer).await.unwrap_err().to_string();
    assert!(refusal(&cluster, newcomer(1)).await.contains("a voter already"));
    assert!(refusal(&cluster, newcomer(2)).await.contains("does not answer at n2:9"));
    cluster.start(&[2]).await;
    let misnamed = Newcomer { node_id: NodeId(3), ..newcomer(2) };
    assert!(refusal(&cluster, misnamed).await.contains("says that it is node 2"));
    let other_disk = Newcomer { disk_id: Some(new_disk_id()), ..newcomer(2) };
    assert!(refusal(&cluster, other_disk).await.contains("has directory id"));

    cluster.wipe(2);
    cluster.machine(2).config.voters = [(NodeId(2), newcomer(2).address)].into();
    cluster.start(&[2]).await;
    cluster.until("it has a cluster of its own", || cluster.status(2).active).await;
    let adding = cluster.quorum(1).add_voter(cluster.status(1).term, newcomer(2), PATIENCE);
    assert!(adding.await.unwrap_err().to_string().contains("has cluster id"));
}

#[tokio::test]
async fn a_newcomer_that_cannot_catch_up_gets_no_vote_and_is_dropped() {
    let mut cluster = Cluster::new(1);
    cluster.start(&[1, 2]).await;
    let (_, term) = cluster.leader().await;
    cluster.machines[&2].writes.shut();
    let outcome = cluster.quorum(1).add_voter(term, newcomer(2), Duration::from_millis(50)).await;
    assert_eq!(outcome, Err(VoterError::Behind(NodeId(2))));
    cluster.until("it is dropped", || cluster.status(1).learners.is_empty()).await;
    assert_eq!(voters(&cluster).await, [1]);
}

#[tokio::test]
async fn a_wiped_node_that_lists_only_itself_founds_nothing_while_the_others_live() {
    for is_removed in [false, true] {
        let mut cluster = grown().await;
        cluster.agree().await;
        let cluster_id = cluster.status(2).cluster_id;
        cluster.wipe(1);
        if is_removed {
            assert_eq!(remove(&cluster, 1).await, Ok(()));
        }
        let wait = Duration::from_secs(2);
        cluster.machine(1).config.founding_wait = wait;
        cluster.start(&[1]).await;
        cluster.until("it has been told", || cluster.quorum(1).known_voters().contains_key(&NodeId(2))).await;
        if is_removed {
            tokio::time::sleep(wait).await;
            assert_eq!(add(&cluster, newcomer(1)).await, Ok(()));
        }
        cluster.until("it votes", || cluster.status(1).has_vote).await;
        assert_eq!((cluster.status(1).cluster_id, cluster.entries(1)), (cluster_id, vec!["first".into()]));
    }
}
