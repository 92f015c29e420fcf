//! One connection to a broker, with one request at a time.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::BytesMut;
use klamm_host::Host;
use klamm_host::net::Stream;
use klamm_protocol::messages::api_versions::ApiVersionsRequest;
use klamm_protocol::messages::sasl_authenticate::SaslAuthenticateRequest;
use klamm_protocol::messages::sasl_handshake::SaslHandshakeRequest;
use klamm_protocol::{ApiKey, IncarnationId, NodeId, Request, decode_response, encode_request, frame_size};
use klamm_security::{Mechanism, Password, ScramProver};
use klamm_settings::{Address, ClientLogin};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::target::Access;
use crate::failure::{Unreachable, check, check_told};

const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
/// Past the time that any request here gives the broker.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 1 << 30;
/// A TLS alert, read as a frame's size, is far more.
const MAX_GREETING_BYTES: usize = 1 << 20;

/// Later versions name topics by id, or take several groups at once.
const NEWEST_USED: [(ApiKey, i16); 6] = [
    (ApiKey::PRODUCE, 11),
    (ApiKey::FETCH, 12),
    (ApiKey::OFFSET_COMMIT, 9),
    (ApiKey::OFFSET_FETCH, 7),
    (ApiKey::FIND_COORDINATOR, 3),
    (ApiKey::DELETE_TOPICS, 5),
];

pub struct Connection {
    address: Address,
    stream: Box<dyn Stream>,
    client_id: String,
    newest: BTreeMap<ApiKey, i16>,
    sent: i32,
}

impl Connection {
    pub async fn open(
        host: &Host,
        access: &Access,
        address: &Address,
        pass: IncarnationId,
    ) -> Result<Connection> {
        let opening = timeout(OPEN_TIMEOUT, Connection::enter(host, access, address, pass)).await;
        opening.map_err(|_| Unreachable(format!("{address} did not answer in {OPEN_TIMEOUT:?}")))?
    }

    async fn enter(
        host: &Host,
        access: &Access,
        address: &Address,
        pass: IncarnationId,
    ) -> Result<Connection> {
        let stream = host.network.connect(&address.host, address.port).await;
        let stream = stream.map_err(|error| Unreachable(format!("cannot connect to {address}: {error}")))?;
        let stream = match &access.tls {
            Some(tls) => tls.connect(&address.host, stream).await,
            None => Ok(stream),
        };
        let stream = stream.map_err(|error| Unreachable(format!("TLS with {address} failed: {error}")))?;
        let (address, client_id) = (address.clone(), access.client_id.clone());
        let mut connection = Connection { address, stream, client_id, newest: BTreeMap::new(), sent: 0 };
        let greeting = ApiVersionsRequest {
            client_software_name: "klamm".into(),
            client_software_version: env!("CARGO_PKG_VERSION").into(),
            node_id: NodeId::NONE,
            broker_pass: pass,
            ..Default::default()
        };
        let version = if pass.known().is_some() { 5 } else { 3 };
        let versions = connection.exchange(version, &greeting, MAX_GREETING_BYTES).await?;
        check(versions.error_code)?;
        connection.newest = versions.api_keys.iter().map(|api| (api.api_key, api.max_version)).collect();
        if let Some(login) = &access.login {
            let outcome = connection.log_in(host, login).await;
            outcome
                .with_context(|| format!("cannot log in to {} as {:?}", connection.address, login.user))?;
        }
        Ok(connection)
    }

    async fn log_in(&mut self, host: &Host, login: &ClientLogin) -> Result<()> {
        let agreed = self.call(&SaslHandshakeRequest { mechanism: login.mechanism.name().into() }).await?;
        let offer = format!("the listener offers {:?}, not {}", agreed.mechanisms, login.mechanism);
        check_told(agreed.error_code, Some(offer))?;
        let Mechanism::Scram(hash) = login.mechanism else {
            return self
                .authenticate(format!("\0{}\0{}", login.user, login.password.reveal()))
                .await
                .map(drop);
        };
        let nonce = IncarnationId(host.random.id_bytes()).to_string();
        let prover = ScramProver::new(hash, &login.user, &nonce);
        let challenge = self.authenticate(prover.claim()).await?;
        let (proof, expected) = prover.prove(&Password::from(login.password.reveal()), &challenge)?;
        ensure!(
            self.authenticate(proof).await? == expected.as_bytes(),
            "the broker does not know the password"
        );
        Ok(())
    }

    async fn authenticate(&mut self, message: String) -> Result<bytes::Bytes> {
        let answer = self.call(&SaslAuthenticateRequest { auth_bytes: message.into() }).await?;
        check_told(answer.error_code, answer.error_message).map(|()| answer.auth_bytes)
    }

    pub async fn call<R: Request>(&mut self, request: &R) -> Result<R::Response> {
        self.exchange(self.version::<R>()?, request, MAX_ANSWER_BYTES).await
    }

    /// For a request that gets no answer.
    pub async fn tell<R: Request>(&mut self, request: &R) -> Result<()> {
        self.send(self.version::<R>()?, request).await
    }

    /// Klamm's own requests have one version, and are not advertised.
    fn version<R: Request>(&self) -> Result<i16> {
        let used = NEWEST_USED.iter().find(|(key, _)| *key == R::KEY).map(|(_, version)| *version);
        let version = [used, self.newest.get(&R::KEY).copied()]
            .into_iter()
            .flatten()
            .fold(*R::VERSIONS.end(), i16::min);
        ensure!(R::VERSIONS.contains(&version), "{} is too old for this command's {}", self.address, R::NAME);
        Ok(version)
    }

    async fn send<R: Request>(&mut self, version: i16, request: &R) -> Result<()> {
        let mut frame = BytesMut::new();
        self.sent = self.sent.wrapping_add(1);
        encode_request(&mut frame, self.sent, version, &self.client_id, request)?;
        let writing = async { self.stream.write_all(&frame).await.and(self.stream.flush().await) };
        within_time(writing).await.map_err(|error| self.lost(error))
    }

    async fn exchange<R: Request>(&mut self, version: i16, request: &R, limit: usize) -> Result<R::Response> {
        self.send(version, request).await?;
        let reading = async {
            let size = frame_size(self.stream.read_i32().await?.to_be_bytes(), limit);
            let size = size.map_err(|_| io::Error::other("its answer is not Kafka's protocol"))?;
            let mut frame = Vec::new();
            match (&mut self.stream).take(size as u64).read_to_end(&mut frame).await? {
                read if read < size => Err(io::ErrorKind::UnexpectedEof.into()),
                _ => Ok(frame),
            }
        };
        let frame = within_time(reading).await.map_err(|error| self.lost(error))?;
        match decode_response(&frame.into(), version) {
            Ok((id, response)) if id == self.sent => Ok(response),
            _ => bail!("{} gave a malformed answer to {}", self.address, R::NAME),
        }
    }

    fn lost(&self, error: io::Error) -> anyhow::Error {
        let cause = match error.kind() {
            io::ErrorKind::UnexpectedEof => "it closed the connection".to_owned(),
            _ => error.to_string(),
        };
        Unreachable(format!("no answer from {}: {cause}", self.address)).into()
    }
}

async fn within_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(ANSWER_TIMEOUT, work).await?
}
