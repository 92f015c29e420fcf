//! Tables of situations, and what a pass makes of each.

mod plan;
mod roll;
mod scale;
mod status;
mod volumes;

use k8s_openapi::api::apps::v1::StatefulSetStatus;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use klamm_rpc::admin::may_stop_response::Verdict;
use klamm_rpc::admin::{Broker, ClusterState, MayStopResponse, PartitionCount, PlanState, Shape};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::observe::Observed;
use super::plan::Plan;
use super::plan::settings::{self, sized_defaults};
use super::plan::step::Action;
use crate::admin::{Order, Report, Silence};
use crate::resource::{KafkaCluster, KafkaClusterStatus};

/// Pods are from the epoch, so they have been ready for a while, and less long than the progress deadline.
const NOW: Timestamp = Timestamp::constant(600, 0);

/// A resource and all that exists of it.
#[derive(Clone)]
struct World {
    cluster: KafkaCluster,
    observed: Observed,
}

impl World {
    /// Just applied: three brokers, unless `fields` says otherwise.
    fn new(fields: Value) -> World {
        let cluster = parse(json!({
            "metadata": {"name": "main", "namespace": "shop", "uid": "first", "generation": 1},
            "spec": {"replicas": 3, "storage": {"size": "1Gi"}},
        }));
        World { cluster, observed: nothing() }.edit(fields)
    }

    /// Converged, with every pod ready and the status written. Broker 0 leads, and each holds six replicas.
    fn running(fields: Value) -> World {
        let mut world = World::new(fields).applied().applied();
        let (replicas, voters) = (world.cluster.spec.replicas, world.plan().voters);
        let mut settings = sized_defaults(replicas);
        let names = crate::manifests::Names::of(&world.cluster);
        settings.extend(settings::check(&world.cluster.spec, &names).unwrap().live);
        let shape = Shape {
            replicas: (0..replicas).map(|id| (id, 6)).collect(),
            managed: settings.keys().cloned().collect(),
            settings,
            brokers: replicas,
            ..Default::default()
        };
        let cluster = ClusterState {
            cluster_id: "cluster-id".into(),
            voters,
            shape: Some(shape),
            ..Default::default()
        };
        let moves = PlanState { finished: true, ..Default::default() };
        world.observed.report = Ok(Report { cluster, moves, topics: Vec::new() });
        (0..replicas).fold(world, World::joined).reported()
    }

    /// With a claim, a ready pod and a live broker, in one of three zones.
    fn joined(mut self, id: i32) -> World {
        let mut claim = json!(self.observed.stateful_set)["spec"]["volumeClaimTemplates"][0].take();
        claim["metadata"]["name"] = json!(format!("data-main-kafka-{id}"));
        claim["status"] = json!({"phase": "Bound", "capacity": claim["spec"]["resources"]["requests"]});
        self.observed.claims.push(parse(claim));
        self.observed.pods.push(ready_pod(id, &self.revision()));
        let zone = Some(format!("zone-{}", id % 3));
        self.with_report(|report| report.cluster.brokers.push(Broker { id, zone, ..Default::default() }))
    }

    fn with_shape(self, change: impl FnOnce(&mut Shape)) -> World {
        self.with_report(|report| change(report.cluster.shape.as_mut().unwrap()))
    }

    fn silent(self) -> World {
        self.with(|observed| observed.report = Err(Silence::NoLeader))
    }

    fn annotated(mut self, key: &str, value: &str) -> World {
        self.cluster.metadata.annotations = Some([(key.into(), value.into())].into());
        self
    }

    /// What the controller would say about any broker.
    fn verdict(self, verdict: Verdict) -> World {
        let answer = MayStopResponse { verdict: verdict.into(), blocker: Some("orders-7 is thin".into()) };
        self.with(|observed| observed.may_stop = (0..9).map(|id| (id, answer.clone())).collect())
    }

    /// The plan's steps, then its blockers, then what it waits for, then its questions.
    fn outcome(&self) -> String {
        let plan = self.plan();
        let order = |order: &Order| match order {
            Order::Plan(request) => format!("{:?}", request.change).replace("Some(", ""),
            Order::Configure(request) => format!("configure {}", request.brokers),
            Order::AddVoter(request) => format!("AddVoter({})", request.node_id),
            other => format!("{other:?}"),
        };
        let steps = plan.steps.iter().map(|step| match &step.action {
            Action::Tell(orders) => orders.iter().map(order).collect::<Vec<_>>().join(" then "),
            Action::EvictPod(pod) if step.note.is_warning => format!("warn and evict {}", pod.name),
            Action::EvictPod(pod) => format!("evict {}", pod.name),
            Action::DeletePod(it) | Action::DeleteClaim(it) => format!("delete {}", it.name),
            Action::GrowClaim(claim, size) => format!("grow {} {size}", claim.name),
            Action::RecordVoters(_, voters) => format!("record {voters}"),
            Action::OrphanPods(_) => "orphan".into(),
        });
        let blockers = plan.blockers.iter().map(|it| format!("{}: {}", it.reason, it.message));
        let waits =
            plan.progress.iter().filter_map(|it| Some(format!("wait {}: {}", it.waiting_for?, it.message)));
        let questions = plan.questions.iter().map(|question| format!("ask {question:?}"));
        let mut parts: Vec<_> = steps.chain(blockers).chain(waits).chain(questions).collect();
        parts.dedup();
        parts.join(" | ")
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
        if let Some(budget) = &mut observed.budget {
            let allowed = json!(budget)["spec"]["maxUnavailable"].take();
            budget.status = Some(parse(json!({"disruptionsAllowed": allowed})));
        }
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
        super::plan::plan(&self.cluster, &self.observed, "klamm:1", NOW)
    }

    fn status(&self, now: Timestamp) -> KafkaClusterStatus {
        super::status::status(&self.cluster, &self.observed, &self.plan(), Default::default(), &[], now)
    }
}

pub(super) fn nothing() -> Observed {
    Observed {
        stateful_set: None,
        config_map: None,
        headless: None,
        bootstrap: None,
        budget: None,
        pods: Vec::new(),
        claims: Vec::new(),
        listeners: Default::default(),
        report: Err(Silence::Unreachable(None)),
        zones: Default::default(),
        may_stop: Default::default(),
        disks: None,
    }
}

fn ready_pod(ordinal: i32, revision: &str) -> Pod {
    parse(json!({
        "metadata": {
            "name": format!("main-kafka-{ordinal}"),
            "uid": format!("uid-{ordinal}"),
            "creationTimestamp": Timestamp::UNIX_EPOCH.to_string(),
            "labels": {"controller-revision-hash": revision},
        },
        "spec": {"containers": [], "nodeName": "node"},
        "status": {
            "conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [{"name": "kafka", "state": {"running": {}}}],
        },
    }))
}

/// `want` is the whole outcome, where `..` stands for any text.
#[track_caller]
fn expect<const N: usize>(cases: [(&str, World, &str); N]) {
    fn fits(text: &str, pattern: &str) -> bool {
        let Some((head, tail)) = pattern.split_once("..") else { return text == pattern };
        let Some(rest) = text.strip_prefix(head) else { return false };
        (0..=rest.len()).any(|skipped| rest.get(skipped..).is_some_and(|rest| fits(rest, tail)))
    }
    let wrong = cases.iter().map(|(case, world, want)| (case, world.outcome(), want));
    let wrong: Vec<_> = wrong.filter(|(_, got, want)| !fits(got, want)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn one_partition() -> Option<PartitionCount> {
    Some(PartitionCount { count: 1, example: "orders-4".into() })
}

pub(super) fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}
