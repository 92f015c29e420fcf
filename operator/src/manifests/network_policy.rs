use std::collections::BTreeSet;

use k8s_openapi::api::networking::v1::{
    NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{COMPONENT_LABEL, CONTROLLER_PORT, HTTP_PORT, Names, REPLICATION_PORT};

/// Of `ports`, all but the two internal ones are open to everybody.
pub fn network_policy(names: &Names, operator_namespace: &str, mut ports: BTreeSet<i32>) -> NetworkPolicy {
    let internal = [CONTROLLER_PORT, REPLICATION_PORT].map(i32::from);
    ports.insert(HTTP_PORT.into());
    ports.retain(|port| !internal.contains(port));
    let label = |key: &str, value: &str| {
        Some(LabelSelector { match_labels: Some([(key.into(), value.into())].into()), ..Default::default() })
    };
    let brokers = NetworkPolicyPeer { pod_selector: Some(names.selector()), ..Default::default() };
    let operator = NetworkPolicyPeer {
        namespace_selector: label("kubernetes.io/metadata.name", operator_namespace),
        pod_selector: label(COMPONENT_LABEL, "operator"),
        ip_block: None,
    };
    let ingress = vec![
        rule(Some(brokers), internal),
        rule(Some(operator), [CONTROLLER_PORT.into()]),
        rule(None, ports),
    ];
    NetworkPolicy {
        metadata: names.metadata(names.workload()),
        spec: Some(NetworkPolicySpec {
            pod_selector: names.selector().into(),
            policy_types: Some(vec!["Ingress".into()]),
            ingress: Some(ingress),
            egress: None,
        }),
    }
}

fn rule(from: Option<NetworkPolicyPeer>, ports: impl IntoIterator<Item = i32>) -> NetworkPolicyIngressRule {
    let port = |number| NetworkPolicyPort {
        port: Some(IntOrString::Int(number)),
        protocol: Some("TCP".into()),
        end_port: None,
    };
    NetworkPolicyIngressRule {
        from: from.map(|peer| vec![peer]),
        ports: Some(ports.into_iter().map(port).collect()),
    }
}
