//! What becomes of one `KafkaUser` once its cluster has answered, or has not. No I/O.

use klamm_rpc::admin::UserOutcome;
use klamm_rpc::admin::user_outcome::Standing;
use kube::ResourceExt;

use crate::attached::write::Ending;
use crate::attached::{Course, Scene, keeps_status, stall_note};
use crate::conditions::{Finding, Phase, stamp};
use crate::resource::{KafkaUser, KafkaUserStatus};

/// What the operator found before it asked the controller.
pub struct Facts {
    pub principal: String,
    pub has_secret: bool,
    pub obstacle: Option<Phase>,
}

/// `answer` is `Ok(None)` if the controller answered a list that left this user out, or else perhaps why it did not.
pub fn ending(
    user: &KafkaUser,
    course: &Course,
    scene: &Scene,
    answer: Result<Option<(&Facts, &UserOutcome)>, Option<&str>>,
) -> Ending<KafkaUserStatus> {
    let (before, generation) = (user.status.clone().unwrap_or_default(), user.metadata.generation);
    let is_paused = scene.cluster().is_some_and(|cluster| cluster.spec.paused);
    let phase = match (course, answer) {
        (Course::Leave(_), _) => return Ending::Nothing,
        (Course::Outside(phase), _) => phase.clone(),
        (_, Err(_)) if keeps_status(&before.conditions, generation) => return Ending::Nothing,
        (_, Err(cause)) => scene.unreachable(cause),
        (Course::CleanUp, Ok(_)) if !is_paused => return Ending::RemoveFinalizer,
        (Course::CleanUp, Ok(_)) => {
            Phase::Idle(Finding::new("Paused", "the cluster is paused, and the user has yet to be revoked"))
        }
        (_, Ok(None)) => scene.unreachable(Some("the controller did not answer for this user")),
        (_, Ok(Some((facts, outcome)))) => phase(facts, outcome),
    };
    let mut status = KafkaUserStatus {
        observed_generation: generation.unwrap_or_default(),
        conditions: stamp(phase.verdicts(), &before.conditions, generation, scene.now),
        ..before.clone()
    };
    if let Ok(Some((facts, _))) = answer {
        status.principal = Some(facts.principal.clone());
        status.secret_name = facts.has_secret.then(|| user.name_any());
    }
    if status == before {
        return Ending::Nothing;
    }
    Ending::Report(Box::new(status), stall_note(&phase, &before.conditions))
}

fn phase(facts: &Facts, outcome: &UserOutcome) -> Phase {
    let finding = |reason| Finding::new(reason, &outcome.message);
    match (outcome.standing(), &facts.obstacle) {
        (Standing::Conflict, _) => Phase::Stalled(finding("Conflict")),
        (Standing::Invalid, _) => Phase::Stalled(finding("InvalidUser")),
        (_, Some(obstacle)) => obstacle.clone(),
        (Standing::Paused, None) => Phase::Idle(finding("Paused")),
        (Standing::NeedsPassword, None) => Phase::Reconciling(finding("SecretUnavailable")),
        (Standing::Done, None) => Phase::Ready(Finding::new("AsDeclared", "the user is as declared")),
    }
}
