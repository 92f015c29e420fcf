//! What this node knows of the others: their addresses, their channels, and who they say they are.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_host::net::Network;
use klamm_host::{Clock, Host};
use klamm_protocol::{ClusterId, NodeId};
use klamm_rpc::raft::raft_client::RaftClient;
use klamm_rpc::{Address, raft as proto};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use tonic::{Code, Response, Status};

use crate::QuorumConfig;
use crate::membership::roster::{Knowledge, Lineage, Roster};
use crate::store::Store;
use crate::transport::wire::{self, Malformed, Wire};
use crate::types::MemberId;

const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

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

    pub(super) fn envelope(&self, to: MemberId) -> Option<proto::Envelope> {
        let cluster_id = self.0.store.cluster_id().to_message();
        let generation = self.0.store.lineage().map_or(0, |lineage| lineage.generation.0);
        Some(proto::Envelope { cluster_id, generation, to: Some(to.to_message()) })
    }

    /// Logs a failure once it has lasted a moment, not at each retry.
    pub(super) fn note_outcome(&self, member: MemberId, outcome: Result<(), &Status>) {
        let node = member.node;
        let mut troubles = self.0.troubles.lock();
        match outcome {
            Ok(()) if troubles.remove(&member).is_some_and(|(_, logged)| logged.is_some()) => {
                tracing::info!(%node, "a member of the metadata quorum answers again");
            }
            // The peer is well, and has declined.
            Err(status) if status.code() == Code::Aborted => {}
            Err(status) => {
                let now = self.0.clock.now();
                let (since, logged) = troubles.entry(member).or_insert((now, None));
                if now >= *since + QUIET_TROUBLE && logged.replace(status.code()) != Some(status.code()) {
                    tracing::warn!(%node, cause = status.message(), "cannot reach a member of the metadata quorum");
                }
            }
            Ok(()) => {}
        }
    }

    pub(super) fn client(&self, address: &Address) -> RaftClient<Channel> {
        let mut channels = self.0.channels.lock();
        if channels.len() > MAX_CHANNELS {
            channels.clear();
        }
        let open = || klamm_rpc::channel(&self.0.network, address);
        RaftClient::new(channels.entry(address.clone()).or_insert_with(open).clone())
    }
}

pub(super) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Status> {
    let answer = tokio::time::timeout(limit, call).await;
    Ok(answer.map_err(|_| Status::deadline_exceeded(format!("no answer within {limit:?}")))??.into_inner())
}
