//! A connection that this broker opens to another.

use std::io;
use std::sync::Arc;

use bytes::BytesMut;
use klamm_host::net::Stream;
use klamm_protocol::messages::api_versions::{ApiVersionsRequest, ApiVersionsResponse};
use klamm_protocol::{BrokerEpoch, NodeId, Request, Response, decode_response, encode_request};

use super::Budget;
use super::frames::FrameReader;
use crate::partition::Surroundings;

const CLIENT_ID: &str = "klamm-broker";
/// The first version that can name the cluster and the node that the caller expects.
const HANDSHAKE_VERSION: i16 = 5;

pub struct Peer {
    stream: Box<dyn Stream>,
    frames: FrameReader,
    budget: Arc<Budget>,
    output: BytesMut,
    sent: i32,
    received: i32,
}

impl Peer {
    /// Connects, and checks who answers: the address may have passed to another pod.
    pub async fn connect(
        surroundings: &Surroundings,
        node: NodeId,
        budget: Arc<Budget>,
    ) -> io::Result<(Peer, BrokerEpoch)> {
        let (image, listener) = (surroundings.image(), &surroundings.settings.listeners.inter_broker);
        let missing = || io::Error::other(format!("it has no listener named {listener}"));
        let callee = image.broker(node).ok_or_else(missing)?;
        let endpoint = callee.endpoint(listener).ok_or_else(missing)?;
        let mut stream = surroundings.host.network.connect(&endpoint.host, endpoint.port).await?;
        // While a roll moves the brokers to another listener, the callee speaks of one that is not called.
        let uses_tls = if callee.registration.inter_broker_listener == *listener {
            callee.registration.inter_broker_tls
        } else {
            surroundings.settings.listeners.inter_broker_uses_tls()
        };
        if uses_tls {
            let unequipped = || {
                io::Error::other(format!(
                    "its {listener} uses TLS, and this broker's has no trust store of its own"
                ))
            };
            stream =
                surroundings.peer_tls.get().ok_or_else(unequipped)?.connect(&endpoint.host, stream).await?;
        }
        // A reply may hold one batch of any size. Past the budget, memory follows the bytes that arrive.
        let frames = FrameReader::new(i32::MAX as usize);
        let mut peer = Peer { stream, frames, budget, output: BytesMut::new(), sent: 0, received: 0 };
        let handshake = ApiVersionsRequest {
            client_software_name: "klamm".to_owned(),
            client_software_version: env!("CARGO_PKG_VERSION").to_owned(),
            cluster_id: Some(image.cluster_id().to_string()),
            node_id: node,
            broker_pass: callee.registration.incarnation,
        };
        peer.send(HANDSHAKE_VERSION, &handshake).await?;
        let answer: ApiVersionsResponse = peer.receive(HANDSHAKE_VERSION).await?;
        if answer.error_code.is_error() {
            return Err(io::Error::other(format!(
                "it is not node {node} of this cluster ({})",
                answer.error_code
            )));
        }
        Ok((peer, callee.epoch))
    }

    pub async fn send<R: Request>(&mut self, version: i16, request: &R) -> io::Result<()> {
        self.sent = self.sent.wrapping_add(1);
        self.output.clear();
        encode_request(&mut self.output, self.sent, version, CLIENT_ID, request).map_err(io::Error::other)?;
        super::send(&mut self.stream, &self.output).await
    }

    /// The reply to the oldest unanswered request. Safe to cancel.
    pub async fn receive<R: Response>(&mut self, version: i16) -> io::Result<R> {
        let frame = loop {
            if let Some(frame) = self.frames.take().map_err(io::Error::other)? {
                break frame;
            }
            if !self.frames.fill(&mut self.stream, &self.budget).await? {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it closed the connection"));
            }
        };
        self.received = self.received.wrapping_add(1);
        let (correlation_id, response) = decode_response(&frame.bytes, version).map_err(io::Error::other)?;
        if correlation_id != self.received {
            return Err(io::Error::other("it answered out of order"));
        }
        Ok(response)
    }
}
