//! Learns the node ids of voters that the configuration gives only as addresses.

use std::time::Duration;

use futures::future::join_all;
use klamm_rpc::Address;

use crate::membership::retry::Retry;
use crate::node::Node;

/// Returns once every such address has answered.
pub async fn run(node: &Node) {
    join_all(node.config.unnamed_voters.iter().map(|address| async move {
        let mut retry = Retry::new(node.host.clock.now());
        while let Err(obstacle) = identify(node, address).await {
            if let Some(reason) = retry.news(format!("{address} {obstacle}"), node.host.clock.now()) {
                tracing::warn!(reason, "waiting to learn a voter's node id");
            }
            // A member has the stored addresses to go on meanwhile.
            let is_member = node.store.cluster_id().is_some();
            tokio::time::sleep(if is_member { Duration::from_secs(1) } else { retry.pause() }).await;
        }
    }))
    .await;
}

async fn identify(node: &Node, address: &Address) -> Result<(), String> {
    let identity = node
        .peers
        .probe(address)
        .await
        .map_err(|status| format!("does not answer ({})", status.message()))?;
    identity.check_cluster(node.store.cluster_id().or(node.config.cluster_id))?;
    let (id, me) = (identity.member.node, node.store.member());
    if (id == me.node && identity.member != me) || !node.peers.name_voter(id, address) {
        return Err(format!("has node id {id}, and so has another node"));
    }
    Ok(())
}
