//! The Secret from which an application takes its settings. No I/O.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use klamm_security::Password;
use kube::{Resource, ResourceExt};
use sha2::{Digest, Sha256};

use crate::conditions::{Finding, Phase};
use crate::manifests::properties::{Properties, properties_text};
use crate::manifests::secret::file;
use crate::resource::{Authentication, KafkaCluster, KafkaUser, Listener, Method};

/// Marks the Secret as the operator's also where a restored backup has lost its owner.
const LABEL: (&str, &str) = ("klamm.io/component", "user");
const MOUNT_PATH: &str = "/etc/kafka";
const LONGEST_PASSWORD: usize = 1024;

const PASSWORD: &str = "password";
const AUTHORITY: &str = "ca.crt";
const BOOTSTRAP: &str = "bootstrap.servers";
const PROTOCOL: &str = "security.protocol";
const MECHANISM: &str = "sasl.mechanism";
const JAAS: &str = "sasl.jaas.config";
/// Keys that only some users' Secrets have.
const OPTIONAL: [&str; 6] = [PASSWORD, AUTHORITY, BOOTSTRAP, PROTOCOL, MECHANISM, JAAS];

pub struct Plan {
    pub write: Option<Secret>,
    /// Why the Secret is incomplete.
    pub obstacle: Option<Phase>,
}

pub enum Proof {
    Password { password: Password, salt: [u8; 32] },
    Certificate,
}

impl Proof {
    /// The salt changes whenever the Secret does, and tells nothing of the password.
    pub fn of(user: &KafkaUser, stored: &Secret) -> Proof {
        // An apply does not remove a password that a person or a restore has also written.
        let password =
            file(stored, PASSWORD).filter(|_| user.spec.authentication.method == Method::ScramSha512);
        let Some(password) = password else { return Proof::Certificate };
        let version = [stored.uid(), stored.resource_version()].map(Option::unwrap_or_default).join("/");
        Proof::Password { password: password.into(), salt: Sha256::digest(version).into() }
    }
}

/// `source` is the Secret that the spec names for the password, and `random` becomes a password if one is needed.
pub fn plan(
    user: &KafkaUser,
    name: &str,
    cluster: &KafkaCluster,
    live: Option<&Secret>,
    source: Option<&Secret>,
    random: [u8; 16],
) -> Result<Plan, Phase> {
    if live.is_some_and(|live| live.labels().get(LABEL.0).map(String::as_str) != Some(LABEL.1)) {
        let message = format!(
            "Secret {} exists and is not this user's; remove it, or rename the user",
            user.name_any()
        );
        return Err(Phase::Stalled(Finding::new("Conflict", message)));
    }
    let authentication = &user.spec.authentication;
    let password = match (authentication.method, &authentication.password_secret_ref) {
        (Method::MutualTls, _) => None,
        (_, Some(reference)) => Some(given_password(source, &reference.name, &reference.key)?),
        (_, None) => Some(match live.and_then(|live| file(live, PASSWORD)).and_then(usable) {
            Some(password) => password.to_owned(),
            None => random.iter().map(|byte| format!("{byte:02x}")).collect(),
        }),
    };
    let endpoint = endpoint(user, cluster);
    let mount_path = user.spec.mount_path.as_deref().unwrap_or(MOUNT_PATH).trim_end_matches('/');
    let files = files(name, password.as_deref(), endpoint.as_ref().ok(), mount_path);
    let wanted = Secret {
        metadata: ObjectMeta {
            name: Some(user.name_any()),
            namespace: user.namespace(),
            labels: Some([(LABEL.0.into(), LABEL.1.into())].into()),
            owner_references: user.controller_owner_ref(&()).map(|owner| vec![owner]),
            ..Default::default()
        },
        data: Some(files.into_iter().map(|(key, text)| (key, ByteString(text.into()))).collect()),
        ..Default::default()
    };
    let write = live.is_none_or(|live| differs(live, &wanted)).then_some(wanted);
    if write.is_some() && cluster.spec.paused {
        return Err(Phase::Idle(Finding::new(
            "Paused",
            "the cluster is paused, and the Secret has yet to change",
        )));
    }
    Ok(Plan { write, obstacle: endpoint.err() })
}

/// Keys that others have added do not count.
fn differs(live: &Secret, wanted: &Secret) -> bool {
    let keys = wanted.data.iter().flat_map(BTreeMap::keys).map(String::as_str).chain(OPTIONAL);
    let is_owned = wanted.owner_references().iter().all(|owner| live.owner_references().contains(owner));
    !is_owned || keys.into_iter().any(|key| file(live, key) != file(wanted, key))
}

fn given_password(source: Option<&Secret>, name: &str, key: &str) -> Result<String, Phase> {
    // Whatever makes it, such as a secrets operator, may simply be slower.
    let missing =
        || Phase::Reconciling(Finding::new("SecretUnavailable", format!("waiting for Secret {name}")));
    let password = file(source.ok_or_else(missing)?, key).and_then(usable);
    password.map(str::to_owned).ok_or_else(|| {
        let message =
            format!("the key {key:?} of Secret {name} must hold one line of 1 to {LONGEST_PASSWORD} bytes");
        Phase::Stalled(Finding::new("InvalidPassword", message))
    })
}

/// A password that comes from a file or from `echo` ends in a line break.
fn usable(text: &str) -> Option<&str> {
    let password = text.trim_start_matches('\u{feff}').trim();
    ((1..=LONGEST_PASSWORD).contains(&password.len()) && !password.contains(char::is_control))
        .then_some(password)
}

struct Endpoint<'a> {
    protocol: &'static str,
    bootstrap: &'a str,
    authority: Option<&'a str>,
}

fn endpoint<'a>(user: &KafkaUser, cluster: &'a KafkaCluster) -> Result<Endpoint<'a>, Phase> {
    let needed = match user.spec.authentication.method {
        Method::ScramSha512 => Authentication::ScramSha512,
        Method::MutualTls => Authentication::MutualTls,
    };
    let named = user.spec.listener.as_ref();
    let fits = |it: &&Listener| it.authentication == needed && named.is_none_or(|name| *name == it.name);
    let Some(listener) = cluster.spec.listeners.iter().filter(fits).min_by_key(|it| it.is_external()) else {
        let name = named.map(|name| format!(" {name:?}")).unwrap_or_default();
        let message = format!("the cluster has no listener{name} with authentication {needed:?}");
        return Err(Phase::Stalled(Finding::new("NoListener", message)));
    };
    let mut published = cluster.status.iter().flat_map(|status| &status.listeners);
    let status = published.find(|it| it.name == listener.name && !it.bootstrap_servers.is_empty());
    let status = status.filter(|it| it.certificate_authority.is_some() || !listener.uses_own_authority());
    let status = status.ok_or_else(|| {
        Phase::Reconciling(Finding::new(
            "WaitingForListener",
            format!("listener {} is not set up yet", listener.name),
        ))
    })?;
    Ok(Endpoint {
        protocol: listener.protocol(),
        bootstrap: &status.bootstrap_servers,
        authority: status.certificate_authority.as_deref(),
    })
}

/// Each value on its own, and all of them as a file for Java's clients and as one for librdkafka.
fn files(
    name: &str,
    password: Option<&str>,
    endpoint: Option<&Endpoint<'_>>,
    mount_path: &str,
) -> Properties {
    let mut shared = Properties::new();
    if let Some(Endpoint { protocol, bootstrap, .. }) = endpoint {
        shared.extend(pairs([(BOOTSTRAP, bootstrap), (PROTOCOL, protocol)]));
    }
    shared.extend(password.map(|_| (MECHANISM.into(), "SCRAM-SHA-512".into())));
    let (mut files, mut java, mut librdkafka) = (shared.clone(), shared.clone(), shared);
    files.insert("username".into(), name.into());
    if let Some(password) = password {
        let quoted = password.replace('\\', r"\\").replace('"', "\\\"");
        let jaas = format!(
            "org.apache.kafka.common.security.scram.ScramLoginModule required username=\"{name}\" password=\"{quoted}\";"
        );
        files.extend(pairs([(PASSWORD, password), (JAAS, &jaas)]));
        java.insert(JAAS.into(), jaas);
        librdkafka.extend(pairs([("sasl.username", name), ("sasl.password", password)]));
    }
    if let Some(authority) = endpoint.and_then(|endpoint| endpoint.authority) {
        files.insert(AUTHORITY.into(), authority.into());
        java.extend(pairs([("ssl.truststore.type", "PEM"), ("ssl.truststore.certificates", authority)]));
        librdkafka.insert("ssl.ca.location".into(), format!("{mount_path}/{AUTHORITY}"));
    }
    // Java reads such a file as Latin-1.
    let ascii = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    files.insert("client.properties".into(), properties_text(&java).encode_utf16().map(ascii).collect());
    let lines = librdkafka.iter().map(|(key, value)| format!("{key}={value}\n"));
    files.insert("librdkafka.properties".into(), lines.collect());
    files
}

fn pairs(pairs: [(&str, &str); 2]) -> [(String, String); 2] {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned()))
}
