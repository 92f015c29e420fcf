//! Chooses faults and their moments. It sees the committed metadata before the brokers do, and aims by it.

mod traps;

use std::collections::BTreeSet;

use klamm_metadata::{Image, Partition};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::checks::{Violation, partition_of};
use crate::faults::Fault;
use crate::machine::Crash;
use crate::network::{Effect, Millis, Obstacle, Place};
use crate::shape::{CONTROLLER_PORT, REPLICATION_PORT, pick};
use crate::world::{World, node_at, place_of};

/// Each round has one fault or more, and is followed by an acknowledged write.
const ROUNDS: usize = 5;
const WAIT_FOR_CHANGE: Millis = 2500;
const WAIT_FOR_WRITE: Millis = 60_000;

#[derive(Default)]
pub struct Nemesis {
    pub faults: u64,
    /// By then every fault has worn off.
    calm_at: Millis,
    /// They stay a minority.
    wiped_voters: BTreeSet<Place>,
    /// The topic that this round is about.
    topic: usize,
    last_victim: Place,
}

impl Nemesis {
    pub fn run(&mut self, world: &mut World) -> Result<(), Violation> {
        for _ in 0..ROUNDS {
            self.round(world)?;
            let before = world.ledger.lock().acknowledged();
            if !world.run_until(WAIT_FOR_WRITE, |world| world.ledger.lock().acknowledged() > before)? {
                return Err(Violation(format!("no write has been acknowledged in {WAIT_FOR_WRITE} ms")));
            }
        }
        world.run_for(self.calm_at.saturating_sub(world.now))
    }

    fn round(&mut self, world: &mut World) -> Result<(), Violation> {
        self.topic = world.random.random_range(0..world.shape.topics.len());
        let quiet = world.random.random_range(0..1000);
        world.run_for(quiet)?;
        self.strike(world)?;
        for _ in 0..world.random.random_range(0..=3) {
            if world.random.random_ratio(1, 3) {
                let gap = pick(&mut world.random, &[5, 100, 1000]);
                let gap = world.random.random_range(0..gap);
                world.run_for(gap)?;
            } else {
                self.await_change(world, WAIT_FOR_CHANGE)?;
                let lateness = pick(&mut world.random, &[0, 0, 0, 2, 5, 12]);
                world.run_for(lateness)?;
            }
            self.strike(world)?;
        }
        match world.random.random_range(0..8) {
            0 => self.hide_a_join(world),
            1 => self.delay_a_join(world),
            _ => Ok(()),
        }
    }

    /// Runs until a change to the partition is committed.
    fn await_change(&self, world: &mut World, limit: Millis) -> Result<(), Violation> {
        let name = world.shape.topics[self.topic].name.clone();
        let epoch =
            |world: &World| partition_of(world.chronicle.latest(), &name).map(|it| it.partition_epoch);
        let before = epoch(world);
        world.run_until(limit, |world| epoch(world) != before).map(drop)
    }

    fn strike(&mut self, world: &mut World) -> Result<(), Violation> {
        let fault = loop {
            let victim = self.victim(world);
            if let Some(fault) = self.draw(world, victim) {
                self.last_victim = victim;
                break fault;
            }
        };
        // More is unsynced on a slow disk.
        if let Fault::CrashMidway(victim, Crash::PowerCut, _) = fault
            && world.random.random()
        {
            self.inflict(world, Fault::SlowDisk(victim))?;
        }
        self.inflict(world, fault)
    }

    fn inflict(&mut self, world: &mut World, fault: Fault) -> Result<(), Violation> {
        let longest = match fault {
            Fault::Network(_) | Fault::Pause(_) => pick(&mut world.random, &[1500, 3000, 5000]),
            _ => pick(&mut world.random, &[20, 500, 2000, 4000]),
        };
        let span = world.random.random_range(longest / 4..=longest);
        self.inflict_for(world, fault, span)
    }

    fn inflict_for(&mut self, world: &mut World, fault: Fault, span: Millis) -> Result<(), Violation> {
        self.calm_at = self.calm_at.max(world.now + span);
        self.faults += 1;
        fault.inflict(world, span)
    }

    fn victim(&self, world: &mut World) -> Place {
        let partition = self.partition(world, world.chronicle.latest());
        let electable = [&partition.isr[..], &partition.elr].concat();
        let aimed = match world.random.random_range(0..10) {
            0..4 => partition.leader.map(place_of),
            4..6 => (!electable.is_empty()).then(|| place_of(pick(&mut world.random, &electable))),
            6..8 => world.active_controller(),
            8 => Some(self.last_victim),
            _ => None,
        };
        aimed.unwrap_or_else(|| world.random.random_range(0..world.shape.nodes))
    }

    fn draw(&mut self, world: &mut World, victim: Place) -> Option<Fault> {
        Some(match world.random.random_range(0..100) {
            0..40 => Fault::Network(self.obstacles(world, victim)),
            40..47 => Fault::Pause(victim),
            47..52 => Fault::SlowDisk(victim),
            52..61 => self.crash(world, victim, Crash::Kill)?,
            61..76 => self.crash(world, victim, Crash::PowerCut)?,
            76..81 => self.crash(world, victim, Crash::Wipe)?,
            81..88 => Fault::Restart(victim),
            88..90 => Fault::CrashAll(Crash::Kill),
            90..94 => {
                let all_flush = world.shape.topics.iter().all(|topic| topic.flushes);
                (world.shape.beyond_promise || all_flush).then_some(Fault::CrashAll(Crash::PowerCut))?
            }
            _ => self.reassignment(world),
        })
    }

    fn obstacles(&self, world: &mut World, victim: Place) -> Vec<Obstacle> {
        let (everyone, leader) = (all_nodes(world), self.leader(world));
        let other = if victim == leader { pick(&mut world.random, &everyone) } else { leader };
        let and_clients = (0..=world.shape.nodes).collect();
        let (near, far, port, effect) = match world.random.random_range(0..12) {
            0..2 => (vec![victim], everyone, None, Effect::Hold),
            2 => {
                let (near, far) = everyone.into_iter().partition(|place| [victim, other].contains(place));
                (near, far, None, Effect::Hold)
            }
            3..5 => (vec![victim], everyone, Some(CONTROLLER_PORT), Effect::Hold),
            5 => (vec![victim], Vec::from_iter(world.active_controller()), None, Effect::Hold),
            6..8 => (vec![victim], vec![other], Some(REPLICATION_PORT), Effect::Hold),
            8 => (vec![victim], everyone, Some(REPLICATION_PORT), Effect::Hold),
            9 => (vec![victim], and_clients, None, Effect::Delay(world.random.random_range(20..3000))),
            10 => (everyone, and_clients, None, Effect::Delay(world.random.random_range(20..500))),
            _ => (vec![victim], and_clients, None, Effect::Lose),
        };
        let outward = Obstacle { from: near.clone(), to: far.clone(), port, effect };
        let inward = Obstacle { from: far, to: near, port, effect };
        match world.random.random_range(0..4) {
            0 => vec![outward],
            1 => vec![inward],
            _ => vec![outward, inward],
        }
    }

    fn may_crash(&self, world: &World, victim: Place, crash: Crash) -> bool {
        // A crash that is still to come is not in the ledger yet.
        let is_one_due = world.machines.iter().flat_map(|machine| &machine.life).any(|it| it.doom.is_some());
        let (node, image) = (node_at(victim), world.chronicle.latest());
        let is_too_much = world.ledger.lock().accounts.iter().any(|account| {
            account.would_be_erased(node, crash, image)
                || (!world.shape.beyond_promise && account.would_be_overwhelmed(node, crash, image))
        });
        !is_one_due && !is_too_much
    }

    fn crash(&mut self, world: &mut World, victim: Place, crash: Crash) -> Option<Fault> {
        if !self.may_crash(world, victim, crash) {
            return None;
        }
        if crash == Crash::Wipe && victim < world.shape.voters {
            let others = self.wiped_voters.iter().filter(|voter| **voter != victim).count();
            (others < world.shape.voters / 2).then(|| self.wiped_voters.insert(victim))?;
        }
        Some(match crash != Crash::Wipe && world.random.random() {
            true => Fault::CrashMidway(victim, crash, world.random.random_range(0..30)),
            false => Fault::Crash(victim, crash),
        })
    }

    /// A move never goes below the topic's first number of replicas.
    fn reassignment(&self, world: &mut World) -> Fault {
        let mut nodes: Vec<_> = all_nodes(world).into_iter().map(node_at).collect();
        nodes.shuffle(&mut world.random);
        nodes.truncate(world.shape.topics[self.topic].replicas + pick(&mut world.random, &[0, 0, 1]));
        Fault::Move { topic: self.topic, replicas: world.random.random_ratio(5, 6).then_some(nodes) }
    }

    fn leader(&self, world: &World) -> Place {
        self.partition(world, world.chronicle.latest()).leader.map_or(self.last_victim, place_of)
    }

    fn partition(&self, world: &World, image: &Image) -> Partition {
        partition_of(image, &world.shape.topics[self.topic].name).cloned().unwrap_or_default()
    }
}

fn all_nodes(world: &World) -> Vec<Place> {
    (0..world.shape.nodes).collect()
}
