//! Tables of situations, and what a pass makes of each.

mod plan;
mod status;

use k8s_openapi::api::apps::v1::StatefulSetStatus;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use klamm_rpc::admin::{self, Broker, ClusterState, PartitionCount};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::observe::Observed;
use super::plan::Plan;
use crate::admin::{Report, Silence};
use crate::resource::{KafkaCluster, KafkaClusterStatus};

/// A resource and all that exists of it.
#[derive(Clone)]
struct World {
    cluster: KafkaCluster,
    observed: Observed,
}

impl World {
    /// Just applied: three brokers and the topic `orders`, unless `fields` says otherwise.
    fn new(fields: Value) -> World {
        let cluster = parse(json!({
            "metadata": {"name": "main", "namespace": "shop", "uid": "first", "generation": 1},
            "spec": {
                "replicas": 3,
                "storage": {"size": "1Gi"},
                "topics": [{"name": "orders", "partitions": 6, "minInSyncReplicas": 2}],
            },
        }));
        World { cluster, observed: nothing() }.edit(fields)
    }

    /// Converged, with every pod ready and the status written.
    fn running(fields: Value) -> World {
        let mut world = World::new(fields).applied().applied();
        let replicas = world.cluster.spec.replicas;
        let template =
            world.observed.stateful_set.clone().unwrap().spec.unwrap().volume_claim_templates.unwrap();
        for ordinal in 0..replicas {
            let mut claim = template[0].clone();
            claim.metadata.name = Some(format!("data-main-kafka-{ordinal}"));
            world.observed.claims.push(claim);
            world.observed.pods.push(ready_pod(ordinal, &world.revision()));
        }
        let orders = admin::Topic {
            name: "orders".into(),
            id: "orders-id".into(),
            partitions: 6,
            replication_factor: 3,
            settings: [("min.insync.replicas".into(), "2".into())].into(),
        };
        let brokers = (0..replicas).map(|id| Broker { id, ..Default::default() }).collect();
        let cluster = ClusterState { cluster_id: "cluster-id".into(), brokers, ..Default::default() };
        world.observed.report = Ok(Report { cluster, topics: [("orders".into(), orders)].into() });
        world.reported()
    }

    /// Replaces the named fields of the spec.
    fn edit(mut self, fields: Value) -> World {
        let mut spec = json!(self.cluster.spec);
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.cluster.spec = parse(spec);
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Observed)) -> World {
        change(&mut self.observed);
        self
    }

    fn with_report(self, change: impl FnOnce(&mut Report)) -> World {
        self.with(|observed| change(observed.report.as_mut().unwrap()))
    }

    /// Deleted, with only the claims left, and applied again.
    fn recreated(mut self, fields: Value) -> World {
        self.cluster.metadata.uid = Some("second".into());
        self.cluster.status = None;
        self.observed = Observed { claims: self.observed.claims, ..nothing() };
        self.edit(fields)
    }

    /// After the plan's writes, and after Kubernetes has noted the pod template's revision.
    fn applied(mut self) -> World {
        let (writes, observed) = (self.plan().writes, &mut self.observed);
        for service in writes.services {
            let is_headless = service.spec.as_ref().unwrap().cluster_ip.is_some();
            *(if is_headless { &mut observed.headless } else { &mut observed.bootstrap }) = Some(service);
        }
        observed.budget = writes.budget.or(observed.budget.take());
        observed.config_map = writes.config_map.or(observed.config_map.take());
        observed.stateful_set = writes.stateful_set.or(observed.stateful_set.take());
        let status = StatefulSetStatus { update_revision: Some(self.revision()), ..Default::default() };
        self.observed.stateful_set.as_mut().unwrap().status = Some(status);
        self
    }

    fn reported(mut self) -> World {
        self.cluster.status = Some(self.status(Timestamp::UNIX_EPOCH));
        self
    }

    fn revision(&self) -> String {
        crate::manifests::fingerprint(&json!(self.observed.stateful_set)["spec"]["template"].to_string())
    }

    fn plan(&self) -> Plan {
        super::plan::plan(&self.cluster, &self.observed, "klamm:1")
    }

    fn status(&self, now: Timestamp) -> KafkaClusterStatus {
        super::status::status(&self.cluster, &self.observed, &self.plan(), &[], now)
    }
}

fn nothing() -> Observed {
    Observed {
        stateful_set: None,
        config_map: None,
        headless: None,
        bootstrap: None,
        budget: None,
        pods: Vec::new(),
        claims: Vec::new(),
        report: Err(Silence::Unreachable(None)),
    }
}

fn ready_pod(ordinal: i32, revision: &str) -> Pod {
    parse(json!({
        "metadata": {"name": format!("main-kafka-{ordinal}"), "labels": {"controller-revision-hash": revision}},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }))
}

fn one_partition() -> Option<PartitionCount> {
    Some(PartitionCount { count: 1, example: "orders-4".into() })
}

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}
