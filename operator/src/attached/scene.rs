//! Reads all that decides the course of a cluster's attached resources.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::jiff::Timestamp;
use klamm_rpc::admin::ClusterState;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::write::AT_ONCE;
use super::{Attached, ClusterKey};
use crate::admin::Admin;
use crate::cluster;
use crate::context::Context;
use crate::error::Error;
use crate::resource::KafkaCluster;

pub struct Scene {
    pub key: ClusterKey,
    pub presence: Presence,
    /// The definition of the resources' own kind is being deleted.
    pub kind_is_leaving: bool,
    /// Those that are being deleted, of the namespaces in which a resource waits for its clean-up.
    pub leaving_namespaces: BTreeSet<String>,
    pub now: Timestamp,
}

/// What was found of the cluster that the resources name.
pub enum Presence {
    Unwatched,
    /// Or being deleted.
    Missing,
    Silent(Box<KafkaCluster>),
    Answers(Box<KafkaCluster>),
}

impl Scene {
    pub fn cluster(&self) -> Option<&KafkaCluster> {
        match &self.presence {
            Presence::Silent(cluster) | Presence::Answers(cluster) => Some(cluster),
            Presence::Unwatched | Presence::Missing => None,
        }
    }
}

/// Puts `resources` in the order of their claims, and reads anew those whose deletion would destroy something.
pub async fn observe<K: Attached>(
    context: &Context,
    key: &ClusterKey,
    is_watched: bool,
    resources: &mut Vec<Arc<K>>,
) -> Result<(Scene, Option<(Admin, ClusterState)>), Error> {
    let client = &context.client;
    let awaits_clean_up = |it: &K| it.is_terminating() && it.has_finalizer();
    let refresh = async |cached: Arc<K>| {
        if !awaits_clean_up(&cached) {
            return Ok(Some(cached));
        }
        let fresh = cached.api(client).get_opt(&cached.name_any()).await;
        let fresh = fresh.map_err(Error::during(format!("read a {}", K::kind(&()))))?;
        Ok::<_, Error>(fresh.filter(|fresh| fresh.uid() == cached.uid()).map(Arc::new))
    };
    let fresh = stream::iter(std::mem::take(resources)).map(refresh).buffer_unordered(AT_ONCE);
    resources.extend(fresh.try_collect::<Vec<_>>().await?.into_iter().flatten());
    resources.sort_by_cached_key(|it| (it.creation_timestamp(), it.owner_name()));

    // These come after the resources, so that whatever caused their deletion shows here.
    let namespaces: BTreeSet<_> =
        resources.iter().filter(|it| awaits_clean_up(it)).filter_map(|it| it.namespace()).collect();
    let kind_is_leaving =
        !namespaces.is_empty() && is_leaving::<CustomResourceDefinition>(client, K::crd_name()).await?;
    let mut leaving_namespaces = BTreeSet::new();
    for namespace in namespaces {
        if is_leaving::<Namespace>(client, &namespace).await? {
            leaving_namespaces.insert(namespace);
        }
    }
    let (presence, link) = match is_watched {
        true => find_cluster(context, key).await?,
        false => (Presence::Unwatched, None),
    };
    Ok((
        Scene { key: key.clone(), presence, kind_is_leaving, leaving_namespaces, now: Timestamp::now() },
        link,
    ))
}

async fn find_cluster(
    context: &Context,
    key: &ClusterKey,
) -> Result<(Presence, Option<(Admin, ClusterState)>), Error> {
    let clusters = Api::<KafkaCluster>::namespaced(context.client.clone(), &key.namespace);
    let cluster = clusters.get_opt(&key.name).await.map_err(Error::during("read the KafkaCluster"))?;
    let Some(cluster) = cluster.filter(|cluster| cluster.metadata.deletion_timestamp.is_none()) else {
        return Ok((Presence::Missing, None));
    };
    // A cluster whose pods may not be read is as silent as one whose pods are down, and holds no namespace longer.
    let link = cluster::connect(context, &cluster).await;
    let link =
        link.inspect_err(|error| tracing::warn!(cluster = %key, %error, "cannot look for the controller"));
    Ok(match link {
        Ok(Ok(link)) => (Presence::Answers(Box::new(cluster)), Some(link)),
        Ok(Err(_)) | Err(_) => (Presence::Silent(Box::new(cluster)), None),
    })
}

async fn is_leaving<K>(client: &Client, name: &str) -> Result<bool, Error>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let object = Api::<K>::all(client.clone()).get_metadata_opt(name).await;
    let object = object.map_err(Error::during(format!("read {} {name}", K::kind(&()))))?;
    Ok(object.is_none_or(|object| object.metadata.deletion_timestamp.is_some()))
}
