//! Changes to partitions: their leaders, ISRs and replicas. Each goes through [`Decider::revise`].

pub(super) mod draft;
pub(super) mod isr;
mod leaders;
mod moves;
pub(super) mod notices;
pub(super) mod recovery;

use klamm_protocol::PartitionId;

use crate::record::PartitionRecord;
use crate::{Decider, Partition, Record, Topic};
use draft::Draft;

impl Decider {
    pub(super) fn emit_partition(&mut self, id: PartitionId, partition: Partition) {
        if partition.leader.is_some() {
            self.log_ends.remove(&id);
        } else if let Some(reports) = self.log_ends.get_mut(&id) {
            // A replica that leaves deletes the log that it reported.
            reports.retain(|replica, _| partition.replicas.contains(replica));
        }
        self.emit(Record::Partition(PartitionRecord { id, state: partition.into() }));
    }

    /// Lets `edit` change one partition, gives it a leader if it needs and can have one, ends its move if that
    /// is due, and records the result.
    pub(super) fn revise(&mut self, id: PartitionId, edit: impl FnOnce(&mut Draft<'_>)) {
        let Some(topic) = self.image.topic(id.topic) else { return };
        let Some(partition) = topic.partition(id.index) else { return };
        let mut draft = Draft::new(partition, self.image.wanted_min_isr(topic));
        edit(&mut draft);
        draft.elect(|replica| self.image.is_active(replica));
        if draft.next().leader.is_none() {
            self.recover(id, topic, &mut draft);
        }
        if draft.move_is_complete() {
            draft.end_move();
            draft.elect(|replica| self.image.is_active(replica));
        }
        if draft.may_lose_records() {
            let leader = draft.next().leader.map(|leader| leader.0);
            tracing::debug!(topic = &*topic.name, partition = id.index.0, leader, "unclean election");
            self.lossy.add(topic, id.index);
        }
        if let Some(next) = draft.finish() {
            self.notices.note(&self.image, topic, id.index, &next);
            self.emit_partition(id, next);
        }
    }

    /// Looks at every partition.
    pub(super) fn revise_where(
        &mut self,
        wanted: impl Fn(PartitionId, &Partition) -> bool,
        edit: impl Fn(&mut Draft<'_>),
    ) {
        let found = self.image.partitions().filter(|(id, partition)| wanted(*id, partition));
        for id in found.map(|(id, _)| id).collect::<Vec<_>>() {
            self.revise(id, &edit);
        }
    }

    /// For when a partition without a leader may have come by one.
    pub(super) fn retry_elections(&mut self, wanted: impl Fn(&Partition) -> bool) {
        let found = self.image.leaderless_partitions().filter(|(_, partition)| wanted(partition));
        for id in found.map(|(id, _)| id).collect::<Vec<_>>() {
            self.revise(id, |_| {});
        }
    }

    fn allows_unclean_election(&self, topic: &Topic) -> bool {
        self.layers().topic(&topic.settings).unclean_leader_election
    }
}
