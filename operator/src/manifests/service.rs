use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{CONTROLLER_PORT, HTTP_PORT, Names, REPLICATION_PORT, ordinal_or_boot};
use crate::resource::{Exposure, Listener};

/// On the Services of external listeners.
pub const LISTENER_LABEL: &str = "klamm.io/listener";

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

/// One broker's, ready or not, since a stopping broker still has clients. Without an ordinal, any ready broker's.
pub fn external(names: &Names, listener: &Listener, ordinal: Option<i32>) -> Service {
    let mut selector = names.selector_labels();
    selector.extend(ordinal.map(|ordinal| ("statefulset.kubernetes.io/pod-name".into(), names.pod(ordinal))));
    let spec = ServiceSpec {
        type_: Some(if listener.exposure == Exposure::NodePort { "NodePort" } else { "LoadBalancer" }.into()),
        publish_not_ready_addresses: ordinal.map(|_| true),
        ports: Some(vec![port(&listener.name, listener.port)]),
        selector: Some(selector),
        ..Default::default()
    };
    let mut metadata = names.metadata(names.external_service(&listener.name, ordinal));
    metadata.labels.get_or_insert_default().insert(LISTENER_LABEL.into(), listener.name.clone());
    let filled = |(key, value): (&String, &String)| {
        (key.clone(), value.replace("{ordinal}", &ordinal_or_boot(ordinal)))
    };
    metadata.annotations = Some(listener.service_annotations.iter().map(filled).collect());
    Service { metadata, spec: Some(spec), status: None }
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
