//! Carries out a plan.

use std::fmt::Debug;
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::api::{DeleteParams, EvictParams, Patch, Preconditions};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tonic::Code;

use super::plan::step::{Action, Step, Target};
use super::plan::volumes::VOTERS_ANNOTATION;
use super::plan::{Plan, Progress, Wait, Writes};
use crate::admin::{Admin, Order};
use crate::conditions::{Finding, READY};
use crate::context::{Context, applying, merging};
use crate::error::Error;
use crate::resource::{KafkaCluster, KafkaClusterStatus};

/// The controller's leave to stop is soon out of date, so a refused eviction is not retried for long.
const EVICTION_LIMIT: Duration = Duration::from_secs(3);

enum Setback {
    /// The next pass sees what has changed. With what is waited for, and the detail.
    Passing(Wait, String),
    Refused(String),
    Failed(Error),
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

pub async fn object<K>(client: &Client, object: Option<&K>) -> Result<(), Error>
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
    let applied = api.patch(&name, &applying(), &Patch::Apply(object)).await;
    applied.map_err(Error::during(format!("apply {kind} {name}")))?;
    tracing::info!(%kind, name, "applied");
    Ok(())
}

/// Takes the steps, each whatever became of the others, and notes setbacks in the plan. Returns whether any was taken.
pub async fn steps(
    context: &Context,
    cluster: &KafkaCluster,
    mut admin: Option<&mut Admin>,
    plan: &mut Plan,
    failures: &mut Vec<Error>,
) -> bool {
    let (namespace, mut has_stepped) = (cluster.namespace().unwrap_or_default(), false);
    for Step { action, note } in plan.steps.clone() {
        match act(&context.client, &namespace, admin.as_deref_mut(), action).await {
            Ok(()) => {
                has_stepped = true;
                context.announce(cluster, note).await;
            }
            Err(Setback::Failed(failure)) => failures.push(failure),
            Err(Setback::Refused(cause)) => {
                plan.blockers.push(Finding::new("Refused", format!("{}: {cause}", note.message)));
            }
            Err(Setback::Passing(what, cause)) => {
                tracing::debug!(step = note.message, cause, "a step has to wait");
                let delayed = format!("{}: not yet: {cause}", note.message);
                if let Some(progress) =
                    plan.progress.iter_mut().find(|it| it.message.ends_with(&note.message))
                {
                    *progress = Progress { waiting_for: Some(what), message: delayed, ..*progress };
                } else if let Some(step) = plan.steps.iter_mut().find(|step| step.note == note) {
                    step.note.message = delayed;
                }
            }
        }
    }
    has_stepped
}

async fn act(
    client: &Client,
    namespace: &str,
    admin: Option<&mut Admin>,
    action: Action,
) -> Result<(), Setback> {
    let pods = Api::<Pod>::namespaced(client.clone(), namespace);
    let claims = Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace);
    let only = |target: &Target, params: DeleteParams| {
        params.preconditions(Preconditions { uid: target.uid.clone(), resource_version: None })
    };
    let (what, outcome) = match action {
        Action::Tell(orders) => return tell(admin, orders).await,
        Action::EvictPod(pod) => {
            let params =
                EvictParams { delete_options: Some(only(&pod, Default::default())), ..Default::default() };
            let Ok(outcome) = tokio::time::timeout(EVICTION_LIMIT, pods.evict(&pod.name, &params)).await
            else {
                return Err(Setback::Passing(Wait::DisruptionBudget, "the eviction was not granted".into()));
            };
            (format!("evict pod {}", pod.name), outcome.map(drop))
        }
        Action::DeletePod(pod) => (
            format!("delete pod {}", pod.name),
            pods.delete(&pod.name, &only(&pod, Default::default())).await.map(drop),
        ),
        Action::DeleteClaim(claim) => {
            let outcome = claims.delete(&claim.name, &only(&claim, Default::default())).await;
            (format!("delete claim {}", claim.name), outcome.map(drop))
        }
        Action::OrphanPods(set) => {
            let sets = Api::<StatefulSet>::namespaced(client.clone(), namespace);
            let outcome = sets.delete(&set.name, &only(&set, DeleteParams::orphan())).await;
            (format!("replace StatefulSet {}", set.name), outcome.map(drop))
        }
        Action::GrowClaim(claim, size) => {
            let change = json!({"spec": {"resources": {"requests": {"storage": size}}}});
            (format!("grow claim {} to {size}", claim.name), patch_claim(&claims, &claim, change).await)
        }
        Action::RecordVoters(claim, voters) => {
            let change = json!({"metadata": {"annotations": {VOTERS_ANNOTATION: voters}}});
            (format!("annotate claim {}", claim.name), patch_claim(&claims, &claim, change).await)
        }
    };
    outcome.map_err(|error| match error {
        kube::Error::Api(status) if status.code == 429 => {
            Setback::Passing(Wait::DisruptionBudget, status.message)
        }
        kube::Error::Api(status) if matches!(status.code, 404 | 409) => {
            Setback::Passing(Wait::OtherChange, status.message)
        }
        error => Setback::Failed(Error::during(what)(error)),
    })
}

/// Only the version that was observed, so that a claim which has just been enlarged by hand is not shrunk.
async fn patch_claim(
    api: &Api<PersistentVolumeClaim>,
    claim: &Target,
    mut change: Value,
) -> kube::Result<()> {
    change["metadata"]["resourceVersion"] = json!(claim.version);
    api.patch(&claim.name, &merging(), &Patch::Merge(change)).await.map(drop)
}

async fn tell(admin: Option<&mut Admin>, orders: Vec<Order>) -> Result<(), Setback> {
    let admin = admin.ok_or_else(|| Setback::Passing(Wait::Quorum, "no controller is active".into()))?;
    for order in orders {
        admin.give(order).await.map_err(|fault| match fault.code() {
            Code::InvalidArgument => Setback::Refused(fault.message().into()),
            _ => Setback::Passing(Wait::Quorum, fault.message().into()),
        })?;
    }
    Ok(())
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
    let written = api.patch_status(&cluster.name_any(), &applying(), &Patch::Apply(patch)).await;
    written.map_err(Error::during("write the status"))?;
    let before = cluster.status.as_ref().and_then(|before| before.condition(READY));
    if let Some(ready) = status.condition(READY).filter(|ready| Some(*ready) != before) {
        tracing::info!(
            namespace = cluster.namespace(),
            name = cluster.name_any(),
            ready = ready.status,
            reason = ready.reason,
            detail = ready.message,
            "status changed"
        );
    }
    Ok(())
}
