//! Forms a cluster from blank voters.
//!
//! Only the voter with the lowest id founds one, so there is no race. It must hear from every voter
//! that it is blank, since a silent one may hold the cluster that the others have lost. Founding is
//! one write, of the cluster id with the first entry, so a crash leaves all or nothing. From then on
//! it is plain Raft: the others vote as the members that the entry names, and join on receiving it.

use std::collections::BTreeMap;

use futures::future::join_all;
use klamm_protocol::{ClusterId, NodeId};
use klamm_rpc::Address;

use crate::Generation;
use crate::membership::retry::Retry;
use crate::membership::roster::Lineage;
use crate::node::Node;
use crate::transport::peers::Identity;
use crate::types::MemberId;

type Members = BTreeMap<MemberId, Address>;

/// Returns when this node belongs to a cluster, or is not to form one.
pub async fn run(node: &Node) {
    let me = node.store.member();
    if node.config.voters.len() + node.config.unnamed_voters.len() == 1 && node.store.cluster_id().is_none() {
        // It has nobody to ask, but a cluster that has grown from it would call.
        tokio::time::sleep(node.config.founding_wait).await;
    }
    let mut retry = Retry::new(node.host.clock.now());
    while node.store.cluster_id().is_none() {
        if let Some(voters) = node.peers.voters() {
            if !voters.contains_key(&me.node) {
                return;
            }
            let others = voters.iter().filter(|(id, _)| **id != me.node);
            let answers = join_all(others.map(|(id, address)| async move {
                (*id, node.peers.probe(address).await.map_err(|status| status.message().to_owned()))
            }));
            let answers = answers.await;
            let existing = node.config.cluster_id.or(node.peers.living_cluster());
            let obstacles = match assess(me, &voters, existing, answers) {
                Ok(members) => return found(node, members).await,
                Err(obstacles) => obstacles.join("; "),
            };
            if node.store.cluster_id().is_none()
                && let Some(reason) = retry.news(obstacles, node.host.clock.now())
            {
                tracing::warn!(reason, "waiting to form or join the cluster");
            }
        }
        tokio::time::sleep(retry.pause()).await;
    }
}

async fn found(node: &Node, members: Members) {
    let cluster_id = ClusterId::from_random(node.host.random.id_bytes());
    if node.store.cluster_id().is_none() && node.store.join(Lineage { cluster_id, generation: Generation(0) })
    {
        match node.raft.initialize(members).await {
            Ok(()) => tracing::info!(%cluster_id, "formed a new cluster"),
            Err(error) => tracing::error!(%error, "cannot form a cluster"),
        }
    }
}

/// Whom to found a cluster with, or what stands in the way. `existing` is a cluster that this node knows of.
fn assess(
    me: MemberId,
    voters: &BTreeMap<NodeId, Address>,
    existing: Option<ClusterId>,
    answers: Vec<(NodeId, Result<Identity, String>)>,
) -> Result<Members, Vec<String>> {
    let mut members = BTreeMap::from([(me, voters[&me.node].clone())]);
    let mut obstacles = Vec::new();
    for (id, answer) in answers {
        let address = &voters[&id];
        let blank = answer.map_err(|cause| format!("does not answer ({cause})")).and_then(|identity| {
            check_blank(voters, id, &identity)?;
            Ok(identity)
        });
        match blank {
            Ok(identity) => _ = members.insert(identity.member, address.clone()),
            Err(obstacle) => obstacles.push(format!("node {id} at {address} {obstacle}")),
        }
    }
    obstacles
        .extend(existing.map(|id| format!("cluster {id} exists, and has yet to make this node a voter")));
    match voters.keys().next() {
        _ if !obstacles.is_empty() => Err(obstacles),
        Some(founder) if *founder != me.node => Err(vec![format!("node {founder} has yet to form it")]),
        _ => Ok(members),
    }
}

fn check_blank(voters: &BTreeMap<NodeId, Address>, id: NodeId, identity: &Identity) -> Result<(), String> {
    if identity.member.node != id {
        return Err(format!("says that it is node {}", identity.member.node));
    }
    if let Some(theirs) = identity.cluster_id() {
        return Err(format!("is in cluster {theirs}"));
    }
    if identity.configured_voters.is_empty() {
        return Err("has yet to reach every voter".to_owned());
    }
    if !identity.configured_voters.iter().eq(voters.keys()) {
        let theirs: Vec<i32> = identity.configured_voters.iter().map(|id| id.0).collect();
        return Err(format!("is configured with other voters: {theirs:?}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const OURS: ClusterId = ClusterId([1; 16]);

    fn voters() -> BTreeMap<NodeId, Address> {
        (1..=2).map(|id| (NodeId(id), Address::new(format!("n{id}"), 9))).collect()
    }

    fn blank(node: u64) -> Identity {
        let configured_voters = vec![NodeId(1), NodeId(2)];
        Identity { member: node.into(), lineage: None, configured_cluster_id: None, configured_voters }
    }

    #[test]
    fn the_lowest_voter_founds_unless_it_knows_of_a_cluster() {
        let assess_knowing =
            |existing| assess(1.into(), &voters(), existing, vec![(NodeId(2), Ok(blank(2)))]);
        assert_eq!(assess_knowing(None).unwrap().into_keys().collect::<Vec<_>>(), [1.into(), 2.into()]);
        assert!(assess_knowing(Some(OURS)).unwrap_err()[0].contains("exists"));

        let waiting = assess(2.into(), &voters(), None, vec![(NodeId(1), Ok(blank(1)))]);
        assert_eq!(waiting, Err(vec!["node 1 has yet to form it".to_owned()]));
    }

    #[test]
    fn anything_but_a_blank_voter_of_the_same_mind_is_waited_for_by_name() {
        let lineage = Some(Lineage { cluster_id: OURS, generation: Generation(0) });
        for (answer, reason) in [
            (Err("refused".to_owned()), "does not answer (refused)"),
            (Ok(blank(3)), "says that it is node 3"),
            (Ok(Identity { lineage, ..blank(2) }), "is in cluster"),
            (Ok(Identity { configured_cluster_id: Some(OURS), ..blank(2) }), "is in cluster"),
            (
                Ok(Identity { configured_voters: vec![NodeId(2)], ..blank(2) }),
                "is configured with other voters",
            ),
        ] {
            let obstacles = assess(1.into(), &voters(), None, vec![(NodeId(2), answer)]).unwrap_err();
            assert!(obstacles[0].starts_with(&format!("node 2 at n2:9 {reason}")), "{obstacles:?}");
        }
    }
}
