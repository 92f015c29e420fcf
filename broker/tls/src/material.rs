//! One reading of a listener's files, checked and made ready for handshakes.

use std::sync::Arc;
use std::time::Duration;

use klamm_host::Clock;
use klamm_host::disk::Disk;
use klamm_settings::{ClientAuth, TlsSettings};
use rustls::client::Resumption;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::time_provider::TimeProvider;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, ServerConfig, SupportedCipherSuite};

use crate::TlsError;
use crate::certificate::Facts;
use crate::error::explain;
use crate::pem::Document;
use crate::verifier::NodeVerifier;

#[derive(Clone, PartialEq)]
pub(crate) struct Documents {
    chain: Document,
    key: Document,
    trust: Option<Document>,
}

impl Documents {
    pub fn read(disk: &dyn Disk, settings: &TlsSettings) -> Result<Documents, TlsError> {
        Ok(Documents {
            chain: Document::read(disk, &settings.chain)?,
            key: Document::read(disk, &settings.key)?,
            trust: settings.trust.as_ref().map(|trust| Document::read(disk, trust)).transpose()?,
        })
    }
}

pub(crate) struct Material {
    pub documents: Documents,
    pub own: Facts,
    pub server: Arc<ServerConfig>,
    /// Present with a trust store.
    pub client: Option<Arc<ClientConfig>>,
    chain: Vec<CertificateDer<'static>>,
    /// What other nodes with the same trust store will hold this node's certificate to.
    as_callee: Option<Arc<NodeVerifier>>,
    as_caller: Option<Arc<dyn ClientCertVerifier>>,
    time: Arc<HostTime>,
}

impl Material {
    pub fn new(
        documents: Documents,
        settings: &TlsSettings,
        clock: &Arc<dyn Clock>,
    ) -> Result<Material, TlsError> {
        let (provider, time) = (Arc::new(provider(settings)?), Arc::new(HostTime(Arc::clone(clock))));
        let chain = documents.chain.certificates()?;
        let own = chain.first().and_then(|leaf| Facts::of(leaf));
        let own = own.ok_or_else(|| documents.chain.fault("holds a damaged certificate"))?;
        let identity = Arc::new(SingleCertAndKey::from(pair(&documents, chain.clone(), &provider)?));

        let (mut callers, mut callees) = (None, None);
        if let Some(trust) = &documents.trust {
            let roots = Arc::new(roots(trust)?);
            let verifier =
                WebPkiClientVerifier::builder_with_provider(Arc::clone(&roots), Arc::clone(&provider));
            callers = match settings.client_auth {
                ClientAuth::None => None,
                ClientAuth::Requested => Some(verifier.allow_unauthenticated().build()),
                ClientAuth::Required => Some(verifier.build()),
            }
            .transpose()
            .map_err(|error| trust.fault(format!("is unusable: {error}")))?;
            callees = Some(Arc::new(NodeVerifier::new(roots, &provider, settings.checks_host_names)));
        }

        let versions = [settings.allows_tls_1_3.then_some(&TLS13), settings.allows_tls_1_2.then_some(&TLS12)];
        let versions: Vec<_> = versions.into_iter().flatten().collect();
        let no_suite = |_| TlsError::Setting {
            key: "ssl.cipher.suites",
            problem: "names no suite of a version in ssl.enabled.protocols".to_owned(),
        };
        let mut server = ServerConfig::builder_with_details(Arc::clone(&provider), time.clone())
            .with_protocol_versions(&versions)
            .map_err(no_suite)?
            .with_client_cert_verifier(callers.clone().unwrap_or_else(WebPkiClientVerifier::no_client_auth))
            .with_cert_resolver(identity.clone());
        // A resumed session would skip the check of a certificate that has since expired.
        (server.session_storage, server.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
        let mut client = None;
        if let Some(verifier) = &callees {
            let mut config = ClientConfig::builder_with_details(provider, time.clone())
                .with_protocol_versions(&versions)
                .map_err(no_suite)?
                .dangerous()
                .with_custom_certificate_verifier(verifier.clone())
                .with_client_cert_resolver(identity);
            config.resumption = Resumption::disabled();
            client = Some(Arc::new(config));
        }
        let (as_callee, as_caller) = if settings.calls_nodes { (callees, callers) } else { (None, None) };
        Ok(Material { documents, own, server: Arc::new(server), client, chain, as_callee, as_caller, time })
    }

    /// Why others would refuse this node's certificate now.
    pub fn flaw(&self) -> Option<TlsError> {
        let now = self.time.0.wall();
        if !self.own.validity.covers(now) {
            let state = if now < self.own.validity.from { "is not valid yet" } else { "has expired" };
            return Some(self.documents.chain.fault(format!("holds a certificate that {state}")));
        }
        let ((leaf, intermediates), now) = (self.chain.split_first()?, self.time.current_time()?);
        let as_caller = || self.as_caller.as_ref()?.verify_client_cert(leaf, intermediates, now).err();
        let error =
            self.as_callee.as_ref()?.verify_chain(leaf, intermediates, now).err().or_else(as_caller)?;
        Some(self.documents.chain.fault(format!("would be refused by other nodes: {}", explain(&error))))
    }
}

fn pair(
    documents: &Documents,
    chain: Vec<CertificateDer<'static>>,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, TlsError> {
    let key = provider.key_provider.load_private_key(documents.key.private_key()?);
    let unusable =
        "holds an unusable key; Klamm takes RSA of 2048 to 8192 bits, P-256, P-384, P-521 and Ed25519";
    let pair = CertifiedKey::new(chain, key.map_err(|_| documents.key.fault(unusable))?);
    match pair.keys_match() {
        Ok(()) => Ok(pair),
        Err(rustls::Error::InconsistentKeys(_)) => {
            Err(documents.chain.fault("does not start with the certificate that belongs to the private key"))
        }
        Err(error) => Err(documents.chain.fault(format!("is unusable: {}", explain(&error)))),
    }
}

pub(crate) fn roots(trust: &Document) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    for certificate in trust.certificates()? {
        roots
            .add(certificate)
            .map_err(|error| trust.fault(format!("holds a damaged certificate: {error}")))?;
    }
    Ok(roots)
}

fn provider(settings: &TlsSettings) -> Result<CryptoProvider, TlsError> {
    let mut provider = aws_lc_rs::default_provider();
    let name =
        |suite: &SupportedCipherSuite| suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_");
    let offered: Vec<_> = provider.cipher_suites.iter().map(name).collect();
    if !settings.cipher_suites.is_empty() {
        provider.cipher_suites.retain(|suite| settings.cipher_suites.contains(&name(suite)));
    }
    if provider.cipher_suites.is_empty() {
        let problem = format!("names none of {}", offered.join(", "));
        return Err(TlsError::Setting { key: "ssl.cipher.suites", problem });
    }
    Ok(provider)
}

struct HostTime(Arc<dyn Clock>);

impl TimeProvider for HostTime {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(Duration::from_millis(self.0.wall().0.try_into().ok()?)))
    }
}

impl std::fmt::Debug for HostTime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("HostTime")
    }
}
