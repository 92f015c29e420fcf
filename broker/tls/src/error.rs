use std::io;

use rustls::{AlertDescription, CertificateError, Error, InvalidMessage};

/// Why certificates cannot be used or made. No message holds any part of a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TlsError {
    /// `origin` is a file, or the setting that holds the text.
    #[error("{origin} {problem}")]
    Pem { origin: String, problem: String },
    #[error("{key} {problem}")]
    Setting { key: &'static str, problem: String },
    #[error("cannot issue a certificate: {0}")]
    Issue(String),
}

impl From<rcgen::Error> for TlsError {
    fn from(error: rcgen::Error) -> TlsError {
        TlsError::Issue(error.to_string())
    }
}

/// Puts a failed handshake in words that point to its cure.
pub(crate) fn explain_handshake(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(cause) => io::Error::new(error.kind(), explain(cause)),
        None => error,
    }
}

pub(crate) fn explain(error: &Error) -> String {
    let words = match error {
        Error::InvalidMessage(InvalidMessage::InvalidContentType) => {
            "the other end does not speak TLS; its security protocol must match this one"
        }
        Error::NoCertificatesPresented => "the other end showed no certificate, and one is required",
        Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            "the certificate is not signed by an authority in the trust store"
        }
        Error::AlertReceived(AlertDescription::UnknownCA | AlertDescription::CertificateUnknown) => {
            "the other end does not trust this certificate"
        }
        // rustls has no variants of its own for these two.
        Error::InvalidCertificate(CertificateError::Other(other)) => match other.to_string().as_str() {
            "UnsupportedCertVersion" => {
                "the certificate is X.509 version 1; issue it with an extension, such as subjectAltName"
            }
            "CaUsedAsEndEntity" => {
                "the certificate is an authority's; issue one with basicConstraints=CA:FALSE"
            }
            _ => return error.to_string(),
        },
        _ => return error.to_string(),
    };
    words.to_owned()
}
