//! Watches say when to look. Only attached resources are kept, since there may be thousands.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;

use futures::stream::{self, LocalBoxStream, SelectAll};
use futures::{FutureExt, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::core::PartialObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::{self, Store};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Resource, ResourceExt};

use super::{Job, Kind};
use crate::attached::{Attached, ClusterKey};
use crate::manifests::CLUSTER_LABEL;
use crate::resource::KafkaCluster;

/// Bounds the memory that a listing takes.
const PAGE: u32 = 200;

/// The namespaces that the operator looks after. None named is all.
#[derive(Clone)]
pub struct Scope(pub BTreeSet<String>);

impl Scope {
    pub fn contains(&self, namespace: &str) -> bool {
        self.0.is_empty() || self.0.contains(namespace)
    }

    pub fn apis<K>(&self, client: &Client) -> Vec<Api<K>>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        match self.0.is_empty() {
            true => vec![Api::all(client.clone())],
            false => self.0.iter().map(|namespace| Api::namespaced(client.clone(), namespace)).collect(),
        }
    }
}

/// One store for each watch.
pub struct Cache<K: Attached>(Vec<Store<K>>);

impl<K: Attached> Cache<K> {
    /// `None` until every namespace has been listed: a resource that is missing gives up what it owns.
    pub fn attached_to(&self, cluster: &ClusterKey) -> Option<Vec<Arc<K>>> {
        self.0.iter().try_for_each(|store| store.wait_until_ready().now_or_never()?.ok())?;
        Some(self.0.iter().flat_map(|store| store.state_filter(|it| it.cluster() == *cluster)).collect())
    }
}

pub struct Watches<'a> {
    client: &'a Client,
    scope: &'a Scope,
    /// Never ends: each watch starts again after a failure.
    pub triggers: SelectAll<LocalBoxStream<'static, Job>>,
}

impl<'a> Watches<'a> {
    pub fn of_clusters(client: &'a Client, scope: &'a Scope) -> Self {
        let mut watches = Watches { client, scope, triggers: SelectAll::new() };
        watches.metadata::<KafkaCluster>(config(), Kind::ALL, |object| object.metadata.name.as_ref());
        watches.owned::<StatefulSet>();
        watches.owned::<Pod>();
        watches.owned::<PersistentVolumeClaim>();
        watches.owned::<Service>();
        watches.owned::<ConfigMap>();
        watches.owned::<PodDisruptionBudget>();
        watches
    }

    pub fn attached<K: Attached>(&mut self, kind: Kind) -> Cache<K> {
        let watch = |api| {
            let (store, writer) = reflector::store::<K>();
            let slim = |resource: &mut K| {
                (resource.meta_mut().managed_fields, resource.meta_mut().annotations) = (None, None);
            };
            let listed = store.clone();
            let events = watcher(api, config()).default_backoff().modify(slim).reflect(writer);
            let jobs = events.flat_map(move |event| {
                let clusters: BTreeSet<_> = match logged::<K, _>(event) {
                    Some(Event::Apply(resource) | Event::Delete(resource)) => [resource.cluster()].into(),
                    Some(Event::InitDone) => listed.state().iter().map(|it| it.cluster()).collect(),
                    Some(Event::Init | Event::InitApply(_)) | None => BTreeSet::new(),
                };
                stream::iter(clusters).map(move |cluster| Job { kind, cluster })
            });
            self.triggers.push(jobs.boxed_local());
            store
        };
        Cache(self.scope.apis(self.client).into_iter().map(watch).collect())
    }

    fn owned<K>(&mut self)
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + Send + 'static,
    {
        self.metadata::<K>(config().labels(CLUSTER_LABEL), &[Kind::Cluster], |it| {
            it.labels().get(CLUSTER_LABEL)
        });
    }

    fn metadata<K>(
        &mut self,
        config: watcher::Config,
        kinds: &'static [Kind],
        cluster_name: fn(&PartialObjectMeta<K>) -> Option<&String>,
    ) where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + Send + 'static,
    {
        for api in self.scope.apis::<PartialObjectMeta<K>>(self.client) {
            let objects = watcher(api, config.clone()).default_backoff().touched_objects();
            let jobs = objects.flat_map(move |object| {
                let cluster = logged::<K, _>(object).and_then(|object| {
                    Some(ClusterKey { namespace: object.namespace()?, name: cluster_name(&object)?.clone() })
                });
                stream::iter(
                    kinds.iter().filter_map(move |&kind| Some(Job { kind, cluster: cluster.clone()? })),
                )
            });
            self.triggers.push(jobs.boxed_local());
        }
    }
}

pub fn config() -> watcher::Config {
    watcher::Config::default().page_size(PAGE)
}

fn logged<K: Resource<DynamicType = ()>, T>(event: watcher::Result<T>) -> Option<T> {
    event.inspect_err(|error| tracing::warn!(kind = %K::kind(&()), %error, "a watch failed")).ok()
}
