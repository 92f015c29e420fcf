//! A leader's proposals to change its partitions' ISRs.

use std::time::Instant;

use klamm_protocol::{BrokerEpoch, ErrorCode, LeaderEpoch, NodeId, PartitionEpoch, PartitionId};

use crate::{Command, Decider};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IsrChange {
    pub partition: PartitionId,
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    /// Each member, with the broker epoch under which the leader saw it in sync. One that is in the ISR
    /// already may have `BrokerEpoch::NONE`.
    pub isr: Vec<(NodeId, BrokerEpoch)>,
}

pub struct ChangeIsrs {
    pub sender: NodeId,
    pub sender_epoch: BrokerEpoch,
    pub changes: Vec<IsrChange>,
}

impl Command for ChangeIsrs {
    /// For each change, the partition epoch under which the ISR is as proposed.
    type Reply = Vec<Result<PartitionEpoch, ErrorCode>>;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let mut decide = |change: &IsrChange| {
            let isr = self.check(decider, change)?;
            decider.revise(change.partition, |draft| draft.set_isr(isr));
            let partition = decider.image.partition(change.partition);
            partition.map(|partition| partition.partition_epoch).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
        };
        self.changes.iter().map(&mut decide).collect()
    }
}

impl ChangeIsrs {
    fn check(&self, decider: &Decider, change: &IsrChange) -> Result<Vec<NodeId>, ErrorCode> {
        let require = |holds: bool, code| if holds { Ok(()) } else { Err(code) };
        require(decider.is_registered(self.sender, self.sender_epoch), ErrorCode::STALE_BROKER_EPOCH)?;
        let topic = decider.image.topic(change.partition.topic).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?;
        let partition =
            topic.partition(change.partition.index).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
        // Only a newer controller can have handed out an epoch that this one has not reached.
        let known = change.leader_epoch <= partition.leader_epoch
            && change.partition_epoch <= partition.partition_epoch;
        require(known, ErrorCode::NOT_CONTROLLER)?;
        require(change.leader_epoch == partition.leader_epoch, ErrorCode::FENCED_LEADER_EPOCH)?;
        require(partition.leader == Some(self.sender), ErrorCode::INVALID_REQUEST)?;
        require(change.partition_epoch == partition.partition_epoch, ErrorCode::INVALID_UPDATE_VERSION)?;

        let isr: Vec<_> = change.isr.iter().map(|(id, _)| *id).collect();
        let distinct_replicas = partition.replicas.iter().filter(|id| isr.contains(id)).count();
        require(distinct_replicas == isr.len() && isr.contains(&self.sender), ErrorCode::INVALID_REQUEST)?;
        // The epoch keeps a delayed proposal from admitting a broker that has since lost its data.
        let eligible = |&(id, epoch): &(NodeId, BrokerEpoch)| {
            let stays = epoch == BrokerEpoch::NONE && partition.isr.contains(&id);
            decider.image.is_active(id) && (stays || decider.is_registered(id, epoch))
        };
        require(change.isr.iter().all(eligible), ErrorCode::INELIGIBLE_REPLICA)?;
        Ok(isr)
    }
}
