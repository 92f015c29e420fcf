//! Carries errands to other brokers.
//!
//! Each broker is reached over a few connections, so that an errand that waits there holds up few
//! others. While all of them are busy, errands gather, and leave in one request.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use klamm_protocol::{BrokerEpoch, NodeId, Request};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tracing::debug;

use crate::network::{Budget, Peer};
use crate::partition::Surroundings;

const LANES_PER_BROKER: usize = 4;
const MAX_QUEUED: usize = 16_384;
pub const MAX_ERRANDS_PER_REQUEST: usize = 256;
const MAX_REQUEST_BYTES: usize = 1 << 20;
const REPLY_BUDGET: usize = 8 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer than the other broker waits for its replicas.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REST: Duration = Duration::from_secs(60);

/// One entry of a request that holds many.
pub(super) trait Errand: Send + Sized + 'static {
    type Request: Request + Sync;
    type Answer: Send + 'static;
    const VERSION: i16;

    fn bytes(&self) -> usize;

    fn request(errands: Vec<Self>) -> Self::Request;

    /// In the order of the errands.
    fn answers(response: <Self::Request as Request>::Response) -> Vec<Self::Answer>;
}

pub(super) struct Lanes<E: Errand> {
    routes: Mutex<BTreeMap<NodeId, Arc<Route<E>>>>,
}

struct Route<E: Errand> {
    surroundings: Arc<Surroundings>,
    node: NodeId,
    budget: Arc<Budget>,
    traffic: Mutex<Traffic<E>>,
}

struct Traffic<E: Errand> {
    queue: VecDeque<(E, Caller<E>)>,
    /// How many tasks are working the queue off.
    busy: usize,
    resting: Vec<Lane>,
}

type Caller<E> = oneshot::Sender<<E as Errand>::Answer>;

struct Lane {
    peer: Peer,
    process: BrokerEpoch,
    used: Instant,
}

impl<E: Errand> Default for Lanes<E> {
    fn default() -> Self {
        Lanes { routes: Mutex::default() }
    }
}

impl<E: Errand> Lanes<E> {
    /// `None` says nothing of whether the errand arrived. Dropping the future withdraws one that has not left.
    pub async fn send(&self, surroundings: &Arc<Surroundings>, node: NodeId, errand: E) -> Option<E::Answer> {
        let new_route = || Route {
            surroundings: Arc::clone(surroundings),
            node,
            budget: Arc::new(Budget::new(REPLY_BUDGET)),
            traffic: Mutex::new(Traffic { queue: VecDeque::new(), busy: 0, resting: Vec::new() }),
        };
        let route = Arc::clone(self.routes.lock().entry(node).or_insert_with(|| Arc::new(new_route())));
        route.enqueue(errand)?.await.ok()
    }
}

impl<E: Errand> Route<E> {
    fn enqueue(self: Arc<Self>, errand: E) -> Option<oneshot::Receiver<E::Answer>> {
        let (caller, answer) = oneshot::channel();
        let mut traffic = self.traffic.lock();
        if traffic.queue.len() >= MAX_QUEUED {
            return None;
        }
        traffic.queue.push_back((errand, caller));
        if traffic.busy < LANES_PER_BROKER {
            traffic.busy += 1;
            tokio::spawn(Arc::clone(&self).work_off());
        }
        Some(answer)
    }

    async fn work_off(self: Arc<Self>) {
        while let Some((errands, mut callers)) = self.next_load() {
            let outcome = tokio::select! {
                biased;
                outcome = self.exchange(E::request(errands)) => outcome,
                // As when the other broker has lost its leaderships: it may never answer.
                _ = join_all(callers.iter_mut().map(|caller| caller.closed())) => continue,
            };
            match outcome {
                Ok(answers) if answers.len() != callers.len() => {
                    debug!(broker = self.node.0, "another broker refused {}", E::Request::NAME);
                }
                Ok(answers) => callers.into_iter().zip(answers).for_each(|(caller, it)| _ = caller.send(it)),
                Err(error) => debug!(broker = self.node.0, %error, "cannot send {}", E::Request::NAME),
            }
        }
    }

    /// `None` ends the task, under the same lock that decides on starting one.
    fn next_load(&self) -> Option<(Vec<E>, Vec<Caller<E>>)> {
        let mut traffic = self.traffic.lock();
        let (mut errands, mut callers, mut bytes) = (Vec::new(), Vec::new(), 0);
        while errands.len() < MAX_ERRANDS_PER_REQUEST
            && bytes < MAX_REQUEST_BYTES
            && let Some((errand, caller)) = traffic.queue.pop_front()
        {
            if !caller.is_closed() {
                bytes += errand.bytes();
                errands.push(errand);
                callers.push(caller);
            }
        }
        if errands.is_empty() {
            traffic.busy -= 1;
            return None;
        }
        Some((errands, callers))
    }

    async fn exchange(&self, request: E::Request) -> io::Result<Vec<E::Answer>> {
        let (mut peer, process) = match self.rested_lane() {
            Some(lane) => (lane.peer, lane.process),
            None => {
                let connecting = Peer::connect(&self.surroundings, self.node, Arc::clone(&self.budget));
                timeout(CONNECT_TIMEOUT, connecting).await??
            }
        };
        let round_trip = async {
            peer.send(E::VERSION, &request).await?;
            peer.receive(E::VERSION).await
        };
        let response = timeout(REPLY_TIMEOUT, round_trip).await??;
        self.traffic.lock().resting.push(Lane { peer, process, used: self.surroundings.host.clock.now() });
        Ok(E::answers(response))
    }

    /// One that the other broker has had no cause to close.
    fn rested_lane(&self) -> Option<Lane> {
        let process = self.surroundings.image().broker(self.node).map(|broker| broker.epoch);
        let max_rest = MAX_REST.min(self.surroundings.settings.network.max_idle / 2);
        let now = self.surroundings.host.clock.now();
        let resting = &mut self.traffic.lock().resting;
        resting.retain(|lane| Some(lane.process) == process && now < lane.used + max_rest);
        resting.pop()
    }
}
