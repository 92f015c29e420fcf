//! Races around a replica's return to the ISR, which chance alone seldom brings about.

use rand::RngExt;

use super::{Nemesis, all_nodes};
use crate::checks::Violation;
use crate::faults::Fault;
use crate::machine::Crash;
use crate::network::{Effect, Millis, Obstacle, Place};
use crate::shape::{CONTROLLER_PORT, REPLICATION_PORT};
use crate::world::{World, place_of};

/// How long after the last fault has worn off a replica may still be on its way back.
const STRAGGLING: Millis = 500;
/// Short enough for the leader to keep its session.
const PROPOSAL_DELAY: Millis = 800;

fn hold(from: Vec<Place>, to: Vec<Place>, port: u16) -> Obstacle {
    Obstacle { from, to, port: Some(port), effect: Effect::Hold }
}

impl Nemesis {
    /// The leader does not hear that a replica has joined the ISR, and loses touch with that replica.
    pub(super) fn hide_a_join(&mut self, world: &mut World) -> Result<(), Violation> {
        while world.now < self.calm_at + STRAGGLING {
            let before = self.partition(world, world.chronicle.latest());
            self.await_change(world, STRAGGLING)?;
            let after = self.partition(world, world.chronicle.latest());
            if let Some(joiner) = after.isr.iter().find(|node| !before.isr.contains(node))
                && before.isr.len() >= world.shape.topics[self.topic].min_in_sync
            {
                let leader = vec![self.leader(world)];
                let news = hold(all_nodes(world), leader.clone(), CONTROLLER_PORT);
                let fetches = hold(vec![place_of(*joiner)], leader, REPLICATION_PORT);
                self.inflict(world, Fault::Network(vec![news, fetches]))?;
                break;
            }
        }
        Ok(())
    }

    /// The proposal to admit a replica is held up while that replica loses power and starts again.
    pub(super) fn delay_a_join(&mut self, world: &mut World) -> Result<(), Violation> {
        let returning = |world: &World| {
            let image = world.chronicle.latest();
            let partition = self.partition(world, image);
            partition
                .replicas
                .into_iter()
                .find(|node| image.is_active(*node) && !partition.isr.contains(node))
        };
        let patience = (self.calm_at + STRAGGLING).saturating_sub(world.now);
        world.run_until(patience, |world| returning(world).is_some())?;
        let Some(joiner) = returning(world).map(place_of) else { return Ok(()) };
        let leader = vec![self.leader(world)];
        let proposals = hold(leader.clone(), all_nodes(world), CONTROLLER_PORT);
        self.inflict_for(world, Fault::Network(vec![proposals]), PROPOSAL_DELAY)?;
        let catching_up = world.random.random_range(50..PROPOSAL_DELAY / 2);
        world.run_for(catching_up)?;
        if self.may_crash(world, joiner, Crash::PowerCut) {
            self.inflict_for(world, Fault::Crash(joiner, Crash::PowerCut), 1)?;
            let fetches = hold(vec![joiner], leader, REPLICATION_PORT);
            self.inflict_for(world, Fault::Network(vec![fetches]), PROPOSAL_DELAY)?;
        }
        Ok(())
    }
}
