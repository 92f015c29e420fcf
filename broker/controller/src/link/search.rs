//! Finding the active controller.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use klamm_protocol::{ClusterId, NodeId};
use klamm_rpc::Address;
use klamm_rpc::controller::AwaitActiveRequest;
use klamm_rpc::controller::controller_client::ControllerClient;
use klamm_settings::Voter;
use parking_lot::Mutex;
use tokio::time::sleep;
use tonic::Status;
use tonic::transport::Channel;

use super::Shared;
use crate::convert;

/// The answer to CreateTopics lists every setting of every topic.
const MAX_ANSWER_BYTES: usize = 64 << 20;
const WARN_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Found {
    pub id: NodeId,
    pub client: ControllerClient<Channel>,
}

/// Pauses between tries. They start short, since most causes pass in a moment.
pub(super) struct Backoff(Duration);

impl Backoff {
    pub fn new() -> Backoff {
        Backoff(Duration::from_millis(5))
    }

    pub async fn pause(&mut self) {
        sleep(self.0).await;
        self.0 = (self.0 * 2).min(Duration::from_millis(200));
    }
}

/// Asks every voter at once, until one says that it is active.
///
/// With a `cluster`, another cluster's controller is passed over: its pod may have inherited an address.
pub(super) async fn find(link: &Shared, cluster: Option<ClusterId>) -> Found {
    let problems = Mutex::new(BTreeMap::new());
    let keep_asking = async |voter: &Voter| {
        let mut backoff = Backoff::new();
        loop {
            match ask(link, voter, cluster).await {
                Ok(found) => return found,
                Err(status) => problems.lock().insert(voter.address.to_string(), status.message().to_owned()),
            };
            backoff.pause().await;
        }
    };
    let mut asking = FuturesUnordered::new();
    for voter in &link.config.voters {
        asking.push(keep_asking(voter));
    }
    loop {
        tokio::select! {
            biased;
            Some(found) = asking.next() => return found,
            () = sleep(WARN_EVERY) => tracing::warn!(voters = ?problems.lock(), "waiting for an active controller"),
        }
    }
}

async fn ask(link: &Shared, voter: &Voter, cluster: Option<ClusterId>) -> Result<Found, Status> {
    let channel =
        klamm_rpc::channel(&link.host.network, &Address::new(&voter.address.host, voter.address.port));
    let mut client = ControllerClient::new(channel).max_decoding_message_size(MAX_ANSWER_BYTES);
    let active = client.await_active(AwaitActiveRequest {}).await?.into_inner();
    let (id, theirs) = (NodeId(active.node_id), convert::cluster_id_from_rpc(&active.cluster_id)?);
    if let Some(expected) = voter.id.filter(|expected| *expected != id) {
        return Err(Status::failed_precondition(format!("this is node {id}, not node {expected}")));
    }
    if cluster.is_some() && theirs != cluster {
        return Err(Status::failed_precondition(format!(
            "this is a node of cluster {}",
            theirs.unwrap_or_default()
        )));
    }
    Ok(Found { id, client })
}
