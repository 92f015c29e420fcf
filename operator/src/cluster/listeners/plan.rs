//! Decides on certificates, external Services, advertised addresses and the NetworkPolicy. No I/O.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::jiff::Timestamp;
use klamm_rpc::admin::SetAddressesRequest;
use kube::ResourceExt;

use super::addresses::Addresses;
use super::certificates::{self, Renewal};
use crate::admin::Order;
use crate::cluster::observe::Observed;
use crate::cluster::plan::conflict::{CONFLICT, is_own};
use crate::cluster::plan::{Plan, Wait, drift};
use crate::cluster::pods;
use crate::conditions::Finding;
use crate::events::Note;
use crate::manifests::network_policy::network_policy;
use crate::manifests::ports::nodes_use_tls;
use crate::manifests::{fingerprint, service};
use crate::resource::OperationKind::Exposing;
use crate::resource::{Authentication, Exposure, KafkaCluster};

/// Any change to a pod makes the kubelet refresh its Secrets at once, instead of within a minute or two.
pub const NUDGE_ANNOTATION: &str = "klamm.io/certificates";
/// For a nudged pod to load a certificate. A client that meets the wrong one may give up for good.
const LOADING: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Changes {
    /// Written in order, up to the first failure.
    pub secrets: Vec<Secret>,
    /// Announced once the Secrets are written.
    pub notes: Vec<Note>,
    pub services: Vec<Service>,
    pub surplus_services: Vec<String>,
    pub policy: Option<NetworkPolicy>,
    pub surplus_policy: Option<String>,
    /// By pod, the annotation's new value.
    pub nudges: Vec<(String, String)>,
}

/// Adds its orders, waits and findings to `plan`.
pub fn plan(cluster: &KafkaCluster, observed: &Observed, plan: &mut Plan, now: Timestamp) -> Changes {
    let (it, seen) = (Addresses::of(cluster, observed), &observed.listeners);
    let mut changes = Changes::default();
    if plan.blockers.iter().any(|blocker| blocker.reason == CONFLICT) {
        return changes;
    }

    let now = klamm_protocol::Timestamp(now.as_millisecond());
    let (authority, certificate) = (seen.authority.as_ref(), seen.certificate.as_ref());
    let renewal = certificates::renew(&it.names, authority, certificate, &it.hosts(plan.replicas), now);
    let Renewal { secrets, notes, covers_hosts } = renewal.unwrap_or_else(|error| {
        let message = format!(
            "Secret {}: {error}; restore it, or delete it for a new authority",
            it.names.authority_secret()
        );
        plan.blockers.push(Finding::new("InvalidCertificate", message));
        Renewal::default()
    });
    (changes.secrets, changes.notes) = (secrets, notes);
    changes.nudges = nudges(observed);
    services(&it, observed, plan, &mut changes);
    policy(&it, cluster, observed, &mut changes);

    let is_served =
        covers_hosts && changes.nudges.is_empty() && certificates::age(certificate, now) >= LOADING;
    advertise(&it, plan, is_served);
    for name in &seen.missing {
        plan.wait(
            Exposing,
            Wait::Secret,
            format!("Secret {name} does not exist; no pod starts or restarts without it"),
        );
    }
    plan.blockers.extend(seen.faults.iter().map(|fault| Finding::new("InvalidCertificate", fault)));
    plan.warnings.extend(warnings(&it, observed));
    changes
}

fn nudges(observed: &Observed) -> Vec<(String, String)> {
    let seen = &observed.listeners;
    let versions: Vec<_> =
        seen.certificate.iter().chain(seen.given.values()).map(Secret::resource_version).collect();
    let value = fingerprint(&format!("{versions:?}"));
    let is_behind = |pod: &&Pod| {
        pods::is_running(pod)
            && pod.metadata.deletion_timestamp.is_none()
            && pod.annotations().get(NUDGE_ANNOTATION) != Some(&value)
    };
    observed.pods.iter().filter(is_behind).map(|pod| (pod.name_any(), value.clone())).collect()
}

fn services(it: &Addresses, observed: &Observed, plan: &Plan, changes: &mut Changes) {
    // A departing broker serves its clients to the end.
    let pods = observed.pods.iter().filter_map(|pod| it.names.pod_ordinal(&pod.name_any()));
    let count = pods.map(|ordinal| ordinal + 1).fold(plan.replicas.max(it.spec.replicas), i32::max);
    let wanted = it.external().flat_map(|listener| {
        (0..count).map(Some).chain([None]).map(|ordinal| service::external(&it.names, listener, ordinal))
    });
    let mut live: Vec<_> = observed.listeners.services.iter().collect();
    for wanted in wanted {
        let found = live.iter().position(|live| live.metadata.name == wanted.metadata.name);
        changes.services.extend(drift::change(wanted, found.map(|index| live.swap_remove(index))));
    }
    live.retain(|service| service.metadata.deletion_timestamp.is_none());
    changes.surplus_services = live.into_iter().map(Service::name_any).collect();
}

fn policy(it: &Addresses, cluster: &KafkaCluster, observed: &Observed, changes: &mut Changes) {
    let seen = &observed.listeners;
    if !it.spec.security.network_policy {
        changes.surplus_policy =
            seen.policy.as_ref().filter(|live| is_own(cluster, *live)).map(|it| it.name_any());
        return;
    }
    // Pods that a roll has not reached still listen on their old ports.
    let containers = observed.pods.iter().filter_map(|pod| pod.spec.as_ref()).flat_map(|pod| &pod.containers);
    let declared = containers.flat_map(|it| it.ports.iter().flatten()).map(|port| port.container_port);
    let ports = it.spec.listeners.iter().map(|listener| listener.port).chain(declared).collect();
    changes.policy =
        drift::change(network_policy(&it.names, &seen.operator_namespace, ports), seen.policy.as_ref());
}

fn advertise(it: &Addresses, plan: &mut Plan, certificate_is_served: bool) {
    let mut missing = it.external().find_map(|listener| it.bootstrap(listener).err());
    for node in 0..plan.replicas {
        let Some(told) = it.told(node) else { continue };
        let mut addresses = Vec::new();
        for listener in it.external() {
            let last = told.iter().find(|told| told.listener.eq_ignore_ascii_case(&listener.name));
            let address = it.of_broker(listener, node).and_then(|address| {
                let is_named = last.is_some_and(|last| last.host == address.host) || certificate_is_served;
                if is_named || !listener.uses_own_authority() {
                    return Ok(address);
                }
                Err(format!("the brokers are loading a certificate for {}", address.host))
            });
            addresses.extend(address.map_err(|cause| missing.get_or_insert(cause)).ok().or(last.cloned()));
        }
        if addresses != told {
            let list: Vec<_> =
                addresses.iter().map(|it| format!("{} at {}:{}", it.listener, it.host, it.port)).collect();
            let list = if list.is_empty() { "no external address".into() } else { list.join(", ") };
            let order = Order::SetAddresses(SetAddressesRequest { node, addresses });
            plan.tell(order, "Advertised", format!("broker {node} advertises {list}"));
        }
    }
    if let Some(cause) = missing {
        plan.wait(Exposing, Wait::Addresses, cause);
    }
}

fn warnings(it: &Addresses, observed: &Observed) -> Vec<String> {
    let open = it.external().filter(|listener| listener.authentication == Authentication::None);
    let mut warnings: Vec<_> = open
        .map(|listener| format!("listener {} is reached from outside, and lets everybody in", listener.name))
        .collect();
    // Node ports differ by broker, so there one host may stand for all.
    for listener in it.external().filter(|listener| listener.exposure == Exposure::LoadBalancer) {
        let template = listener.advertised_host_template.as_ref();
        if it.spec.replicas > 1 && template.is_some_and(|template| !template.contains("{ordinal}")) {
            warnings.push(format!(
                "listener {} gives every broker the same address; advertisedHostTemplate needs {{ordinal}}",
                listener.name
            ));
        }
    }
    if !nodes_use_tls(observed.stateful_set.as_ref(), &observed.pods) {
        warnings.push(
            "the nodes talk without TLS, which no rolling restart can change; delete this resource with \
             --cascade=foreground and apply it again, which stops all brokers and keeps their data"
                .into(),
        );
    }
    warnings
}
