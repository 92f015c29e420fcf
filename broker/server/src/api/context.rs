//! Who asks, and of which broker.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::BytesMut;
use klamm_protocol::{RequestHeader, Response};
use klamm_security::Principal;

use super::Hangup;
use crate::access::LoggedIn;
use crate::broker::Broker;

/// Who is at the other end of a connection.
pub struct Client {
    pub listener: Arc<str>,
    pub address: SocketAddr,
    pub principal: Principal,
    /// Whether it has shown this broker's pass, as other brokers and the `klamm` command on this machine do.
    pub is_broker: bool,
    /// Present after a SASL login.
    pub login: Option<LoggedIn>,
}

/// All that a handler knows of a request besides its body.
pub struct Context<'a> {
    pub broker: &'a Arc<Broker>,
    pub client: &'a Client,
    pub header: &'a RequestHeader,
}

impl Context<'_> {
    pub fn version(&self) -> i16 {
        self.header.api_version
    }

    /// Appends the reply to this request to `output`.
    pub fn reply(&self, output: &mut BytesMut, response: &impl Response) -> Result<(), Hangup> {
        self.broker.counters.encode_reply(output, self.header.correlation_id, self.version(), response)?;
        Ok(())
    }
}
