//! Reads what exists, from the API server and from the active controller.

use std::fmt::Debug;
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use klamm_rpc::Address;
use kube::api::ListParams;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

use super::{Context, pods, status};
use crate::admin::{Admin, Report, Silence};
use crate::error::Error;
use crate::manifests::{CONTROLLER_PORT, Names};
use crate::resource::KafkaCluster;

/// Only the lowest ordinals vote, and no more than this many.
const MOST_VOTERS: i32 = 5;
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
    pub report: Result<Report, Silence>,
}

pub async fn observe(context: &Context, cluster: &KafkaCluster) -> Result<(Observed, Option<Admin>), Error> {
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

    // By the addresses just read, not by name: DNS lags behind a restart and caches misses.
    let voter = |ordinal| {
        let address = pods::address(pods::find(&pods, &names, ordinal)?)?;
        Some((names.pod(ordinal), Address::new(address, CONTROLLER_PORT)))
    };
    let voters = (0..MOST_VOTERS).filter_map(voter).collect();
    let topics: Vec<_> = cluster.spec.topics.iter().map(|topic| topic.name.clone()).collect();
    let mut found = Admin::find(&context.network, &voters, &topics).await;
    // The moment between two active controllers is no outage.
    if found.is_err() && cluster.status.as_ref().is_some_and(|status| status.holds(status::AVAILABLE)) {
        tokio::time::sleep(HANDOVER_GRACE).await;
        found = Admin::find(&context.network, &voters, &topics).await;
    }
    let (admin, report) = match found {
        Ok((admin, report)) => (Some(admin), Ok(report)),
        Err(silence) => (None, Err(silence)),
    };
    Ok((Observed { stateful_set, config_map, headless, bootstrap, budget, pods, claims, report }, admin))
}

async fn get<K>(client: &Client, names: &Names, name: String) -> Result<Option<K>, Error>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
{
    let object = Api::namespaced(client.clone(), &names.namespace).get_opt(&name).await;
    object.map_err(Error::during(format!("read {} {name}", K::kind(&()))))
}

async fn list<K>(client: &Client, names: &Names) -> Result<Vec<K>, Error>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
{
    let ours = ListParams::default().labels(&names.selector_text());
    let objects = Api::namespaced(client.clone(), &names.namespace).list(&ours).await;
    Ok(objects.map_err(Error::during(format!("list {}", K::plural(&()))))?.items)
}
