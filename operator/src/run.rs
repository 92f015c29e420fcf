//! The process: watches that trigger passes, the health endpoints, and a clean stop.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use futures::StreamExt;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, Client, Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::backoff::Backoff;
use crate::cluster::{self, Context};
use crate::manifests::CLUSTER_LABEL;
use crate::resource::KafkaCluster;

/// Watches carry metadata only. They say when to look, and a pass reads everything afresh.
type Trigger = PartialObjectMeta<KafkaCluster>;

/// Runs until SIGTERM or SIGINT. `image` is that of a new cluster that names none.
pub async fn run(client: Client, image: String, health: TcpListener) -> io::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let controller = Controller::new(Api::<Trigger>::all(client.clone()), watcher::Config::default())
        .with_config(controller::Config::default().concurrency(16).debounce(Duration::from_millis(100)));
    let controller = watch::<StatefulSet>(controller, &client);
    let controller = watch::<Pod>(controller, &client);
    let controller = watch::<PersistentVolumeClaim>(controller, &client);
    let controller = watch::<Service>(controller, &client);
    let controller = watch::<ConfigMap>(controller, &client);
    let controller = watch::<PodDisruptionBudget>(controller, &client);
    let health = axum::serve(health, health_routes(Api::all(client.clone())));

    tracing::info!(version = env!("CARGO_PKG_VERSION"), image, "Watching KafkaClusters in all namespaces");
    // A pass that is cut short leaves nothing half done, so a stop need not wait for it.
    tokio::select! {
        biased;
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        served = health.into_future() => served?,
        () = reconcile_forever(controller, Context::new(client, image)) => {
            return Err(io::Error::other("the watch of KafkaClusters ended"));
        }
    }
    tracing::info!("Stopped");
    Ok(())
}

fn watch<K>(controller: Controller<Trigger>, client: &Client) -> Controller<Trigger>
where
    K: Resource<DynamicType = ()> + Clone + std::fmt::Debug + Send + 'static,
{
    let ours = watcher::Config::default().labels(CLUSTER_LABEL);
    controller.watches(Api::<PartialObjectMeta<K>>::all(client.clone()), ours, |object| {
        Some(ObjectRef::new(object.labels().get(CLUSTER_LABEL)?).within(&object.namespace()?))
    })
}

async fn reconcile_forever(controller: Controller<Trigger>, context: Context) {
    let backoff = Mutex::new(Backoff::default());
    let key = |namespace: &Option<String>, name: &str| {
        format!("{}/{name}", namespace.as_deref().unwrap_or_default())
    };
    let passes = controller.run(
        |trigger, context| async move {
            let (namespace, name) = (trigger.namespace().unwrap_or_default(), trigger.name_any());
            let next = cluster::reconcile(&context, &namespace, &name).await;
            next.map(|delay| delay.map_or_else(Action::await_change, Action::requeue))
        },
        |trigger, error, _| {
            let cluster = key(&trigger.metadata.namespace, &trigger.name_any());
            let delay = backoff.lock().failed(cluster.clone());
            tracing::warn!(cluster, %error, retry_in = ?delay, "A pass failed");
            Action::requeue(delay)
        },
        Arc::new(context),
    );
    let outcomes = passes.for_each(|outcome| {
        match outcome {
            Ok((cluster, _)) => backoff.lock().forget(&key(&cluster.namespace, &cluster.name)),
            Err(controller::Error::ObjectNotFound(gone)) => {
                backoff.lock().forget(&key(&gone.namespace, &gone.name))
            }
            Err(controller::Error::ReconcilerFailed(..)) => {}
            Err(error) => tracing::warn!(%error, "A watch failed"),
        }
        std::future::ready(())
    });
    outcomes.await;
}

/// Served by the one thread that also reconciles, so an answer from `/livez` shows that it is not stuck.
fn health_routes(clusters: Api<Trigger>) -> Router {
    let ready = move || async move {
        match clusters.list(&ListParams::default().limit(1)).await {
            Ok(_) => (StatusCode::OK, "ready\n".into()),
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("cannot list KafkaClusters: {error}\n")),
        }
    };
    Router::new().route("/livez", get(|| async { "alive\n" })).route("/readyz", get(ready))
}
