//! Changing what the plan is to reach, and describing how far it has come.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use klamm_protocol::{ErrorCode, NodeId, TopicId};

use super::count;
use crate::decide::brokers::MAX_BROKERS;
use crate::decide::refusals::{unknown_topic, unregistered};
use crate::decide::{Command, Decider};
use crate::requests::{DrainingBroker, PlanChange, PlanRequest, PlanResponse, TopicFactor};
use crate::{Plan, Record, Refusal};

const DEFAULT_MAX_MOVES: i32 = 20;
const MOST_MOVES: i32 = 10_000;
/// Every change writes the plan whole.
const MAX_TOPICS: usize = 1000;

impl Command for PlanRequest {
    type Reply = PlanResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> PlanResponse {
        let (error_code, error_message) = Refusal::fields(decider.change_plan(self));
        PlanResponse { error_code, error_message, ..decider.describe_plan() }
    }
}

impl Decider {
    fn change_plan(&mut self, request: PlanRequest) -> Result<(), Refusal> {
        let invalid = |reason: &str| Err(Refusal::new(ErrorCode::INVALID_REQUEST, reason));
        if request.max_moves.is_some_and(|moves| !(1..=MOST_MOVES).contains(&moves)) {
            return invalid(&format!("From 1 to {MOST_MOVES} partitions may move at once."));
        }
        if request.bytes_per_second.is_some_and(i64::is_negative) {
            return invalid("The rate must not be negative.");
        }
        if matches!(&request.change, PlanChange::Drain(ids) | PlanChange::Undrain(ids) if ids.len() > MAX_BROKERS)
        {
            return invalid(&format!("A request names at most {MAX_BROKERS} brokers."));
        }
        let old = self.image.plan().clone();
        let mut plan = old.clone();
        if !plan.active {
            (plan.max_moves, plan.bytes_per_second) = (DEFAULT_MAX_MOVES, 0);
        }
        plan.max_moves = request.max_moves.unwrap_or(plan.max_moves);
        plan.bytes_per_second = request.bytes_per_second.unwrap_or(plan.bytes_per_second);
        let cancels = request.change == PlanChange::Cancel;
        match request.change {
            PlanChange::Nothing => {}
            PlanChange::SetReplicationFactor(wanted) => self.plan_factor(&mut plan, &wanted)?,
            PlanChange::Drain(ids) => self.plan_drain(&mut plan, ids)?,
            PlanChange::Undrain(ids) => plan.draining.retain(|id| !ids.contains(id)),
            PlanChange::Rebalance => plan.rebalance = true,
            PlanChange::Cancel => {
                (plan.factors, plan.rebalance) = Default::default();
                plan.draining.retain(|id| self.image.replicas_on(*id) == 0);
            }
        }
        if (&plan.factors, &plan.draining, plan.rebalance) != (&old.factors, &old.draining, old.rebalance) {
            self.pursue(plan, cancels);
        } else if plan.active && plan != old {
            self.emit(Record::Plan(plan));
        }
        Ok(())
    }

    fn plan_factor(&self, plan: &mut Plan, wanted: &TopicFactor) -> Result<(), Refusal> {
        let topic = self.image.topic_named(&wanted.topic).ok_or_else(unknown_topic)?;
        let (factor, minimum) = (wanted.factor, self.image.wanted_min_isr(topic).max(1));
        let Some(replicas) = usize::try_from(factor).ok().filter(|factor| *factor >= minimum) else {
            let reason = format!(
                "A replication factor of {factor} is below the topic's min.insync.replicas of {minimum}."
            );
            return Err(Refusal::new(ErrorCode::INVALID_CONFIG, reason));
        };
        let open = self.open_brokers(plan);
        if replicas > open {
            let reason = format!(
                "A replication factor of {factor} needs more than the {open} broker(s) that are registered and not draining."
            );
            return Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, reason));
        }
        let is_reached =
            topic.partitions().all(|(_, it)| it.moving.is_none() && it.replicas.len() == replicas);
        if is_reached && !plan.factors.contains_key(&topic.id) {
            return Ok(());
        }
        plan.factors.insert(topic.id, factor);
        if plan.factors.len() > MAX_TOPICS {
            let reason = format!("At most {MAX_TOPICS} topics change their replication factor in one plan.");
            return Err(Refusal::new(ErrorCode::THROTTLING_QUOTA_EXCEEDED, reason));
        }
        Ok(())
    }

    /// Whether `topic` may join the plan beside `others` that are about to.
    pub(in crate::decide) fn plan_has_room(&self, topic: TopicId, others: usize) -> bool {
        let factors = &self.image.plan().factors;
        factors.contains_key(&topic) || factors.len() + others < MAX_TOPICS
    }

    /// For factors that have been checked.
    pub(in crate::decide) fn pursue_factors(
        &mut self,
        factors: BTreeMap<TopicId, i16>,
        bytes_per_second: i64,
    ) {
        let mut plan = Plan { bytes_per_second, ..self.image.plan().clone() };
        if !plan.active {
            plan.max_moves = DEFAULT_MAX_MOVES;
        }
        if !factors.is_empty() {
            plan.factors.extend(factors);
            self.pursue(plan, false);
        } else if plan.active && plan != *self.image.plan() {
            self.emit(Record::Plan(plan));
        }
    }

    fn plan_drain(&self, plan: &mut Plan, ids: Vec<NodeId>) -> Result<(), Refusal> {
        if let Some(id) = ids.iter().find(|id| !self.is_known(**id)) {
            return Err(unregistered(*id));
        }
        plan.draining = BTreeSet::from_iter(plan.draining.iter().copied().chain(ids)).into_iter().collect();
        let open = self.open_brokers(plan);
        let factors = self.image.topics().map(|topic| (self.image.widest_factor(topic), &topic.name));
        let reason = match factors.max() {
            Some((factor, name)) if factor > open => format!(
                "Only {open} broker(s) would remain, and topic '{name}' has a replication factor of {factor}."
            ),
            _ if open == 0 => "No broker would remain.".to_owned(),
            _ => return Ok(()),
        };
        Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, reason))
    }

    fn describe_plan(&self) -> PlanResponse {
        let plan = self.image.plan();
        let (running, waiting) = (count(self.running_moves()), count(self.steps.len()));
        let factors = plan.factors.iter().filter_map(|(id, factor)| {
            Some(TopicFactor { topic: self.image.topic(*id)?.name.to_string(), factor: *factor })
        });
        let draining = plan
            .draining
            .iter()
            .map(|id| DrainingBroker { id: *id, replicas: count(self.image.replicas_on(*id)) });
        PlanResponse {
            finished: !plan.active,
            done: self.moves_done(),
            running,
            waiting,
            blocker: self.plan_blocker(),
            factors: factors.collect(),
            draining: draining.collect(),
            rebalancing: plan.rebalance,
            max_moves: plan.max_moves,
            bytes_per_second: plan.bytes_per_second,
            ..Default::default()
        }
    }

    pub(in crate::decide) fn open_brokers(&self, plan: &Plan) -> usize {
        self.image.brokers().filter(|broker| !plan.draining.contains(&broker.id())).count()
    }
}
