//! Running the plan. Its goals are in the log; the steps towards them are worked out again by each controller.

mod goals;
mod layout;

use std::collections::VecDeque;

use klamm_protocol::{NodeId, PartitionId};

use super::Decider;
use crate::{Partition, Plan, Record, Topic};
use layout::Step;

/// Bounds a tick's work, and how many leaders change at once.
const STEPS_PER_TICK: usize = 500;

/// The moves that have yet to begin.
#[derive(Default)]
pub(super) struct Steps {
    queue: VecDeque<Step>,
    /// No step is left, and yet a goal is out of reach.
    stuck: Option<String>,
}

impl Steps {
    /// For when a goal may have come within reach.
    pub fn try_again(&mut self) {
        self.stuck = None;
    }

    fn len(&self) -> usize {
        self.queue.len()
    }
}

impl Decider {
    /// Begins as many moves as the cap allows.
    pub(super) fn advance_plan(&mut self) {
        let plan = self.image.plan();
        if !plan.active {
            return;
        }
        let (mut running, cap) = (self.running_moves(), usize::try_from(plan.max_moves).unwrap_or(0));
        if running == 0 && self.steps.queue.is_empty() && self.steps.stuck.is_none() {
            // A move by hand may yet be cancelled, which would bring its replica back.
            if !plan.draining.iter().any(|id| self.image.leaving(*id) > 0) {
                self.resume_plan();
            }
            return;
        }
        for _ in 0..self.steps.len().min(STEPS_PER_TICK) {
            let Some(step) = self.steps.queue.pop_front_if(|_| running < cap) else { break };
            let Some(partition) = self.image.partition(step.id).filter(|it| it.target() == step.from) else {
                continue;
            };
            if partition.moving.is_some() || self.obstacle(step.id, partition, &step.to).is_some() {
                self.steps.queue.push_back(step);
                continue;
            }
            self.revise(step.id, |draft| draft.begin_move(step.to, true));
            running += usize::from(self.image.partition(step.id).is_some_and(Partition::moves_by_plan));
        }
    }

    /// Works the steps out anew, as is due when the controller or the set of brokers has changed.
    pub(super) fn resume_plan(&mut self) {
        let plan = self.image.plan();
        if plan.active || !plan.draining.iter().all(|id| self.is_known(*id)) {
            self.pursue(plan.clone(), false);
        }
    }

    /// Makes `plan` the one in force, and turns back the moves that it has no use for.
    fn pursue(&mut self, mut plan: Plan, turn_all_back: bool) {
        let old = self.image.plan();
        let is_unwanted = |id: PartitionId, partition: &Partition| {
            let factor = plan.factors.get(&id.topic).and_then(|factor| usize::try_from(*factor).ok());
            let is_closed = |id| plan.draining.contains(&id) || self.image.broker(id).is_none();
            turn_all_back
                || factor.is_some_and(|factor| factor != partition.target().len())
                || partition.adding().any(is_closed)
                || partition.removing().any(|id| old.draining.contains(&id) && !plan.draining.contains(&id))
        };
        let unwanted = self.planned_moves().filter(|(id, partition)| is_unwanted(*id, partition));
        let unwanted: Vec<_> = unwanted.map(|(id, _)| id).collect();
        let keeps_total = (&plan.factors, &plan.draining, plan.rebalance)
            == (&old.factors, &old.draining, old.rebalance)
            && self.steps.queue.is_empty();
        let done = if old.active && !keeps_total { self.moves_done() } else { 0 };
        unwanted.into_iter().for_each(|id| self.revise(id, |draft| draft.turn_back()));

        plan.factors.retain(|id, _| self.image.topic(*id).is_some());
        plan.draining.retain(|id| self.is_known(*id));
        let queue = VecDeque::from(layout::steps(&self.image, &plan, &mut self.random));
        let left = count(queue.len() + self.running_moves());
        self.steps = Steps { stuck: self.out_of_reach(&plan).filter(|_| left == 0), queue };
        plan.total = if keeps_total { plan.total.max(left) } else { done.saturating_add(left) };
        plan.active = left > 0
            || self.steps.stuck.is_some()
            || plan.draining.iter().any(|id| self.image.leaving(*id) > 0);
        if !plan.active {
            (plan.factors, plan.rebalance) = Default::default();
        }
        if plan != *self.image.plan() {
            tracing::info!(moves = plan.total, left, finished = !plan.active, "planned replica moves");
            self.emit(Record::Plan(plan));
        }
    }

    /// For when no step is left.
    fn out_of_reach(&self, plan: &Plan) -> Option<String> {
        if let Some(id) = plan.draining.iter().find(|id| self.image.load(**id).replicas > 0) {
            return Some(format!("too few brokers are left to take the replicas of broker {id}"));
        }
        plan.factors.iter().find_map(|(id, factor)| {
            let topic = self.image.topic(*id)?;
            let short = topic.partitions().any(|(_, it)| count(it.target().len()) < i32::from(*factor));
            short.then(|| format!("too few brokers are left for {factor} replicas of topic {}", topic.name))
        })
    }

    fn plan_blocker(&self) -> Option<String> {
        let running = self.planned_moves().find_map(|(id, it)| self.obstacle(id, it, it.target()));
        let waiting = || {
            // The queue turns with every tick, and the message should not.
            let blockers = self.steps.queue.iter().take(STEPS_PER_TICK).filter_map(|step| {
                let partition = self.image.partition(step.id)?;
                let by_hand = partition.moving.is_some() && !partition.moves_by_plan();
                let busy = by_hand.then(|| format!("{} is already moving", self.image.name_of(step.id)));
                busy.or_else(|| self.obstacle(step.id, partition, &step.to))
            });
            blockers.min()
        };
        running.or_else(waiting).or_else(|| self.steps.stuck.clone())
    }

    /// Why one of this topic's moves cannot go on.
    pub(super) fn obstacle_to(&self, topic: &Topic) -> Option<String> {
        let running = self.planned_moves().map(|(id, partition)| (id, partition.target()));
        let waiting = self.steps.queue.iter().take(STEPS_PER_TICK).map(|step| (step.id, &step.to[..]));
        let moves = running.chain(waiting).filter(|(id, _)| id.topic == topic.id);
        // The queue turns with every tick, and the message should not.
        moves.filter_map(|(id, to)| self.obstacle(id, topic.partition(id.index)?, to)).min()
    }

    /// What keeps a partition from being copied to the brokers in `to`.
    fn obstacle(&self, id: PartitionId, partition: &Partition, to: &[NodeId]) -> Option<String> {
        if partition.leader.is_none() {
            return Some(format!("{} has no leader to copy from", self.image.name_of(id)));
        }
        let down = to.iter().find(|it| !partition.original().contains(it) && !self.image.is_active(**it))?;
        Some(format!("{} waits for broker {down}, which is down", self.image.name_of(id)))
    }

    fn planned_moves(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        self.image.moving_partitions().filter(|(_, partition)| partition.moves_by_plan())
    }

    fn running_moves(&self) -> usize {
        self.planned_moves().count()
    }

    fn moves_done(&self) -> i32 {
        (self.image.plan().total - count(self.running_moves() + self.steps.len())).max(0)
    }

    /// An unregistered broker can still be named in assignments.
    fn is_known(&self, id: NodeId) -> bool {
        self.image.broker(id).is_some() || self.image.replicas_on(id) > 0
    }
}

fn count(count: usize) -> i32 {
    i32::try_from(count).unwrap_or(i32::MAX)
}
