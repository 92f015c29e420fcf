//! Bringing topics in line with what Kubernetes resources declare.
//!
//! It is decided here and not in the operator, so that checking who owns a topic and changing it are one step.

mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use klamm_protocol::messages::create_partitions::{self, CreatePartitionsRequest};
use klamm_protocol::messages::create_topics::{self, ConfigRequest, CreateTopicsRequest};
use klamm_protocol::messages::delete_topics::DeleteTopicsRequest;
use klamm_protocol::{ErrorCode, TopicId};

use super::{Command, Decider};
use crate::record::OwnershipRecord;
use crate::{Image, Ownership, Record, Revision, SettingMap};
use steps::Step;

/// A command ends once it has passed either, since heartbeats wait for it.
const ENOUGH_RECORDS: usize = 400;
const ENOUGH_PARTITIONS: usize = 2000;

/// Everything that the owners of one kind declare. Repeating it changes nothing.
#[derive(Clone, Debug, Default)]
pub struct DeclareTopics {
    pub kind: String,
    /// Of the resource that holds the list, if one does.
    pub revision: Revision,
    /// The earlier of two claims on a topic without an owner wins. A topic whose owner is not here is given up.
    pub declarations: Vec<Declaration>,
    /// Only reports what would change.
    pub paused: bool,
    /// Why no replica is to be placed now.
    pub hold: Option<String>,
    /// How many brokers the cluster is meant to have.
    pub brokers: usize,
    /// The plan's rate while one of these topics moves, or 0 for no limit.
    pub bytes_per_second: i64,
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub owner: String,
    pub name: String,
    /// Whether a later revision that leaves this topic out deletes it.
    pub delete_when_dropped: bool,
    pub wish: Wish,
}

#[derive(Clone, Debug)]
pub enum Wish {
    Be(Shape),
    /// The owner keeps the topic as it is.
    Keep,
    /// Has no effect on a topic that is somebody else's.
    Delete,
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub partitions: i32,
    /// `None` is the default at creation, and then whatever the topic has.
    pub replication_factor: Option<i16>,
    pub settings: SettingMap,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declared {
    /// One for each declaration, or `None` if the command stopped early and has to be repeated.
    pub outcomes: Option<Vec<Outcome>>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub standing: Standing,
    pub message: String,
    /// Absent unless the topic exists and is this owner's.
    pub live: Option<Live>,
}

/// In the order of how much attention each needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Done,
    Moving,
    Waiting,
    Paused,
    TooFewBrokers,
    CannotShrink,
    Invalid,
    Conflict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Live {
    pub id: TopicId,
    pub partitions: usize,
    /// The fewest replicas that any partition has, without those that are still being added.
    pub replication_factor: usize,
    /// How many partitions have yet to reach another replication factor.
    pub moving: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub kind: ChangeKind,
    pub owner: String,
    pub topic: String,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Created,
    Adopted,
    Configured,
    Grown,
    Moving,
    Released,
    Deleted,
    /// Released, because the cluster deletes no topics.
    NotDeleted,
}

type Finding = (Standing, String);

/// One command on its way.
struct Round<'a> {
    decider: &'a mut Decider,
    request: &'a DeclareTopics,
    now: Instant,
    partitions_before: usize,
    /// Gathered, since the plan is worked out anew for each change to it.
    factors: BTreeMap<TopicId, i16>,
    changes: Vec<Change>,
}

impl Command for DeclareTopics {
    type Reply = Declared;

    fn run(self, decider: &mut Decider, now: Instant) -> Declared {
        let partitions_before = decider.image.partition_count();
        let (factors, changes) = Default::default();
        let mut round = Round { decider, request: &self, now, partitions_before, factors, changes };
        let outcomes: Option<Vec<_>> = round.give_up_dropped().and_then(|()| {
            self.declarations.iter().map(|it| round.has_room().then(|| round.declare(it))).collect()
        });
        let Round { decider, factors, changes, .. } = round;
        let is_moving = outcomes.iter().flatten().any(|it| it.standing == Standing::Moving);
        if !factors.is_empty() || (is_moving && !self.paused) {
            decider.pursue_factors(factors, self.bytes_per_second);
        }
        Declared { outcomes, changes }
    }
}

impl DeclareTopics {
    fn is_owner(&self, declaration: &Declaration, ownership: &Ownership) -> bool {
        ownership.kind == self.kind && ownership.owner == declaration.owner
    }
}

impl Round<'_> {
    fn has_room(&self) -> bool {
        self.decider.records.len() < ENOUGH_RECORDS
            && self.decider.image.partition_count().abs_diff(self.partitions_before) < ENOUGH_PARTITIONS
    }

    fn give_up_dropped(&mut self) -> Option<()> {
        let (request, image) = (self.request, self.decider.image.clone());
        let declared: BTreeSet<_> = request.declarations.iter().map(|it| (&*it.owner, &*it.name)).collect();
        for topic in image.topics().filter(|_| !request.paused) {
            let Some(ownership) = topic.ownership.as_deref().filter(|it| it.kind == request.kind) else {
                continue;
            };
            if declared.contains(&(&*ownership.owner, &*topic.name)) {
                continue;
            }
            // A re-created resource that lacks the topic has never asked for its deletion.
            let step = match ownership.delete_after.as_ref().filter(|it| it.uid == request.revision.uid) {
                None => Step::Release,
                Some(asked) if asked.generation < request.revision.generation => Step::Delete,
                // This command was overtaken by one for a later revision.
                Some(_) => continue,
            };
            self.has_room().then_some(())?;
            self.take(&ownership.owner, &topic.name, step).ok();
        }
        Some(())
    }

    fn declare(&mut self, declaration: &Declaration) -> Outcome {
        let Declaration { owner, name, .. } = declaration;
        let (steps, mut finding) = steps::plan(self.decider, self.request, declaration);
        for step in steps {
            let taken = match self.request.paused {
                true => Err((Standing::Paused, format!("the cluster is paused; {}", step.pending()))),
                false => self.take(owner, name, step),
            };
            if let Err(failure) = taken {
                finding = finding.max(failure);
                break;
            }
        }
        let (standing, message) = finding;
        Outcome { standing, message, live: live(&self.decider.image, self.request, declaration) }
    }

    fn take(&mut self, owner: &str, name: &str, step: Step) -> Result<(), Finding> {
        let (decider, now) = (&mut *self.decider, self.now);
        let id = decider.image.topic_named(name).map(|topic| topic.id).unwrap_or_default();
        let (kind, detail) = match step {
            Step::Create(shape, ownership) => {
                let (id, detail) = self.create(name, shape)?;
                self.decider.set_ownership(id, Some(ownership));
                (ChangeKind::Created, detail)
            }
            Step::Adopt(ownership) => {
                decider.set_ownership(id, Some(ownership));
                (ChangeKind::Adopted, "adopted the existing topic".to_owned())
            }
            Step::Record(ownership) => {
                decider.set_ownership(id, Some(ownership));
                return Ok(());
            }
            Step::Configure { settings, summary } => {
                decider.set_topic_settings(id, settings);
                (ChangeKind::Configured, summary)
            }
            Step::Grow { from, to } => {
                let topic =
                    create_partitions::TopicRequest { name: name.into(), count: to, assignments: None };
                let request =
                    CreatePartitionsRequest { topics: vec![topic], timeout_ms: 1, validate_only: false };
                let grown = request.run(decider, now).results.pop().unwrap_or_default();
                check(grown.error_code, grown.error_message)?;
                (
                    ChangeKind::Grown,
                    format!("grew from {from} to {to} partitions, so keys now map to other partitions"),
                )
            }
            Step::Move { to } => {
                if !decider.plan_has_room(id, self.factors.len()) {
                    return Err((Standing::Waiting, "too many other topics are being moved".to_owned()));
                }
                self.factors.insert(id, to);
                (ChangeKind::Moving, format!("began to change the replication factor to {to}"))
            }
            Step::Delete if decider.policy.delete_topics => {
                let request = DeleteTopicsRequest {
                    topic_names: vec![name.into()],
                    timeout_ms: 1,
                    ..Default::default()
                };
                let deleted = request.run(decider, now).responses.pop().unwrap_or_default();
                check(deleted.error_code, deleted.error_message)?;
                (ChangeKind::Deleted, format!("deleted the topic with id {id}"))
            }
            Step::Delete => {
                decider.set_ownership(id, None);
                (ChangeKind::NotDeleted, "kept the topic, because delete.topic.enable is false".to_owned())
            }
            Step::Release => {
                decider.set_ownership(id, None);
                (ChangeKind::Released, "kept the topic, which is no longer declared".to_owned())
            }
        };
        self.changes.push(Change { kind, owner: owner.into(), topic: name.into(), detail });
        Ok(())
    }

    fn create(&mut self, name: &str, shape: Shape) -> Result<(TopicId, String), Finding> {
        let setting = |(name, value)| ConfigRequest { name, value: Some(value) };
        let topic = create_topics::TopicRequest {
            name: name.into(),
            num_partitions: shape.partitions,
            replication_factor: shape.replication_factor.unwrap_or(-1),
            assignments: Vec::new(),
            configs: shape.settings.into_iter().map(setting).collect(),
        };
        let request = CreateTopicsRequest { topics: vec![topic], ..Default::default() };
        let created = request.run(self.decider, self.now).topics.pop().unwrap_or_default();
        check(created.error_code, created.error_message)?;
        let (partitions, factor) = (created.num_partitions, created.replication_factor);
        Ok((
            created.topic_id,
            format!("created the topic with {partitions} partition(s) of {factor} replica(s)"),
        ))
    }
}

impl Decider {
    fn set_ownership(&mut self, id: TopicId, ownership: Option<Ownership>) {
        self.emit(Record::Ownership(OwnershipRecord { id, ownership }));
    }
}

fn check(code: ErrorCode, message: Option<String>) -> Result<(), Finding> {
    match code {
        ErrorCode::NONE => Ok(()),
        // Both say that brokers are down or draining.
        ErrorCode::INVALID_REPLICATION_FACTOR | ErrorCode::INVALID_REPLICA_ASSIGNMENT => {
            Err((Standing::Waiting, message.unwrap_or_default()))
        }
        _ => Err((Standing::Invalid, message.unwrap_or_default())),
    }
}

fn live(image: &Image, request: &DeclareTopics, declaration: &Declaration) -> Option<Live> {
    let topic = image.topic_named(&declaration.name)?;
    topic.ownership.as_deref().filter(|ownership| request.is_owner(declaration, ownership))?;
    let declared = match &declaration.wish {
        Wish::Be(shape) => shape.replication_factor,
        Wish::Keep | Wish::Delete => None,
    };
    Some(Live {
        id: topic.id,
        partitions: topic.partition_count(),
        replication_factor: steps::fewest_replicas(topic),
        moving: declared.map_or(0, |factor| steps::unreached(topic, factor)),
    })
}
