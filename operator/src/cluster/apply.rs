//! Carries out a plan. Every Kubernetes write is a server-side apply.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tonic::Code;

use super::plan::Writes;
use super::status::READY;
use super::topics::TopicPlan;
use crate::admin::Admin;
use crate::error::Error;
use crate::resource::{KafkaCluster, KafkaClusterStatus};

fn as_operator() -> PatchParams {
    PatchParams::apply("klamm-operator").force()
}

/// Returns the failures. One does not stop the rest, except that no pod starts on stale settings.
pub async fn objects(client: &Client, writes: &Writes) -> Vec<Error> {
    let mut failures = Vec::new();
    for service in &writes.services {
        failures.extend(object(client, Some(service)).await.err());
    }
    failures.extend(object(client, writes.budget.as_ref()).await.err());
    match object(client, writes.config_map.as_ref()).await {
        Ok(()) => failures.extend(object(client, writes.stateful_set.as_ref()).await.err()),
        Err(failure) => failures.push(failure),
    }
    failures
}

async fn object<K>(client: &Client, object: Option<&K>) -> Result<(), Error>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned,
{
    let Some(object) = object else { return Ok(()) };
    let (kind, name) = (K::kind(&()), object.name_any());
    let api = Api::<K>::namespaced(client.clone(), &object.namespace().unwrap_or_default());
    let applied = api.patch(&name, &as_operator(), &Patch::Apply(object)).await;
    applied.map_err(Error::during(format!("apply {kind} {name}")))?;
    tracing::info!(%kind, name, "Applied");
    Ok(())
}

/// Creates the missing topics, and puts each outcome in place of its plan.
pub async fn topics(mut admin: Admin, plans: &mut [TopicPlan]) {
    for plan in plans {
        let TopicPlan::Create(request) = plan else { continue };
        *plan = match admin.create_topic(request.clone()).await {
            Ok(topic) => {
                tracing::info!(topic = topic.name, id = topic.id, "Created a topic");
                TopicPlan::Ready { id: topic.id }
            }
            Err(refusal) if refusal.code() == Code::InvalidArgument => {
                TopicPlan::invalid(refusal.message().into())
            }
            Err(refusal) if matches!(refusal.code(), Code::FailedPrecondition | Code::AlreadyExists) => {
                TopicPlan::Wait(refusal.message().into())
            }
            // The controller has gone, and each further topic would only wait out the same timeout.
            Err(fault) => {
                *plan = TopicPlan::Wait(fault.message().into());
                return;
            }
        };
    }
}

pub async fn status(
    api: &Api<KafkaCluster>,
    cluster: &KafkaCluster,
    status: &KafkaClusterStatus,
) -> Result<(), Error> {
    // With the uid, the status cannot land on a new resource of the same name.
    let patch = json!({
        "apiVersion": KafkaCluster::api_version(&()),
        "kind": KafkaCluster::kind(&()),
        "metadata": {"uid": cluster.metadata.uid},
        "status": status,
    });
    let written = api.patch_status(&cluster.name_any(), &as_operator(), &Patch::Apply(patch)).await;
    written.map_err(Error::during("write the status"))?;
    let before = cluster.status.as_ref().and_then(|before| before.condition(READY));
    if let Some(ready) = status.condition(READY).filter(|ready| Some(*ready) != before) {
        tracing::info!(ready = ready.status, reason = ready.reason, detail = ready.message, "Status changed");
    }
    Ok(())
}
