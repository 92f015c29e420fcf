use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{CONTROLLER_PORT, HTTP_PORT, Names, REPLICATION_PORT};
use crate::resource::Listener;

/// Gives each pod its name in DNS, ready or not: pods become ready only by reaching each other.
pub fn headless(names: &Names) -> Service {
    let ports = [("controller", CONTROLLER_PORT), ("replication", REPLICATION_PORT), ("metrics", HTTP_PORT)];
    let spec = ServiceSpec {
        cluster_ip: Some("None".into()),
        publish_not_ready_addresses: Some(true),
        ports: Some(ports.map(|(name, number)| port(name, number.into())).into()),
        selector: Some(names.selector_labels()),
        ..Default::default()
    };
    Service { metadata: names.metadata(names.headless_service()), spec: Some(spec), status: None }
}

/// Where clients make their first connection, to any ready broker.
pub fn bootstrap(names: &Names, listeners: &[Listener]) -> Service {
    let spec = ServiceSpec {
        ports: Some(listeners.iter().map(|listener| port(&listener.name, listener.port)).collect()),
        selector: Some(names.selector_labels()),
        ..Default::default()
    };
    Service { metadata: names.metadata(names.bootstrap_service()), spec: Some(spec), status: None }
}

/// Targets the pod's port by name, which also reaches a pod that still listens on an earlier number.
fn port(name: &str, number: i32) -> ServicePort {
    ServicePort {
        name: Some(name.into()),
        port: number,
        protocol: Some("TCP".into()),
        target_port: Some(IntOrString::String(name.into())),
        ..Default::default()
    }
}
