//! One listener's TLS: both ends of its handshakes, with certificates that follow their files.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use klamm_host::Host;
use klamm_host::net::Stream;
use klamm_settings::TlsSettings;
use parking_lot::Mutex;
use rustls::CommonState;
use rustls::pki_types::ServerName;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tracing::{info, warn};

use crate::certificate::Facts;
use crate::error::explain_handshake;
use crate::material::{Documents, Material};
use crate::principal::Rules;
use crate::stream::Encrypted;
use crate::{TlsError, Validity};

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

pub struct Tls {
    listener: String,
    settings: TlsSettings,
    rules: Rules,
    /// Users whose certificates count as a node's, besides those with this node's own subject.
    node_users: Vec<String>,
    pub(crate) host: Host,
    state: Mutex<State>,
}

struct State {
    material: Arc<Material>,
    /// Why the files as they are now were not taken.
    refusal: Option<TlsError>,
}

/// Whom a verified certificate names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub subject: String,
    pub user: String,
}

impl Tls {
    /// An expired or untrusted certificate only gets a warning, as its renewal may be on its way.
    pub async fn load(
        listener: &str,
        settings: &TlsSettings,
        node_users: Vec<String>,
        host: &Host,
    ) -> Result<Tls, TlsError> {
        let rules = Rules::parse(&settings.principal_rules)?;
        let material = Material::new(read(host, settings).await?, settings, &host.clock)?;
        if let Some(flaw) = material.flaw() {
            warn!(listener, "{flaw}");
        }
        Ok(Tls {
            listener: listener.to_owned(),
            settings: settings.clone(),
            rules,
            node_users,
            host: host.clone(),
            state: Mutex::new(State { material: Arc::new(material), refusal: None }),
        })
    }

    /// Of the certificate being served.
    pub fn validity(&self) -> Validity {
        self.material().own.validity
    }

    pub fn reload_is_failing(&self) -> bool {
        self.state.lock().refusal.is_some()
    }

    /// Takes changed files for new connections, for as long as this runs. Open connections stay as they are.
    pub async fn follow_files(self: Arc<Self>) {
        let mut previous = None;
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let reading = read(&self.host, &self.settings).await;
            // A file that is being written may look whole, so it must read the same twice.
            if previous.replace(reading.clone()).as_ref() == Some(&reading) {
                self.consider(reading);
            }
        }
    }

    pub(crate) fn consider(&self, reading: Result<Documents, TlsError>) {
        let (listener, old) = (&*self.listener, self.material());
        if reading.as_ref() == Ok(&old.documents) {
            self.state.lock().refusal = None;
            return;
        }
        let new = reading.and_then(|documents| Material::new(documents, &self.settings, &self.host.clock));
        match new.and_then(|new| new.flaw().filter(|_| old.flaw().is_none()).map_or(Ok(new), Err)) {
            Ok(new) => {
                info!(listener, subject = ?new.own.subject, "reloaded the TLS files");
                *self.state.lock() = State { material: Arc::new(new), refusal: None };
            }
            Err(error) => {
                if self.state.lock().refusal.replace(error.clone()).as_ref() != Some(&error) {
                    warn!(listener, "keeping the old certificates: {error}");
                }
            }
        }
    }

    /// Has no deadline of its own.
    pub async fn accept(&self, stream: Box<dyn Stream>) -> io::Result<(Box<dyn Stream>, Option<Identity>)> {
        let acceptor = TlsAcceptor::from(Arc::clone(&self.material().server));
        let stream = acceptor.accept(stream).await.map_err(explain_handshake)?;
        let identity = self.identify(stream.get_ref().1)?;
        Ok((Box::new(Encrypted(stream.into())), identity))
    }

    /// The calling side of a handshake with the node that `host` names. Has no deadline of its own.
    pub async fn connect(&self, host: &str, stream: Box<dyn Stream>) -> io::Result<Box<dyn Stream>> {
        self.call(host, stream, !self.settings.checks_host_names).await
    }

    pub(crate) async fn call(
        &self,
        host: &str,
        stream: Box<dyn Stream>,
        needs_node_subject: bool,
    ) -> io::Result<Box<dyn Stream>> {
        let config =
            self.material().client.clone().ok_or_else(|| io::Error::other("no trust store is set"))?;
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let stream = TlsConnector::from(config).connect(name, stream).await.map_err(explain_handshake)?;
        if needs_node_subject {
            self.expect_node(self.identify(stream.get_ref().1)?)?;
        }
        Ok(Box::new(Encrypted(stream.into())))
    }

    /// One authority often signs for clients and nodes alike, so its signature is not enough.
    pub(crate) fn expect_node(&self, identity: Option<Identity>) -> io::Result<()> {
        let Identity { subject, user } =
            identity.ok_or_else(|| refusal("it showed no certificate".to_owned()))?;
        if !subject.is_empty() && (subject == self.material().own.subject || self.node_users.contains(&user))
        {
            return Ok(());
        }
        Err(refusal(format!(
            "the certificate of {user:?} is not a node's: its subject must be this node's own, or its user in super.users"
        )))
    }

    fn identify(&self, connection: &CommonState) -> io::Result<Option<Identity>> {
        let Some([leaf, ..]) = connection.peer_certificates() else { return Ok(None) };
        let subject = Facts::of(leaf)
            .ok_or_else(|| refusal("its certificate has a damaged subject".to_owned()))?
            .subject;
        match self.rules.user_of(&subject) {
            Some(user) => Ok(Some(Identity { subject, user })),
            None => Err(refusal(format!("no rule of ssl.principal.mapping.rules matches {subject:?}"))),
        }
    }

    fn material(&self) -> Arc<Material> {
        Arc::clone(&self.state.lock().material)
    }
}

fn refusal(reason: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

async fn read(host: &Host, settings: &TlsSettings) -> Result<Documents, TlsError> {
    let (disk, settings) = (Arc::clone(&host.disk), settings.clone());
    host.pool.run(move || Documents::read(&*disk, &settings)).await
}
