//! Resources that name a `KafkaCluster`. All of one kind that name one cluster share a pass.

mod bounds;
mod course;
mod scene;
pub mod write;

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, CustomResourceExt, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tonic::{Code, Status};

pub use bounds::Bounds;
pub use course::{Course, NOT_ALLOWED, course, keeps_status, stall_note};
#[cfg(test)]
pub use scene::Presence;
pub use scene::{Scene, observe};

use crate::context::Context;
use crate::error::Error;
use crate::events::Note;
use crate::resource::ClusterRef;

/// Nothing in Kubernetes tells of a change made with Kafka's tools, or of a move that ends.
pub const POLL_WHILE_UNSETTLED: Duration = Duration::from_secs(2);
pub const POLL_AT_REST: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterKey {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for ClusterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub trait Attached:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + CustomResourceExt
    + Clone
    + Debug
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
    const FINALIZER: &'static str;
    /// What it means that the finalizer did not wait for the cluster.
    const WHEN_LET_GO: &'static str;

    fn cluster_ref(&self) -> &ClusterRef;

    /// The name that it takes in Kafka, which a tenant's prefix bounds.
    fn kafka_name(&self, bounds: &Bounds<'_>) -> String;

    /// Whether deleting the resource removes something from the cluster.
    fn needs_clean_up(&self) -> bool;

    fn cluster(&self) -> ClusterKey {
        let ClusterRef { name, namespace } = self.cluster_ref().clone();
        ClusterKey { namespace: namespace.or_else(|| self.namespace()).unwrap_or_default(), name }
    }

    /// How the cluster's metadata knows this resource.
    fn owner_name(&self) -> String {
        format!("{}/{}", self.namespace().unwrap_or_default(), self.name_any())
    }

    fn has_finalizer(&self) -> bool {
        self.finalizers().iter().any(|finalizer| finalizer == Self::FINALIZER)
    }

    fn is_terminating(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }

    fn api(&self, client: &Client) -> Api<Self> {
        Api::namespaced(client.clone(), &self.namespace().unwrap_or_default())
    }
}

pub struct Entry<K> {
    pub resource: Arc<K>,
    pub course: Course,
    /// False if its finalizer could not be written. Nothing is then made for it, and no status written.
    pub is_current: bool,
}

/// Finds each resource's course, and adds or removes the finalizers that need no answer from the cluster.
pub async fn prepare<K: Attached>(
    context: &Context,
    scene: &Scene,
    resources: Vec<Arc<K>>,
) -> (Vec<Entry<K>>, Vec<Error>) {
    let prepare_one = async |resource: Arc<K>| {
        let course = course(&*resource, scene);
        let wanted = course.finalizer(&*resource).unwrap_or(resource.has_finalizer());
        let (written, failure) = match write::finalizer(&context.client, &resource, wanted).await {
            Ok(written) => (written, None),
            Err(failure) => (None, Some(failure)),
        };
        if let (Course::Leave(Some(cause)), Some(_)) = (&course, &written) {
            let message = format!("{cause}, so {}", K::WHEN_LET_GO);
            context.announce(&*resource, Note::warning("FinalizerReleased", message)).await;
        }
        (Entry { is_current: written.is_some(), resource: written.unwrap_or(resource), course }, failure)
    };
    let (entries, failures): (_, Vec<_>) =
        write::each(resources.into_iter().map(prepare_one)).await.into_iter().unzip();
    (entries, failures.into_iter().flatten().collect())
}

/// Takes notes by their owner's name. The cluster gets those whose owner is gone.
pub async fn announce<K: Attached>(
    context: &Context,
    scene: &Scene,
    entries: &[Entry<K>],
    notes: impl Iterator<Item = (&str, Note)>,
) {
    let owners: BTreeMap<_, _> = entries.iter().map(|it| (it.resource.owner_name(), &*it.resource)).collect();
    let announce_one = async |(owner, note): (&str, Note)| match (owners.get(owner), scene.cluster()) {
        (Some(resource), _) => context.announce(*resource, note).await,
        (None, Some(cluster)) => context.announce(cluster, note).await,
        (None, None) => {}
    };
    write::each(notes.map(announce_one)).await;
}

/// How a pass ends: with its first failure, or with when to look again. `poll` is for a cluster that has answered.
pub fn next_pass<K>(
    scene: &Scene,
    entries: &[Entry<K>],
    failures: Vec<Error>,
    has_answered: bool,
    poll: Duration,
) -> Result<Option<Duration>, Error> {
    if let Some(failure) = failures.into_iter().next() {
        return Err(failure);
    }
    let owes_an_answer = scene.cluster().is_some() && !has_answered;
    Ok(match (entries.is_empty(), owes_an_answer) {
        // Nothing is left that could drift or has to be given up.
        (true, false) => None,
        (false, true) => Some(POLL_WHILE_UNSETTLED),
        (true, true) | (false, false) => Some(poll),
    })
}

/// Why the controller gave no answer to a list of declarations.
pub fn why_unanswered(status: Status) -> String {
    match status.code() {
        Code::Unimplemented => "the brokers' image is too old for this operator; set spec.image".into(),
        _ => status.message().to_owned(),
    }
}
