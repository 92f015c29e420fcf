//! One pass over a `KafkaCluster`.

mod apply;
mod drift;
mod health;
mod observe;
mod plan;
mod pods;
mod settings;
mod status;
#[cfg(test)]
mod tests;
mod topics;
mod volumes;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use klamm_host::net::{Network, OsNetwork};
use kube::{Api, Client};

use crate::error::Error;
use crate::resource::KafkaCluster;

/// Kubernetes sends no event when a quorum forms or a replica falls behind, so passes also recur.
const POLL_WHILE_UNSETTLED: Duration = Duration::from_secs(2);
const POLL_AT_REST: Duration = Duration::from_secs(10);

pub struct Context {
    client: Client,
    network: Arc<dyn Network>,
    default_image: String,
}

impl Context {
    pub fn new(client: Client, default_image: String) -> Context {
        Context { client, network: Arc::new(OsNetwork), default_image }
    }
}

/// A condition's reason and message.
#[derive(Clone, Debug, PartialEq)]
struct Finding {
    reason: &'static str,
    message: String,
}

impl Finding {
    fn new(reason: &'static str, message: impl Into<String>) -> Finding {
        Finding { reason, message: message.into() }
    }
}

/// Returns when to look again, unless the resource is gone.
pub async fn reconcile(context: &Context, namespace: &str, name: &str) -> Result<Option<Duration>, Error> {
    let clusters = Api::<KafkaCluster>::namespaced(context.client.clone(), namespace);
    let cluster = clusters.get_opt(name).await.map_err(Error::during("read the KafkaCluster"))?;
    // Owner references remove the objects, and the volumes stay: there is nothing to finalize.
    let Some(cluster) = cluster.filter(|cluster| cluster.metadata.deletion_timestamp.is_none()) else {
        return Ok(None);
    };

    let (observed, admin) = observe::observe(context, &cluster).await?;
    let mut plan = plan::plan(&cluster, &observed, &context.default_image);
    let mut failures = Vec::new();
    if !cluster.spec.paused {
        failures = apply::objects(&context.client, &plan.writes).await;
        if let Some(admin) = admin {
            apply::topics(admin, &mut plan.topics).await;
        }
    }

    let status = status::status(&cluster, &observed, &plan, &failures, Timestamp::now());
    if cluster.status.as_ref() != Some(&status) {
        apply::status(&clusters, &cluster, &status).await?;
    }
    match failures.into_iter().next() {
        Some(failure) => Err(failure),
        None if status.holds(status::RECONCILING) || status.holds(status::DEGRADED) => {
            Ok(Some(POLL_WHILE_UNSETTLED))
        }
        None => Ok(Some(POLL_AT_REST)),
    }
}
