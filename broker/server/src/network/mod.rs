//! The Kafka listeners: accepting connections, and moving frames in and out of them.

mod budget;
mod connection;
mod frames;
mod output;
mod peer;

use std::sync::Arc;
use std::time::Duration;

use klamm_host::net::Listener;
use tokio::task::JoinSet;
use tracing::warn;

pub use budget::Budget;
pub use peer::Peer;

use crate::api::Client;
use crate::broker::Broker;

/// Accepting fails when the process is out of file handles, and would fail again at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Serves the listener until this future is dropped, which closes its connections too.
pub async fn listen(broker: Arc<Broker>, name: Arc<str>, listener: Box<dyn Listener>) {
    let mut connections = JoinSet::new();
    let mut refusing = false;
    loop {
        let accepted = tokio::select! {
            biased;
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        let (stream, address) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                warn!(listener = &*name, %error, "cannot accept a connection");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            }
        };
        let limit = broker.settings.network.max_connections;
        // As in Kafka, clients cannot crowd out replication that has a listener of its own.
        let exempt =
            broker.settings.listeners.broker.len() > 1 && *name == broker.settings.listeners.inter_broker;
        let was_refusing =
            std::mem::replace(&mut refusing, !exempt && broker.counters.connections.get() >= limit as u64);
        if refusing {
            if !was_refusing {
                warn!(listener = &*name, limit, "refusing new connections: max.connections is reached");
            }
            continue;
        }
        let open = broker.counters.connections.enter();
        let serving =
            connection::serve(Arc::clone(&broker), Client { listener: Arc::clone(&name), address }, stream);
        connections.spawn(async move {
            serving.await;
            drop(open);
        });
    }
}
