use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use futures::future::try_join_all;
use kube::api::ListParams;
use kube::{Api, Client};

use super::metrics::Metrics;
use super::watch::Scope;
use crate::resource::KafkaCluster;

/// Served by the one thread that also reconciles, so an answer from `/livez` shows that it is not stuck.
/// An operator that waits for the Lease is ready too, or a rolling update would never replace the leader.
pub fn routes(client: &Client, scope: &Scope, metrics: Arc<Metrics>) -> Router {
    let apis: Vec<Api<KafkaCluster>> = scope.apis(client);
    let ready = move || async move {
        let one = ListParams::default().limit(1);
        match try_join_all(apis.iter().map(|api| api.list_metadata(&one))).await {
            Ok(_) => (StatusCode::OK, "ready\n".into()),
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("cannot list KafkaClusters: {error}\n")),
        }
    };
    let scrape = move || async move { ([(CONTENT_TYPE, klamm_metrics::CONTENT_TYPE)], metrics.page()) };
    Router::new()
        .route("/livez", get(|| async { "alive\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
}
