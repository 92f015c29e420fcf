//! Answers the other members.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use futures::stream::BoxStream;
use klamm_rpc::raft as proto;
use klamm_rpc::raft::append_response::{Accepted, Conflict, Outcome};
use klamm_rpc::raft::raft_server::{Raft, RaftServer};
use openraft::raft::{AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest, VoteRequest};
use parking_lot::Mutex;
use tonic::{Request, Response, Status};

use crate::Role;
use crate::membership::roster::Lineage;
use crate::node::Node;
use crate::transport::wire::{self, Malformed, Wire};
use crate::types::{MemberId, Types, Vote};

const MAX_SNAPSHOT_BYTES: u64 = 1 << 30;
/// How long a heartbeat's answer waits for the writes ahead of it.
const HEARTBEAT_PATIENCE: Duration = Duration::from_millis(100);

/// The tonic service that must be served on this node's controller port.
pub type QuorumService = RaftServer<Handler>;

pub struct Handler {
    node: Arc<Node>,
    incoming: Mutex<Option<IncomingSnapshot>>,
}

struct IncomingSnapshot {
    head: proto::SnapshotHead,
    content: BytesMut,
}

pub fn new(node: Arc<Node>) -> QuorumService {
    RaftServer::new(Handler { node, incoming: Mutex::default() })
        .max_decoding_message_size(klamm_rpc::MAX_MESSAGE_BYTES)
}

impl Handler {
    /// Checks that a request is meant for this member, and gives the sender's lineage.
    fn admit(&self, envelope: Option<&proto::Envelope>) -> Result<Lineage, Status> {
        let envelope = envelope.cloned().ok_or(Malformed("envelope"))?;
        let lineage = wire::lineage(envelope.cluster_id, envelope.generation)?;
        let theirs = lineage.cluster_id;
        self.node.peers.called_by(theirs);
        let (to, me) = (wire::required::<MemberId>(envelope.to)?, self.node.store.member());
        let refusal = match self.node.store.cluster_id().or(self.node.config.cluster_id) {
            Some(ours) if ours != theirs => format!("it belongs to cluster {ours}, not {theirs}"),
            _ if to.node != me.node => format!("node {} answers at its address", me.node),
            _ if to != me => "it has lost the data that it had as a member".to_owned(),
            _ if self.node.store.lineage().is_some_and(|ours| ours != lineage) => {
                "the quorum was rebuilt, and only one of us is part of that".to_owned()
            }
            _ => return Ok(lineage),
        };
        Err(Status::failed_precondition(refusal))
    }

    fn join(&self, lineage: Lineage) -> Result<(), Status> {
        let has_joined = self.node.store.join(lineage);
        has_joined
            .then_some(())
            .ok_or_else(|| Status::failed_precondition("it has just joined another cluster"))
    }

    /// Checks the vote that a leader shows, and notes that the leader lives.
    fn hear_leader(&self, vote: Vote) -> Result<(), Status> {
        if !vote.committed || vote.leader_id.voted_for == self.node.store.member() {
            return Err(Malformed("leader's vote").into());
        }
        self.node.tell_pacer(|pacer| pacer.heard_leader(vote.leader_id.term, self.node.host.clock.now()));
        Ok(())
    }

    async fn store_entries(&self, request: AppendEntriesRequest<Types>) -> Result<Outcome, Status> {
        let has_entries = !request.entries.is_empty();
        match self.node.raft.append_entries(request).await.map_err(stopped)? {
            AppendEntriesResponse::Success => {
                // A leader that sends entries has given up on any snapshot.
                self.incoming.lock().take_if(|_| has_entries);
                Ok(Outcome::Accepted(Accepted {}))
            }
            AppendEntriesResponse::Conflict => Ok(Outcome::Conflict(Conflict {})),
            AppendEntriesResponse::HigherVote(vote) => Ok(Outcome::HigherVote(vote.to_message())),
            AppendEntriesResponse::PartialSuccess(_) => Err(Status::internal("stored only some entries")),
        }
    }

    /// A slow disk must not cost the leader its majority.
    async fn answer_heartbeat(&self, request: AppendEntriesRequest<Types>) -> Result<Outcome, Status> {
        let vote = request.vote;
        if let Ok(outcome) = tokio::time::timeout(HEARTBEAT_PATIENCE, self.store_entries(request)).await {
            return outcome;
        }
        let stands =
            self.node.raft.with_raft_state(move |state| *state.vote_ref() == vote).await.map_err(stopped)?;
        stands
            .then_some(Outcome::Accepted(Accepted {}))
            .ok_or_else(|| Status::aborted("its vote has changed"))
    }

    /// Gives the whole content once the last chunk is in.
    fn gather(
        &self,
        head: &proto::SnapshotHead,
        position: u64,
        chunk: &[u8],
    ) -> Result<Option<Bytes>, Status> {
        if head.size > MAX_SNAPSHOT_BYTES {
            return Err(Status::out_of_range(format!("a snapshot is limited to {MAX_SNAPSHOT_BYTES} bytes")));
        }
        let mut slot = self.incoming.lock();
        let mut incoming = match slot.take() {
            _ if position == 0 => IncomingSnapshot { head: head.clone(), content: BytesMut::new() },
            Some(incoming) if incoming.head == *head && incoming.content.len() as u64 == position => incoming,
            _ => return Err(Status::aborted("the snapshot's earlier chunks are missing")),
        };
        incoming.content.extend_from_slice(chunk);
        if incoming.content.len() as u64 >= head.size {
            return Ok(Some(incoming.content.freeze()));
        }
        *slot = Some(incoming);
        Ok(None)
    }
}

#[tonic::async_trait]
impl Raft for Handler {
    type WatchLeaderStream = BoxStream<'static, Result<proto::WatchLeaderResponse, Status>>;

    async fn probe(
        &self,
        request: Request<proto::ProbeRequest>,
    ) -> Result<Response<proto::ProbeResponse>, Status> {
        let Node { config, store, peers, .. } = &*self.node;
        peers.hear(request.into_inner().roster)?;
        Ok(Response::new(proto::ProbeResponse {
            member: Some(store.member().to_message()),
            roster: peers.own_roster(),
            configured_voters: peers.voters().unwrap_or_default().keys().map(|id| id.0).collect(),
            configured_cluster_id: config.cluster_id.to_message(),
        }))
    }

    async fn append(
        &self,
        request: Request<proto::AppendRequest>,
    ) -> Result<Response<proto::AppendResponse>, Status> {
        let message = request.into_inner();
        let lineage = self.admit(message.envelope.as_ref())?;
        let is_heartbeat = message.heartbeat && message.entries.is_empty();
        let request = AppendEntriesRequest::<Types>::from_message(message)?;
        // A node stays blank until it is given the start of the log. Were it tied to a cluster whose
        // founder then lost its disk, nobody would have the log and no cluster could ever form.
        if self.node.store.cluster_id().is_none() {
            if request.prev_log_id.is_some() {
                return Ok(Response::new(proto::AppendResponse {
                    outcome: Some(Outcome::Conflict(Conflict {})),
                }));
            }
            if request.entries.is_empty() {
                return Err(Status::aborted("it has no log yet"));
            }
        }
        self.hear_leader(request.vote)?;
        self.join(lineage)?;
        let outcome = if is_heartbeat {
            self.answer_heartbeat(request).await?
        } else {
            self.store_entries(request).await?
        };
        Ok(Response::new(proto::AppendResponse { outcome: Some(outcome) }))
    }

    async fn request_vote(
        &self,
        request: Request<proto::VoteRequest>,
    ) -> Result<Response<proto::VoteResponse>, Status> {
        let message = request.into_inner();
        self.admit(message.envelope.as_ref())?;
        let vote: Vote = wire::required(message.vote)?;
        if vote.committed || vote.leader_id.voted_for == self.node.store.member() {
            return Err(Malformed("candidate's vote").into());
        }
        // openraft's lease does this too, but not again in a term in which a false alarm has dropped it.
        let term = self.node.status.borrow().term.0;
        if !message.handed_over
            && self.node.pacer.lock().follows_live_leader(term, self.node.host.clock.now())
        {
            return Err(Status::aborted("its leader lives"));
        }
        let request = VoteRequest {
            vote,
            last_log_id: wire::optional(message.last)?,
            leadership_transfer: message.handed_over,
        };
        let raft = &self.node.raft;
        let answer = if message.pre_vote { raft.pre_vote(request).await } else { raft.vote(request).await };
        let answer = answer.map_err(stopped)?;
        Ok(Response::new(proto::VoteResponse {
            vote: Some(answer.vote.to_message()),
            granted: answer.vote_granted,
            last: answer.last_log_id.as_ref().map(Wire::to_message),
        }))
    }

    async fn send_snapshot(
        &self,
        request: Request<proto::SnapshotRequest>,
    ) -> Result<Response<proto::SnapshotResponse>, Status> {
        let message = request.into_inner();
        let lineage = self.admit(message.envelope.as_ref())?;
        let vote: Vote = wire::required(message.vote)?;
        let is_sound = |head: &proto::SnapshotHead| {
            head.membership.is_some() && head.last.is_some_and(|last| last.term <= vote.leader_id.term)
        };
        let head = message.head.filter(is_sound).ok_or(Malformed("snapshot"))?;
        // A deposed leader must not upset its successor's transfer.
        let current = self.node.metrics().vote;
        if current.leader_id.term > vote.leader_id.term {
            return Ok(Response::new(proto::SnapshotResponse { vote: Some(current.to_message()) }));
        }
        self.hear_leader(vote)?;
        let Some(content) = self.gather(&head, message.position, &message.chunk)? else {
            return Ok(Response::new(proto::SnapshotResponse { vote: None }));
        };
        let snapshot = wire::snapshot(head, content)?;
        self.join(lineage)?;
        let answer = self.node.raft.install_full_snapshot(vote, snapshot).await.map_err(stopped)?;
        Ok(Response::new(proto::SnapshotResponse { vote: Some(answer.vote.to_message()) }))
    }

    async fn hand_over(
        &self,
        request: Request<proto::HandOverRequest>,
    ) -> Result<Response<proto::HandOverResponse>, Status> {
        let message = request.into_inner();
        self.admit(message.envelope.as_ref())?;
        let (vote, successor) = (wire::required(message.vote)?, wire::required(message.successor)?);
        let request = TransferLeaderRequest::new(vote, successor, wire::optional(message.last)?);
        let outcome = self.node.raft.handle_transfer_leader(request).await.map_err(stopped)?;
        outcome.map_err(|error| Status::aborted(error.to_string()))?;
        Ok(Response::new(proto::HandOverResponse {}))
    }

    async fn watch_leader(
        &self,
        request: Request<proto::WatchLeaderRequest>,
    ) -> Result<Response<Self::WatchLeaderStream>, Status> {
        let message = request.into_inner();
        self.admit(message.envelope.as_ref())?;
        let (node, term) = (Arc::clone(&self.node), message.term);
        // A follower may hear of a victory before the winner's own status shows it.
        let has_won = node.raft.with_raft_state(move |state| {
            state.vote_ref().leader_id.term == term && state.server_state.is_leader()
        });
        let has_won = has_won.await.unwrap_or(false);
        let reign = async move {
            if has_won {
                let is_over = |status: &crate::Status| {
                    status.term.0 > term || (status.term.0 == term && status.role == Role::Outside)
                };
                node.until(is_over).await;
            }
        };
        Ok(Response::new(futures::stream::pending().take_until(reign).boxed()))
    }
}

fn stopped(error: impl std::fmt::Display) -> Status {
    Status::unavailable(format!("its quorum has stopped: {error}"))
}
