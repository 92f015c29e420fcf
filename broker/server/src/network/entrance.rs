//! A connection's way from its first byte to a known principal: TLS, then SASL or a broker's pass.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::BytesMut;
use klamm_host::net::Stream;
use klamm_protocol::RequestFrame;
use klamm_security::Principal;

use super::frames::FrameReader;
use super::{Door, brokers, send};
use crate::access::Login;
use crate::api::{self, Client, Context, Hangup};
use crate::broker::Broker;

/// Ample for every SASL message, and too small to be worth a stranger's while.
const MAX_FRAME_BEFORE_LOGIN: usize = 16 * 1024;

pub struct Entered {
    pub client: Client,
    pub stream: Box<dyn Stream>,
    /// May hold requests that followed the login.
    pub frames: FrameReader,
}

/// The caller sets the deadline.
pub async fn enter(
    broker: &Arc<Broker>,
    door: &Door,
    stream: Box<dyn Stream>,
    address: SocketAddr,
) -> Result<Entered, Hangup> {
    let (stream, identity) = match &door.tls {
        Some(tls) => tls.accept(stream).await.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => Hangup::Tls(error),
            _ => Hangup::Io(error),
        })?,
        None => (stream, None),
    };
    let principal = identity.map_or_else(Principal::anonymous, |identity| Principal::user(&identity.user));
    let client =
        Client { listener: Arc::clone(&door.name), address, principal, is_broker: false, login: None };
    let mut entered = Entered { client, stream, frames: FrameReader::new(MAX_FRAME_BEFORE_LOGIN) };
    if door.protocol.uses_sasl() {
        entered.log_in(broker).await?;
    }
    entered.frames.allow(broker.settings.network.max_request_bytes);
    Ok(entered)
}

impl Entered {
    async fn log_in(&mut self, broker: &Arc<Broker>) -> Result<(), Hangup> {
        let (mut login, mut output) = (Login::default(), BytesMut::new());
        loop {
            let Some(frame) = self.frames.take()? else {
                if !self.frames.fill(&mut self.stream, &broker.request_budget).await? {
                    return Err(Hangup::Closed);
                }
                continue;
            };
            // The oldest form of SASL sends frames that are no requests.
            let done = match RequestFrame::parse(frame.bytes.clone()) {
                Ok(request) if brokers::shows_pass(broker, &self.client.listener, &request)? => {
                    self.client.is_broker = true;
                    let cx = Context { broker, client: &self.client, header: &request.header };
                    api::answer(&cx, request.clone(), &mut output).await.map(|()| true)
                }
                _ => login.on_frame(broker, &mut self.client, frame.bytes, &mut output).await,
            };
            send(&mut self.stream, &output.split()).await?;
            if done? {
                return Ok(());
            }
        }
    }
}
