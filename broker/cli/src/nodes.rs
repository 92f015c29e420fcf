//! Runs nodes side by side until they are told to stop or one of them fails.

use anyhow::{Result, anyhow};
use futures::future::join_all;
use klamm_host::Host;
use klamm_server::Node;
use klamm_settings::NodeSettings;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// Gives the first failure, after the other nodes have stopped in good order.
pub async fn run(
    cluster: Vec<(NodeSettings, Host)>,
    shutdown: CancellationToken,
    when_ready: impl FnOnce(),
) -> Result<()> {
    let mut nodes = Vec::new();
    let mut running = JoinSet::new();
    for (mut settings, host) in cluster {
        let most = &mut settings.network.max_connections;
        *most = crate::process::most_connections().min(*most);
        let (node, shutdown) = (Node::new(settings, host), shutdown.clone());
        nodes.push(node.clone());
        running.spawn(async move {
            let _stops_the_others = shutdown.clone().drop_guard();
            node.run(shutdown).await
        });
    }
    if shutdown.run_until_cancelled(join_all(nodes.iter().map(|node| node.ready()))).await.is_some() {
        when_ready();
    }
    // A node's message is complete: its sources would only repeat it.
    running.join_all().await.into_iter().try_for_each(|outcome| outcome.map_err(|error| anyhow!("{error}")))
}
