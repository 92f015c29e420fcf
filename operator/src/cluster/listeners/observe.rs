//! Reads the Secrets, the external Services and the NetworkPolicy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Node, Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use klamm_host::Host;
use klamm_host::net::Network;
use klamm_settings::{ClientAuth, Pem, TlsSettings};
use klamm_tls::{NodesOnly, Tls};
use kube::{Api, ResourceExt};

use crate::cluster::observe::{get, list};
use crate::cluster::pods;
use crate::context::Context;
use crate::error::Error;
use crate::manifests::Names;
use crate::manifests::ports::{CERTIFICATE, KEY, TRUST, nodes_use_tls};
use crate::manifests::secret::file;
use crate::manifests::service::LISTENER_LABEL;
use crate::resource::{Authentication, Exposure, KafkaCluster, Listener};

#[derive(Clone, Default)]
pub struct Seen {
    pub authority: Option<Secret>,
    pub certificate: Option<Secret>,
    /// The Secrets that listeners name: those that exist, those that do not, and what is wrong with any.
    pub given: BTreeMap<String, Secret>,
    pub missing: BTreeSet<String>,
    pub faults: BTreeSet<String>,
    /// Those of external listeners.
    pub services: Vec<Service>,
    pub policy: Option<NetworkPolicy>,
    /// By the name of a Kubernetes node, where a listener needs them.
    pub node_addresses: BTreeMap<String, String>,
    pub operator_namespace: String,
}

impl Seen {
    /// A pod that mounts a missing or broken Secret would not come back.
    pub fn lets_pods_start(&self) -> bool {
        self.missing.is_empty() && self.faults.is_empty()
    }
}

/// Leaves out the Secrets.
impl std::fmt::Debug for Seen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Seen")
            .field("missing", &self.missing)
            .field("faults", &self.faults)
            .finish_non_exhaustive()
    }
}

pub async fn observe(context: &Context, cluster: &KafkaCluster, pods: &[Pod]) -> Result<Seen, Error> {
    let (client, names) = (&context.client, Names::of(cluster));
    let (authority, certificate, policy, mut services) = futures::try_join!(
        get(client, &names, names.authority_secret()),
        get(client, &names, names.certificate_secret()),
        get(client, &names, names.workload()),
        list::<Service>(client, &names),
    )?;
    services.retain(|service| service.labels().contains_key(LISTENER_LABEL));
    let operator_namespace = client.default_namespace().to_owned();
    let mut seen = Seen { authority, certificate, policy, services, operator_namespace, ..Seen::default() };

    for listener in &cluster.spec.listeners {
        let Some(name) = listener.secret_name() else { continue };
        let Some(secret) = get::<Secret>(client, &names, name.into()).await? else {
            seen.missing.insert(name.into());
            continue;
        };
        let checks_clients = listener.authentication == Authentication::MutualTls;
        seen.faults
            .extend(load(&secret, checks_clients).await.err().map(|fault| format!("Secret {name}: {fault}")));
        seen.given.insert(name.into(), secret);
    }
    let advertises_its_node =
        |it: &Listener| it.exposure == Exposure::NodePort && it.advertised_host_template.is_none();
    if cluster.spec.listeners.iter().any(advertises_its_node) {
        for name in BTreeSet::from_iter(pods.iter().filter_map(pods::node)) {
            let node = Api::<Node>::all(client.clone()).get_opt(name).await;
            let node = node.map_err(Error::during(format!("read the address of node {name}")))?;
            seen.node_addresses.extend(node.and_then(address).map(|address| (name.to_owned(), address)));
        }
    }
    Ok(seen)
}

fn address(node: Node) -> Option<String> {
    let addresses = node.status?.addresses?;
    let of_kind = |kind| addresses.iter().find(|address| address.type_ == kind);
    Some(of_kind("ExternalIP").or(of_kind("InternalIP"))?.address.clone())
}

/// The way to the pods' controller ports. There is none until a missing or spoilt certificate has been issued.
pub async fn network(
    context: &Context,
    pods: &[Pod],
    certificate: Option<&Secret>,
) -> Option<Arc<dyn Network>> {
    if !nodes_use_tls(None, pods) {
        return Some(Arc::clone(&context.network));
    }
    let tls = load(certificate?, true).await.ok()?;
    Some(Arc::new(NodesOnly {
        network: Arc::clone(&context.network),
        tls: Arc::new(tls),
        patience: Duration::ZERO,
    }))
}

/// Reads a Secret as a broker would. Pods are called by address, and known by their subject.
pub(super) async fn load(secret: &Secret, with_trust: bool) -> Result<Tls, String> {
    let pem = |name: &'static str| {
        let text = file(secret, name).ok_or(format!("{name} is missing, empty or not text"))?;
        Ok::<_, String>(Pem::Text { setting: name, text: klamm_settings::Secret::new(text) })
    };
    let settings = TlsSettings {
        chain: pem(CERTIFICATE)?,
        key: pem(KEY)?,
        trust: with_trust.then(|| pem(TRUST)).transpose()?,
        client_auth: ClientAuth::None,
        calls_nodes: false,
        checks_host_names: false,
        principal_rules: String::new(),
        allows_tls_1_2: true,
        allows_tls_1_3: true,
        cipher_suites: Vec::new(),
    };
    Tls::load(&secret.name_any(), &settings, Vec::new(), &Host::real())
        .await
        .map_err(|error| error.to_string())
}
