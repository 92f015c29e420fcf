//! How well the cluster serves, whatever its spec asks for. No I/O.

use klamm_rpc::admin::{ClusterState, PartitionCount};

use crate::admin::Silence;
use crate::cluster::observe::Observed;
use crate::cluster::plan::Plan;
use crate::cluster::pods;
use crate::conditions::Finding;
use crate::manifests::Names;

pub enum Serving {
    Yes,
    No(Finding),
    /// The pods look well, but the operator cannot reach them.
    Unknown(Finding),
}

pub struct Health {
    pub serving: Serving,
    /// A broker that is missing or down.
    pub absent: Option<Finding>,
    pub lagging: Option<Finding>,
}

pub fn health(names: &Names, observed: &Observed, plan: &Plan) -> Health {
    let trouble = |ordinal| pods::trouble(&observed.pods, names, ordinal);
    let unready = (0..plan.replicas).find_map(trouble).map(|message| Finding::new("WaitingForPods", message));
    match &observed.report {
        Ok(report) => Health {
            serving: outage(&report.cluster).map_or(Serving::Yes, Serving::No),
            absent: unready.or_else(|| broker_down(&report.cluster, plan.replicas)),
            lagging: partitions(
                "UnderReplicated",
                &report.cluster.under_replicated,
                "with a replica out of sync",
            ),
        },
        Err(silence) => {
            let voters_down: Vec<_> = plan.voters.iter().copied().filter_map(trouble).collect();
            let serving = match silence {
                Silence::Unreachable(fault) if 2 * voters_down.len() < plan.voters.len() => {
                    let fault = fault.as_deref().unwrap_or("no voter has an address");
                    let message =
                        format!("the operator cannot reach the controller port of any voter: {fault}");
                    Serving::Unknown(Finding::new("ControllerUnreachable", message))
                }
                _ => {
                    let causes = ["no controller is active".into()].into_iter().chain(voters_down);
                    Serving::No(Finding::new("NoQuorum", causes.collect::<Vec<String>>().join("; ")))
                }
            };
            Health { serving, absent: unready, lagging: None }
        }
    }
}

fn outage(cluster: &ClusterState) -> Option<Finding> {
    if cluster.brokers.iter().all(|broker| broker.fenced) {
        return Some(Finding::new("NoBrokers", "no broker is live"));
    }
    partitions("PartitionsOffline", &cluster.offline, "with no leader").or_else(|| {
        partitions("BelowMinInSync", &cluster.under_minimum, "with too few replicas in sync for acks=all")
    })
}

fn broker_down(cluster: &ClusterState, replicas: i32) -> Option<Finding> {
    (0..replicas).find_map(|id| {
        let state = match cluster.brokers.iter().find(|broker| broker.id == id) {
            None => "has not joined",
            Some(broker) if broker.fenced => "is fenced",
            Some(broker) if broker.shutting_down => "is shutting down",
            Some(_) => return None,
        };
        Some(Finding::new("WaitingForBrokers", format!("broker {id} {state}")))
    })
}

fn partitions(reason: &'static str, found: &Option<PartitionCount>, state: &str) -> Option<Finding> {
    let PartitionCount { count, example } = found.as_ref().filter(|found| found.count > 0)?;
    Some(Finding::new(reason, format!("partitions {state}: {count}, such as {example}")))
}
