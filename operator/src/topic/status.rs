//! What becomes of one `KafkaTopic` once its cluster has answered, or has not. No I/O.

use klamm_rpc::admin::TopicOutcome;
use klamm_rpc::admin::topic_outcome::Standing;

use super::declaration::{self, MOVING, check};
use crate::attached::write::Ending;
use crate::attached::{Course, Scene, keeps_status, stall_note};
use crate::conditions::{Phase, READY, shorten, stamp};
use crate::events::Note;
use crate::resource::{KafkaTopic, KafkaTopicStatus};

/// `outcome` is the controller's answer, or perhaps why there is none.
pub fn ending(
    topic: &KafkaTopic,
    course: &Course,
    scene: &Scene,
    outcome: Result<&TopicOutcome, Option<&str>>,
) -> Ending<KafkaTopicStatus> {
    let (before, generation) = (topic.status.clone().unwrap_or_default(), topic.metadata.generation);
    let checked = check(&topic.spec.shape);
    let fault = checked.fault.filter(|_| topic.metadata.deletion_timestamp.is_none());
    let phase = match (course, fault, outcome) {
        (Course::Leave(_), ..) => return Ending::Nothing,
        (Course::CleanUp, _, Ok(outcome)) if outcome.standing() == Standing::Done => {
            return Ending::RemoveFinalizer;
        }
        (Course::Outside(phase), ..) => phase.clone(),
        (_, Some(fault), _) => Phase::Stalled(fault),
        (_, None, Ok(outcome)) => declaration::phase(outcome),
        (_, None, Err(_)) if keeps_status(&before.conditions, generation) => return Ending::Nothing,
        (_, None, Err(cause)) => scene.unreachable(cause),
    };
    let mut status = KafkaTopicStatus {
        observed_generation: generation.unwrap_or_default(),
        conditions: stamp(phase.verdicts(), &before.conditions, generation, scene.now),
        topic_name: Some(topic.topic_name().to_owned()),
        warnings: checked.warnings.iter().map(|warning| shorten(warning)).collect(),
        ..before.clone()
    };
    if outcome.is_ok() || matches!(course, Course::Outside(_)) {
        let live = outcome.ok().and_then(|outcome| outcome.live.as_ref());
        status.topic_id = live.map(|live| live.id.clone());
        status.partitions = live.map(|live| live.partitions.into());
        status.replication_factor = live.map(|live| live.replication_factor.into());
        status.moving_partitions = live.map(|live| live.moving.into()).filter(|moving| *moving > 0);
    }
    if status == before {
        return Ending::Nothing;
    }
    let was = before.conditions.iter().find(|it| it.type_ == READY);
    let note = match &phase {
        Phase::Ready(_) if was.is_some_and(|was| was.reason == MOVING) => {
            Some(Note::normal("ReplicasMoved", "every partition has the declared replication factor"))
        }
        _ => stall_note(&phase, &before.conditions),
    };
    Ending::Report(Box::new(status), note)
}
