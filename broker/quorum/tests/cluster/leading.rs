use bytes::Bytes;
use klamm_protocol::NodeId;
use klamm_quorum::{MAX_ENTRY_BYTES, QuorumError, Role, Term};

use crate::harness::{Cluster, POISON};

#[tokio::test]
async fn proposals_are_applied_everywhere_in_the_order_of_their_submission() {
    let cluster = Cluster::of_three(|_| {}).await;
    let (leader, term) = cluster.leader().await;
    let entries: Vec<Bytes> = (0..100).map(|number| format!("entry {number}").into()).collect();
    let proposals = entries.iter().map(|entry| cluster.quorum(leader).propose(term, entry.clone()));
    let offsets = futures::future::try_join_all(proposals).await.unwrap();
    assert!(offsets.is_sorted_by(|a, b| a.next() == *b));
    assert_eq!(cluster.entries(leader)[1..], entries, "a proposal resolves only after it is applied");
    assert_eq!(cluster.agree().await[1..], entries);

    let last = offsets.last().copied();
    let shows_progress = || {
        let voters = cluster.status(leader).voters;
        voters.len() == 3 && voters.iter().all(|voter| voter.matched == last && voter.last_heard.is_some())
    };
    cluster.until("the leader shows each voter's progress", shows_progress).await;
    for follower in cluster.others(leader) {
        let status = cluster.status(follower);
        assert_eq!((status.role, status.committed, status.active), (Role::Follower, last, false));
        assert_eq!(status.leader.unwrap().address.host, format!("n{leader}"));
        assert_eq!(cluster.quorum(follower).propose(term, "no".into()).await, Err(QuorumError::NotLeader));
    }
}

#[tokio::test]
async fn the_largest_entry_replicates_and_a_larger_one_is_refused() {
    let cluster = Cluster::of_three(|_| {}).await;
    let (leader, term) = cluster.leader().await;
    let refused = cluster.quorum(leader).propose(term, vec![7; MAX_ENTRY_BYTES + 1].into()).await;
    assert_eq!(refused, Err(QuorumError::TooLarge(MAX_ENTRY_BYTES + 1)));
    cluster.write(vec![7; MAX_ENTRY_BYTES]).await;
    assert_eq!(cluster.agree().await[1].len(), MAX_ENTRY_BYTES);
}

#[tokio::test]
async fn a_killed_leader_is_replaced_and_catches_up_when_it_returns() {
    let mut cluster = Cluster::of_three(|_| {}).await;
    let (old, term) = cluster.leader().await;
    cluster.kill(old);
    cluster.leader_after(term).await;
    cluster.write("second").await;
    cluster.start(&[old]).await;
    assert_eq!(cluster.agree().await, ["first", "second"]);
}

#[tokio::test]
async fn a_frozen_leader_is_replaced_and_can_neither_confirm_nor_commit_when_it_wakes() {
    let cluster = Cluster::of_three(|_| {}).await;
    let (old, term) = cluster.leader().await;
    assert_eq!(cluster.quorum(old).confirm_leadership(term).await, Ok(()));
    cluster.freeze(old).await;
    cluster.leader_after(term).await;
    cluster.write("second").await;
    let quorum = cluster.quorum(old);
    let (confirmed, proposed, ()) = tokio::join!(biased; quorum.confirm_leadership(term), quorum.propose(term, "stale".into()), async {
        cluster.thaw(old)
    });
    assert_eq!((confirmed, proposed), (Err(QuorumError::NotLeader), Err(QuorumError::NotLeader)));
    assert_eq!(cluster.agree().await, ["first", "second"]);
}

#[tokio::test]
async fn a_leader_without_a_majority_steps_down_and_its_term_is_over() {
    let cluster = Cluster::of_three(|_| {}).await;
    let (old, term) = cluster.leader().await;
    for follower in cluster.others(old) {
        cluster.freeze(follower).await;
    }
    assert_eq!(cluster.quorum(old).propose(term, "unknown".into()).await, Err(QuorumError::NotLeader));
    let status = cluster.status(old);
    assert_eq!((status.role, status.leader, status.active), (Role::Follower, None, false));
    cluster.others(old).into_iter().for_each(|follower| cluster.thaw(follower));
    assert!(cluster.leader().await.1 > term);
}

#[tokio::test]
async fn a_decision_of_an_earlier_term_is_refused_by_the_same_leader() {
    let mut cluster = Cluster::new(1);
    cluster.start(&[1]).await;
    let (_, earlier) = cluster.leader().await;
    assert_eq!(cluster.quorum(1).hand_over().await, Err(QuorumError::NoSuccessor));
    cluster.write("kept").await;
    cluster.quorum(1).shutdown().await;
    assert_eq!(cluster.machines[&1].disk.usage().open_files, 0);
    assert_eq!(cluster.quorum(1).propose(earlier, "late".into()).await, Err(QuorumError::Stopped));
    cluster.kill(1);

    cluster.start(&[1]).await;
    let (_, term) = cluster.leader().await;
    assert_eq!(cluster.entries(1), ["kept"], "an active leader has applied its whole log");
    assert_eq!(cluster.quorum(1).propose(earlier, "stale".into()).await, Err(QuorumError::NotLeader));
    assert_eq!(cluster.quorum(1).confirm_leadership(earlier).await, Err(QuorumError::NotLeader));
    assert_eq!(cluster.quorum(1).confirm_leadership(term).await, Ok(()));
}

#[tokio::test]
async fn a_hand_over_finishes_proposals_and_passes_by_a_dead_voter() {
    let mut cluster = Cluster::of_three(|_| {}).await;
    let (old, term) = cluster.leader().await;
    let [living, dead] = cluster.others(old)[..] else { unreachable!() };
    cluster.kill(dead);
    let quorum = cluster.quorum(old);
    let (proposed, handed_over) =
        tokio::join!(biased; quorum.propose(term, "second".into()), quorum.hand_over());
    assert_eq!((proposed.map(drop), handed_over), (Ok(()), Ok(())));
    assert_eq!(cluster.status(old).leader.unwrap().node_id, NodeId(living));
    assert_eq!(cluster.leader().await, (living, Term(term.0 + 1)));
}

#[tokio::test]
async fn stalled_disks_delay_a_commit_but_cause_no_election() {
    let cluster = Cluster::of_three(|_| {}).await;
    let (leader, term) = cluster.leader().await;
    cluster.machines.values().for_each(|machine| machine.writes.shut());
    let proposal = cluster.submit(leader, term, "second".into());
    let heard = || cluster.status(leader).voters.iter().map(|voter| voter.last_heard).min().flatten();
    cluster.until("the leader has heard every voter", || heard().is_some()).await;
    let stalled_at = heard().unwrap();
    let outlasts_the_lease = || heard().is_none_or(|at| at.since(stalled_at).as_secs() >= 4);
    cluster.until("heartbeats have outlasted the lease", outlasts_the_lease).await;
    assert_eq!(cluster.entries(leader), ["first"], "nothing commits before it is on disk");
    cluster.machines.values().for_each(|machine| machine.writes.open());
    assert!(proposal.await.unwrap().is_ok());
    assert_eq!(cluster.leader().await, (leader, term));
}

#[tokio::test]
async fn an_error_of_the_state_machine_stops_the_node() {
    let mut cluster = Cluster::new(1);
    cluster.start(&[1]).await;
    let (_, term) = cluster.leader().await;
    assert_eq!(cluster.quorum(1).propose(term, POISON.into()).await, Err(QuorumError::Stopped));
    let failure = cluster.status(1).failure.unwrap();
    assert!(failure.contains("cannot apply offset 2: unknown record"), "{failure}");
}

#[tokio::test]
async fn a_leader_with_no_living_successor_says_so() {
    let mut cluster = Cluster::of_three(|_| {}).await;
    let (leader, _) = cluster.leader().await;
    cluster.others(leader).into_iter().for_each(|follower| cluster.kill(follower));
    assert_eq!(cluster.quorum(leader).hand_over().await, Err(QuorumError::NoSuccessor));
}

#[tokio::test]
async fn a_leader_is_found_while_each_sync_takes_over_half_a_lease() {
    let mut cluster = Cluster::of_three(|_| {}).await;
    let (leader, term) = cluster.leader().await;
    let delay = std::time::Duration::from_millis(1200);
    cluster.machines.values().for_each(|machine| machine.writes.slow_syncs(delay));
    cluster.kill(leader);
    cluster.leader_after(term).await;
    cluster.write("slow").await;
    assert_eq!(cluster.agree().await, ["first", "slow"]);
}
