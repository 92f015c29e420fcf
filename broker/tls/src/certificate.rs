//! What Klamm reads from a certificate.

use std::fmt::Write;

use klamm_protocol::Timestamp;
use x509_parser::asn1_rs::{Tag, ToDer};
use x509_parser::prelude::{AttributeTypeAndValue, FromDer, X509Certificate};

use crate::TlsError;
use crate::pem::Document;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Validity {
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Validity {
    /// Of each certificate in PEM text.
    pub fn of_all(pem: &str) -> Result<Vec<Validity>, TlsError> {
        let document = Document::new("the text", pem);
        let validity = |der: &_| Some(Facts::of(der)?.validity);
        let all: Option<_> = document.certificates()?.iter().map(|der| validity(der.as_ref())).collect();
        all.ok_or_else(|| document.fault("holds a damaged certificate"))
    }

    pub fn covers(self, time: Timestamp) -> bool {
        (self.from..=self.until).contains(&time)
    }
}

pub(crate) struct Facts {
    /// As Java prints it (RFC 2253), so that ACLs written for Kafka match.
    pub subject: String,
    pub validity: Validity,
}

impl Facts {
    pub fn of(der: &[u8]) -> Option<Facts> {
        let (_, certificate) = X509Certificate::from_der(der).ok()?;
        let mut parts = Vec::new();
        for part in certificate.subject().iter() {
            parts.push(part.iter().map(attribute).collect::<Option<Vec<_>>>()?.join("+"));
        }
        parts.reverse();
        let [from, until] = [certificate.validity().not_before, certificate.validity().not_after]
            .map(|time| Timestamp(time.timestamp().saturating_mul(1000)));
        Some(Facts { subject: parts.join(","), validity: Validity { from, until } })
    }
}

fn attribute(attribute: &AttributeTypeAndValue) -> Option<String> {
    let id = attribute.attr_type().to_id_string();
    let keyword = match id.as_str() {
        "2.5.4.3" => Some("CN"),
        "2.5.4.6" => Some("C"),
        "2.5.4.7" => Some("L"),
        "2.5.4.8" => Some("ST"),
        "2.5.4.9" => Some("STREET"),
        "2.5.4.10" => Some("O"),
        "2.5.4.11" => Some("OU"),
        "0.9.2342.19200300.100.1.1" => Some("UID"),
        "0.9.2342.19200300.100.1.25" => Some("DC"),
        _ => None,
    };
    let value = attribute.attr_value();
    let text = match value.tag() {
        Tag::Utf8String | Tag::PrintableString | Tag::Ia5String => {
            String::from_utf8(value.data.to_vec()).ok()
        }
        Tag::TeletexString => Some(value.data.iter().copied().map(char::from).collect()),
        Tag::BmpString => {
            let units: Vec<_> = value.data.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect();
            String::from_utf16(&units).ok()
        }
        _ => None,
    };
    if let Some((keyword, text)) = keyword.zip(text) {
        return Some(format!("{keyword}={}", escape(&text)));
    }
    let mut encoded = format!("{}=#", keyword.unwrap_or(&id));
    value.to_der_vec().ok()?.iter().try_for_each(|byte| write!(encoded, "{byte:02x}")).ok()?;
    Some(encoded)
}

fn escape(text: &str) -> String {
    let padding = [' ', '\r'];
    let inner = text.len() - text.trim_start_matches(padding).len()..text.trim_end_matches(padding).len();
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        match character {
            '\0' => escaped.push_str("\\00"),
            _ if ",=+<>#;\"\\".contains(character) || !inner.contains(&at) => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
