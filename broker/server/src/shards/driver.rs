//! The task that runs one shard for one leadership.
//!
//! Records are appended first and applied after, so memory never holds what the log refused.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_coordinator::{Context, Coordinator, Effects, Now, Origin, Ticket};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, sleep_until};
use tracing::{debug, error, warn};

use super::load::load;
use super::{Blueprint, Caller, Request, Transaction, View, batch};
use crate::partition::{Acks, Commit, Ending, Partition};

const LOAD_RETRY: Duration = Duration::from_secs(30);
/// Deadlines take turns with requests, so that neither starves the other.
const DEADLINES_PER_TURN: usize = 32;

/// One leadership of one partition.
pub(super) struct Post<C> {
    pub blueprint: Arc<Blueprint<C>>,
    pub partition: Arc<Partition>,
    pub epoch: LeaderEpoch,
}

struct Driver<'a, C: Coordinator> {
    post: &'a Post<C>,
    state: C,
    /// `state` holds exactly the records below this.
    end: Offset,
    view: View,
    callers: BTreeMap<Ticket, Caller<C>>,
    next_ticket: Ticket,
}

enum Stop {
    Deposed,
    /// The log holds records that memory does not, as after an append whose fsync failed.
    OutOfStep,
}

pub(super) async fn run<C: Coordinator>(
    post: Post<C>,
    mut queue: mpsc::Receiver<Request<C>>,
    mut views: watch::Receiver<View>,
) {
    let (topic, partition) = (post.blueprint.topic, post.partition.id.index.0);
    loop {
        match refusing(&mut queue, ErrorCode::COORDINATOR_LOAD_IN_PROGRESS, load(&post)).await {
            Ok((mut state, end)) => {
                debug!(topic, partition, epoch = %post.epoch, %end, "loaded a coordinator");
                state.activate(post.now());
                let view = views.borrow().clone();
                let driver = Driver {
                    post: &post,
                    state,
                    end,
                    view,
                    callers: BTreeMap::new(),
                    next_ticket: Ticket(0),
                };
                let Err(Stop::OutOfStep) = driver.serve(&mut queue, &mut views).await else { return };
                warn!(topic, partition, "the log is ahead of its coordinator, which loads it again");
            }
            Err(_) if post.partition.commit_of_log_end(post.epoch).is_err() => return,
            Err(error) => {
                error!(topic, partition, %error, "cannot load a coordinator; trying again in {LOAD_RETRY:?}");
                refusing(&mut queue, ErrorCode::COORDINATOR_NOT_AVAILABLE, sleep(LOAD_RETRY)).await;
            }
        }
    }
}

/// Answers every request with `error` until `work` is done. A marker's sender hears that this
/// broker does not lead, and tries again.
async fn refusing<C: Coordinator, T>(
    queue: &mut mpsc::Receiver<Request<C>>,
    error: ErrorCode,
    work: impl Future<Output = T>,
) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            biased;
            output = &mut work => return output,
            Some(request) = queue.recv() => {
                if let Request::Decide { caller, .. } = request {
                    _ = caller.send((Err(error), None));
                }
            }
        }
    }
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

impl<C> Post<C> {
    fn now(&self) -> Now {
        let clock = &self.blueprint.host.clock;
        Now { instant: clock.now(), wall: clock.wall() }
    }
}

impl<C: Coordinator> Driver<'_, C> {
    async fn serve(
        mut self,
        queue: &mut mpsc::Receiver<Request<C>>,
        views: &mut watch::Receiver<View>,
    ) -> Result<Infallible, Stop> {
        loop {
            let deadline = self.state.next_deadline();
            let request = tokio::select! {
                biased;
                request = queue.recv() => Some(request.ok_or(Stop::Deposed)?),
                Ok(()) = views.changed() => None,
                () = until(deadline) => None,
            };
            let seen = std::mem::replace(&mut self.view, views.borrow_and_update().clone());
            if seen.deletions != self.view.deletions {
                self.state.on_topics_changed(Context { now: self.post.now(), topics: &self.view });
            }
            match request {
                Some(Request::Decide { command, transaction, caller }) => {
                    let ticket = self.next_ticket;
                    self.next_ticket.0 += 1;
                    self.callers.insert(ticket, caller);
                    let effects = self.state.decide(
                        ticket,
                        command,
                        Context { now: self.post.now(), topics: &self.view },
                    );
                    self.carry_out(effects, transaction).await?;
                }
                Some(Request::End { ending, caller }) => {
                    let written = self.end_transaction(ending).await;
                    let commit = self.commit()?;
                    _ = caller.send(written.map(|()| commit));
                }
                None => {}
            }
            for _ in 0..DEADLINES_PER_TURN {
                let now = self.post.now();
                if self.state.next_deadline().is_none_or(|deadline| now.instant < deadline) {
                    break;
                }
                let effects = self.state.on_deadline(Context { now, topics: &self.view });
                self.carry_out(effects, None).await?;
            }
        }
    }

    async fn carry_out(&mut self, effects: Effects<C>, transaction: Option<Transaction>) -> Result<(), Stop> {
        let Effects { mut records, divisible, mut replies } = effects;
        let written = self.write(&mut records, divisible, transaction).await;
        self.commit()?;
        if let Err(error) = written {
            let abandoned = self.state.on_refused(&records, self.post.now());
            let failed = replies.into_iter().map(|(ticket, _)| ticket).chain(abandoned);
            replies = failed.map(|ticket| (ticket, Err(error))).collect();
        }
        for (ticket, reply) in replies {
            let commit = Some(self.commit()?).filter(|commit| written.is_ok() && !commit.is_done());
            if let Some(caller) = self.callers.remove(&ticket) {
                _ = caller.send((reply, commit));
            }
        }
        Ok(())
    }

    /// The commit of everything that a decision can have seen.
    fn commit(&self) -> Result<Commit, Stop> {
        let (end, commit) =
            self.post.partition.commit_of_log_end(self.post.epoch).map_err(|_| Stop::Deposed)?;
        if end == self.end { Ok(commit) } else { Err(Stop::OutOfStep) }
    }

    /// Leaves in `records` those that the log did not take.
    async fn write(
        &mut self,
        records: &mut Vec<C::Record>,
        divisible: bool,
        transaction: Option<Transaction>,
    ) -> Result<(), ErrorCode> {
        let Post { blueprint, partition, epoch } = self.post;
        while !records.is_empty() {
            let max_bytes =
                partition.settings_for_write(Acks::AllInSync).map_err(as_coordinator)?.max_message_bytes;
            let packed = batch::pack(records, divisible, transaction, max_bytes, blueprint.host.clock.wall());
            let (batch, count) = packed.map_err(|cause| {
                warn!(topic = blueprint.topic, partition = partition.id.index.0, %cause, "cannot store records");
                ErrorCode::MESSAGE_TOO_LARGE
            })?;
            match transaction {
                Some(Transaction { permit, .. }) => {
                    partition.append_permitted(batch, Acks::AllInSync, permit).await
                }
                None => partition.append(batch, Acks::AllInSync, *epoch).await,
            }
            .map_err(as_coordinator)?;
            for record in records.drain(..count) {
                let transaction = transaction.map(|transaction| transaction.producer_id);
                self.state.apply(record, Origin { offset: self.end, transaction });
                self.end = self.end.next();
            }
        }
        Ok(())
    }

    async fn end_transaction(&mut self, ending: Ending) -> Result<(), ErrorCode> {
        self.post.partition.append_marker(ending, self.post.epoch).await?;
        self.state.apply_marker(ending.marker.producer_id, ending.marker.outcome);
        self.end = self.end.next();
        Ok(())
    }
}

/// Kafka's translation of a partition's errors for the clients of a coordinator.
fn as_coordinator(error: ErrorCode) -> ErrorCode {
    match error {
        ErrorCode::NOT_ENOUGH_REPLICAS => ErrorCode::COORDINATOR_NOT_AVAILABLE,
        ErrorCode::RECORD_LIST_TOO_LARGE => ErrorCode::MESSAGE_TOO_LARGE,
        ErrorCode::INVALID_PRODUCER_EPOCH | ErrorCode::INVALID_TXN_STATE => error,
        // The leadership or the disk is gone, so another broker is the best hope.
        _ => ErrorCode::NOT_COORDINATOR,
    }
}
