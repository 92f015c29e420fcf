//! The broker's end of its session with the active controller.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use klamm_metadata::{Batch, Image, MetadataError, Refusal};
use klamm_protocol::{BrokerEpoch, ErrorCode};
use klamm_rpc::controller as rpc;
use klamm_rpc::controller::from_broker::Message as Up;
use klamm_rpc::controller::from_controller::Message as Down;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status, Streaming};

use super::duplicate::Refusals;
use super::search::{self, Backoff, Found};
use super::voters::{self, KnownVoters};
use super::{Connection, Shared};
use crate::{LinkError, convert};

/// A stopping broker asks often, since only a heartbeat's answer lets it go.
const STOPPING_INTERVAL: Duration = Duration::from_millis(20);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
const LOG_ENDS_PER_MESSAGE: usize = 2000;
const MAX_SNAPSHOT_BYTES: usize = 1 << 30;

enum End {
    /// Worth another try.
    Lost(Status),
    Fatal(LinkError),
}

impl From<Status> for End {
    fn from(status: Status) -> End {
        End::Lost(status)
    }
}

impl From<MetadataError> for End {
    fn from(error: MetadataError) -> End {
        End::Fatal(error.into())
    }
}

struct Session {
    up: mpsc::Sender<rpc::FromBroker>,
    down: Streaming<rpc::FromController>,
    epoch: BrokerEpoch,
    /// The controller's, which is the one that counts.
    timeout: Duration,
}

/// Opens one session after another, until something happens that another try cannot mend.
pub(super) async fn keep_open(link: &Shared) -> LinkError {
    let (mut epoch, mut backoff) = (None, Backoff::new());
    let mut generation = None;
    let mut refusals = Refusals::default();
    loop {
        // Before the first image, a wrong cluster is a mistake to stop at, which the registration will show.
        let found = search::find(link, link.inbox.image().cluster_id().known()).await;
        if generation.is_some_and(|served| served != found.generation) {
            return LinkError::Rebuilt;
        }
        // Half the timeout leaves the other half for finding another controller.
        let opening = timeout(link.config.session_timeout / 2, open(link, &found, epoch)).await;
        let end = match opening.unwrap_or_else(|_| Err(silent().into())) {
            Ok(session) => {
                (epoch, backoff) = (Some(session.epoch), Backoff::new());
                generation = Some(found.generation);
                let Err(end) = run(link, &found, session).await;
                if let End::Lost(status) = &end {
                    tracing::info!(
                        controller = found.id.0,
                        why = status.message(),
                        "lost the active controller"
                    );
                }
                end
            }
            Err(end) => end,
        };
        match end {
            End::Lost(status) if status.code() == Code::InvalidArgument => {
                return LinkError::Refused(Refusal::new(ErrorCode::INVALID_REGISTRATION, status.message()));
            }
            End::Lost(status) => {
                tracing::debug!(controller = found.id.0, why = status.message(), "no session")
            }
            // The other process may be dead, and not yet fenced.
            End::Fatal(LinkError::Refused(refusal))
                if refusal.code == ErrorCode::DUPLICATE_BROKER_REGISTRATION =>
            {
                if refusals.are_final(found.id, link.config.session_timeout, link.host.clock.now()) {
                    return LinkError::Refused(refusal);
                }
            }
            End::Fatal(error) => return error,
        }
        backoff.pause().await;
    }
}

async fn open(link: &Shared, found: &Found, epoch: Option<BrokerEpoch>) -> Result<Session, End> {
    let image = link.inbox.image();
    let register = rpc::Register {
        registration: link.config.registration.to_bytes()?,
        cluster_id: convert::cluster_id_to_rpc(image.cluster_id().known().or(link.config.cluster_id)),
        clean_epoch: link.config.clean_epoch.unwrap_or(BrokerEpoch::NONE).0,
        current_epoch: epoch.unwrap_or(BrokerEpoch::NONE).0,
        image_offset: image.offset().0,
    };
    let (up, stream) = mpsc::channel(4);
    send(&up, Up::Register(register)).await?;
    let mut down = found.client.clone().session(ReceiverStream::new(stream)).await?.into_inner();
    match receive(&mut down).await? {
        Down::Registered(rpc::Registered { broker_epoch, session_timeout_ms }) => Ok(Session {
            up,
            down,
            epoch: BrokerEpoch(broker_epoch),
            timeout: Duration::from_millis(session_timeout_ms),
        }),
        Down::Refused(refused) => Err(End::Fatal(LinkError::Refused(Refusal::new(
            convert::code_from_rpc(refused.code),
            refused.reason,
        )))),
        _ => Err(out_of_turn().into()),
    }
}

async fn run(link: &Shared, found: &Found, session: Session) -> Result<Infallible, End> {
    let Session { up, mut down, epoch, timeout } = session;
    tracing::info!(controller = found.id.0, broker_epoch = epoch.0, "connected to the active controller");
    let lost = CancellationToken::new();
    let _lost = lost.clone().drop_guard();
    link.connection.send_replace(Some(Connection {
        controller: found.id,
        epoch,
        client: found.client.clone(),
        lost,
    }));
    let interval = link.config.heartbeat_interval.min(timeout / 4).max(SHORTEST_INTERVAL);
    let heard = AtomicBool::new(true);
    let end = tokio::select! {
        biased;
        end = listen(link, found, epoch, &mut down, &heard) => end,
        end = speak(link, &up, interval) => end,
        () = await_silence(&heard, interval, timeout / 2) => Err(silent().into()),
    };
    link.connection.send_replace(None);
    end
}

async fn listen(
    link: &Shared,
    found: &Found,
    epoch: BrokerEpoch,
    down: &mut Streaming<rpc::FromController>,
    heard: &AtomicBool,
) -> Result<Infallible, End> {
    let mut snapshot = Vec::new();
    loop {
        let message = receive(down).await?;
        heard.store(true, Ordering::Relaxed);
        match message {
            Down::Pulse(rpc::Pulse { may_stop: true }) => link.may_stop.cancel(),
            Down::Pulse(_) => {}
            Down::Voters(voters) => {
                let voters = voters::from_rpc(voters);
                link.known_voters.send_replace(KnownVoters { generation: found.generation, voters });
            }
            Down::Batch(batch) => link.inbox.add_batch(Batch::decode(&batch)?, epoch)?,
            Down::Snapshot(part) if snapshot.len() < MAX_SNAPSHOT_BYTES => {
                snapshot.extend_from_slice(&part.data);
                if part.last {
                    link.inbox.add_snapshot(Image::from_snapshot(&std::mem::take(&mut snapshot))?, epoch)?;
                }
            }
            _ => return Err(out_of_turn().into()),
        }
    }
}

async fn speak(
    link: &Shared,
    up: &mpsc::Sender<rpc::FromBroker>,
    interval: Duration,
) -> Result<Infallible, End> {
    // A controller keeps no report beyond its term.
    link.post(|outbox| outbox.unsent_log_ends = outbox.log_ends.keys().copied().collect());
    loop {
        let (heartbeat, logs) = take_news(link);
        for logs in logs.chunks(LOG_ENDS_PER_MESSAGE) {
            send(up, Up::LogEnds(rpc::LogEnds { logs: logs.to_vec() })).await?;
        }
        send(up, Up::Heartbeat(heartbeat)).await?;
        let asking_to_stop = heartbeat.wants_to_stop && !link.may_stop.is_cancelled();
        let pause = if asking_to_stop { STOPPING_INTERVAL } else { interval };
        drop(timeout(pause, link.outbox_changed.notified()).await);
    }
}

fn take_news(link: &Shared) -> (rpc::Heartbeat, Vec<rpc::LogEnd>) {
    let image = link.inbox.image();
    let outbox = &mut *link.outbox.lock();
    outbox
        .log_ends
        .retain(|id, log| image.partition(*id).is_some_and(|now| now.leader_epoch == log.leader_epoch));
    let unsent = std::mem::take(&mut outbox.unsent_log_ends);
    let logs = unsent.iter().filter_map(|id| outbox.log_ends.get(id)).map(convert::log_end_to_rpc).collect();
    (rpc::Heartbeat { applied_offset: outbox.applied.0, wants_to_stop: outbox.wants_to_stop }, logs)
}

/// Counts its own pauses and not the clock, so that a stall of this process is not blamed on the controller.
async fn await_silence(heard: &AtomicBool, interval: Duration, limit: Duration) {
    let mut silence = Duration::ZERO;
    while silence < limit {
        sleep(interval).await;
        silence = if heard.swap(false, Ordering::Relaxed) { Duration::ZERO } else { silence + interval };
    }
}

async fn receive(down: &mut Streaming<rpc::FromController>) -> Result<Down, Status> {
    down.message().await?.and_then(|message| message.message).ok_or_else(ended)
}

async fn send(up: &mpsc::Sender<rpc::FromBroker>, message: Up) -> Result<(), Status> {
    up.send(rpc::FromBroker { message: Some(message) }).await.map_err(|_| ended())
}

fn ended() -> Status {
    Status::unavailable("it ended the session")
}

fn silent() -> Status {
    Status::deadline_exceeded("it has gone silent")
}

fn out_of_turn() -> Status {
    Status::internal("it sent a message out of turn")
}
