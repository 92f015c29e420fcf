//! One term as the active controller.
//!
//! A command is decided the moment that it arrives. Its records join a queue, of which one Raft entry takes all
//! that has gathered while the entry before was committing, so a burst of changes shares its fsyncs.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use klamm_host::Host;
use klamm_metadata::decide::{Observer, PortRefused, TICK, Tick};
use klamm_metadata::{Batch, Broker, Command, Decider, Record};
use klamm_protocol::MetadataOffset;
use klamm_quorum::{Quorum, QuorumError, Term};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::ControllerError;

const MAX_ADMIN_REQUESTS: usize = 1024;
/// Past this many uncommitted records, admin requests are turned away.
const MAX_BACKLOG: i64 = 100_000;
/// Past this many, registrations and refused ports wait. Each may rewrite thousands of partitions, and a hundred
/// in a row would keep Raft from its heartbeats.
const BUSY_BACKLOG: i64 = 20_000;
/// The longest that an admin reply waits for brokers that are alive but slow.
const MAX_WAIT_FOR_BROKERS: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) struct Active {
    pub term: Term,
    /// Cancelled when the term ends.
    pub over: CancellationToken,
    host: Host,
    state: Mutex<State>,
    has_records: Notify,
    /// How far this term's own records are committed. The log may pass an offset with another leader's.
    committed: watch::Sender<MetadataOffset>,
    /// Changes with every command, since any may end a wait for brokers.
    decided: watch::Sender<()>,
    admin_requests: Semaphore,
    elections: Arc<Elections>,
}

/// Of partition leaders, over all of this process's terms.
#[derive(Default)]
pub(super) struct Elections {
    pub all: AtomicU64,
    pub unclean: AtomicU64,
}

struct State {
    decider: Decider,
    unproposed: VecDeque<Record>,
}

impl Active {
    pub fn new(term: Term, decider: Decider, host: Host, elections: Arc<Elections>) -> Active {
        Active {
            term,
            over: CancellationToken::new(),
            host,
            committed: watch::Sender::new(decider.offset()),
            state: Mutex::new(State { decider, unproposed: VecDeque::new() }),
            has_records: Notify::new(),
            decided: watch::Sender::new(()),
            admin_requests: Semaphore::new(MAX_ADMIN_REQUESTS),
            elections,
        }
    }

    /// Decides at once. The reply holds only when the log is committed up to the offset beside it.
    pub fn decide<C: Command>(&self, command: C) -> (C::Reply, MetadataOffset) {
        let mut state = self.state.lock();
        let (all, unclean) = (state.decider.elections(), state.decider.unclean_elections());
        let decision = state.decider.decide(command, self.host.clock.now());
        self.elections.all.fetch_add(state.decider.elections() - all, Ordering::Relaxed);
        self.elections.unclean.fetch_add(state.decider.unclean_elections() - unclean, Ordering::Relaxed);
        if !decision.records.is_empty() {
            state.unproposed.extend(decision.records);
            self.has_records.notify_one();
        }
        self.decided.send_replace(());
        (decision.reply, state.decider.offset())
    }

    pub fn observers(&self) -> Vec<Observer> {
        self.state.lock().decider.observers(self.host.clock.now())
    }

    pub async fn await_commit(&self, offset: MetadataOffset) -> Result<(), Status> {
        let mut committed = self.committed.subscribe();
        tokio::select! {
            biased;
            Ok(_) = committed.wait_for(|committed| *committed >= offset) => Ok(()),
            () = self.over.cancelled() => Err(Status::unavailable("this node is no longer the active controller")),
        }
    }

    /// Waits while many records are uncommitted. Decide next, with no other wait in between.
    pub async fn await_room(&self) {
        let mut committed = self.committed.subscribe();
        while self.backlog() > BUSY_BACKLOG {
            // `self` keeps the sender alive.
            let _ = committed.changed().await;
        }
    }

    fn backlog(&self) -> i64 {
        self.state.lock().decider.offset().0 - self.committed.borrow().0
    }

    pub async fn commit<C: Command>(&self, command: C) -> Result<C::Reply, Status> {
        let (reply, offset) = self.decide(command);
        self.await_commit(offset).await.map(|()| reply)
    }

    /// Commits an admin request, then waits up to `patience` for every live broker to have acted on it.
    pub async fn publish<C: Command>(&self, command: C, patience: Duration) -> Result<C::Reply, Status> {
        let deadline = tokio::time::Instant::now() + patience.min(MAX_WAIT_FOR_BROKERS);
        let place = self.admin_requests.try_acquire().ok().filter(|_| self.backlog() <= MAX_BACKLOG);
        let _place = place.ok_or_else(|| Status::resource_exhausted("the controller is too busy"))?;
        let (reply, offset) = self.decide(command);
        self.await_commit(offset).await?;
        let mut decided = self.decided.subscribe();
        while !self.state.lock().decider.applied_everywhere(offset) {
            tokio::select! {
                biased;
                () = self.over.cancelled() => break,
                () = tokio::time::sleep_until(deadline) => break,
                _ = decided.changed() => {}
            }
        }
        Ok(reply)
    }

    /// Runs until a proposal fails, which ends the term.
    pub async fn propose(&self, quorum: &Quorum) -> Result<(), ControllerError> {
        loop {
            let after = *self.committed.borrow();
            let Some((batch, end)) = self.next_batch(after)? else {
                self.has_records.notified().await;
                continue;
            };
            match quorum.propose(self.term, batch).await {
                Ok(_) => self.committed.send_replace(end),
                Err(QuorumError::NotLeader | QuorumError::Stopped) => return Ok(()),
                Err(error) => return Err(error.into()),
            };
        }
    }

    fn next_batch(
        &self,
        after: MetadataOffset,
    ) -> Result<Option<(bytes::Bytes, MetadataOffset)>, ControllerError> {
        let State { decider, unproposed } = &mut *self.state.lock();
        if unproposed.is_empty() {
            return Ok(None);
        }
        let batch = Batch::encode_next(after, &mut std::iter::from_fn(|| unproposed.pop_front()))?;
        if unproposed.is_empty() {
            unproposed.shrink_to(64);
        }
        Ok(Some((batch, MetadataOffset(decider.offset().0 - unproposed.len() as i64))))
    }

    /// Lets time pass for the decider, and tries the ports of brokers that have lost their sessions.
    pub async fn watch_brokers(&self) -> std::convert::Infallible {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // The first tick is at once, before any broker has had a chance to find this controller.
        ticks.reset();
        let (mut probes, mut probed) = (FuturesUnordered::new(), BTreeSet::new());
        loop {
            tokio::select! {
                biased;
                Some((broker, refused)) = probes.next() => {
                    let broker: Broker = broker;
                    probed.remove(&broker.id());
                    if refused {
                        self.decide(PortRefused(broker.id(), broker.epoch));
                    }
                }
                _ = ticks.tick() => {
                    let (missing, _) = self.decide(Tick);
                    let unprobed = missing.into_iter().filter(|broker| probed.insert(broker.id()));
                    probes.extend(unprobed.map(|broker| self.probe(broker)));
                }
            }
        }
    }

    /// Only a refusal shows that the process is gone: silence may be the network's.
    async fn probe(&self, broker: Broker) -> (Broker, bool) {
        let Some(endpoint) = broker.endpoint(&broker.registration.inter_broker_listener) else {
            return (broker, false);
        };
        let outcome = timeout(PROBE_TIMEOUT, self.host.network.knock(&endpoint.host, endpoint.port)).await;
        let refused = matches!(outcome, Ok(Err(error)) if error.kind() == io::ErrorKind::ConnectionRefused);
        if refused {
            self.await_room().await;
        }
        (broker, refused)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use klamm_metadata::decide::{AllocateProducerIds, Register, TakeOver};
    use klamm_metadata::{Image, Policy, Registration};
    use klamm_protocol::ClusterId;

    use super::*;

    #[test]
    fn there_is_room_again_once_the_backlog_has_been_committed() {
        let host = Host::real();
        let policy = Policy {
            session_timeout: Duration::from_secs(3),
            default_partitions: 1,
            delete_topics: true,
            preferred_leader_interval: None,
            initial_credentials: Vec::new(),
            fixed: Default::default(),
        };
        let decider = Decider::new(Image::default(), policy, host.random.fork(), host.clock.now());
        let active = Active::new(Term(1), decider, host, Arc::default());
        active.decide(TakeOver { cluster_id: ClusterId([7; 16]), previous_controller: None });
        let registration = Registration { max_metadata_version: 1, ..Default::default() };
        let register = Register { registration, cluster_id: None, clean_epoch: None, current_epoch: None };
        let session = active.decide(register).0.unwrap();
        assert!(active.await_room().now_or_never().is_some());

        for _ in 0..BUSY_BACKLOG {
            active
                .decide(AllocateProducerIds { sender: session.broker, sender_epoch: session.epoch })
                .0
                .unwrap();
        }
        let mut room = Box::pin(active.await_room());
        for (committed, has_room) in [(0, false), (1, false), (2, true)] {
            active.committed.send_replace(MetadataOffset(committed));
            assert_eq!(room.as_mut().now_or_never().is_some(), has_room, "at offset {committed}");
        }
    }
}
