//! Takes back a voter that has lost its data, and tidies up after a change of voters that was given up.
//!
//! It is a new member, which the leader finds at a silent voter's address. It copies the log as a
//! learner, and then takes its old self's seat by joint consensus. Each step is read from the
//! membership, so the next leader carries on where this one stopped.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use futures::future::join_all;
use klamm_rpc::Address;
use openraft::{ChangeMembers, Precondition};

use crate::node::Node;
use crate::pacer::HEARTBEAT_INTERVAL;
use crate::report;
use crate::types::{MemberId, Membership, Metrics};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, PartialEq)]
enum Step {
    AddLearner(MemberId, Address),
    RemoveLearner(MemberId),
    SetVoters(BTreeSet<MemberId>),
}

pub async fn run(node: &Node) -> Infallible {
    loop {
        node.until(|status| status.active && status.voters.len() + status.learners.len() > 1).await;
        tokio::time::sleep(CHECK_INTERVAL).await;
        let metrics = node.metrics();
        if !metrics.state.is_leader() {
            continue;
        }
        let found = find_at_silent_voters(node, &metrics).await;
        let has_caught_up = |id: MemberId| {
            let matched = node.metrics().replication.and_then(|matched| *matched.get(&id)?);
            matched >= metrics.local_committed
        };
        if let Some(step) = next_step(metrics.membership_config.membership(), &found, has_caught_up)
            && let Ok(_turn) = node.changing_members.try_lock()
        {
            tokio::select! {
                biased;
                () = node.until(|status| status.term.0 != metrics.current_term) => {}
                () = take(node, step, &metrics) => {}
            }
        }
    }
}

/// Who answers, with the same node id and fit for this cluster, at each silent voter's address.
async fn find_at_silent_voters(node: &Node, metrics: &Metrics) -> BTreeMap<MemberId, Address> {
    let is_silent =
        |id: &MemberId| report::silence(metrics, *id).is_none_or(|time| time > HEARTBEAT_INTERVAL * 2);
    let probes = metrics.membership_config.voter_ids().filter(is_silent).map(|voter| async move {
        let address = node.peers.address(voter, metrics.membership_config.get_node(&voter))?;
        let identity = node.peers.probe(&address).await.ok()?;
        identity.check_cluster(node.store.cluster_id()).ok()?;
        let is_of_this_history = identity.lineage.is_none_or(|theirs| Some(theirs) == node.store.lineage());
        (identity.member.node == voter.node && is_of_this_history).then_some((identity.member, address))
    });
    join_all(probes).await.into_iter().flatten().collect()
}

fn next_step(
    membership: &Membership,
    found: &BTreeMap<MemberId, Address>,
    has_caught_up: impl Fn(MemberId) -> bool,
) -> Option<Step> {
    let voters = match &membership.get_joint_config()[..] {
        [voters] => voters,
        joint => return joint.last().cloned().map(Step::SetVoters),
    };
    if let Some(stray) = membership.learner_ids().find(|id| voters.iter().all(|voter| voter.node != id.node))
    {
        return Some(Step::RemoveLearner(stray));
    }
    found.iter().find_map(|(&newcomer, address)| {
        let is_other_life = |id: &MemberId| id.node == newcomer.node && *id != newcomer;
        if let Some(stale) = membership.learner_ids().find(is_other_life) {
            Some(Step::RemoveLearner(stale))
        } else if membership.get_node(&newcomer).is_none() {
            Some(Step::AddLearner(newcomer, address.clone()))
        } else if !voters.contains(&newcomer) && has_caught_up(newcomer) {
            Some(Step::SetVoters(
                voters.iter().copied().filter(|id| !is_other_life(id)).chain([newcomer]).collect(),
            ))
        } else {
            None
        }
    })
}

async fn take(node: &Node, step: Step, metrics: &Metrics) {
    let change = match step {
        Step::AddLearner(id, address) => {
            tracing::warn!(node = %id.node, disk = %id.disk, "a voter is back without its data, and is catching up");
            ChangeMembers::AddNodes(BTreeMap::from([(id, address)]))
        }
        Step::RemoveLearner(id) => ChangeMembers::RemoveNodes(BTreeSet::from([id])),
        Step::SetVoters(voters) => {
            let nodes: Vec<_> = voters.iter().map(|voter| voter.node.0).collect();
            tracing::info!(?nodes, "completing a change of the voters");
            ChangeMembers::ReplaceAllVoters(voters)
        }
    };
    let unchanged =
        Precondition::LastMembershipLogId { last_membership_log_id: *metrics.membership_config.log_id() };
    if let Err(error) = node.raft.change_membership_if(change, false, [unchanged]).await {
        tracing::warn!(%error, "cannot change the metadata quorum's members yet");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wiped_voter_learns_before_it_votes_whatever_happens_meanwhile() {
        let [one, two, old] = [1, 2, 3].map(MemberId::from);
        let [new, newer] = [2, 3].map(|file| MemberId { file, ..old });
        let (before, after) = (BTreeSet::from([one, two, old]), BTreeSet::from([one, two, new]));
        let steady = Membership::new_with_defaults(vec![before.clone()], []);
        let learning = Membership::new_with_defaults(vec![before.clone()], [new]);
        let stray = Membership::new_with_defaults(vec![before.clone()], [4.into()]);
        let joint = Membership::new_with_defaults(vec![before, after.clone()], []);
        for (case, membership, found, has_caught_up, step) in [
            ("it is only down", &steady, None, true, None),
            ("it is only slow", &steady, Some(old), true, None),
            ("it is wiped", &steady, Some(new), false, Some(Step::AddLearner(new, Address::default()))),
            ("it is behind", &learning, Some(new), false, None),
            ("it has caught up", &learning, Some(new), true, Some(Step::SetVoters(after.clone()))),
            ("it has caught up and died", &learning, None, true, None),
            ("it is wiped again", &learning, Some(newer), true, Some(Step::RemoveLearner(new))),
            ("its old disk is back", &learning, Some(old), true, Some(Step::RemoveLearner(new))),
            ("an addition was given up", &stray, None, true, Some(Step::RemoveLearner(4.into()))),
            ("the last leader died halfway", &joint, None, false, Some(Step::SetVoters(after.clone()))),
        ] {
            let found = found.into_iter().map(|id| (id, Address::default())).collect();
            assert_eq!(next_step(membership, &found, |_| has_caught_up), step, "{case}");
        }
    }
}
