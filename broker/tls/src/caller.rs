//! A client's end of a handshake.

use std::io;
use std::sync::Arc;

use klamm_host::Host;
use klamm_host::net::Stream;
use klamm_settings::ClientTls;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use crate::TlsError;
use crate::error::{explain, explain_handshake};
use crate::material::roots;
use crate::pem::Document;
use crate::stream::Encrypted;
use crate::verifier::NodeVerifier;

pub struct Caller(TlsConnector);

impl Caller {
    pub fn load(settings: &ClientTls, host: &Host) -> Result<Caller, TlsError> {
        let read = |source| Document::read(&*host.disk, source);
        let roots = match &settings.trust {
            Some(trust) => roots(&read(trust)?)?,
            None => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                roots
            }
        };
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier = Arc::new(NodeVerifier::new(Arc::new(roots), &provider, settings.checks_host_names));
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder
            .expect("the default suites cover the default versions")
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let config = match &settings.identity {
            Some((chain, key)) => {
                let chain = read(chain)?;
                let config = builder.with_client_auth_cert(chain.certificates()?, read(key)?.private_key()?);
                config.map_err(|error| chain.fault(format!("is unusable: {}", explain(&error))))?
            }
            None => builder.with_no_client_auth(),
        };
        Ok(Caller(Arc::new(config).into()))
    }

    /// Has no deadline of its own.
    pub async fn connect(&self, host: &str, stream: Box<dyn Stream>) -> io::Result<Box<dyn Stream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(Encrypted(self.0.connect(name, stream).await.map_err(explain_handshake)?.into())))
    }
}
