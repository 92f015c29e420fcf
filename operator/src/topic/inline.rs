//! The topics that a `KafkaCluster` lists itself.

use klamm_rpc::admin::{DeclareTopicsRequest, TopicDeclaration, TopicOutcome};
use kube::ResourceExt;

use super::declaration::{self, INVALID, check};
use crate::admin::Admin;
use crate::attached::write;
use crate::conditions::{Finding, Phase, shorten};
use crate::context::Context;
use crate::resource::{KafkaCluster, Topic, TopicState, TopicStatus};

/// The topics' part of a cluster's status. Every message names its topic.
#[derive(Clone, Debug, Default)]
pub struct Inline {
    pub statuses: Vec<TopicStatus>,
    pub stalled: Vec<Finding>,
    pub pending: Option<Finding>,
    pub warnings: Vec<String>,
}

/// `hold` says why no replica is to be placed now.
pub async fn inline(
    context: &Context,
    cluster: &KafkaCluster,
    admin: Option<&mut Admin>,
    hold: Option<String>,
) -> Inline {
    let Some(admin) = admin else { return report(cluster, Err("waiting for an active controller")) };
    let answer = super::declare(admin, request(cluster, hold)).await;
    write::each(answer.changes.iter().map(|change| context.announce(cluster, declaration::note(change))))
        .await;
    report(cluster, answer.outcomes.as_deref().map_err(String::as_str))
}

pub(super) fn request(cluster: &KafkaCluster, hold: Option<String>) -> DeclareTopicsRequest {
    let declare = |topic: &Topic| TopicDeclaration {
        owner: cluster.name_any(),
        name: topic.name.clone(),
        delete_when_dropped: !topic.shape.deletion_policy.retains(),
        wish: check(&topic.shape).wish,
    };
    declaration::request("KafkaCluster", cluster, hold, cluster.spec.topics.iter().map(declare).collect())
}

pub(super) fn report(cluster: &KafkaCluster, outcomes: Result<&[TopicOutcome], &str>) -> Inline {
    let mut inline = Inline::default();
    for (position, Topic { name, shape }) in cluster.spec.topics.iter().enumerate() {
        let checked = check(shape);
        let status = cluster.status.as_ref();
        let before = status.and_then(|status| status.topics.iter().find(|before| before.name == *name));
        let is_current = status.map(|status| status.observed_generation) == cluster.metadata.generation;
        let outcome = outcomes.and_then(|outcomes| outcomes.get(position).ok_or("no answer"));
        let phase = match (checked.fault, outcome, before.filter(|_| is_current)) {
            (Some(fault), ..) => Phase::Stalled(fault),
            (None, Ok(outcome), _) => declaration::phase(outcome),
            // An election says nothing about a topic, so its entry does not flap.
            (None, Err(_), Some(TopicStatus { state: TopicState::Ready, .. })) => {
                Phase::Ready(Finding::new("", ""))
            }
            (None, Err(_), Some(TopicStatus { state: TopicState::Stalled, message, .. })) => {
                Phase::Stalled(Finding::new(INVALID, message.clone().unwrap_or_default()))
            }
            (None, Err(cause), _) => Phase::Reconciling(Finding::new("WaitingForBrokers", cause)),
        };
        let Finding { reason, message } = phase.finding();
        let named = Finding::new(reason, format!("topic {name}: {message}"));
        let state = match phase {
            Phase::Ready(_) => TopicState::Ready,
            Phase::Stalled(_) => {
                inline.stalled.push(named);
                TopicState::Stalled
            }
            Phase::Reconciling(_) | Phase::Idle(_) => {
                inline.pending.get_or_insert(named);
                TopicState::Pending
            }
        };
        inline.statuses.push(TopicStatus {
            name: name.clone(),
            state,
            topic_id: match outcome {
                Ok(outcome) => outcome.live.as_ref().map(|live| live.id.clone()),
                Err(_) => before.and_then(|before| before.topic_id.clone()),
            },
            message: (state != TopicState::Ready).then(|| shorten(message)),
        });
        inline.warnings.extend(checked.warnings.iter().map(|warning| format!("topic {name}: {warning}")));
    }
    inline
}
