//! What a pod listens on, and how each port is protected.
//!
//! None of this goes in the shared settings file: a container that restarts in an old pod reads the new file,
//! and must still match the ports and the volumes that its pod declares.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Pod, PodSpec, SecretVolumeSource, Volume, VolumeMount};

use super::properties::Properties;
use super::{CONTROLLER_PORT, Names, REPLICATION_PORT};
use crate::resource::{Authentication, KafkaClusterSpec, Listener};

pub const CERTIFICATE: &str = "tls.crt";
pub const KEY: &str = "tls.key";
pub const TRUST: &str = "ca.crt";

const TLS_FOLDER: &str = "/etc/klamm-tls";
const OWN_VOLUME: &str = "tls";
/// Keeps a broker out of clients' sight until the operator has told it its address.
const UNKNOWN_HOST: &str = "unknown.invalid";

#[derive(Clone, Copy)]
pub struct Ports<'a> {
    listeners: &'a [Listener],
    controller: &'static str,
    replication: &'static str,
}

/// Nodes with and without TLS cannot form a quorum, so a cluster that runs without it stays so.
pub fn nodes_use_tls(set: Option<&StatefulSet>, pods: &[Pod]) -> bool {
    let uses_tls = |pod: &PodSpec| {
        let mut variables = pod.containers.iter().flat_map(|container| container.env.iter().flatten());
        !variables.any(|it| it.value.as_ref().is_some_and(|value| value.ends_with(",CONTROLLER:PLAINTEXT")))
    };
    let template = set.and_then(|set| set.spec.as_ref()?.template.spec.as_ref());
    template.into_iter().chain(pods.iter().filter_map(|pod| pod.spec.as_ref())).all(uses_tls)
}

impl<'a> Ports<'a> {
    pub fn of(spec: &'a KafkaClusterSpec, nodes_use_tls: bool) -> Ports<'a> {
        let (controller, replication) = match (nodes_use_tls, spec.security.encrypt_replication) {
            (true, true) => ("SSL", "SSL"),
            // With no mechanism, so that only brokers get in.
            (true, false) => ("SSL", "SASL_PLAINTEXT"),
            (false, _) => ("PLAINTEXT", "PLAINTEXT"),
        };
        Ports { listeners: &spec.listeners, controller, replication }
    }

    /// Each port's name, number and protocol.
    pub fn all(self) -> impl Iterator<Item = (&'a str, i32, &'static str)> {
        let clients = self
            .listeners
            .iter()
            .map(|listener| (listener.name.as_str(), listener.port, listener.protocol()));
        clients.chain([
            ("replication", REPLICATION_PORT.into(), self.replication),
            ("controller", CONTROLLER_PORT.into(), self.controller),
        ])
    }

    pub fn listener_settings(self, names: &Names, pod: &str) -> Properties {
        let list = |entry: &dyn Fn(&str, i32, &str) -> String| {
            let entries =
                self.all().map(|(name, port, protocol)| name.to_uppercase() + &entry(name, port, protocol));
            entries.collect::<Vec<_>>().join(",")
        };
        let host = |name: &str| {
            let is_external = self.listeners.iter().any(|it| it.name == name && it.is_external());
            if is_external { UNKNOWN_HOST.to_owned() } else { names.pod_host(pod) }
        };
        [
            ("listeners", list(&|_, port, _| format!("://:{port}"))),
            ("advertised.listeners", list(&|name, port, _| format!("://{}:{port}", host(name)))),
            ("listener.security.protocol.map", list(&|_, _, protocol| format!(":{protocol}"))),
        ]
        .map(|(key, value)| (key.to_owned(), value))
        .into()
    }

    pub fn protection_settings(self) -> Properties {
        let mut settings = Properties::new();
        let mut set = |listener: &str, key: &str, value: &str| {
            settings.insert(format!("listener.name.{listener}.{key}"), value.to_owned());
        };
        for (listener, volume, checks_certificates) in self.with_tls() {
            set(listener, "ssl.keystore.location", &format!("{TLS_FOLDER}/{volume}/{CERTIFICATE}"));
            set(listener, "ssl.key.location", &format!("{TLS_FOLDER}/{volume}/{KEY}"));
            set(listener, "ssl.client.auth", if checks_certificates { "required" } else { "none" });
            if checks_certificates {
                set(listener, "ssl.truststore.location", &format!("{TLS_FOLDER}/{volume}/{TRUST}"));
            }
        }
        if self.controller == "SSL" {
            // Rules that are meant for clients may not match the nodes' subject.
            set("controller", "ssl.principal.mapping.rules", "DEFAULT");
            set("replication", "ssl.principal.mapping.rules", "DEFAULT");
        }
        for (listener, ..) in self.all().filter(|(.., protocol)| protocol.starts_with("SASL")) {
            set(
                listener,
                "sasl.enabled.mechanisms",
                if listener == "replication" { "" } else { "SCRAM-SHA-512" },
            );
        }
        settings
    }

    /// Whole Secrets, since the kubelet never updates a mount of a single file.
    pub fn volumes(self, names: &Names) -> Vec<(Volume, VolumeMount)> {
        let given =
            |name: &str| self.listeners.iter().find(|it| it.name == name)?.secret_name().map(String::from);
        let secrets: BTreeMap<_, _> = self
            .with_tls()
            .map(|(name, volume, _)| (volume, given(name).unwrap_or(names.certificate_secret())))
            .collect();
        let mounted = |(name, secret): (String, String)| {
            let mount = VolumeMount {
                name: name.clone(),
                mount_path: format!("{TLS_FOLDER}/{name}"),
                read_only: Some(true),
                ..Default::default()
            };
            let secret = SecretVolumeSource { secret_name: Some(secret), ..Default::default() };
            (Volume { name, secret: Some(secret), ..Default::default() }, mount)
        };
        secrets.into_iter().map(mounted).collect()
    }

    /// Each listener with certificates, its volume, and whether it checks the other end's. Unencrypted
    /// replication is among them, to call the brokers that a roll has not reached.
    fn with_tls(self) -> impl Iterator<Item = (&'a str, String, bool)> {
        let clients = self.listeners.iter().filter(|listener| listener.tls.is_some()).map(|listener| {
            let volume =
                listener.secret_name().map_or(OWN_VOLUME.to_owned(), |_| format!("tls-{}", listener.name));
            (listener.name.as_str(), volume, listener.authentication == Authentication::MutualTls)
        });
        let internal = ["controller", "replication"].into_iter().filter(move |_| self.controller == "SSL");
        clients.chain(internal.map(|name| (name, OWN_VOLUME.to_owned(), true)))
    }
}
