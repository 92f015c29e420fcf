//! The operator's Prometheus metrics: its passes, and what each resource's status says.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::SelectAll;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;
use klamm_host::ProcessUsage;
use klamm_metrics::Kind::{Counter, Gauge};
use klamm_metrics::{Histogram, Labels, Page};
use kube::core::{NotUsed, Object, ObjectMeta};
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::{Store, store::Writer};
use kube::runtime::watcher::watcher;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde::Deserialize;

use super::Kind;
use super::watch::{self, Scope};
use crate::resource::{Operation, OperationKind};

/// A resource of any kind, without its spec.
type Outline = Object<NotUsed, Standing>;

#[derive(Clone, Debug, Default, Deserialize)]
struct Standing {
    #[serde(default)]
    conditions: Vec<Condition>,
    operation: Option<Operation>,
}

#[derive(Default)]
struct Passes {
    all: u64,
    failed: u64,
    durations: Histogram,
}

pub struct Metrics {
    passes: Mutex<BTreeMap<Kind, Passes>>,
    /// Empty unless this operator leads, so that only one reports each resource.
    resources: Mutex<Vec<(Kind, Store<Outline>)>>,
}

struct Leading<'a>(&'a Metrics);

impl Drop for Leading<'_> {
    fn drop(&mut self) {
        self.0.resources.lock().clear();
    }
}

impl Metrics {
    pub fn new() -> Metrics {
        let passes = Kind::ALL.iter().map(|kind| (*kind, Passes::default())).collect();
        Metrics { passes: Mutex::new(passes), resources: Mutex::default() }
    }

    pub fn count_pass(&self, kind: Kind, took: Duration, failed: bool) {
        let mut passes = self.passes.lock();
        let passes = passes.entry(kind).or_default();
        passes.all += 1;
        passes.failed += u64::from(failed);
        passes.durations.observe(took);
    }

    /// Reports every resource for as long as this runs. It has watches of its own, so that a resource
    /// whose pass hangs or fails is still shown, and one that is deleted goes at once.
    pub async fn follow(&self, client: &Client, scope: &Scope) -> Infallible {
        let (_leading, mut watches) = (Leading(self), SelectAll::new());
        for &kind in Kind::ALL {
            let resource = kind.resource();
            let within =
                |namespace: &String| Api::<Outline>::namespaced_with(client.clone(), namespace, &resource);
            let everywhere = scope.0.is_empty().then(|| Api::all_with(client.clone(), &resource));
            for api in scope.0.iter().map(within).chain(everywhere) {
                let writer = Writer::new(resource.clone());
                self.resources.lock().push((kind, writer.as_reader()));
                watches.push(
                    watcher(api, watch::config())
                        .default_backoff()
                        .modify(slim)
                        .reflect(writer)
                        .boxed_local(),
                );
            }
        }
        // The watches that trigger passes meet the same failures, and log them.
        watches.count().await;
        std::future::pending().await
    }

    pub fn page(&self) -> String {
        let mut page = Page::default();
        page.process(&ProcessUsage::measure());
        self.write_passes(&mut page);
        let stores = self.resources.lock();
        page.gauge(
            "klamm_operator_leader",
            "1 if this operator is the one that acts.",
            u8::from(!stores.is_empty()),
        );
        let resources: Vec<_> =
            stores.iter().flat_map(|(kind, store)| store.state().into_iter().map(|it| (*kind, it))).collect();
        write_resources(
            &mut page,
            resources.iter().map(|(kind, resource)| (*kind, &**resource)),
            Timestamp::now(),
        );
        page.into_text()
    }

    fn write_passes(&self, page: &mut Page) {
        let passes = self.passes.lock();
        let passes: Vec<_> =
            passes.iter().map(|(kind, passes)| (Labels::of("kind", kind.resource().kind), passes)).collect();
        page.family(
            Counter,
            "klamm_operator_reconciliations_total",
            "Passes. One covers all of a cluster's resources of a kind.",
        )
        .add_all(passes.iter().map(|(labels, passes)| (labels, passes.all)));
        page.family(Counter, "klamm_operator_reconciliation_errors_total", "Passes that failed.")
            .add_all(passes.iter().map(|(labels, passes)| (labels, passes.failed)));
        let name = "klamm_operator_reconciliation_duration_seconds";
        let mut durations = page.family(klamm_metrics::Kind::Histogram, name, "How long passes took.");
        passes.iter().for_each(|(labels, passes)| durations.add_histogram(labels, &passes.durations));
    }
}

fn slim(resource: &mut Outline) {
    let ObjectMeta { name, namespace, .. } = std::mem::take(&mut resource.metadata);
    resource.metadata = ObjectMeta { name, namespace, ..Default::default() };
    resource
        .status
        .iter_mut()
        .flat_map(|status| &mut status.conditions)
        .for_each(|it| it.message = String::new());
}

fn write_resources<'a>(
    page: &mut Page,
    resources: impl Iterator<Item = (Kind, &'a Outline)>,
    now: Timestamp,
) {
    let labelled = resources.filter_map(|(kind, resource)| {
        let labels = Labels::of("namespace", resource.namespace()?).and("name", resource.name_any());
        Some((kind, labels, resource.status.as_ref()?))
    });
    let labelled: Vec<_> = labelled.collect();

    let mut conditions =
        page.family(Gauge, "klamm_operator_resource_condition", "1 if the condition's status is True.");
    for (kind, labels, standing) in &labelled {
        let labels = labels.and("kind", kind.resource().kind);
        for Condition { type_, status, reason, .. } in &standing.conditions {
            let labels = labels.and("condition", type_).and("status", status).and("reason", reason);
            conditions.add(&labels, u8::from(status == "True"));
        }
    }

    let help = "How long a roll has waited for one broker, and for what. 0 if it does not wait.";
    let mut blocked = page.family(Gauge, "klamm_operator_roll_blocked_seconds", help);
    for (_, labels, standing) in labelled.iter().filter(|(kind, ..)| *kind == Kind::Cluster) {
        let roll = standing.operation.as_ref().filter(|operation| operation.kind == OperationKind::Rolling);
        match roll.and_then(|roll| Some((roll.waiting_for.as_ref()?, now.duration_since(roll.since.0)))) {
            Some((reason, waited)) => blocked.add(&labels.and("reason", reason), waited.as_secs().max(0)),
            None => blocked.add(labels, 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_roll_that_waits_counts_as_blocked() {
        let since = "2030-01-01T00:00:00Z";
        for (operation, ending) in [
            (
                json!({"kind": "Rolling", "waitingFor": "Replicas", "since": since}),
                r#",reason="Replicas"} 90"#,
            ),
            (json!({"kind": "Rolling", "since": since}), "} 0"),
            (json!({"kind": "Scaling", "waitingFor": "Replicas", "since": since}), "} 0"),
            (json!(null), "} 0"),
        ] {
            let metadata = json!({"namespace": "n", "name": "main"});
            let cluster =
                json!({"metadata": metadata, "spec": {"replicas": 3}, "status": {"operation": operation}});
            let (cluster, mut page) = (serde_json::from_value(cluster).unwrap(), Page::default());
            write_resources(
                &mut page,
                [(Kind::Cluster, &cluster)].into_iter(),
                "2030-01-01T00:01:30Z".parse().unwrap(),
            );
            let wanted =
                format!("klamm_operator_roll_blocked_seconds{{namespace=\"n\",name=\"main\"{ending}");
            assert_eq!(page.into_text().lines().last(), Some(&*wanted));
        }
    }
}
