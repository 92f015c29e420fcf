//! The controller's end of a broker's session: heartbeats come up, and committed metadata goes down.

use std::sync::Arc;

use klamm_metadata::Registration;
use klamm_metadata::decide::{Disconnected, Heartbeat, Pulse, Register, ReportLogEnds, Session};
use klamm_protocol::{BrokerEpoch, MetadataOffset};
use klamm_rpc::controller as rpc;
use klamm_rpc::controller::from_broker::Message as Up;
use klamm_rpc::controller::from_controller::Message as Down;
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use crate::convert;
use crate::node::{Active, Node};

/// Small enough that a broker on a slow network hears something often.
const SNAPSHOT_PART_BYTES: usize = 256 << 10;

type Downstream = mpsc::Sender<Result<rpc::FromController, Status>>;

/// Tells the decider when the stream ends, however it does.
struct Open<'a>(&'a Active, Session);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.decide(Disconnected(self.1));
    }
}

pub(super) async fn serve(
    node: Arc<Node>,
    active: Arc<Active>,
    up: Streaming<rpc::FromBroker>,
    down: Downstream,
) {
    tokio::select! {
        biased;
        () = active.over.cancelled() => {}
        () = down.closed() => {}
        Err(status) = run(&node, &active, up, &down) => drop(down.try_send(Err(status))),
    }
}

async fn run(
    node: &Node,
    active: &Active,
    mut up: Streaming<rpc::FromBroker>,
    down: &Downstream,
) -> Result<std::convert::Infallible, Status> {
    let session_timeout = node.config.policy.session_timeout;
    let first = tokio::time::timeout(session_timeout, receive(&mut up)).await.map_err(|_| ended())??;
    let Up::Register(request) = first else {
        return Err(Status::invalid_argument("a session begins with a registration"));
    };
    let (register, offset) = (register_from_rpc(&request)?, MetadataOffset(request.image_offset));
    if offset > node.image().offset() {
        return Err(Status::unavailable("the broker has newer metadata than this controller"));
    }
    // Only a new process changes partitions.
    if register.current_epoch.is_none() {
        active.await_room().await;
    }
    let (registered, commit) = active.decide(register);
    let open = registered.map(|session| Open(active, session));
    active.await_commit(commit).await?;
    let open = match open {
        Ok(open) => open,
        Err(refusal) => {
            // A refusal stops the broker, so it must not come from a controller that has been replaced.
            node.confirm(active).await?;
            send(down, Down::Refused(rpc::Refused { code: refusal.code.0.into(), reason: refusal.reason }))
                .await?;
            return Err(ended());
        }
    };
    let session_timeout_ms = u64::try_from(session_timeout.as_millis()).unwrap_or(u64::MAX);
    send(down, Down::Registered(rpc::Registered { broker_epoch: open.1.epoch.0, session_timeout_ms }))
        .await?;
    tokio::select! {
        biased;
        ended = listen(active, open.1, &mut up, down) => ended,
        ended = node.tell_voters(|voters| send(down, Down::Voters(voters))) => ended,
        ended = feed(node, offset, down) => ended,
    }
}

async fn listen(
    active: &Active,
    session: Session,
    up: &mut Streaming<rpc::FromBroker>,
    down: &Downstream,
) -> Result<std::convert::Infallible, Status> {
    loop {
        match receive(up).await? {
            Up::Heartbeat(rpc::Heartbeat { applied_offset, wants_to_stop }) => {
                let (pulse, _) = active.decide(Heartbeat {
                    session,
                    applied: MetadataOffset(applied_offset),
                    wants_to_stop,
                });
                if pulse == Pulse::SessionOver {
                    return Err(ended());
                }
                // A full queue means that metadata is flowing, which shows as well that the controller lives.
                let message = Some(Down::Pulse(rpc::Pulse { may_stop: pulse == Pulse::MayStop }));
                drop(down.try_send(Ok(rpc::FromController { message })));
            }
            Up::LogEnds(ends) => {
                let logs = ends.logs.into_iter().map(convert::log_end_from_rpc).collect::<Result<_, _>>()?;
                active.decide(ReportLogEnds { session, logs });
            }
            Up::Register(_) => return Err(Status::invalid_argument("a session registers once")),
        }
    }
}

async fn feed(
    node: &Node,
    mut offset: MetadataOffset,
    down: &Downstream,
) -> Result<std::convert::Infallible, Status> {
    let mut committed = node.committed.clone();
    loop {
        let newer = committed.wait_for(|committed| committed.image.offset() > offset).await;
        let next = newer.map(|committed| committed.batch_after(offset)).map_err(|_| ended())?;
        match next {
            Some((batch, end)) => {
                send(down, Down::Batch(batch)).await?;
                offset = end;
            }
            None => {
                let snapshot = node.snapshots.current(|| node.image(), &node.host.pool).await;
                let snapshot = snapshot.map_err(|error| Status::internal(error.to_string()))?;
                offset = snapshot.offset;
                let mut rest = snapshot.bytes.clone();
                while !rest.is_empty() {
                    let data = rest.split_to(rest.len().min(SNAPSHOT_PART_BYTES));
                    send(down, Down::Snapshot(rpc::SnapshotPart { data, last: rest.is_empty() })).await?;
                }
            }
        }
    }
}

fn register_from_rpc(request: &rpc::Register) -> Result<Register, Status> {
    /// Every broker's image holds each registration.
    const MAX_REGISTRATION_BYTES: usize = 16 << 10;
    if request.registration.len() > MAX_REGISTRATION_BYTES {
        return Err(Status::invalid_argument(format!(
            "a registration has at most {MAX_REGISTRATION_BYTES} bytes"
        )));
    }
    let registration = Registration::from_bytes(&request.registration);
    Ok(Register {
        registration: registration.map_err(|error| Status::invalid_argument(error.to_string()))?,
        cluster_id: convert::cluster_id_from_rpc(&request.cluster_id)?,
        clean_epoch: BrokerEpoch(request.clean_epoch).known(),
        current_epoch: BrokerEpoch(request.current_epoch).known(),
    })
}

async fn receive(up: &mut Streaming<rpc::FromBroker>) -> Result<Up, Status> {
    up.message().await?.and_then(|message| message.message).ok_or_else(ended)
}

async fn send(down: &Downstream, message: Down) -> Result<(), Status> {
    down.send(Ok(rpc::FromController { message: Some(message) })).await.map_err(|_| ended())
}

fn ended() -> Status {
    Status::unavailable("the session has ended")
}
