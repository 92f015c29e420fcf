//! Carries out the listeners' changes.

use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::plan::{Changes, NUDGE_ANNOTATION};
use crate::cluster::apply::object;
use crate::cluster::plan::conflict::is_own;
use crate::context::Context;
use crate::error::Error;
use crate::resource::KafkaCluster;

/// Returns the failures. One does not stop the rest.
pub async fn apply(context: &Context, cluster: &KafkaCluster, changes: Changes) -> Vec<Error> {
    let (client, namespace) = (&context.client, cluster.namespace().unwrap_or_default());
    let secrets = async {
        for secret in &changes.secrets {
            object(client, Some(secret)).await?;
        }
        for note in changes.notes {
            context.announce(cluster, note).await;
        }
        Ok(())
    };
    let mut outcomes = vec![secrets.await, object(client, changes.policy.as_ref()).await];

    let services = Api::<Service>::namespaced(client.clone(), &namespace);
    for service in &changes.services {
        let (name, action) = (service.name_any(), format!("apply Service {}", service.name_any()));
        outcomes.push(match services.get_metadata_opt(&name).await {
            Ok(Some(live)) if !is_own(cluster, &live) => {
                // Creating it fails with the API server's own words for a name that is taken.
                services.create(&Default::default(), service).await.map(drop).map_err(Error::during(action))
            }
            Ok(_) => object(client, Some(service)).await,
            Err(error) => Err(Error::during(action)(error)),
        });
    }
    for name in &changes.surplus_services {
        let deleted = services.delete(name, &Default::default()).await;
        outcomes.push(deleted.map(drop).map_err(Error::during(format!("delete Service {name}"))));
    }
    if let Some(name) = &changes.surplus_policy {
        let deleted = Api::<NetworkPolicy>::namespaced(client.clone(), &namespace)
            .delete(name, &Default::default())
            .await;
        outcomes.push(deleted.map(drop).map_err(Error::during(format!("delete NetworkPolicy {name}"))));
    }
    for (pod, value) in &changes.nudges {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {NUDGE_ANNOTATION: value}}}));
        let pods = Api::<Pod>::namespaced(client.clone(), &namespace);
        match pods.patch_metadata(pod, &PatchParams::default(), &patch).await {
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            patched => outcomes.push(patched.map(drop).map_err(Error::during(format!("annotate pod {pod}")))),
        }
    }
    outcomes.into_iter().filter_map(Result::err).collect()
}
