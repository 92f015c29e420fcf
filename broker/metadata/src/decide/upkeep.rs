//! The two questions of a rolling upgrade: whether a node may stop, and whether the metadata version may rise.

use std::ops::RangeInclusive;
use std::time::Instant;

use klamm_protocol::{ErrorCode, NodeId};

use super::{Command, Decider};
use crate::record::ClusterRecord;
use crate::requests::{MayStopResponse, RaiseVersionResponse, Verdict};
use crate::{Record, Refusal};

/// A member of the quorum, as it has just been found.
#[derive(Clone, Debug)]
pub struct QuorumMember {
    pub id: NodeId,
    pub votes: bool,
    pub caught_up: bool,
    /// The metadata versions that it reads, or `None` if it did not answer.
    pub reads: Option<RangeInclusive<i16>>,
}

pub struct MayStop {
    pub node: NodeId,
    pub quorum: Vec<QuorumMember>,
}

pub struct RaiseVersion {
    pub version: i16,
    pub quorum: Vec<QuorumMember>,
}

impl Command for MayStop {
    type Reply = MayStopResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> MayStopResponse {
        let node = self.node;
        if decider.image.broker(node).is_none() && self.quorum.iter().all(|member| member.id != node) {
            return MayStopResponse {
                error_code: ErrorCode::BROKER_ID_NOT_REGISTERED,
                error_message: Some(format!("Node {node} is neither a registered broker nor in the quorum.")),
                ..Default::default()
            };
        }
        let (verdict, blocker) = match self.absent_node(decider).or_else(|| self.busy_partition(decider)) {
            Some(blocker) => (Verdict::NotYet, Some(blocker)),
            None => self.sure_outage(decider).map_or((Verdict::Yes, None), |it| (Verdict::Never, Some(it))),
        };
        MayStopResponse { verdict, blocker, ..Default::default() }
    }
}

impl MayStop {
    fn absent_node(&self, decider: &Decider) -> Option<String> {
        let mut brokers = decider.image.brokers().filter(|broker| broker.id() != self.node);
        if let Some(broker) = brokers.find(|broker| !broker.is_active() || decider.is_missing(broker)) {
            return Some(format!("broker {} is not up", broker.id()));
        }
        let mut voters = self.quorum.iter().filter(|member| member.votes && member.id != self.node);
        voters.find_map(|voter| match voter.reads {
            None => Some(format!("voter {} does not answer", voter.id)),
            Some(_) => (!voter.caught_up).then(|| format!("voter {} has not caught up", voter.id)),
        })
    }

    fn busy_partition(&self, decider: &Decider) -> Option<String> {
        let (node, image) = (self.node, &decider.image);
        image.partitions().filter(|(_, partition)| partition.leader.is_some()).find_map(|(id, partition)| {
            if let Some(other) = partition.lagging().find(|replica| *replica != node) {
                Some(format!("broker {other} is not in sync for {}", image.name_of(id)))
            } else if partition.adding().any(|replica| replica == node) {
                Some(format!("{} is moving to broker {node}", image.name_of(id)))
            } else if partition.moving.is_some() && partition.isr == [node] {
                Some(format!("{} is moving, and broker {node} is its only source", image.name_of(id)))
            } else {
                None
            }
        })
    }

    /// With every other node up and in sync, whatever still needs this one always will.
    fn sure_outage(&self, decider: &Decider) -> Option<String> {
        let (node, image) = (self.node, &decider.image);
        let voters: Vec<_> = self.quorum.iter().filter(|it| it.votes).map(|it| it.id).collect();
        if voters.contains(&node) && voters.len() < 3 {
            return Some(format!("a quorum of {} has no majority without voter {node}", voters.len()));
        }
        image.topics().find_map(|topic| {
            topic.partitions().filter(|(_, it)| it.isr.contains(&node)).find_map(|(index, partition)| {
                let (left, needed) = (partition.isr.len() - 1, image.min_isr(topic, partition));
                let name = &topic.name;
                (left < needed).then(|| {
                    format!("{name}-{index} would have {left} replica(s) in sync, and needs {needed}")
                })
            })
        })
    }
}

impl Command for RaiseVersion {
    type Reply = RaiseVersionResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> RaiseVersionResponse {
        let (error_code, error_message) = Refusal::fields(self.raise(decider));
        RaiseVersionResponse { error_code, error_message, version: decider.image.version() }
    }
}

impl RaiseVersion {
    fn raise(self, decider: &mut Decider) -> Result<(), Refusal> {
        let (version, present) = (self.version, decider.image.version());
        if version == present {
            return Ok(());
        }
        if version < present {
            let reason = format!("The cluster has metadata version {present}, which cannot be lowered.");
            return Err(Refusal::new(ErrorCode::INVALID_UPDATE_VERSION, reason));
        }
        let brokers = decider.image.brokers().map(|broker| {
            let registration = &broker.registration;
            (broker.id(), Some(registration.min_metadata_version..=registration.max_metadata_version))
        });
        let mut nodes = brokers.chain(self.quorum.into_iter().map(|member| (member.id, member.reads)));
        let objection = nodes.find_map(|(id, reads)| match reads {
            None => {
                Some(format!("Node {id} does not answer, so it may not read metadata version {version}."))
            }
            Some(reads) if reads.contains(&version) => None,
            Some(reads) => Some(format!(
                "Node {id} reads metadata versions {} to {}, and not {version}.",
                reads.start(),
                reads.end()
            )),
        });
        drop(nodes);
        if let Some(reason) = objection {
            return Err(Refusal::new(ErrorCode::FEATURE_UPDATE_FAILED, reason));
        }
        tracing::info!(version, "raised the cluster's metadata version");
        let id = decider.image.cluster_id();
        decider.emit(Record::Cluster(ClusterRecord { id, metadata_version: version }));
        Ok(())
    }
}
