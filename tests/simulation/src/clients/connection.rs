//! Finding a broker and talking to it. A failure gives `None`, and the caller starts over.

use std::time::Duration;

use bytes::BytesMut;
use klamm_host::net::{Network, Stream};
use klamm_protocol::messages::metadata::{MetadataRequest, PartitionResponse, TopicRequest};
use klamm_protocol::{NodeId, Request, Response, decode_response, encode_request};
use rand::RngExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::Client;
use crate::network::host_name;
use crate::shape::CLIENT_PORT;
use crate::world::{node_at, place_of};

const CONNECT_TIMEOUT: Duration = Duration::from_millis(300);
const REPLY_TIMEOUT: Duration = Duration::from_millis(2000);
const METADATA_VERSION: i16 = 12;

pub struct Connection(Box<dyn Stream>);

impl Connection {
    pub async fn call<R: Request>(&mut self, version: i16, request: &R) -> Option<R::Response> {
        self.send(version, request).await?;
        self.receive(version).await
    }

    pub async fn send<R: Request>(&mut self, version: i16, request: &R) -> Option<()> {
        let mut frame = BytesMut::new();
        encode_request(&mut frame, 0, version, "simulation", request).expect("the request is valid");
        self.0.write_all(&frame).await.ok()
    }

    pub async fn receive<R: Response>(&mut self, version: i16) -> Option<R> {
        let frame = async {
            let mut frame = vec![0; self.0.read_u32().await? as usize];
            self.0.read_exact(&mut frame).await.map(|_| frame)
        };
        let frame = timeout(REPLY_TIMEOUT, frame).await.ok()?.ok()?;
        Some(decode_response(&frame.into(), version).expect("a broker's reply is well formed").1)
    }
}

impl Client {
    pub(super) async fn connect(&self, node: NodeId) -> Option<Connection> {
        let host = host_name(place_of(node.known()?));
        timeout(CONNECT_TIMEOUT, self.interface.connect(&host, CLIENT_PORT)).await.ok()?.ok().map(Connection)
    }

    pub(super) async fn connect_to_any(&mut self) -> Option<Connection> {
        // The clients' machine comes after the last node's.
        let node = node_at(self.random.random_range(0..self.interface.place));
        self.connect(node).await
    }

    /// The partition as some broker sees it, which may be long out of date.
    pub(super) async fn look_up(&mut self) -> Option<PartitionResponse> {
        let request = MetadataRequest {
            topics: Some(vec![TopicRequest { name: Some(self.topic.clone()), ..TopicRequest::default() }]),
            allow_auto_topic_creation: false,
            ..MetadataRequest::default()
        };
        let mut connection = self.connect_to_any().await?;
        let mut response =
            timeout(CONNECT_TIMEOUT, connection.call(METADATA_VERSION, &request)).await.ok()??;
        response.topics.pop()?.partitions.pop()
    }

    pub(super) async fn connect_to_leader(&mut self) -> Option<Connection> {
        let leader = self.look_up().await?.leader_id;
        self.connect(leader).await
    }
}
