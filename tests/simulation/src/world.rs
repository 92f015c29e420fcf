//! Runs the machines and the clients in turn, and checks the invariants after every step.

use std::sync::Arc;

use klamm_protocol::NodeId;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::checks::{Chronicle, Ledger, Violation, audit, audit_after_power_cut};
use crate::clients::Clients;
use crate::machine::{Crash, Machine};
use crate::network::{Interface, Millis, Place, SharedWires, Wires};
use crate::process::RUNNING;
use crate::shape::Shape;

/// A process that nothing arrives for runs this often, so its timers fire up to this much late.
const LONGEST_NAP: Millis = 50;
const AUDIT_INTERVAL: Millis = 250;

pub struct World {
    pub shape: Shape,
    pub random: StdRng,
    pub now: Millis,
    pub wires: SharedWires,
    pub machines: Vec<Machine>,
    pub clients: Clients,
    pub ledger: Arc<Mutex<Ledger>>,
    pub chronicle: Chronicle,
    /// What was done to the cluster, for a failure's report.
    pub history: Vec<String>,
    audited_at: Millis,
}

impl World {
    pub fn new(seed: u64) -> World {
        let mut random = StdRng::seed_from_u64(seed);
        let shape = Shape::draw(&mut random);
        let wires = Arc::new(Mutex::new(Wires::new(StdRng::from_rng(&mut random))));
        let interface = |place| Interface { wires: Arc::clone(&wires), place };
        let machine = |place| Machine::new(interface(place), shape.settings(place), shape.disks_lag);
        let ledger = Arc::new(Mutex::new(Ledger::new(&shape.topics)));
        World {
            machines: (0..shape.nodes).map(machine).collect(),
            clients: Clients::new(interface(shape.nodes), Arc::clone(&ledger), random.random()),
            chronicle: Chronicle::default(),
            history: Vec::new(),
            now: 0,
            audited_at: 0,
            shape,
            random,
            wires,
            ledger,
        }
    }

    pub fn note(&mut self, event: String) {
        tracing::warn!("{event}");
        self.history.push(format!("{:>6} ms: {event}", self.now));
    }

    /// Runs for up to `limit`, and tells whether `is_done` came true.
    pub fn run_until(&mut self, limit: Millis, is_done: impl Fn(&World) -> bool) -> Result<bool, Violation> {
        let deadline = self.now + limit;
        while !is_done(self) {
            if self.now >= deadline {
                return Ok(false);
            }
            self.step(deadline)?;
        }
        Ok(true)
    }

    pub fn run_for(&mut self, span: Millis) -> Result<(), Violation> {
        self.run_until(span, |_| false).map(drop)
    }

    /// The node that leads the quorum in the highest term.
    pub fn active_controller(&self) -> Option<Place> {
        let status = |machine: &Machine| Some(machine.life.as_ref()?.node.controller()?.status());
        let statuses = self.machines.iter().enumerate().filter_map(|(place, it)| Some((place, status(it)?)));
        statuses.filter(|(_, status)| status.active).max_by_key(|(_, status)| status.term).map(|it| it.0)
    }

    pub fn crash(&mut self, place: Place, crash: Crash) -> Result<(), Violation> {
        let machine = &mut self.machines[place];
        let crash =
            machine.life.as_ref().and_then(|life| life.doom.as_ref()).map_or(crash, |it| it.crash.max(crash));
        if crash == Crash::Wipe || (crash == Crash::PowerCut && !machine.has_stopped_cleanly()) {
            self.ledger.lock().note_damage(machine.id(), crash, self.chronicle.latest());
        }
        let was_registered = machine.is_registered();
        machine.crash(crash, self.now, &mut self.random);
        if crash == Crash::PowerCut && was_registered {
            audit_after_power_cut(machine, self.chronicle.latest(), &self.ledger.lock())?;
        }
        Ok(())
    }

    /// Goes on to the next moment at which something happens.
    fn step(&mut self, deadline: Millis) -> Result<(), Violation> {
        let due = |machine: &Machine| machine.life.as_ref().map_or(machine.boots_at, |life| life.due_at);
        let next = self.machines.iter().map(due).chain(self.wires.lock().next_event());
        self.now = next.fold(deadline.min(self.clients.due_at), Millis::min).max(self.now + 1);
        RUNNING.set((self.now, None));

        let mut roused = vec![false; self.machines.len() + 1];
        self.wires.lock().advance(self.now, &mut roused);
        for (place, is_roused) in roused.iter().enumerate().take(self.machines.len()) {
            self.step_machine(place, *is_roused)?;
        }
        if roused[self.machines.len()] || self.clients.due_at <= self.now {
            self.clients.due_at = self.now + self.random.random_range(1..=LONGEST_NAP);
            self.clients.process.run(self.now).map_err(|panic| Violation(format!("a client {panic}")))?;
        }
        if self.now >= self.audited_at + AUDIT_INTERVAL {
            self.audit_all()?;
        }
        self.ledger.lock().verdict()
    }

    fn step_machine(&mut self, place: Place, is_roused: bool) -> Result<(), Violation> {
        let (now, machine) = (self.now, &mut self.machines[place]);
        let blame = |fault| Violation(format!("node {place} {fault}"));
        let Some(life) = &mut machine.life else {
            if now >= machine.boots_at {
                machine.boot(now, &mut self.random);
                self.note(format!("node {place} starts"));
            }
            return Ok(());
        };
        if now < life.paused_until {
            life.due_at = life.paused_until;
            return Ok(());
        }
        if !is_roused && now < life.due_at {
            return Ok(());
        }
        life.due_at = now + self.random.random_range(LONGEST_NAP / 2..=LONGEST_NAP);
        life.process.run(now).map_err(blame)?;

        let is_doomed = life.doom.as_ref().is_some_and(|doom| doom.fuse.has_blown() || now >= doom.deadline);
        let has_ended = is_doomed || life.has_stopped(now).map_err(blame)?;
        let news = self.chronicle.read(life)?;
        if has_ended {
            self.note(format!("node {place} has {}", if is_doomed { "crashed" } else { "stopped" }));
            self.crash(place, Crash::Kill)?;
        }
        if news.for_cluster {
            self.audit_all()
        } else if news.for_node {
            audit(&self.machines[place], self.chronicle.latest(), &self.ledger.lock())
        } else {
            Ok(())
        }
    }

    fn audit_all(&mut self) -> Result<(), Violation> {
        self.audited_at = self.now;
        let (image, mut ledger) = (self.chronicle.latest(), self.ledger.lock());
        ledger.note_repairs(image, |node| self.machines[place_of(node)].is_registered());
        self.machines.iter().try_for_each(|machine| audit(machine, image, &ledger))
    }
}

pub fn place_of(node: NodeId) -> Place {
    node.0 as Place
}

pub fn node_at(place: Place) -> NodeId {
    NodeId(place as i32)
}
