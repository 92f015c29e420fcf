//! Finding the active controller.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use klamm_protocol::{ClusterId, NodeId};
use klamm_quorum::Generation;
use klamm_rpc::Address;
use klamm_rpc::controller::controller_client::ControllerClient;
use klamm_rpc::controller::{AwaitActiveRequest, ListVotersRequest};
use klamm_settings::Voter;
use parking_lot::Mutex;
use tokio::time::sleep;
use tonic::Status;
use tonic::transport::Channel;

use super::{Shared, voters};
use crate::convert;

/// The answer to CreateTopics lists every setting of every topic.
const MAX_ANSWER_BYTES: usize = 64 << 20;
const WARN_EVERY: Duration = Duration::from_secs(10);
const REFERRAL_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct Found {
    pub id: NodeId,
    pub generation: Generation,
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

/// Asks every voter that is listed, remembered or named by another, until one says that it is active.
///
/// With a `cluster`, another cluster's controller is passed over: its pod may have inherited an address.
pub(super) async fn find(link: &Shared, cluster: Option<ClusterId>) -> Found {
    let problems = Mutex::new(BTreeMap::new());
    let keep_asking = async |voter: Voter| {
        let mut backoff = Backoff::new();
        loop {
            match ask(link, &voter, cluster).await {
                Ok(found) => return found,
                Err(status) => problems.lock().insert(voter.address.to_string(), status.message().to_owned()),
            };
            backoff.pause().await;
        }
    };
    let (mut asking, mut referrals, mut asked) =
        (FuturesUnordered::new(), FuturesUnordered::new(), Vec::new());
    let mut named: Vec<_> =
        link.config.voters.iter().chain(&link.known_voters.borrow().voters).cloned().collect();
    let most = named.len() + voters::MAX_VOTERS;
    let mut warnings = tokio::time::interval(WARN_EVERY);
    warnings.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    warnings.reset();
    loop {
        for voter in named {
            if !asked.contains(&voter) && asked.len() < most {
                referrals.push(refer(connect(link, &voter), cluster, Duration::ZERO));
                asking.push(keep_asking(voter.clone()));
                asked.push(voter);
            }
        }
        named = tokio::select! {
            biased;
            Some(found) = asking.next() => return found,
            _ = warnings.tick() => {
                tracing::warn!(voters = ?problems.lock(), "waiting for an active controller");
                Vec::new()
            }
            Some((client, voters)) = referrals.next() => {
                referrals.push(refer(client, cluster, REFERRAL_INTERVAL));
                voters
            }
        };
    }
}

/// The voters that one node has heard of.
async fn refer(
    mut client: ControllerClient<Channel>,
    cluster: Option<ClusterId>,
    pause: Duration,
) -> (ControllerClient<Channel>, Vec<Voter>) {
    sleep(pause).await;
    let answer =
        client.list_voters(ListVotersRequest { cluster_id: convert::cluster_id_to_rpc(cluster) }).await;
    (client, answer.map(|voters| voters::from_rpc(voters.into_inner())).unwrap_or_default())
}

fn connect(link: &Shared, voter: &Voter) -> ControllerClient<Channel> {
    let address = Address::new(&voter.address.host, voter.address.port);
    ControllerClient::new(klamm_rpc::channel(&link.host.network, &address))
        .max_decoding_message_size(MAX_ANSWER_BYTES)
}

async fn ask(link: &Shared, voter: &Voter, cluster: Option<ClusterId>) -> Result<Found, Status> {
    let mut client = connect(link, voter);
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
    let generation = Generation(active.generation);
    if generation < link.known_voters.borrow().generation {
        return Err(Status::failed_precondition("the quorum was rebuilt without this node"));
    }
    Ok(Found { id, generation, client })
}
