//! The Kafka listeners: accepting connections, and moving frames in and out of them.

mod brokers;
mod budget;
mod connection;
mod door;
mod entrance;
mod frames;
mod output;
mod peer;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use klamm_host::net::{Listener, Stream};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;
use tracing::warn;

pub use budget::Budget;
pub use door::{Addresses, Door};
pub use peer::Peer;

use crate::broker::Broker;

/// Accepting fails when the process is out of file handles, and would fail again at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Serves the listener until this future is dropped, which closes its connections too.
pub async fn listen(broker: Arc<Broker>, door: Arc<Door>, listener: Box<dyn Listener>) {
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            biased;
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        let (stream, address) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                warn!(listener = &*door.name, %error, "cannot accept a connection");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            }
        };
        match door.place(&broker, address.ip()) {
            Ok(place) => {
                let (broker, door, seat) = (Arc::clone(&broker), Arc::clone(&door), door.seat());
                connections.spawn(async move {
                    connection::serve(broker, &door, seat, stream, address).await;
                    drop(place);
                });
            }
            Err((setting, limit)) if door.may_complain(broker.host.clock.now()) => {
                warn!(listener = &*door.name, %address, limit, "refusing new connections: {setting} is reached");
            }
            Err(_) => {}
        }
    }
}

/// TLS may hold the last bytes back until it is flushed; a socket's flush does nothing.
async fn send(stream: &mut Box<dyn Stream>, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}
