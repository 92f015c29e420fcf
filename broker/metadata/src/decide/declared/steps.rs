//! What one declaration needs. Nothing here changes anything.

use std::collections::BTreeSet;

use super::{Declaration, DeclareTopics, Finding, Shape, Standing, Wish};
use crate::decide::Decider;
use crate::image::{MIN_INSYNC_REPLICAS, min_isr_in};
use crate::{Ownership, SettingMap, Topic};

/// Keeps an ownership record small.
const MAX_OWNER_BYTES: usize = 1000;

pub(super) enum Step {
    Create(Shape, Ownership),
    Adopt(Ownership),
    /// The owner stays, with another policy or other managed settings.
    Record(Ownership),
    Configure {
        settings: SettingMap,
        summary: String,
    },
    Grow {
        from: usize,
        to: i32,
    },
    Move {
        to: i16,
    },
    Release,
    Delete,
}

impl Step {
    pub fn pending(&self) -> &'static str {
        match self {
            Step::Create(..) => "the topic has yet to be created",
            Step::Adopt(_) => "the topic has yet to be adopted",
            Step::Record(_) | Step::Configure { .. } => "the topic's settings or policy have yet to change",
            Step::Grow { .. } => "partitions have yet to be added",
            Step::Move { .. } => "the replication factor has yet to change",
            Step::Release | Step::Delete => "the topic has yet to be deleted",
        }
    }
}

/// The steps to take now, in an order of which any first part is safe, and where the topic then stands.
pub(super) fn plan(
    decider: &Decider,
    request: &DeclareTopics,
    declaration: &Declaration,
) -> (Vec<Step>, Finding) {
    let mut planner = Planner { decider, request, declaration, steps: Vec::new(), finding: done() };
    let topic = decider.image.topic_named(&declaration.name);
    let ownership = topic.and_then(|topic| topic.ownership.as_deref());
    let own = ownership.filter(|ownership| request.is_owner(declaration, ownership));
    let planned = match (&declaration.wish, ownership) {
        (Wish::Delete, _) => return (own.map(|_| Step::Delete).into_iter().collect(), done()),
        (Wish::Keep, _) => Err(done()),
        (Wish::Be(_), Some(other)) if own.is_none() => {
            Err((Standing::Conflict, format!("the topic belongs to {other}")))
        }
        (Wish::Be(shape), _) => planner.check(shape).and_then(|()| match topic {
            None => planner.create(shape),
            Some(topic) => planner.converge(topic, shape),
        }),
    };
    match planned {
        Ok(()) => (planner.steps, planner.finding),
        // A change to `Retain` must count even beside a mistake, or removing the mistake would delete the topic.
        Err(finding) => {
            let next = own.map(|own| planner.ownership(Some(own), own.managed.iter()));
            (next.filter(|next| Some(next) != own).map(Step::Record).into_iter().collect(), finding)
        }
    }
}

struct Planner<'a> {
    decider: &'a Decider,
    request: &'a DeclareTopics,
    declaration: &'a Declaration,
    steps: Vec<Step>,
    finding: Finding,
}

impl Planner<'_> {
    fn check(&self, shape: &Shape) -> Result<(), Finding> {
        let DeclareTopics { kind, revision, .. } = self.request;
        if self.declaration.name.starts_with("__") {
            Err(invalid("a name that starts with two underscores is reserved"))
        } else if shape.partitions < 1 || shape.replication_factor.is_some_and(|factor| factor < 1) {
            Err(invalid("a topic needs at least one partition and one replica"))
        } else if kind.len() + revision.uid.len() + self.declaration.owner.len() > MAX_OWNER_BYTES {
            Err(invalid("the owner's name is too long"))
        } else {
            Ok(())
        }
    }

    fn create(&mut self, shape: &Shape) -> Result<(), Finding> {
        let factor = shape.replication_factor.unwrap_or(self.decider.layers().factors().topics);
        self.decider.check_topic_settings(&shape.settings).map_err(invalid)?;
        check_minimum(&shape.settings, count(factor))?;
        self.check_brokers(count(factor))?;
        self.steps.push(Step::Create(shape.clone(), self.ownership(None, shape.settings.keys())));
        Ok(())
    }

    /// Settings, partitions and replicas each go ahead when another cannot.
    fn converge(&mut self, topic: &Topic, shape: &Shape) -> Result<(), Finding> {
        let own = topic.ownership.as_deref();
        let mut settings = SettingMap::clone(&topic.settings);
        settings.retain(|key, _| !own.is_some_and(|own| own.managed.contains(key)));
        settings.extend(shape.settings.clone());
        let factor = shape.replication_factor.or(self.decider.image.plan().factors.get(&topic.id).copied());
        let left = factor.map_or(0, |factor| unreached(topic, factor));
        if settings != *topic.settings {
            self.decider.check_topic_settings(&settings).map_err(invalid)?;
        }
        if left > 0 || shape.settings.contains_key(MIN_INSYNC_REPLICAS) {
            check_minimum(&settings, factor.map_or_else(|| fewest_replicas(topic), count))?;
        }

        // A higher minimum waits for the replicas that are to meet it. A lower one goes first.
        let image = &self.decider.image;
        if left > 0 && min_isr_in(&settings).unwrap_or(image.default_min_isr()) > image.wanted_min_isr(topic)
        {
            settings.remove(MIN_INSYNC_REPLICAS);
            settings.extend(
                topic.settings.get_key_value(MIN_INSYNC_REPLICAS).map(|(k, v)| (k.clone(), v.clone())),
            );
            self.note((Standing::Moving, "the minimum ISR waits for the replicas".to_owned()));
        }
        self.configure(topic, shape, settings);
        self.grow(topic, shape.partitions);
        if let Some(factor) = shape.replication_factor {
            self.replicate(topic, factor, left);
        }
        Ok(())
    }

    fn configure(&mut self, topic: &Topic, shape: &Shape, settings: SettingMap) {
        let own = topic.ownership.as_deref();
        let before = || own.iter().flat_map(|own| &own.managed);
        // A key is managed from before it is set until after it is reset.
        let during = self.ownership(own, before().chain(shape.settings.keys()));
        let still_set = before().filter(|key| settings.contains_key(*key));
        let after = self.ownership(own, still_set.chain(shape.settings.keys()));
        let last = (after != during).then_some(Step::Record(after));
        match own {
            None => self.steps.push(Step::Adopt(during)),
            Some(own) if *own != during => self.steps.push(Step::Record(during)),
            Some(_) => {}
        }
        if settings != *topic.settings {
            self.steps.push(Step::Configure { summary: summary(&topic.settings, &settings), settings });
        }
        self.steps.extend(last);
    }

    fn grow(&mut self, topic: &Topic, to: i32) {
        let (from, wanted) = (topic.partition_count(), usize::try_from(to).unwrap_or(0));
        if wanted < from {
            let message =
                format!("the topic has {from} partitions and cannot lose any; set partitions to {from}");
            self.note((Standing::CannotShrink, message));
        } else if wanted > from {
            match &self.request.hold {
                Some(hold) => self.note((Standing::Waiting, hold.clone())),
                None => self.steps.push(Step::Grow { from, to }),
            }
        }
    }

    fn replicate(&mut self, topic: &Topic, to: i16, left: usize) {
        let targets = || topic.partitions().map(|(_, partition)| partition.target().len());
        let planned = self.decider.image.plan().factors.get(&topic.id);
        if planned.map_or_else(|| targets().any(|replicas| replicas != count(to)), |planned| *planned != to) {
            let adds = targets().any(|replicas| replicas < count(to));
            if let Some(obstacle) = self.check_brokers(count(to)).err().filter(|_| adds) {
                return self.note(obstacle);
            }
            self.steps.push(Step::Move { to });
        }
        if left > 0 {
            let total = topic.partition_count();
            let blocker = self.decider.obstacle_to(topic).map(|it| format!("; {it}")).unwrap_or_default();
            self.note((
                Standing::Moving,
                format!("{} of {total} partitions have {to} replica(s){blocker}", total - left),
            ));
        }
    }

    fn check_brokers(&self, factor: usize) -> Result<(), Finding> {
        let (meant, open) = (self.request.brokers, self.decider.open_brokers(self.decider.image.plan()));
        if factor > meant {
            let message = format!("a replication factor of {factor} exceeds the cluster's {meant} broker(s)");
            Err((Standing::TooFewBrokers, message))
        } else if let Some(hold) = &self.request.hold {
            Err((Standing::Waiting, hold.clone()))
        } else if factor > open {
            Err((Standing::Waiting, format!("only {open} broker(s) are there for {factor} replicas")))
        } else {
            Ok(())
        }
    }

    fn ownership<'k>(&self, own: Option<&Ownership>, managed: impl Iterator<Item = &'k String>) -> Ownership {
        let revision = &self.request.revision;
        let earlier = own.and_then(|own| own.delete_after.as_ref()).filter(|it| it.uid == revision.uid);
        Ownership {
            kind: self.request.kind.clone(),
            owner: self.declaration.owner.clone(),
            managed: BTreeSet::from_iter(managed).into_iter().cloned().collect(),
            delete_after: self.declaration.delete_when_dropped.then(|| earlier.unwrap_or(revision).clone()),
        }
    }

    fn note(&mut self, finding: Finding) {
        if finding.0 >= self.finding.0 {
            self.finding = finding;
        }
    }
}

/// How many partitions have, or are getting, another number of replicas.
pub(super) fn unreached(topic: &Topic, factor: i16) -> usize {
    let lengths = topic.partitions().map(|(_, it)| [it.original().len(), it.target().len()]);
    lengths.filter(|lengths| *lengths != [count(factor); 2]).count()
}

pub(super) fn fewest_replicas(topic: &Topic) -> usize {
    topic.partitions().map(|(_, partition)| partition.original().len()).min().unwrap_or(0)
}

/// Only the topic's own minimum counts. The cluster's gives way to a smaller topic, as it does at creation.
fn check_minimum(settings: &SettingMap, factor: usize) -> Result<(), Finding> {
    match min_isr_in(settings).filter(|minimum| *minimum > factor) {
        Some(minimum) => Err(invalid(format!(
            "the topic's {MIN_INSYNC_REPLICAS} of {minimum} exceeds a replication factor of {factor}"
        ))),
        None => Ok(()),
    }
}

fn summary(old: &SettingMap, new: &SettingMap) -> String {
    let set = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    let reset = old.keys().filter(|key| !new.contains_key(*key));
    let changes = set.map(|(key, value)| format!("set {key} to {value:?}"));
    Vec::from_iter(changes.chain(reset.map(|key| format!("reset {key}")))).join(", ")
}

fn count(factor: i16) -> usize {
    usize::try_from(factor).unwrap_or(0)
}

fn done() -> Finding {
    (Standing::Done, String::new())
}

fn invalid(reason: impl ToString) -> Finding {
    (Standing::Invalid, reason.to_string())
}
