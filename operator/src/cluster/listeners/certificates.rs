//! The cluster's own authority, and the certificate that its brokers and the operator share. No I/O.
//!
//! A new authority is first trusted, then signs, and only then is the old one forgotten. Each step waits
//! until every pod must have read the one before.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use klamm_protocol::Timestamp;
use klamm_tls::{Issued, TlsError, Validity};
use kube::ResourceExt;

use crate::events::Note;
use crate::manifests::ports::{CERTIFICATE, KEY, TRUST};
use crate::manifests::secret::{self, file};
use crate::manifests::{Names, fingerprint};

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
const AUTHORITY_LIFE: Duration = YEAR.saturating_mul(10);
/// How long clients have to learn of a new authority before it signs.
const AUTHORITY_NOTICE: Duration = YEAR;
/// Allows for clocks that differ.
const BACKDATING: Duration = Duration::from_secs(3600);
/// Twice the period at which a kubelet refreshes its pods' Secrets.
const DELIVERY: Duration = Duration::from_secs(120);

const PREVIOUS_CERTIFICATE: &str = "previous.crt";
const PREVIOUS_KEY: &str = "previous.key";
const SIGNER_ANNOTATION: &str = "klamm.io/signer";
/// Covers the hosts, the certificate and the key, so that a change to any of them shows.
const CONTENT_ANNOTATION: &str = "klamm.io/content";
const CHANGED_ANNOTATION: &str = "klamm.io/changed-at";

#[derive(Debug, Default)]
pub struct Renewal {
    /// In the order in which to write them.
    pub secrets: Vec<Secret>,
    pub notes: Vec<Note>,
    /// Whether the certificate that is stored already names every host.
    pub covers_hosts: bool,
}

struct Authorities {
    current: Issued,
    /// Goes on signing while clients learn of the current one.
    previous: Option<Issued>,
}

pub fn renew(
    names: &Names,
    authority: Option<&Secret>,
    live: Option<&Secret>,
    hosts: &BTreeSet<String>,
    now: Timestamp,
) -> Result<Renewal, TlsError> {
    let mut renewal = Renewal::default();
    let Authorities { current, previous } = renewal.authorities(names, authority, now)?;
    let signer = previous.as_ref().unwrap_or(&current);
    let hosts: Vec<_> = hosts.iter().cloned().collect();
    let content = |it: &Issued| fingerprint(&format!("{hosts:?}{}{}", it.certificate, it.key.reveal()));
    let annotation =
        |key: &str| live.and_then(|live| live.annotations().get(key).cloned()).unwrap_or_default();

    let held = live.and_then(|live| pair(live, CERTIFICATE, KEY));
    let held = held.and_then(|held| Some((validity(&held).ok().filter(|it| it.covers(now))?, held)));
    let trusted = live
        .and_then(|live| file(live, TRUST))
        .filter(|pem| Validity::of_all(pem).is_ok())
        .unwrap_or_default();
    let is_delivered = age(live, now) >= DELIVERY;
    let has_signer = annotation(SIGNER_ANNOTATION) == fingerprint(&signer.certificate);
    let may_sign =
        has_signer || trusted.is_empty() || (trusted.contains(&signer.certificate) && is_delivered);
    renewal.covers_hosts =
        held.as_ref().is_some_and(|(_, held)| annotation(CONTENT_ANNOTATION) == content(held));

    let is_good = |validity: Validity| has_signer && renewal.covers_hosts && !is_due(validity, now);
    let kept = held.filter(|(validity, _)| !may_sign || is_good(*validity)).map(|(_, held)| held);
    let is_signer_everywhere = has_signer && is_delivered;
    let needs_old_trust = !trusted.is_empty() && !is_signer_everywhere;
    let mut trust = if needs_old_trust { trusted.to_owned() } else { String::new() };
    for Issued { certificate, .. } in previous.iter().chain([&current]) {
        if !trust.contains(certificate) {
            // A file that a person has restored may lack its last line break.
            if !trust.is_empty() && !trust.ends_with('\n') {
                trust.push('\n');
            }
            trust += certificate;
        }
    }

    let (issued, signed_by, content) = match kept {
        Some(_) if trust == trusted => return Ok(renewal),
        Some(kept) => {
            renewal.notes.push(Note::normal("TrustChanged", "changed which authorities the brokers trust"));
            (kept, annotation(SIGNER_ANNOTATION), annotation(CONTENT_ANNOTATION))
        }
        None => {
            let subject = format!("{}.{} nodes", names.cluster, names.namespace);
            let issued = signer.sign(&shortened(subject), &hosts, starting(now, YEAR))?;
            renewal
                .notes
                .push(Note::normal("CertificateIssued", "issued the brokers' certificate, for a year"));
            renewal.covers_hosts = false;
            let content = content(&issued);
            (issued, fingerprint(&signer.certificate), content)
        }
    };
    let annotations = [
        (SIGNER_ANNOTATION, signed_by),
        (CONTENT_ANNOTATION, content),
        (CHANGED_ANNOTATION, now.0.to_string()),
    ];
    let files = vec![(CERTIFICATE, &*issued.certificate), (KEY, issued.key.reveal()), (TRUST, &*trust)];
    renewal.secrets.push(secret::certificate(
        names,
        files,
        annotations.map(|(key, value)| (key.into(), value)).into(),
    ));
    Ok(renewal)
}

/// How long ago the operator last wrote the certificate's Secret.
pub fn age(live: Option<&Secret>, now: Timestamp) -> Duration {
    let changed = live.and_then(|live| live.annotations().get(CHANGED_ANNOTATION)?.parse().ok());
    now.since(Timestamp(changed.unwrap_or(0)))
}

impl Renewal {
    fn authorities(
        &mut self,
        names: &Names,
        live: Option<&Secret>,
        now: Timestamp,
    ) -> Result<Authorities, TlsError> {
        // Clients tell authorities apart by name.
        let new = || {
            Issued::authority(
                &shortened(format!("Klamm {} {}", now.0, names.cluster)),
                starting(now, AUTHORITY_LIFE),
            )
        };
        let authorities = match live {
            None => {
                self.notes.push(Note::normal("AuthorityCreated", "made the cluster's certificate authority"));
                Authorities { current: new()?, previous: None }
            }
            Some(live) => {
                let current = pair(live, CERTIFICATE, KEY);
                let current =
                    current.ok_or_else(|| TlsError::Issue(format!("{CERTIFICATE} or {KEY} is missing")))?;
                let life = validity(&current)?;
                let previous = pair(live, PREVIOUS_CERTIFICATE, PREVIOUS_KEY);
                let outlives_a_certificate =
                    |it: &Issued| validity(it).is_ok_and(|life| life.covers(now + YEAR));
                let may_go_on =
                    |it: &Issued| now < life.from + AUTHORITY_NOTICE && outlives_a_certificate(it);
                if is_due(life, now) {
                    let message = "made a new certificate authority; clients must trust it within a year";
                    self.notes.push(Note::warning("AuthorityRenewed", message));
                    Authorities { previous: Some(current).filter(outlives_a_certificate), current: new()? }
                } else if previous.as_ref().is_none_or(may_go_on) {
                    return Ok(Authorities { current, previous });
                } else {
                    Authorities { current, previous: None }
                }
            }
        };
        let Authorities { current, previous } = &authorities;
        let mut files = vec![(CERTIFICATE, &*current.certificate), (KEY, current.key.reveal())];
        files.extend(
            previous
                .iter()
                .flat_map(|it| [(PREVIOUS_CERTIFICATE, &*it.certificate), (PREVIOUS_KEY, it.key.reveal())]),
        );
        self.secrets.push(secret::authority(names, files));
        Ok(authorities)
    }
}

fn pair(secret: &Secret, certificate: &str, key: &str) -> Option<Issued> {
    Some(Issued {
        certificate: file(secret, certificate)?.into(),
        key: klamm_settings::Secret::new(file(secret, key)?),
    })
}

fn validity(issued: &Issued) -> Result<Validity, TlsError> {
    let first = Validity::of_all(&issued.certificate)?.first().copied();
    first.ok_or_else(|| TlsError::Issue("there is no certificate".into()))
}

fn starting(now: Timestamp, life: Duration) -> Validity {
    Validity { from: Timestamp(0) + now.since(Timestamp(0)).saturating_sub(BACKDATING), until: now + life }
}

/// After two thirds of its life.
fn is_due(validity: Validity, now: Timestamp) -> bool {
    validity.until.since(now) < validity.until.since(validity.from) / 3
}

/// A common name has at most 64 characters.
fn shortened(name: String) -> String {
    name.chars().take(64).collect()
}
