use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use klamm_rpc::admin::{Broker, Shape};

use super::volumes::Volumes;
use crate::admin::Report;
use crate::cluster::observe::Observed;
use crate::cluster::pods;
use crate::manifests::Names;
use crate::resource::{KafkaCluster, KafkaClusterSpec};

/// All that a plan is made from.
pub struct Situation<'a> {
    pub cluster: &'a KafkaCluster,
    pub spec: &'a KafkaClusterSpec,
    pub names: Names,
    pub observed: &'a Observed,
    pub volumes: Volumes<'a>,
    pub now: Timestamp,
}

impl<'a> Situation<'a> {
    pub fn new(cluster: &'a KafkaCluster, observed: &'a Observed, now: Timestamp) -> Situation<'a> {
        let names = Names::of(cluster);
        let volumes = Volumes::new(&names, observed);
        Situation { cluster, spec: &cluster.spec, names, observed, volumes, now }
    }

    pub fn report(&self) -> Option<&'a Report> {
        self.observed.report.as_ref().ok()
    }

    /// `None` also for brokers from before the operator could reshape a cluster.
    pub fn shape(&self) -> Option<(&'a Report, &'a Shape)> {
        self.report().and_then(|report| Some((report, report.cluster.shape.as_ref()?)))
    }

    pub fn broker(&self, id: i32) -> Option<&'a Broker> {
        self.report()?.cluster.brokers.iter().find(|broker| broker.id == id)
    }

    pub fn is_active(&self, id: i32) -> bool {
        self.broker(id).is_some_and(|broker| !broker.fenced && !broker.shutting_down)
    }

    /// Whether the clients of every listener know where to find it.
    pub fn is_advertised(&self, id: i32) -> bool {
        let external = self.spec.listeners.iter().filter(|listener| listener.is_external());
        self.broker(id).is_some_and(|broker| broker.addresses.len() >= external.count())
    }

    pub fn pod(&self, ordinal: i32) -> Option<&'a Pod> {
        pods::find(&self.observed.pods, &self.names, ordinal)
    }

    pub fn trouble(&self, ordinal: i32) -> Option<String> {
        pods::trouble(&self.observed.pods, &self.names, ordinal)
    }

    pub fn seconds_since(&self, time: Timestamp) -> i64 {
        self.now.as_second().saturating_sub(time.as_second())
    }
}
