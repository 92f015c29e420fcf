//! A network on which both ends of every connection have shown a node's certificate.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use klamm_host::net::{Listener, Network, Stream};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tracing::{debug, warn};

use crate::{Complaints, Lobby, Tls};

const MAX_HANDSHAKES: usize = 256;

pub struct NodesOnly {
    pub network: Arc<dyn Network>,
    pub tls: Arc<Tls>,
    /// How long a caller has for its handshake.
    pub patience: Duration,
}

impl Network for NodesOnly {
    fn listen<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            Ok(Box::new(Door {
                listener: self.network.listen(host, port).await?,
                tls: Arc::clone(&self.tls),
                lobby: Lobby::new(MAX_HANDSHAKES, self.patience),
                complaints: Arc::default(),
                handshakes: Mutex::default(),
            }) as Box<dyn Listener>)
        })
    }

    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Stream>>> {
        Box::pin(async move { self.tls.call(host, self.network.connect(host, port).await?, true).await })
    }

    fn knock<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<()>> {
        self.network.knock(host, port)
    }
}

type Accepted = (Box<dyn Stream>, SocketAddr);

struct Door {
    listener: Box<dyn Listener>,
    tls: Arc<Tls>,
    lobby: Lobby,
    complaints: Arc<Complaints>,
    handshakes: Mutex<JoinSet<Option<Accepted>>>,
}

impl Listener for Door {
    fn accept(&self) -> BoxFuture<'_, io::Result<Accepted>> {
        Box::pin(async move {
            let mut handshakes = self.handshakes.lock().await;
            loop {
                tokio::select! {
                    biased;
                    Some(ended) = handshakes.join_next() => {
                        if let Ok(Some(accepted)) = ended {
                            return Ok(accepted);
                        }
                    }
                    accepted = self.listener.accept() => {
                        handshakes.spawn(self.handshake(accepted?));
                    }
                }
            }
        })
    }

    fn local_address(&self) -> io::Result<SocketAddr> {
        self.listener.local_address()
    }
}

impl Door {
    fn handshake(&self, (stream, address): Accepted) -> impl Future<Output = Option<Accepted>> + use<> {
        let (tls, seat) = (Arc::clone(&self.tls), self.lobby.enter());
        let complaints = Arc::clone(&self.complaints);
        async move {
            let proof = async {
                let (stream, identity) = tls.accept(stream).await?;
                tls.expect_node(identity).map(|()| stream)
            };
            match seat.hold(proof).await.unwrap_or_else(|dismissal| Err(io::Error::other(dismissal))) {
                Ok(stream) => return Some((stream, address)),
                Err(cause)
                    if cause.kind() == io::ErrorKind::InvalidData
                        && complaints.admit(tls.host.clock.now()) =>
                {
                    warn!(%address, %cause, "refused a controller connection");
                }
                Err(cause) => debug!(%address, %cause, "a controller connection ended in its handshake"),
            }
            None
        }
    }
}
