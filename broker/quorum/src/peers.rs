//! Calls to the other members.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm_host::net::Network;
use klamm_host::{Clock, Host};
use klamm_protocol::{ClusterId, NodeId};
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
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use tonic::{Code, Response, Status};

use crate::QuorumConfig;
use crate::pacer::HEARTBEAT_INTERVAL;
use crate::roster::{Knowledge, Lineage, Roster};
use crate::store::Store;
use crate::types::{MemberId, Snapshot, Types, Vote};
use crate::wire::{self, Malformed, Wire};

const SNAPSHOT_CHUNK_BYTES: usize = 1 << 20;
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// For a peer that lives but is stuck. The channel notices a dead one sooner.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Nodes that start or stop together need no word about each other.
const QUIET_TROUBLE: Duration = Duration::from_secs(1);
/// Anyone may name an address to be tried.
const MAX_CHANNELS: usize = 64;

/// A node's answer to who it is.
#[derive(Clone, Debug)]
pub struct Identity {
    pub member: MemberId,
    /// `None` if it is blank.
    pub lineage: Option<Lineage>,
    pub configured_cluster_id: Option<ClusterId>,
    pub configured_voters: Vec<NodeId>,
}

impl Identity {
    pub fn cluster_id(&self) -> Option<ClusterId> {
        self.lineage.map(|lineage| lineage.cluster_id).or(self.configured_cluster_id)
    }

    /// Fails if the node is in, or is configured for, another cluster than `ours`.
    pub fn check_cluster(&self, ours: Option<ClusterId>) -> Result<(), String> {
        match ours.zip(self.cluster_id()) {
            Some((ours, theirs)) if ours != theirs => Err(format!("has cluster id {theirs}, not {ours}")),
            _ => Ok(()),
        }
    }
}

#[derive(Clone)]
pub struct Peers(Arc<Shared>);

struct Shared {
    network: Arc<dyn Network>,
    store: Store,
    /// The configured voters whose node ids are known so far.
    voters: Mutex<BTreeMap<NodeId, Address>>,
    voter_count: usize,
    channels: Mutex<BTreeMap<Address, Channel>>,
    /// Since when each member has been failing, and the failure that was last logged.
    troubles: Mutex<BTreeMap<MemberId, (Instant, Option<Code>)>>,
    clock: Arc<dyn Clock>,
    knowledge: Mutex<Knowledge>,
    superseded: CancellationToken,
}

impl Peers {
    pub fn new(config: &QuorumConfig, host: &Host, store: Store) -> Peers {
        Peers(Arc::new(Shared {
            network: Arc::clone(&host.network),
            store,
            voters: Mutex::new(config.voters.clone()),
            voter_count: config.voters.len() + config.unnamed_voters.len(),
            channels: Mutex::default(),
            troubles: Mutex::default(),
            clock: Arc::clone(&host.clock),
            knowledge: Mutex::default(),
            superseded: CancellationToken::new(),
        }))
    }

    /// The configured voters, once all their node ids are known.
    pub fn voters(&self) -> Option<BTreeMap<NodeId, Address>> {
        Some(self.0.voters.lock().clone()).filter(|voters| voters.len() == self.0.voter_count)
    }

    /// Gives `false` if another address has that id.
    pub fn name_voter(&self, id: NodeId, address: &Address) -> bool {
        self.0.voters.lock().entry(id).or_insert_with(|| address.clone()) == address
    }

    pub fn address(&self, member: MemberId, stored: Option<&Address>) -> Option<Address> {
        self.0.voters.lock().get(&member.node).or(stored).cloned()
    }

    pub fn peer(&self, member: MemberId, stored: &Address) -> Peer {
        Peer { peers: self.clone(), member, stored: stored.clone(), sends_heartbeats: false }
    }

    pub async fn probe(&self, address: &Address) -> Result<Identity, Status> {
        let request = proto::ProbeRequest { roster: self.own_roster() };
        let answer = within(PROBE_TIMEOUT, self.client(address).probe(request)).await?;
        Ok(Identity {
            member: wire::required(answer.member)?,
            lineage: self.hear(answer.roster)?,
            configured_cluster_id: Wire::from_message(answer.configured_cluster_id)?,
            configured_voters: answer.configured_voters.into_iter().map(NodeId).collect(),
        })
    }

    /// What to tell others. A blank node passes no rumours on.
    pub fn own_roster(&self) -> Option<proto::Roster> {
        let lineage = self.0.store.lineage()?;
        Some(
            self.newest_roster()
                .unwrap_or(Roster { lineage, index: 0, voters: BTreeMap::new() })
                .to_message(),
        )
    }

    /// Takes in another node's roster, and gives that node's lineage.
    pub fn hear(&self, roster: Option<proto::Roster>) -> Result<Option<Lineage>, Malformed> {
        let Some(roster) = wire::optional::<Roster>(roster)? else { return Ok(None) };
        let lineage = roster.lineage;
        self.called_by(lineage.cluster_id);
        self.learn(roster);
        Ok(Some(lineage))
    }

    pub fn learn(&self, roster: Roster) {
        if !self.0.knowledge.lock().learn(self.0.store.lineage(), roster) {
            self.0.superseded.cancel();
        }
    }

    pub fn newest_roster(&self) -> Option<Roster> {
        self.0.knowledge.lock().newest(self.0.store.lineage()).cloned()
    }

    /// Cancelled on hearing that the quorum was rebuilt without this node.
    pub fn superseded(&self) -> &CancellationToken {
        &self.0.superseded
    }

    pub fn called_by(&self, cluster_id: ClusterId) {
        self.0.knowledge.lock().called_by(cluster_id, self.0.clock.now());
    }

    pub fn living_cluster(&self) -> Option<ClusterId> {
        self.0.knowledge.lock().living_cluster(self.0.clock.now())
    }

    fn client(&self, address: &Address) -> RaftClient<Channel> {
        let mut channels = self.0.channels.lock();
        if channels.len() > MAX_CHANNELS {
            channels.clear();
        }
        let open = || klamm_rpc::channel(&self.0.network, address);
        RaftClient::new(channels.entry(address.clone()).or_insert_with(open).clone())
    }
}

impl RaftNetworkFactory<Types> for Peers {
    type Network = Peer;

    async fn new_client(&mut self, member: MemberId, stored: &Address) -> Peer {
        self.peer(member, stored)
    }

    async fn new_heartbeat_client(&mut self, member: MemberId, stored: &Address) -> Peer {
        Peer { sends_heartbeats: true, ..self.peer(member, stored) }
    }
}

pub struct Peer {
    peers: Peers,
    member: MemberId,
    stored: Address,
    sends_heartbeats: bool,
}

impl Peer {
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
        let cluster_id = self.peers.0.store.cluster_id().to_message();
        let generation = self.peers.0.store.lineage().map_or(0, |lineage| lineage.generation.0);
        Some(proto::Envelope { cluster_id, generation, to: Some(self.member.to_message()) })
    }

    /// Logs a failure once it has lasted a moment, not at each retry.
    fn noted<T>(&self, result: Result<T, Status>) -> Result<T, Unreachable<Types>> {
        let node = self.member.node;
        let mut troubles = self.peers.0.troubles.lock();
        match &result {
            Ok(_) if troubles.remove(&self.member).is_some_and(|(_, logged)| logged.is_some()) => {
                tracing::info!(%node, "a member of the metadata quorum answers again");
            }
            // The peer is well, and has declined.
            Err(status) if status.code() == Code::Aborted => {}
            Err(status) => {
                let now = self.peers.0.clock.now();
                let (since, logged) = troubles.entry(self.member).or_insert((now, None));
                if now >= *since + QUIET_TROUBLE && logged.replace(status.code()) != Some(status.code()) {
                    tracing::warn!(%node, cause = status.message(), "cannot reach a member of the metadata quorum");
                }
            }
            Ok(_) => {}
        }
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

async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Status> {
    let answer = tokio::time::timeout(limit, call).await;
    Ok(answer.map_err(|_| Status::deadline_exceeded(format!("no answer within {limit:?}")))??.into_inner())
}

/// Nothing listens there. A name that does not resolve, or a timeout, proves no such thing.
fn is_refused(status: &Status) -> bool {
    std::iter::successors(status.source(), |&error| error.source())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

#[cfg(test)]
mod tests {
    use futures::future::BoxFuture;
    use klamm_host::disk::MemoryDisk;
    use klamm_host::net::{Listener, Stream};

    use super::*;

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
            assert_eq!(peers.peer(2.into(), &Address::new("n2", 9)).until_gone(1).await.is_ok(), is_gone);
        }
    }
}
