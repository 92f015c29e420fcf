//! Reads what exists, from the API server and from the pods.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Node, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use klamm_rpc::Address;
use klamm_rpc::admin::may_stop_response::Verdict;
use klamm_rpc::admin::{ClusterState, DiskState, MayStopResponse};
use kube::api::ListParams;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tonic::Code;

use super::plan::internal_topics;
use super::{listeners, pods, status};
use crate::admin::{Admin, Nodes, Report, Silence};
use crate::context::Context;
use crate::error::Error;
use crate::manifests::{CONTROLLER_PORT, Names};
use crate::resource::KafkaCluster;

const HANDOVER_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Observed {
    pub stateful_set: Option<StatefulSet>,
    pub config_map: Option<ConfigMap>,
    pub headless: Option<Service>,
    pub bootstrap: Option<Service>,
    pub budget: Option<PodDisruptionBudget>,
    pub pods: Vec<Pod>,
    pub claims: Vec<PersistentVolumeClaim>,
    pub listeners: listeners::Seen,
    pub report: Result<Report, Silence>,
    /// By ordinal. Empty for a pod on a node that has no zone.
    pub zones: BTreeMap<i32, String>,
    /// These two stay empty until a plan has asked.
    pub may_stop: BTreeMap<i32, MayStopResponse>,
    pub disks: Option<BTreeMap<i32, DiskState>>,
}

/// What is too costly to ask on every pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    MayStop(i32),
    Disks,
}

pub struct Contact {
    nodes: Nodes,
    pub admin: Option<Admin>,
}

pub async fn observe(context: &Context, cluster: &KafkaCluster) -> Result<(Observed, Contact), Error> {
    let (client, names) = (&context.client, Names::of(cluster));
    let (stateful_set, config_map, headless, bootstrap, budget, pods, claims) = futures::try_join!(
        get(client, &names, names.workload()),
        get(client, &names, names.workload()),
        get(client, &names, names.headless_service()),
        get(client, &names, names.bootstrap_service()),
        get(client, &names, names.workload()),
        list::<Pod>(client, &names),
        list(client, &names),
    )?;

    let listeners = listeners::observe(context, cluster, &pods).await?;
    let nodes = nodes(context, &names, &pods, listeners.certificate.as_ref()).await;
    let mut found = report(&nodes).await;
    // The moment between two active controllers is no outage.
    if found.is_err() && cluster.status.as_ref().is_some_and(|status| status.holds(status::AVAILABLE)) {
        tokio::time::sleep(HANDOVER_GRACE).await;
        found = report(&nodes).await;
    }
    let (admin, report) = match found {
        Ok((admin, report)) => (Some(admin), Ok(report)),
        Err(silence) => (None, Err(silence)),
    };
    let (zones, may_stop, disks) = Default::default();
    let observed = Observed {
        stateful_set,
        config_map,
        headless,
        bootstrap,
        budget,
        pods,
        claims,
        listeners,
        report,
        zones,
        may_stop,
        disks,
    };
    Ok((observed, Contact { nodes, admin }))
}

/// Finds the cluster's active controller.
pub async fn connect(
    context: &Context,
    cluster: &KafkaCluster,
) -> Result<Result<(Admin, ClusterState), Silence>, Error> {
    let names = Names::of(cluster);
    let client = &context.client;
    let (pods, certificate) =
        futures::try_join!(list(client, &names), get(client, &names, names.certificate_secret()))?;
    Ok(nodes(context, &names, &pods, certificate.as_ref()).await.find_controller().await)
}

/// By the addresses just read, not by name: DNS lags behind a restart and caches misses.
async fn nodes(context: &Context, names: &Names, pods: &[Pod], certificate: Option<&Secret>) -> Nodes {
    let node = |pod: &Pod| {
        Some((names.pod_ordinal(&pod.name_any())?, Address::new(pods::address(pod)?, CONTROLLER_PORT)))
    };
    match listeners::network(context, pods, certificate).await {
        Some(network) => Nodes { network, addresses: pods.iter().filter_map(node).collect() },
        None => Nodes { network: context.network.clone(), addresses: BTreeMap::new() },
    }
}

async fn report(nodes: &Nodes) -> Result<(Admin, Report), Silence> {
    let (mut admin, state) = nodes.find_controller().await?;
    let report = admin.report(state, internal_topics::names()).await.map_err(|_| Silence::NoLeader)?;
    Ok((admin, report))
}

/// Fills in the zone of each pod whose node can be read, and returns the first failure.
pub async fn zones(context: &Context, cluster: &KafkaCluster, observed: &mut Observed) -> Option<Error> {
    let (names, key) = (Names::of(cluster), &cluster.spec.rack.topology_key);
    let place = |pod: &Pod| Some((names.pod_ordinal(&pod.name_any())?, pods::node(pod)?.to_owned()));
    let places: BTreeMap<i32, String> = observed.pods.iter().filter_map(place).collect();
    if key.is_empty() {
        observed.zones = places.into_keys().map(|ordinal| (ordinal, String::new())).collect();
        return None;
    }
    let api = Api::<Node>::all(context.client.clone());
    let hosts = BTreeSet::from_iter(places.values());
    let answers = join_all(hosts.iter().map(|host| api.get_metadata_opt(host))).await;
    let mut failure = None;
    for (host, answer) in hosts.into_iter().zip(answers) {
        match answer {
            Ok(None) => {}
            Ok(Some(node)) => {
                let zone = node.labels().get(key).cloned().unwrap_or_default();
                let guests = places.iter().filter(|(_, place)| *place == host);
                observed.zones.extend(guests.map(|(ordinal, _)| (*ordinal, zone.clone())));
            }
            Err(error) => {
                let action = format!("read the zone of node {host} (an empty rack.topologyKey needs none)");
                failure.get_or_insert(Error::during(action)(error));
            }
        }
    }
    failure
}

impl Contact {
    pub async fn answer(&mut self, questions: &[Question], observed: &mut Observed) {
        for question in questions {
            match (*question, &mut self.admin) {
                (Question::Disks, _) => observed.disks = Some(self.nodes.disks().await),
                (Question::MayStop(node), Some(admin)) => {
                    let answer = admin.may_stop(node).await.unwrap_or_else(|fault| {
                        // Nothing depends on a node that the cluster does not know.
                        let verdict =
                            if fault.code() == Code::NotFound { Verdict::Yes } else { Verdict::NotYet };
                        MayStopResponse { verdict: verdict.into(), blocker: Some(fault.message().into()) }
                    });
                    observed.may_stop.insert(node, answer);
                }
                (Question::MayStop(_), None) => {}
            }
        }
    }
}

pub async fn get<K>(client: &Client, names: &Names, name: String) -> Result<Option<K>, Error>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
{
    let object = Api::namespaced(client.clone(), &names.namespace).get_opt(&name).await;
    object.map_err(Error::during(format!("read {} {name}", K::kind(&()))))
}

pub async fn list<K>(client: &Client, names: &Names) -> Result<Vec<K>, Error>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
{
    let ours = ListParams::default().labels(&names.selector_text());
    let objects = Api::namespaced(client.clone(), &names.namespace).list(&ours).await;
    Ok(objects.map_err(Error::during(format!("list {}", K::plural(&()))))?.items)
}
