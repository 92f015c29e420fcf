//! The admin service of a cluster's active controller.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use klamm_host::net::Network;
use klamm_rpc::admin::admin_client::AdminClient;
use klamm_rpc::admin::{
    ClusterState, CreateTopicRequest, DescribeClusterRequest, DescribeTopicsRequest, Topic,
};
use klamm_rpc::{Address, MAX_MESSAGE_BYTES};
use tonic::transport::Channel;
use tonic::{Response, Status};

const READ_TIMEOUT: Duration = Duration::from_secs(4);
const WRITE_TIMEOUT: Duration = Duration::from_secs(20);

/// A connection to the node that answered as the active controller.
pub struct Admin(AdminClient<Channel>);

/// What the active controller says.
#[derive(Clone, Debug)]
pub struct Report {
    pub cluster: ClusterState,
    /// Those of the topics asked for that exist.
    pub topics: BTreeMap<String, Topic>,
}

/// Why there is no report.
#[derive(Clone, Debug, PartialEq)]
pub enum Silence {
    /// Some node answered, but none as the active controller.
    NoLeader,
    /// No node answered; with the first one's fault, if there was any node to ask.
    Unreachable(Option<String>),
}

impl Admin {
    /// Asks all `nodes`, which are keyed by pod name, at once, so that a dead one delays nothing.
    pub async fn find(
        network: &Arc<dyn Network>,
        nodes: &BTreeMap<String, Address>,
        topics: &[String],
    ) -> Result<(Admin, Report), Silence> {
        let ask = |(node, address)| async move {
            let client = AdminClient::new(klamm_rpc::channel(network, address));
            let mut admin = Admin(client.max_decoding_message_size(MAX_MESSAGE_BYTES));
            (node, admin.report(topics).await.map(|report| (admin, report)))
        };
        let mut answers: FuturesUnordered<_> = nodes.iter().map(ask).collect();
        let (mut answered, mut faults) = (false, BTreeMap::new());
        while let Some((node, answer)) = answers.next().await {
            match answer {
                Ok(found) => return Ok(found),
                // A status that the client made up for a failed connection has a source.
                Err(status) if status.code() == tonic::Code::Unavailable && status.source().is_none() => {
                    answered = true
                }
                Err(status) => drop(faults.insert(node, format!("pod {node}: {}", status.message()))),
            }
        }
        Err(if answered { Silence::NoLeader } else { Silence::Unreachable(faults.into_values().next()) })
    }

    pub async fn create_topic(&mut self, request: CreateTopicRequest) -> Result<Topic, Status> {
        within(WRITE_TIMEOUT, self.0.create_topic(request)).await
    }

    async fn report(&mut self, names: &[String]) -> Result<Report, Status> {
        let cluster = within(READ_TIMEOUT, self.0.describe_cluster(DescribeClusterRequest {})).await?;
        // An empty list would ask for every topic.
        let topics = match names {
            [] => Vec::new(),
            _ => {
                let request = DescribeTopicsRequest { names: names.to_vec() };
                within(READ_TIMEOUT, self.0.describe_topics(request)).await?.topics
            }
        };
        Ok(Report { cluster, topics: topics.into_iter().map(|topic| (topic.name.clone(), topic)).collect() })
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
