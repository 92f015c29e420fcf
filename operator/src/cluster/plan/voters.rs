//! Which brokers vote: as many as the spec asks for, in distinct zones, with as few changes as that takes.

use klamm_rpc::admin::AddVoterRequest;
use kube::ResourceExt;

use super::step::Action;
use super::{Plan, Situation, Wait, scale, setup, volumes};
use crate::admin::Order;
use crate::events::Note;
use crate::manifests::CONTROLLER_PORT;
use crate::resource::OperationKind;

/// The controller's word, or else what the volumes remember of it.
pub fn present(it: &Situation) -> Vec<i32> {
    let reported =
        it.report().map(|report| report.cluster.voters.clone()).filter(|voters| !voters.is_empty());
    let mut voters = reported.or_else(|| it.volumes.voters()).unwrap_or_else(|| (0..founders(it)).collect());
    voters.sort_unstable();
    voters.dedup();
    voters
}

/// How many voters the cluster begins with, or began with.
pub fn founders(it: &Situation) -> i32 {
    it.volumes.first_voters().unwrap_or(wanted(it, it.spec.replicas))
}

fn wanted(it: &Situation, brokers: i32) -> i32 {
    it.spec.controllers.unwrap_or(if brokers >= 3 { 3 } else { 1 })
}

pub fn plan(it: &Situation, plan: &mut Plan) {
    let Some((report, _)) = it.shape() else { return };
    record(it, plan);
    // Votes leave a broker after its replicas have, so a scale-down that is refused or taken back moves none.
    let brokers = if scale::is_drained(it, plan.replicas) { it.spec.replicas } else { plan.replicas };
    let count = wanted(it, brokers);
    let candidates: Vec<_> =
        (0..brokers).filter(|id| *id < it.spec.replicas || plan.voters.contains(id)).collect();
    // A growth that has been taken back would stop at two voters.
    if candidates.len() < count as usize {
        return;
    }
    let goal = format!("changing to {count} voter(s)");
    if let Some(cause) = setup::unplaced_broker(&report.cluster, it.spec.replicas) {
        if plan.voters.len() != count as usize {
            plan.wait(OperationKind::ChangingVoters, Wait::Pods, format!("{goal}: {cause}"));
        }
        return;
    }

    let zone = |id: i32| it.broker(id).and_then(|broker| broker.zone.as_deref());
    let chosen = choose(&candidates, count, &plan.voters, zone);
    let newcomers: Vec<_> = chosen.iter().copied().filter(|id| !plan.voters.contains(id)).collect();
    let surplus = plan.voters.iter().copied().rev().filter(|id| !chosen.contains(id));
    // One that is down goes first, and the leader last.
    let leaver = surplus.min_by_key(|id| (it.is_active(*id), *id == report.cluster.leader));
    let (order, reason, message) = match (newcomers.first(), leaver) {
        (None, None) => return,
        // Two voters are weaker than one, so growth begins only when it can be finished.
        _ if let Some(down) = chosen.iter().find(|id| !it.is_active(**id)) => {
            return plan.wait(
                OperationKind::ChangingVoters,
                Wait::Pods,
                format!("{goal}: broker {down} is not up"),
            );
        }
        (Some(&node_id), _) => {
            let host = it.names.pod_host(&it.names.pod(node_id));
            let order = Order::AddVoter(AddVoterRequest { node_id, host, port: CONTROLLER_PORT.into() });
            (order, "VoterAdded", format!("broker {node_id} gets a vote"))
        }
        (None, Some(id)) => {
            (Order::RemoveVoter(id), "VoterRemoved", format!("broker {id} gives up its vote"))
        }
    };
    plan.is_disruptive = true;
    plan.proceed(OperationKind::ChangingVoters, message.clone());
    plan.tell(order, reason, message);
}

fn choose<'a>(
    candidates: &[i32],
    count: i32,
    voters: &[i32],
    zone: impl Fn(i32) -> Option<&'a str>,
) -> Vec<i32> {
    let mut chosen = Vec::new();
    for _ in 0..count {
        let neighbours = |id: i32| chosen.iter().filter(|other| zone(**other) == zone(id)).count();
        let left = candidates.iter().copied().filter(|id| !chosen.contains(id));
        let best = left.min_by_key(|id| (neighbours(*id), !voters.contains(id), *id));
        chosen.extend(best);
    }
    chosen
}

/// On the claims, so that a re-created resource starts the right pods and tells blank ones whom to join.
fn record(it: &Situation, plan: &mut Plan) {
    let (voters, text) = (plan.voters.clone(), volumes::voters_text(&plan.voters));
    let founders: Vec<_> = (0..founders(it)).collect();
    for claim in
        it.volumes.claims().filter(|claim| *volumes::voters(claim).as_ref().unwrap_or(&founders) != voters)
    {
        let note =
            Note::normal("VotersRecorded", format!("claim {} notes the voters {text}", claim.name_any()));
        plan.take(Action::RecordVoters((&claim.metadata).into(), text.clone()), note);
    }
}
