//! Spreads the roster to where the log does not go.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use klamm_rpc::Address;

use crate::Status;
use crate::node::Node;
use crate::pacer::HEARTBEAT_INTERVAL;

const ASK_INTERVAL: Duration = Duration::from_secs(1);

pub async fn run(node: &Node) {
    let configured = node.config.voters.values().chain(&node.config.unnamed_voters);
    futures::join!(ask_while_leaderless(node), join_all(configured.map(|address| tell(node, address))));
}

/// A node without a leader may have been removed, or left behind by a rebuild.
async fn ask_while_leaderless(node: &Node) {
    loop {
        node.until(|status| status.leader.is_none() && !status.voters.is_empty()).await;
        let others = node.known_voters().into_iter().filter(|(id, _)| *id != node.config.node_id);
        let addresses: BTreeSet<_> = others.map(|(_, address)| address).collect();
        join_all(addresses.iter().map(|address| node.peers.probe(address))).await;
        node.news.notify_one();
        tokio::time::sleep(ASK_INTERVAL).await;
    }
}

/// A listed node that is no member may come back blank, and must hear of the cluster before it founds one.
async fn tell(node: &Node, address: &Address) {
    let is_left_out = |status: &Status| status.voters.iter().all(|voter| voter.address != *address);
    loop {
        node.until(|status| status.active && is_left_out(status)).await;
        // Only the telling matters.
        let _ = node.peers.probe(address).await;
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
    }
}
