//! Raft's calls to one other member.

use std::error::Error;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use klamm_rpc::raft::append_response::Outcome;
use klamm_rpc::raft::raft_client::RaftClient;
use klamm_rpc::{Address, raft as proto};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use tonic::transport::Channel;
use tonic::{Code, Status};

use super::peers::{Peers, within};
use super::wire::{self, Malformed, Wire};
use crate::pacer::HEARTBEAT_INTERVAL;
use crate::types::{MemberId, Snapshot, Types, Vote};

const SNAPSHOT_CHUNK_BYTES: usize = 1 << 20;
/// For a peer that lives but is stuck. The channel notices a dead one sooner.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

impl RaftNetworkFactory<Types> for Peers {
    type Network = Peer;

    async fn new_client(&mut self, member: MemberId, stored: &Address) -> Peer {
        Peer::new(self, member, stored)
    }

    async fn new_heartbeat_client(&mut self, member: MemberId, stored: &Address) -> Peer {
        Peer { sends_heartbeats: true, ..Peer::new(self, member, stored) }
    }
}

pub struct Peer {
    peers: Peers,
    member: MemberId,
    stored: Address,
    sends_heartbeats: bool,
}

impl Peer {
    pub fn new(peers: &Peers, member: MemberId, stored: &Address) -> Peer {
        Peer { peers: peers.clone(), member, stored: stored.clone(), sends_heartbeats: false }
    }

    /// Resolves when this peer has died or no longer leads `term`. An error says nothing about it.
    pub async fn until_gone(self, term: u64) -> Result<(), Status> {
        let request = proto::WatchLeaderRequest { envelope: self.envelope(), term };
        match within(CALL_TIMEOUT, self.client().watch_leader(request)).await {
            Ok(mut silence) => {
                // The end of the stream and a broken connection mean the same.
                let _ = silence.message().await;
                Ok(())
            }
            Err(status) if status.code() == Code::FailedPrecondition || is_refused(&status) => Ok(()),
            Err(status) => Err(status),
        }
    }

    fn address(&self) -> Address {
        self.peers.address(self.member, None).unwrap_or_else(|| self.stored.clone())
    }

    fn client(&self) -> RaftClient<Channel> {
        self.peers.client(&self.address())
    }

    async fn answers(&self) -> bool {
        self.peers.probe(&self.address()).await.is_ok_and(|identity| identity.member == self.member)
    }

    fn envelope(&self) -> Option<proto::Envelope> {
        self.peers.envelope(self.member)
    }

    fn noted<T>(&self, result: Result<T, Status>) -> Result<T, Unreachable<Types>> {
        self.peers.note_outcome(self.member, result.as_ref().map(drop));
        result.map_err(|status| Unreachable::from_string(status.message()))
    }

    async fn append(
        &self,
        request: AppendEntriesRequest<Types>,
    ) -> Result<AppendEntriesResponse<Types>, Status> {
        let (envelope, heartbeat) = (self.envelope(), self.sends_heartbeats);
        let message = proto::AppendRequest { envelope, heartbeat, ..request.to_message() };
        match within(CALL_TIMEOUT, self.client().append(message)).await?.outcome {
            Some(Outcome::Accepted(_)) => Ok(AppendEntriesResponse::Success),
            Some(Outcome::Conflict(_)) if request.prev_log_id.is_some() => {
                Ok(AppendEntriesResponse::Conflict)
            }
            Some(Outcome::HigherVote(vote)) => {
                Ok(AppendEntriesResponse::HigherVote(Vote::from_message(vote)?))
            }
            _ => Err(Malformed("append response").into()),
        }
    }

    async fn ask_vote(
        &self,
        request: VoteRequest<Types>,
        pre_vote: bool,
    ) -> Result<VoteResponse<Types>, Status> {
        let message = proto::VoteRequest {
            envelope: self.envelope(),
            vote: Some(request.vote.to_message()),
            last: request.last_log_id.as_ref().map(Wire::to_message),
            pre_vote,
            handed_over: request.leadership_transfer,
        };
        let answer = within(CALL_TIMEOUT, self.client().request_vote(message)).await?;
        Ok(VoteResponse::new(
            wire::required::<Vote>(answer.vote)?,
            wire::optional(answer.last)?,
            answer.granted,
        ))
    }

    async fn send_snapshot(&self, vote: Vote, snapshot: Snapshot) -> Result<SnapshotResponse<Types>, Status> {
        let head = wire::snapshot_head(&snapshot);
        let content = snapshot.snapshot;
        for position in (0..content.len().max(1)).step_by(SNAPSHOT_CHUNK_BYTES) {
            let message = proto::SnapshotRequest {
                envelope: self.envelope(),
                vote: Some(vote.to_message()),
                head: Some(head.clone()),
                position: position as u64,
                chunk: content.slice(position..content.len().min(position + SNAPSHOT_CHUNK_BYTES)),
            };
            let answer = within(CALL_TIMEOUT, self.client().send_snapshot(message)).await?;
            if let Some(vote) = wire::optional(answer.vote)? {
                return Ok(SnapshotResponse::new(vote));
            }
        }
        Err(Malformed("snapshot response").into())
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Bytes;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        let result = self.append(request).await;
        Ok(self.noted(result)?)
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let result = self.ask_vote(request, false).await;
        Ok(self.noted(result)?)
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let result = self.ask_vote(request, true).await;
        Ok(self.noted(result)?)
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let sending = async {
            let result = self.noted(self.send_snapshot(vote, snapshot).await);
            // openraft reads the whole snapshot again for each try, so it must not retry at a dead peer.
            while result.is_err() && !self.answers().await {
                tokio::time::sleep(HEARTBEAT_INTERVAL).await;
            }
            result
        };
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            result = sending => Ok(result?),
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let message = proto::HandOverRequest {
            envelope: self.envelope(),
            vote: Some(request.from_leader().to_message()),
            successor: Some(request.to_node_id().to_message()),
            last: request.last_log_id().map(Wire::to_message),
        };
        let result = within(CALL_TIMEOUT, self.client().hand_over(message)).await;
        Ok(self.noted(result).map(|_| Ok(()))?)
    }
}

/// Nothing listens there. A name that does not resolve, or a timeout, proves no such thing.
fn is_refused(status: &Status) -> bool {
    std::iter::successors(status.source(), |&error| error.source())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use futures::future::BoxFuture;
    use klamm_host::Host;
    use klamm_host::disk::MemoryDisk;
    use klamm_host::net::{Listener, Network, Stream};

    use super::*;
    use crate::QuorumConfig;
    use crate::store::Store;

    struct Failing(io::ErrorKind);

    impl Network for Failing {
        fn listen<'a>(&'a self, _: &'a str, _: u16) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
            Box::pin(async { Err(self.0.into()) })
        }

        fn connect<'a>(&'a self, _: &'a str, _: u16) -> BoxFuture<'a, io::Result<Box<dyn Stream>>> {
            Box::pin(async { Err(self.0.into()) })
        }
    }

    #[tokio::test]
    async fn a_refused_connection_shows_that_the_leader_is_gone_and_an_unknown_name_does_not() {
        for (kind, is_gone) in [(io::ErrorKind::ConnectionRefused, true), (io::ErrorKind::Other, false)] {
            let host =
                Host { disk: Arc::new(MemoryDisk::new()), network: Arc::new(Failing(kind)), ..Host::real() };
            let me = MemberId::from(1);
            let config = QuorumConfig::new(me.node, me.disk, "/quorum".into(), BTreeMap::new());
            let peers = Peers::new(&config, &host, Store::open(&config, &host).await.unwrap());
            assert_eq!(
                Peer::new(&peers, 2.into(), &Address::new("n2", 9)).until_gone(1).await.is_ok(),
                is_gone
            );
        }
    }
}
