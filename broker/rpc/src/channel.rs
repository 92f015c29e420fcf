use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use klamm_host::net::Network;
use tonic::transport::{Channel, Endpoint};

use crate::Address;

/// Covers the name lookup too, and leaves room for one lost SYN.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const PING_AFTER_SILENCE: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(2);

/// A channel that connects at its first call, and again at the first call after a failure.
///
/// Calls to a peer that has gone silent fail within about three seconds. A call that the peer is merely
/// slow to answer has no deadline: that is the caller's to set. Must be called within a tokio runtime.
pub fn channel(network: &Arc<dyn Network>, address: &Address) -> Channel {
    let (network, address) = (Arc::clone(network), address.clone());
    let connector = tower::service_fn(move |_| {
        let (network, address) = (Arc::clone(&network), address.clone());
        async move {
            let connecting =
                tokio::time::timeout(CONNECT_TIMEOUT, network.connect(&address.host, address.port));
            let stream = connecting.await.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
            stream
                .map(TokioIo::new)
                .map_err(|error| io::Error::new(error.kind(), format!("{address}: {error}")))
        }
    });
    // The connector alone knows the address, so a host name need not be valid in a URI.
    Endpoint::from_static("http://klamm")
        .http2_keep_alive_interval(PING_AFTER_SILENCE)
        .keep_alive_timeout(PING_TIMEOUT)
        .connect_with_connector_lazy(connector)
}
