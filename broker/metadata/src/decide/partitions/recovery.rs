//! Finding a leader when no replica is known to hold every committed record.

use std::collections::BTreeMap;
use std::time::Instant;

use klamm_protocol::{BrokerEpoch, LeaderEpoch, NodeId, Offset, PartitionId};

use super::Draft;
use crate::decide::Session;
use crate::{Command, Decider, Partition, Topic};

/// Where one replica's log ends while its partition has no leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogEnd {
    pub partition: PartitionId,
    /// The partition's leader epoch in the image that showed it leaderless.
    pub leader_epoch: LeaderEpoch,
    /// The leader epoch of the log's last batch.
    pub last_epoch: Option<LeaderEpoch>,
    pub end: Offset,
}

pub struct ReportLogEnds {
    pub session: Session,
    pub logs: Vec<LogEnd>,
}

pub(in crate::decide) type Reports = BTreeMap<NodeId, (BrokerEpoch, LogEnd)>;

/// Orders logs: the higher last epoch wins, then the longer log.
type Rank = (Option<LeaderEpoch>, Offset);

impl Command for ReportLogEnds {
    type Reply = ();

    fn run(self, decider: &mut Decider, _: Instant) {
        let Session { broker, epoch, .. } = self.session;
        if !decider.is_registered(broker, epoch) {
            return;
        }
        for log in self.logs {
            let awaited = decider.image.partition(log.partition).is_some_and(|partition| {
                partition.leader.is_none()
                    && partition.leader_epoch == log.leader_epoch
                    && partition.replicas.contains(&broker)
            });
            if awaited {
                decider.log_ends.entry(log.partition).or_default().insert(broker, (epoch, log));
                decider.revise(log.partition, |_| {});
            }
        }
    }
}

impl Decider {
    /// Gives a leaderless partition a leader if the wait for its replicas is over.
    pub(super) fn recover(&self, id: PartitionId, topic: &Topic, draft: &mut Draft<'_>) {
        if let Some(leader) = self.best_of_last_known(id, draft.next()) {
            draft.elect_uncleanly(leader);
        } else if let Some(leader) = self.best_of_present(id, draft.next())
            && self.allows_unclean_election(topic)
        {
            draft.forget_eligible();
            draft.elect_uncleanly(leader);
        }
    }

    /// The best log, once every replica that may hold the most has shown its own.
    fn best_of_last_known(&self, id: PartitionId, partition: &Partition) -> Option<NodeId> {
        if !partition.elr.is_empty() {
            return None;
        }
        let registered = partition.replicas.iter().copied().filter(|id| self.image.broker(*id).is_some());
        let kept: Vec<_> = registered.filter(|id| !partition.wiped.contains(id)).collect();
        let last_known = &partition.last_known_elr;
        let awaited = || kept.iter().copied().filter(|id| last_known.is_empty() || last_known.contains(id));
        if !awaited().all(|replica| self.image.is_active(replica)) {
            return None;
        }
        if let [only] = kept[..] {
            return awaited().next().map(|_| only);
        }
        let ranks: Option<Vec<_>> = awaited().map(|replica| self.rank(id, replica)).collect();
        let (best_epoch, _) = ranks?.into_iter().max()?;
        // Any other log that ends in the same epoch holds the same records, and perhaps more. One that ends in
        // a higher epoch may be a deposed leader's, and lack records that were committed after it left.
        let rivals = kept.iter().copied().filter(|replica| {
            self.image.is_active(*replica)
                && self.rank(id, *replica).is_some_and(|(epoch, _)| epoch == best_epoch)
        });
        self.best(id, partition, rivals)
    }

    /// The best log among the replicas that are here now, once each has shown its own.
    fn best_of_present(&self, id: PartitionId, partition: &Partition) -> Option<NodeId> {
        let all_wiped = partition.wiped.len() == partition.replicas.len();
        let present = (partition.replicas.iter().copied())
            .filter(|id| self.image.is_active(*id) && (all_wiped || !partition.wiped.contains(id)));
        let reported = present.clone().all(|replica| self.rank(id, replica).is_some());
        self.best(id, partition, present).filter(|_| reported)
    }

    /// Among equals, the first in assignment order.
    pub(super) fn best(
        &self,
        id: PartitionId,
        partition: &Partition,
        replicas: impl DoubleEndedIterator<Item = NodeId>,
    ) -> Option<NodeId> {
        replicas.rev().max_by_key(|replica| (!partition.wiped.contains(replica), self.rank(id, *replica)))
    }

    /// A report dies with the process that made it, since a crash may shorten the log.
    fn rank(&self, id: PartitionId, replica: NodeId) -> Option<Rank> {
        let (epoch, log) = self.log_ends.get(&id)?.get(&replica)?;
        self.is_registered(replica, *epoch).then_some((log.last_epoch, log.end))
    }
}
