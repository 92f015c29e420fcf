//! The things that go wrong, and what each does to the world.

use klamm_protocol::NodeId;
use rand::RngExt;

use crate::checks::Violation;
use crate::machine::Crash;
use crate::network::{Millis, Obstacle, Place};
use crate::world::World;

#[derive(Clone, Debug)]
pub enum Fault {
    Network(Vec<Obstacle>),
    Pause(Place),
    SlowDisk(Place),
    Crash(Place, Crash),
    /// The crash comes after this many more calls to the disk.
    CrashMidway(Place, Crash, u64),
    CrashAll(Crash),
    /// A graceful stop, and a start.
    Restart(Place),
    /// Without replicas, it cancels a move.
    Move {
        topic: usize,
        replicas: Option<Vec<NodeId>>,
    },
}

/// A node that uses its disk too little to burn the fuse crashes after this long.
const LONGEST_DOOM: Millis = 1000;

impl Fault {
    /// `span` is how long the fault lasts, or how long a node stays down.
    pub fn inflict(self, world: &mut World, span: Millis) -> Result<(), Violation> {
        world.note(format!("{self:?} for {span} ms"));
        let now = world.now;
        match self {
            Fault::Network(obstacles) => {
                obstacles.into_iter().for_each(|obstacle| world.wires.lock().obstruct(obstacle, span));
            }
            Fault::Pause(place) => {
                world.machines[place].life.iter_mut().for_each(|life| life.paused_until = now + span);
            }
            Fault::SlowDisk(place) => world.machines[place].slow_disk(now + span),
            Fault::CrashMidway(place, crash, calls) if world.machines[place].life.is_some() => {
                world.machines[place].downtime = span;
                world.machines[place].doom(crash, calls, now + LONGEST_DOOM);
            }
            Fault::Crash(place, crash) | Fault::CrashMidway(place, crash, _) => {
                world.machines[place].downtime = span;
                world.crash(place, crash)?;
            }
            Fault::CrashAll(crash) => {
                for place in 0..world.machines.len() {
                    world.machines[place].downtime = world.random.random_range(0..=span);
                    world.crash(place, crash)?;
                }
            }
            Fault::Restart(place) => {
                world.machines[place].downtime = span;
                world.machines[place].stop(now);
            }
            Fault::Move { topic, replicas } => world.clients.reassign(topic, replicas),
        }
        Ok(())
    }
}
