//! One client's connection. Requests take effect, and are answered, in the order of their arrival.
//!
//! One task does it all, since a hand-off between threads costs more than a small append. Only the
//! wait for replicas overlaps later requests, and only later writes.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::OptionFuture;
use klamm_host::net::Stream;
use klamm_protocol::messages::fetch::FetchRequest;
use klamm_protocol::{ApiKey, DecodeError, RequestFrame, RequestHeader};
use klamm_tls::Seat;
use tokio::io::AsyncWriteExt;
use tokio::time::{Sleep, sleep_until, timeout};
use tracing::{debug, info};

use super::entrance::{self, Entered};
use super::frames::{Frame, FrameReader};
use super::output::Output;
use super::{Door, brokers};
use crate::access::Standing;
use crate::api::fetch::{self, FetchReply, OpenSession};
use crate::api::produce::PendingReply;
use crate::api::{self, Client, Context, Hangup};
use crate::broker::Broker;

/// With this many writes awaiting their replicas, the connection is not read.
const MAX_PENDING_REPLIES: usize = 64;
/// How long a client is kept waiting for a broker that is starting, before it is sent to try another.
const STARTUP_PATIENCE: Duration = Duration::from_secs(2);
/// The first two bytes that a TLS client sends.
const TLS_HANDSHAKE: i32 = 0x1603;

struct Connection {
    broker: Arc<Broker>,
    client: Client,
    stream: Box<dyn Stream>,
    frames: FrameReader,
    output: Output,
    pending: VecDeque<PendingReply>,
    session: Option<OpenSession>,
    standing: Standing,
}

pub async fn serve(
    broker: Arc<Broker>,
    door: &Door,
    seat: Option<Seat>,
    stream: Box<dyn Stream>,
    address: SocketAddr,
) {
    if timeout(STARTUP_PATIENCE, broker.joined()).await.is_err() {
        return;
    }
    // Boxed, so that a handshake's memory ends with it.
    let entering = Box::pin(entrance::enter(&broker, door, stream, address));
    let entered = match seat {
        Some(seat) => seat.hold(entering).await.unwrap_or_else(|dismissal| Err(dismissal.into())),
        None => entering.await,
    };
    let Entered { client, stream, frames } = match entered {
        Ok(entered) => entered,
        Err(cause) => return report(&broker, door, address, &cause),
    };
    let mut connection = Connection {
        broker,
        client,
        stream,
        frames,
        output: Output::default(),
        pending: VecDeque::new(),
        session: None,
        standing: Standing::default(),
    };
    let Err(cause) = connection.run().await;
    report(&connection.broker, door, address, &cause);
    if !matches!(cause, Hangup::Io(_) | Hangup::Records(_)) {
        // Earlier requests were sound, and are owed their answers.
        _ = connection.answer_pending().await;
        // A TLS client takes a close without a farewell for an error.
        _ = connection.stream.shutdown().now_or_never();
    }
}

fn report(broker: &Broker, door: &Door, address: SocketAddr, cause: &Hangup) {
    let listener = &door.name;
    let cause = match cause {
        Hangup::Malformed(DecodeError::FrameSize { size, .. })
            if door.tls.is_none() && size >> 16 == TLS_HANDSHAKE =>
        {
            &Hangup::UnexpectedTls
        }
        cause => cause,
    };
    if matches!(cause, Hangup::Closed | Hangup::Idle | Hangup::Io(_))
        || !door.may_complain(broker.host.clock.now())
    {
        debug!(%listener, %address, %cause, "connection ended");
    } else {
        info!(%listener, %address, %cause, "closing a connection");
    }
}

impl Connection {
    async fn run(&mut self) -> Result<std::convert::Infallible, Hangup> {
        let max_idle = self.broker.settings.network.max_idle;
        let mut active_at = self.broker.host.clock.now();
        let mut alarm = pin!(sleep_until((active_at + max_idle).into()));
        loop {
            while self.pending.len() < MAX_PENDING_REPLIES
                && let Some(frame) = self.frames.take()?
            {
                self.handle(frame).await?;
                if let Some(until) = self.standing.take_pause() {
                    self.answer_pending().await?;
                    Box::pin(sleep_until(until.into())).await;
                }
                active_at = self.broker.host.clock.now();
            }
            let now = self.broker.host.clock.now();
            let was_full = self.pending.len() == MAX_PENDING_REPLIES;
            self.send_settled(now).await?;
            let reading = self.pending.len() < MAX_PENDING_REPLIES;
            if was_full && reading {
                self.frames.forgive_stall();
                continue;
            }

            let deadline = match (self.pending.front(), self.frames.stall_deadline(now)) {
                (Some(reply), _) => reply.deadline(),
                (None, Some(stall)) if stall <= now => return Err(Hangup::Stalled),
                (None, Some(stall)) => stall,
                (None, None) if active_at + max_idle <= now => return Err(Hangup::Idle),
                (None, None) => active_at + max_idle,
            };
            ring_by(alarm.as_mut(), deadline);
            let oldest = self.pending.front_mut().map(PendingReply::settled);
            tokio::select! {
                biased;
                Some(()) = OptionFuture::from(oldest) => {}
                open = self.frames.fill(&mut self.stream, &self.broker.request_budget), if reading => {
                    if !open? {
                        return Err(Hangup::Closed);
                    }
                }
                () = &mut alarm => {}
            }
        }
    }

    async fn handle(&mut self, frame: Frame) -> Result<(), Hangup> {
        let Frame { bytes, reservation } = frame;
        let (size, request) = (bytes.len(), RequestFrame::parse(bytes)?);
        let key = request.header.api_key;
        self.broker.counters.count_request(key, &self.client);
        if self.standing.review(&self.broker, &self.client, &request)? {
            self.answer_pending().await?;
            let (client, output) = (&mut self.client, self.output.buffer());
            return Box::pin(self.standing.log_in_again(&self.broker, client, &request, output)).await;
        }
        if key == ApiKey::PRODUCE {
            // A write is timed when its reply is sent.
            let cx = Context { broker: &self.broker, client: &self.client, header: &request.header };
            self.pending.extend(self.standing.produce(&cx, request.body()?, size).await?);
            return Ok(());
        }
        self.answer_pending().await?;
        self.client.is_broker |= brokers::shows_pass(&self.broker, &self.client.listener, &request)?;
        let began = self.broker.host.clock.now();
        // These may wait for minutes. They keep only what was decoded, and a coordinator has limits of its own.
        if matches!(key, ApiKey::FETCH | ApiKey::JOIN_GROUP | ApiKey::SYNC_GROUP) {
            drop(reservation);
        }
        if key == ApiKey::FETCH {
            let (header, body) = request.into_parts()?;
            self.fetch(&header, body).await?;
        } else {
            let cx = Context { broker: &self.broker, client: &self.client, header: &request.header.clone() };
            if !brokers::refuse_coordinator_work(&cx, &request, self.output.buffer())? {
                Box::pin(api::answer(&cx, request, self.output.buffer())).await?;
            }
        }
        self.broker.counters.time_request(key, &self.client, self.broker.host.clock.now() - began);
        Ok(())
    }

    async fn fetch(&mut self, header: &RequestHeader, mut request: FetchRequest) -> Result<(), Hangup> {
        let cx = Context { broker: &self.broker, client: &self.client, header };
        let by_follower = fetch::follower_of(&request).is_some();
        let mut reply = if by_follower && !brokers::may_act_as_broker(&cx) {
            FetchReply::refusal(brokers::REFUSAL)
        } else if self.standing.admits_fetch(&cx, &mut request) {
            // A follower sends its next request early to say that it wants other partitions now.
            let interruption = self.frames.interruption(&mut self.stream, by_follower);
            fetch::handle(&cx, request, &mut self.session, interruption).await
        } else {
            FetchReply::default()
        };
        self.standing.charge_fetch(&cx, &mut reply);
        let sending = self.output.send_fetched(&cx, &mut self.stream, reply);
        timeout(self.broker.settings.network.max_idle, sending).await.map_err(io::Error::from)?
    }

    /// Sends every reply that is owed.
    async fn answer_pending(&mut self) -> Result<(), Hangup> {
        loop {
            self.send_settled(self.broker.host.clock.now()).await?;
            let Some(oldest) = self.pending.front_mut() else { return Ok(()) };
            _ = tokio::time::timeout_at(oldest.deadline().into(), oldest.settled()).await;
        }
    }

    /// Sends the replies that need no more waiting, in one write.
    async fn send_settled(&mut self, now: Instant) -> Result<(), Hangup> {
        while let Some(reply) = self.pending.pop_front_if(|reply| reply.is_settled(now)) {
            self.broker.counters.time_request(ApiKey::PRODUCE, &self.client, now - reply.received);
            reply.encode(&self.broker, &self.client.listener, self.output.buffer())?;
        }
        if !self.output.buffer().is_empty() {
            let max_idle = self.broker.settings.network.max_idle;
            timeout(max_idle, self.output.flush(&mut self.stream)).await.map_err(io::Error::from)??;
        }
        Ok(())
    }
}

/// An alarm that rings early costs one more turn of the loop; moving it on every request costs more.
fn ring_by(alarm: Pin<&mut Sleep>, deadline: Instant) {
    if alarm.is_elapsed() || deadline < alarm.deadline().into_std() {
        alarm.reset(deadline.into());
    }
}
