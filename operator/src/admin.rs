//! The admin service on the controller port of a cluster's pods.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use klamm_host::net::Network;
use klamm_rpc::admin::admin_client::AdminClient;
use klamm_rpc::admin::{
    AddVoterRequest, ClusterState, ConfigureRequest, DeclareTopicsRequest, DeclareTopicsResponse,
    DeclareUsersRequest, DeclareUsersResponse, DescribeClusterRequest, DescribeTopicsRequest, DiskState,
    MayStopRequest, MayStopResponse, Nothing, PlanRequest, PlanState, RemoveVoterRequest, RetireRequest,
    SetAddressesRequest, SetMinInSyncRequest, SetZoneRequest, Topic,
};
use klamm_rpc::{Address, MAX_MESSAGE_BYTES};
use tonic::transport::Channel;
use tonic::{Response, Status};

const READ_TIMEOUT: Duration = Duration::from_secs(4);
const WRITE_TIMEOUT: Duration = Duration::from_secs(20);

/// The running pods of one cluster, and the means to reach them.
pub struct Nodes {
    pub network: Arc<dyn Network>,
    /// By node id.
    pub addresses: BTreeMap<i32, Address>,
}

/// A connection to the node that answered as the active controller.
pub struct Admin(AdminClient<Channel>);

/// What the active controller says.
#[derive(Clone, Debug)]
pub struct Report {
    pub cluster: ClusterState,
    pub moves: PlanState,
    /// Those of the topics asked for that exist.
    pub topics: Vec<Topic>,
}

/// Why there is no report.
#[derive(Clone, Debug, PartialEq)]
pub enum Silence {
    /// Some node answered, but none as the active controller.
    NoLeader,
    /// No node answered; with the first one's fault, if there was any node to ask.
    Unreachable(Option<String>),
}

/// A request that changes the cluster. Repeating one does no harm.
#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    Plan(PlanRequest),
    Configure(ConfigureRequest),
    SetZone(SetZoneRequest),
    SetAddresses(SetAddressesRequest),
    SetMinInSync(SetMinInSyncRequest),
    AddVoter(AddVoterRequest),
    RemoveVoter(i32),
    RestoreLeaders,
    Retire(i32),
}

impl Nodes {
    /// Every admin connection is made here.
    fn connect(&self, address: &Address) -> AdminClient<Channel> {
        AdminClient::new(klamm_rpc::channel(&self.network, address))
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// Asks all at once, so that a dead one delays nothing.
    pub async fn find_controller(&self) -> Result<(Admin, ClusterState), Silence> {
        let ask = |(node, address)| async move {
            let mut client = self.connect(address);
            let state = within(READ_TIMEOUT, client.describe_cluster(DescribeClusterRequest {})).await;
            (node, state.map(|state| (Admin(client), state)))
        };
        let mut answers: FuturesUnordered<_> = self.addresses.iter().map(ask).collect();
        let (mut answered, mut faults) = (false, BTreeMap::new());
        while let Some((node, answer)) = answers.next().await {
            match answer {
                Ok((admin, state)) if state.leader == *node => return Ok((admin, state)),
                Ok(_) => drop(faults.insert(node, format!("node {node}: another node has its address"))),
                // A status that the client made up for a failed connection has a source.
                Err(status) if status.code() == tonic::Code::Unavailable && status.source().is_none() => {
                    answered = true
                }
                Err(status) => drop(faults.insert(node, format!("node {node}: {}", status.message()))),
            }
        }
        Err(if answered { Silence::NoLeader } else { Silence::Unreachable(faults.into_values().next()) })
    }

    /// Of the nodes that answer.
    pub async fn disks(&self) -> BTreeMap<i32, DiskState> {
        let ask = |(node, address): (&i32, _)| {
            let (node, mut client) = (*node, self.connect(address));
            async move { Some((node, within(WRITE_TIMEOUT, client.describe_disk(Nothing {})).await.ok()?)) }
        };
        join_all(self.addresses.iter().map(ask)).await.into_iter().flatten().collect()
    }
}

impl Admin {
    pub async fn declare_topics(
        &mut self,
        request: DeclareTopicsRequest,
    ) -> Result<DeclareTopicsResponse, Status> {
        within(WRITE_TIMEOUT, self.0.declare_topics(request)).await
    }

    pub async fn declare_users(
        &mut self,
        request: DeclareUsersRequest,
    ) -> Result<DeclareUsersResponse, Status> {
        within(WRITE_TIMEOUT, self.0.declare_users(request)).await
    }

    pub async fn report(&mut self, cluster: ClusterState, topics: Vec<String>) -> Result<Report, Status> {
        let moves = within(READ_TIMEOUT, self.0.plan(PlanRequest::default())).await?;
        let topics =
            within(READ_TIMEOUT, self.0.describe_topics(DescribeTopicsRequest { names: topics })).await?;
        Ok(Report { cluster, moves, topics: topics.topics })
    }

    pub async fn may_stop(&mut self, node: i32) -> Result<MayStopResponse, Status> {
        within(READ_TIMEOUT, self.0.may_stop(MayStopRequest { node })).await
    }

    pub async fn give(&mut self, order: Order) -> Result<(), Status> {
        let (client, limit) = (&mut self.0, WRITE_TIMEOUT);
        match order {
            Order::Plan(request) => within(limit, client.plan(request)).await.map(drop),
            Order::Configure(request) => within(limit, client.configure(request)).await.map(drop),
            Order::SetZone(request) => within(limit, client.set_zone(request)).await.map(drop),
            Order::SetAddresses(request) => within(limit, client.set_addresses(request)).await.map(drop),
            Order::SetMinInSync(request) => within(limit, client.set_min_in_sync(request)).await.map(drop),
            Order::AddVoter(request) => within(limit, client.add_voter(request)).await.map(drop),
            Order::RemoveVoter(node_id) => {
                within(limit, client.remove_voter(RemoveVoterRequest { node_id })).await.map(drop)
            }
            Order::RestoreLeaders => within(limit, client.restore_leaders(Nothing {})).await.map(drop),
            Order::Retire(node) => within(limit, client.retire(RetireRequest { node })).await.map(drop),
        }
    }
}

async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Status> {
    match tokio::time::timeout(limit, call).await {
        Ok(answer) => answer.map(Response::into_inner),
        Err(_) => Err(Status::deadline_exceeded(format!("no answer within {limit:?}"))),
    }
}
