//! One pass over a `KafkaCluster`: [`observe`], [`plan`], [`apply`], and then its [`status`].

mod apply;
mod listeners;
mod observe;
mod plan;
mod pods;
mod status;
#[cfg(test)]
mod tests;

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::Api;

pub use observe::connect;
pub use plan::setup::placement_hold;

use crate::conditions::RECONCILING;
use crate::context::Context;
use crate::error::Error;
use crate::resource::KafkaCluster;
use crate::topic;

/// Kubernetes sends no event when a quorum forms or a replica falls behind, so passes also recur.
const POLL_AFTER_A_STEP: Duration = Duration::from_millis(200);
const POLL_WHILE_RECONCILING: Duration = Duration::from_secs(1);
const POLL_WHILE_DEGRADED: Duration = Duration::from_secs(2);
const POLL_AT_REST: Duration = Duration::from_secs(10);

/// Returns when to look again, unless the resource is gone.
pub async fn reconcile(context: &Context, namespace: &str, name: &str) -> Result<Option<Duration>, Error> {
    let clusters = Api::<KafkaCluster>::namespaced(context.client.clone(), namespace);
    let cluster = clusters.get_opt(name).await.map_err(Error::during("read the KafkaCluster"))?;
    // Owner references remove the objects, and the volumes stay: there is nothing to finalize.
    let Some(cluster) = cluster.filter(|cluster| cluster.metadata.deletion_timestamp.is_none()) else {
        return Ok(None);
    };

    let (mut observed, mut contact) = observe::observe(context, &cluster).await?;
    let mut failures = Vec::from_iter(observe::zones(context, &cluster, &mut observed).await);
    let now = Timestamp::now();
    let mut plan = plan::plan(&cluster, &observed, &context.default_image, now);
    if !plan.questions.is_empty() {
        contact.answer(&plan.questions, &mut observed).await;
        plan = plan::plan(&cluster, &observed, &context.default_image, now);
    }

    let exposure = listeners::plan(&cluster, &observed, &mut plan, now);
    let mut has_stepped = false;
    if !cluster.spec.paused {
        failures.extend(listeners::apply(context, &cluster, exposure).await);
        failures.extend(apply::objects(&context.client, &plan.writes).await);
        has_stepped = apply::steps(context, &cluster, contact.admin.as_mut(), &mut plan, &mut failures).await;
    }
    let hold = observed.report.as_ref().ok().and_then(|report| placement_hold(&cluster, &report.cluster));
    let topics = topic::inline(context, &cluster, contact.admin.as_mut(), hold).await;

    let status = status::status(&cluster, &observed, &plan, topics, &failures, now);
    if cluster.status.as_ref() != Some(&status) {
        apply::status(&clusters, &cluster, &status).await?;
        for note in status::news(cluster.status.as_ref(), &status) {
            context.announce(&cluster, note).await;
        }
    }
    // A refusal is in the status, and backing off from it would hold up everything else.
    match failures.into_iter().find(|failure| !failure.is_refusal()) {
        Some(failure) => Err(failure),
        None if has_stepped => Ok(Some(POLL_AFTER_A_STEP)),
        None if status.holds(RECONCILING) => Ok(Some(POLL_WHILE_RECONCILING)),
        None if status.holds(status::DEGRADED) || status.operation.is_some() => Ok(Some(POLL_WHILE_DEGRADED)),
        None => Ok(Some(POLL_AT_REST)),
    }
}
