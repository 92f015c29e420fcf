//! From a spec to the controller's request, and from its answer to conditions and Events. No I/O.

use std::collections::BTreeMap;

use klamm_protocol::MAX_STRING_BYTES;
use klamm_rpc::admin::topic_change::Kind;
use klamm_rpc::admin::topic_declaration::{Shape, Wish};
use klamm_rpc::admin::topic_outcome::Standing;
use klamm_rpc::admin::{DeclareTopicsRequest, TopicChange, TopicDeclaration, TopicOutcome};

use crate::conditions::{Finding, Phase};
use crate::events::Note;
use crate::resource::{KafkaCluster, MIN_IN_SYNC, TopicShape, texts};

pub const INVALID: &str = "InvalidTopic";
pub const MOVING: &str = "MovingReplicas";

pub fn request(
    kind: &str,
    cluster: &KafkaCluster,
    hold: Option<String>,
    topics: Vec<TopicDeclaration>,
) -> DeclareTopicsRequest {
    DeclareTopicsRequest {
        kind: kind.into(),
        topics,
        uid: cluster.metadata.uid.clone().unwrap_or_default(),
        generation: cluster.metadata.generation.unwrap_or_default(),
        paused: cluster.spec.paused,
        hold,
        brokers: cluster.spec.replicas.unsigned_abs(),
        bytes_per_second: cluster.spec.throttle(),
    }
}

/// What a spec asks for, as far as the operator alone can judge it.
pub struct Checked {
    /// `None` for a spec with a fault: its topic stays as it is, and stays its own.
    pub wish: Option<Wish>,
    pub fault: Option<Finding>,
    pub warnings: Vec<String>,
}

pub fn check(shape: &TopicShape) -> Checked {
    match settings(shape) {
        Ok(settings) => Checked {
            warnings: klamm_settings::topic_warnings(&settings).iter().map(ToString::to_string).collect(),
            wish: Some(Wish::Shape(Shape {
                partitions: shape.partitions,
                replication_factor: shape.replication_factor,
                settings,
            })),
            fault: None,
        },
        Err(problem) => Checked {
            wish: None,
            fault: Some(Finding::new(INVALID, format!("config: {problem}"))),
            warnings: Vec::new(),
        },
    }
}

fn settings(shape: &TopicShape) -> Result<BTreeMap<String, String>, String> {
    let mut settings = texts(&shape.config)?;
    if settings.contains_key(MIN_IN_SYNC) {
        return Err(format!("use minInSyncReplicas for {MIN_IN_SYNC}"));
    }
    settings.extend(shape.min_in_sync_replicas.map(|count| (MIN_IN_SYNC.into(), count.to_string())));
    // The controller refuses them too, but a few such topics would make the request too large for all the others.
    if settings.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_STRING_BYTES {
        return Err(format!("the settings of one topic take at most {MAX_STRING_BYTES} bytes"));
    }
    klamm_settings::validate_topic(&settings).map_err(|error| error.to_string())?;
    Ok(settings)
}

pub fn phase(outcome: &TopicOutcome) -> Phase {
    let finding = |reason| Finding::new(reason, &outcome.message);
    match outcome.standing() {
        Standing::Done => Phase::Ready(Finding::new("AsDeclared", "the topic is as declared")),
        Standing::Moving => Phase::Reconciling(finding(MOVING)),
        Standing::Waiting => Phase::Reconciling(finding("WaitingForBrokers")),
        Standing::Paused => Phase::Idle(finding("Paused")),
        Standing::TooFewBrokers => Phase::Stalled(finding("TooFewBrokers")),
        Standing::CannotShrink => Phase::Stalled(finding("PartitionsCannotDecrease")),
        Standing::Invalid => Phase::Stalled(finding(INVALID)),
        Standing::Conflict => Phase::Stalled(finding("Conflict")),
    }
}

pub fn note(change: &TopicChange) -> Note {
    let message = format!("topic {}: {}", change.topic, change.detail);
    match change.kind() {
        Kind::Created => Note::normal("TopicCreated", message),
        Kind::Adopted => Note::normal("TopicAdopted", message),
        Kind::Configured => Note::normal("TopicConfigured", message),
        Kind::Grown => Note::warning("PartitionsAdded", message),
        Kind::Moving => Note::normal(MOVING, message),
        Kind::Released => Note::normal("TopicRetained", message),
        Kind::Deleted => Note::normal("TopicDeleted", message),
        Kind::NotDeleted => Note::warning("TopicRetained", message),
    }
}
