//! Where clients reach each listener, as far as Kubernetes has said. No I/O.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Service;
use klamm_rpc::admin::ListenerAddress;
use kube::ResourceExt;

use crate::cluster::observe::Observed;
use crate::cluster::pods;
use crate::manifests::Names;
use crate::manifests::ports::TRUST;
use crate::manifests::secret::file;
use crate::resource::{Exposure, KafkaCluster, KafkaClusterSpec, Listener, ListenerStatus};

/// A status is no place for a whole system's bundle.
const MAX_AUTHORITY_BYTES: usize = 16 << 10;
const MAX_BOOTSTRAP_NODES: usize = 5;

pub struct Addresses<'a> {
    pub names: Names,
    pub spec: &'a KafkaClusterSpec,
    observed: &'a Observed,
}

impl<'a> Addresses<'a> {
    pub fn of(cluster: &'a KafkaCluster, observed: &'a Observed) -> Addresses<'a> {
        Addresses { names: Names::of(cluster), spec: &cluster.spec, observed }
    }

    pub fn external(&self) -> impl Iterator<Item = &'a Listener> + use<'a> {
        self.spec.listeners.iter().filter(|listener| listener.is_external())
    }

    /// What the controller has been told of a broker.
    pub fn told(&self, ordinal: i32) -> Option<&'a [ListenerAddress]> {
        let brokers = &self.observed.report.as_ref().ok()?.cluster.brokers;
        Some(&brokers.iter().find(|broker| broker.id == ordinal)?.addresses)
    }

    /// Or what is missing. While a pod or a Service is away, the last address stands.
    pub fn of_broker(&self, listener: &Listener, ordinal: i32) -> Result<ListenerAddress, String> {
        let name = listener.name.to_uppercase();
        let found = self.reach(listener, Some(ordinal)).and_then(|(host, port)| {
            let named = listener
                .advertised_host_template
                .as_ref()
                .map(|it| it.replace("{ordinal}", &ordinal.to_string()));
            let host = named.or(host).or_else(|| self.node_address(ordinal));
            let host = host.ok_or_else(|| format!("pod {} has no node yet", self.names.pod(ordinal)))?;
            Ok(ListenerAddress { listener: name.clone(), host, port })
        });
        let last = || self.told(ordinal)?.iter().find(|told| told.listener == name).cloned();
        found.or_else(|missing| last().ok_or(missing))
    }

    /// Hosts, and their one port.
    pub fn bootstrap(&self, listener: &Listener) -> Result<(Vec<String>, u32), String> {
        if !listener.is_external() {
            return Ok((vec![self.names.bootstrap_host()], listener.port.unsigned_abs()));
        }
        let (host, port) = self.reach(listener, None)?;
        let brokers =
            (0..self.spec.replicas).filter_map(|ordinal| Some(self.of_broker(listener, ordinal).ok()?.host));
        let nodes = || BTreeSet::from_iter(brokers).into_iter().take(MAX_BOOTSTRAP_NODES).collect();
        Ok((listener.bootstrap_host.clone().or(host).map_or_else(nodes, |host| vec![host]), port))
    }

    /// All that the cluster's own certificate must name.
    pub fn hosts(&self, replicas: i32) -> BTreeSet<String> {
        let (bootstrap, namespace) = (self.names.bootstrap_service(), &self.names.namespace);
        let mut hosts = BTreeSet::from([format!("{bootstrap}.{namespace}"), bootstrap]);
        for host in [self.names.bootstrap_host(), self.names.pod_host("*")] {
            hosts.extend([format!("{host}.cluster.local"), host]);
        }
        for listener in self.external().filter(|listener| listener.uses_own_authority()) {
            hosts.extend(self.bootstrap(listener).into_iter().flat_map(|(hosts, _)| hosts));
            for ordinal in 0..replicas {
                hosts.extend(self.of_broker(listener, ordinal).map(|address| address.host));
                // Clients are sent there until the controller hears of the new address.
                let told = self.told(ordinal).into_iter().flatten();
                hosts.extend(
                    told.filter(|it| it.listener.eq_ignore_ascii_case(&listener.name))
                        .map(|it| it.host.clone()),
                );
            }
        }
        hosts
    }

    pub fn statuses(&self) -> Vec<ListenerStatus> {
        let status = |listener: &Listener| {
            let (hosts, port) = self.bootstrap(listener).unwrap_or_default();
            let server = |host: &String| {
                if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
            };
            let seen = &self.observed.listeners;
            let secret = match listener.secret_name() {
                Some(name) => seen.given.get(name),
                None => seen.certificate.as_ref().filter(|_| listener.tls.is_some()),
            };
            let authority = secret.and_then(|secret| file(secret, TRUST));
            ListenerStatus {
                name: listener.name.clone(),
                bootstrap_servers: hosts.iter().map(server).collect::<Vec<_>>().join(","),
                certificate_authority: authority
                    .filter(|pem| pem.len() <= MAX_AUTHORITY_BYTES && !pem.contains("PRIVATE KEY"))
                    .map(String::from),
            }
        };
        self.spec.listeners.iter().map(status).collect()
    }

    /// A Service's port, and its host if it has one of its own.
    fn reach(&self, listener: &Listener, ordinal: Option<i32>) -> Result<(Option<String>, u32), String> {
        let name = self.names.external_service(&listener.name, ordinal);
        let service = self.observed.listeners.services.iter().find(|service| service.name_any() == name);
        if listener.exposure == Exposure::NodePort {
            let port = service.and_then(|service| service.spec.as_ref()?.ports.as_ref()?.first()?.node_port);
            return port
                .map(|port| (None, port.unsigned_abs()))
                .ok_or(format!("Service {name} has no node port yet"));
        }
        let host = service.and_then(balancer).ok_or(format!("Service {name} has no load balancer yet"))?;
        Ok((Some(host), listener.port.unsigned_abs()))
    }

    fn node_address(&self, ordinal: i32) -> Option<String> {
        let pod = pods::find(&self.observed.pods, &self.names, ordinal)?;
        self.observed.listeners.node_addresses.get(pods::node(pod)?).cloned()
    }
}

/// A name is preferred, since the addresses behind it may change.
fn balancer(service: &Service) -> Option<String> {
    let ingress = service.status.as_ref()?.load_balancer.as_ref()?.ingress.as_ref()?.first()?;
    [&ingress.hostname, &ingress.ip].into_iter().flatten().find(|host| !host.is_empty()).cloned()
}
