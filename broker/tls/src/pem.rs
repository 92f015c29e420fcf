//! PEM as people really save it, and words for the files that they mistake for it.

use klamm_host::disk::Disk;
use klamm_settings::{CONVERT_TO_PEM, Pem};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::TlsError;

/// Room for a system's whole bundle of authorities.
const MAX_FILE_BYTES: usize = 4 << 20;
const DASHES: &str = "-----";

/// Not `Debug`: it may hold a key.
#[derive(Clone, PartialEq)]
pub(crate) struct Document {
    origin: String,
    bytes: Vec<u8>,
}

impl Document {
    pub fn new(origin: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Document {
        Document { origin: origin.into(), bytes: bytes.into() }
    }

    pub fn read(disk: &dyn Disk, source: &Pem) -> Result<Document, TlsError> {
        let path = match source {
            Pem::Text { setting, text } => return Ok(Document::new(*setting, text.reveal())),
            Pem::File(path) => path,
        };
        let empty = Document::new(format!("{path:?}"), []);
        match disk.read(path, MAX_FILE_BYTES) {
            Ok(Some(bytes)) => Ok(Document { bytes, ..empty }),
            Ok(None) => Err(empty.fault("does not exist")),
            Err(error) => Err(empty.fault(format!("cannot be read: {error}"))),
        }
    }

    pub fn fault(&self, problem: impl Into<String>) -> TlsError {
        TlsError::Pem { origin: self.origin.clone(), problem: problem.into() }
    }

    /// At least one, in the order of the file.
    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, TlsError> {
        let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(self.tidy()?.as_bytes()).collect();
        let found = found.map_err(|error| self.malformed(&error))?;
        if found.is_empty() { Err(self.fault("holds no certificate")) } else { Ok(found) }
    }

    pub fn private_key(&self) -> Result<PrivateKeyDer<'static>, TlsError> {
        let text = self.tidy()?;
        if text.contains("BEGIN ENCRYPTED PRIVATE KEY") || text.contains("Proc-Type:4,ENCRYPTED") {
            return Err(
                self.fault("holds an encrypted key; decrypt it with `openssl pkey -in FILE -out key.pem`")
            );
        }
        PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|error| match error {
            pem::Error::NoItemsFound => self.fault("holds no private key; add it, or set ssl.key.location"),
            error => self.malformed(&error),
        })
    }

    /// The parser's own message would quote the file.
    fn malformed(&self, error: &pem::Error) -> TlsError {
        match error {
            pem::Error::MissingSectionEnd { .. } => self.fault("is cut short: a BEGIN line has no END line"),
            _ => self.fault("is damaged: a section is not valid base64"),
        }
    }

    /// Puts each marker on a line of its own. A properties file joins the lines with spaces, and a
    /// variable may spell out `\n`.
    fn tidy(&self) -> Result<String, TlsError> {
        let text = String::from_utf8_lossy(&self.bytes);
        if !text.contains("-----BEGIN ") {
            return Err(match self.bytes[..] {
                [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] => {
                    self.fault(format!("is a Java key store. {CONVERT_TO_PEM}"))
                }
                [0x30, 0x80..=0x84, ..] => self.fault(format!("is PKCS12 or DER. {CONVERT_TO_PEM}")),
                [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => self.fault("is UTF-16; save it as ASCII"),
                [] => self.fault("is empty"),
                _ => self.fault("is not PEM: it has no -----BEGIN line"),
            });
        }
        let line = |piece: &str| {
            if piece.starts_with("BEGIN ") || piece.starts_with("END ") {
                format!("{DASHES}{piece}{DASHES}\n")
            } else {
                piece.replace("\\n", "").split_whitespace().chain(["\n"]).collect()
            }
        };
        Ok(text.split(DASHES).map(line).collect())
    }
}
