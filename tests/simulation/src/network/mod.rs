//! The simulated network, which also keeps the simulation's time.
//!
//! Connections behave as TCP does: bytes arrive in order, and are lost only together with their connection.

mod socket;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::task::Waker;

use bytes::BytesMut;
use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::StdRng;

pub use socket::Interface;

use crate::fuse::Fuse;

/// Simulated time since the start of a run, or a span of it.
pub type Millis = u64;
/// A node's id, or one more than the last for the clients' machine.
pub type Place = usize;
pub type SharedWires = Arc<Mutex<Wires>>;

const LONGEST_RETRANSMISSION: Millis = 300;

pub fn host_name(place: Place) -> String {
    format!("node-{place}")
}

/// Acts on what goes from one set of machines to another.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub from: Vec<Place>,
    pub to: Vec<Place>,
    /// Only the connections that were made to this port.
    pub port: Option<u16>,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing passes until the obstacle is gone.
    Hold,
    /// Some packets take up to this much longer.
    Delay(Millis),
    /// Some packets are lost, and their connections break.
    Lose,
}

enum Packet {
    Connect,
    Accept,
    Data(Vec<u8>),
    End(Ending),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Finished,
    Reset,
}

/// One end of a connection. The other end's index differs in the lowest bit.
#[derive(Default)]
struct Socket {
    place: Place,
    port: u16,
    /// Whether a process holds it.
    open: bool,
    accepted: bool,
    inbox: BytesMut,
    ending: Option<Ending>,
    reader: Option<Waker>,
    outbox: VecDeque<(Millis, Packet)>,
    is_scheduled: bool,
}

#[derive(Default)]
struct Backlog {
    sockets: VecDeque<usize>,
    acceptor: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Deliver(usize),
    Alarm(Place),
}

pub struct Wires {
    now: Millis,
    random: StdRng,
    sockets: Vec<Socket>,
    listeners: BTreeMap<(Place, u16), Backlog>,
    events: BinaryHeap<Reverse<(Millis, Event)>>,
    obstacles: Vec<(Obstacle, Millis)>,
    /// These machines answer nothing, not even with a refusal.
    unpowered: Vec<Place>,
    fuses: BTreeMap<Place, Fuse>,
    trace: DefaultHasher,
}

impl Wires {
    pub fn new(random: StdRng) -> Wires {
        Wires {
            now: 0,
            random,
            sockets: Vec::new(),
            listeners: BTreeMap::new(),
            events: BinaryHeap::new(),
            obstacles: Vec::new(),
            unpowered: Vec::new(),
            fuses: BTreeMap::new(),
            trace: DefaultHasher::new(),
        }
    }

    pub fn now(&self) -> Millis {
        self.now
    }

    /// A digest of when each connection has carried something.
    pub fn trace(&self) -> u64 {
        self.trace.finish()
    }

    pub fn obstruct(&mut self, obstacle: Obstacle, span: Millis) {
        self.obstacles.push((obstacle, self.now + span));
    }

    /// Has the machine's process run at `delay` from now, even if nothing arrives for it.
    pub fn set_alarm(&mut self, place: Place, delay: Millis) {
        self.events.push(Reverse((self.now + delay, Event::Alarm(place))));
    }

    /// Once the fuse has blown, the process counts as dead, and nothing that it sends leaves.
    pub fn fit_fuse(&mut self, place: Place, fuse: Fuse) {
        self.fuses.insert(place, fuse);
    }

    pub fn next_event(&self) -> Option<Millis> {
        self.events.peek().map(|Reverse((at, _))| *at)
    }

    /// Delivers what is due by `now`, and marks the machines that have something to do.
    pub fn advance(&mut self, now: Millis, roused: &mut [bool]) {
        self.now = now;
        self.obstacles.retain(|(_, until)| *until > now);
        while self.next_event().is_some_and(|at| at <= now)
            && let Some(Reverse((_, event))) = self.events.pop()
        {
            match event {
                Event::Alarm(place) => roused[place] = true,
                Event::Deliver(sender) => roused[self.sockets[sender ^ 1].place] |= self.deliver(sender),
            }
        }
    }

    /// Closes a process's sockets, as the kernel does.
    pub fn end_process(&mut self, place: Place) {
        self.fuses.remove(&place);
        self.listeners.retain(|(owner, _), _| *owner != place);
        for socket in 0..self.sockets.len() {
            if self.sockets[socket].place == place {
                self.close(socket);
            }
        }
    }

    /// Ends a process, and its peers hear nothing of it.
    pub fn power_off(&mut self, place: Place) {
        self.end_process(place);
        self.sockets.iter_mut().filter(|it| it.place == place).for_each(|it| it.outbox.clear());
        self.unpowered.push(place);
    }

    pub fn power_on(&mut self, place: Place) {
        self.unpowered.retain(|other| *other != place);
    }

    fn close(&mut self, index: usize) {
        let socket = &mut self.sockets[index];
        if std::mem::take(&mut socket.open) {
            let ending = if socket.inbox.is_empty() { Ending::Finished } else { Ending::Reset };
            (socket.inbox, socket.reader) = (BytesMut::new(), None);
            self.send(index, Packet::End(ending));
        }
    }

    fn send(&mut self, sender: usize, packet: Packet) {
        if self.fuses.get(&self.sockets[sender].place).is_some_and(Fuse::has_blown) {
            return;
        }
        let mut arrival = self.now + self.random.random_range(1..=3);
        let delay = self.effects_on(sender).find_map(|effect| match effect {
            Effect::Delay(longest) => Some(longest),
            _ => None,
        });
        if let Some(longest) = delay.filter(|_| self.random.random_ratio(1, 3)) {
            arrival += self.random.random_range(0..=longest);
        }
        self.sockets[sender].outbox.push_back((arrival, packet));
        self.schedule(sender, arrival);
    }

    fn schedule(&mut self, sender: usize, at: Millis) {
        if !std::mem::replace(&mut self.sockets[sender].is_scheduled, true) {
            self.events.push(Reverse((at, Event::Deliver(sender))));
        }
    }

    fn effects_on(&self, sender: usize) -> impl Iterator<Item = Effect> {
        let (from, to) = (&self.sockets[sender], &self.sockets[sender ^ 1]);
        let applies = move |obstacle: &&Obstacle| {
            from.place != to.place
                && obstacle.from.contains(&from.place)
                && obstacle.to.contains(&to.place)
                && obstacle.port.is_none_or(|port| port == from.port)
        };
        self.obstacles.iter().map(|(obstacle, _)| obstacle).filter(applies).map(|obstacle| obstacle.effect)
    }

    /// Tells whether anything arrived.
    fn deliver(&mut self, sender: usize) -> bool {
        let (receiver, now) = (sender ^ 1, self.now);
        self.sockets[sender].is_scheduled = false;
        if self.unpowered.contains(&self.sockets[receiver].place)
            || self.effects_on(sender).any(|effect| effect == Effect::Hold)
        {
            let retry = now + self.random.random_range(1..=LONGEST_RETRANSMISSION);
            self.schedule(sender, retry);
            return false;
        }
        (now, sender).hash(&mut self.trace);
        if self.effects_on(sender).any(|effect| effect == Effect::Lose) && self.random.random_ratio(1, 8) {
            self.sockets[sender].outbox.clear();
            self.sockets[receiver].outbox.clear();
            self.receive(receiver, Packet::End(Ending::Reset));
            self.send(receiver, Packet::End(Ending::Reset));
        }
        while let Some((_, packet)) = self.sockets[sender].outbox.pop_front_if(|(at, _)| *at <= now) {
            self.receive(receiver, packet);
        }
        if let Some(&(at, _)) = self.sockets[sender].outbox.front() {
            self.schedule(sender, at);
        }
        true
    }

    fn receive(&mut self, receiver: usize, packet: Packet) {
        let socket = &mut self.sockets[receiver];
        socket.reader.take().into_iter().for_each(Waker::wake);
        match packet {
            Packet::Connect => match self.listeners.get_mut(&(socket.place, socket.port)) {
                Some(backlog) => {
                    socket.open = true;
                    backlog.sockets.push_back(receiver);
                    backlog.acceptor.take().into_iter().for_each(Waker::wake);
                    self.send(receiver, Packet::Accept);
                }
                None => self.send(receiver, Packet::End(Ending::Reset)),
            },
            Packet::End(ending) => _ = socket.ending.get_or_insert(ending),
            _ if !socket.open => self.send(receiver, Packet::End(Ending::Reset)),
            _ if socket.ending.is_some() => {}
            Packet::Accept => socket.accepted = true,
            Packet::Data(bytes) => socket.inbox.extend_from_slice(&bytes),
        }
    }
}
