//! A certificate authority, for a cluster that brings none.

use std::time::{Duration, UNIX_EPOCH};

use klamm_protocol::Timestamp;
use klamm_settings::Secret;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};

use crate::{TlsError, Validity};

/// A certificate and its private key, in PEM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issued {
    pub certificate: String,
    pub key: Secret,
}

impl Issued {
    /// A new authority, which signs for itself.
    pub fn authority(common_name: &str, validity: Validity) -> Result<Issued, TlsError> {
        let (mut params, key) = (params(common_name, &[], validity)?, KeyPair::generate()?);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Issued { certificate: params.self_signed(&key)?.pem(), key: Secret::new(key.serialize_pem()) })
    }

    /// Has this authority sign a certificate for a server or a client. `hosts` are names or IP addresses.
    pub fn sign(&self, common_name: &str, hosts: &[String], validity: Validity) -> Result<Issued, TlsError> {
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(self.key.reveal())?)?;
        let (mut params, key) = (params(common_name, hosts, validity)?, KeyPair::generate()?);
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        Ok(Issued {
            certificate: params.signed_by(&key, &issuer)?.pem(),
            key: Secret::new(key.serialize_pem()),
        })
    }
}

fn params(common_name: &str, hosts: &[String], validity: Validity) -> Result<CertificateParams, TlsError> {
    let time = |time: Timestamp| UNIX_EPOCH + Duration::from_millis(time.0.max(0).unsigned_abs());
    let mut params = CertificateParams::new(hosts)?;
    (params.not_before, params.not_after) = (time(validity.from).into(), time(validity.until).into());
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}
