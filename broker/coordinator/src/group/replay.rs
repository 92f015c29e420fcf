//! How records and markers change what is durable. Each record sets or deletes its own key and relies
//! on no other, so a compacted log gives the same state as the whole one.

use std::sync::Arc;

use klamm_protocol::record::Outcome;
use klamm_protocol::{PartitionIndex, ProducerId};

use super::offsets::Logged;
use super::{Group, GroupId, GroupShard, Record};
use crate::Origin;

impl GroupShard {
    pub(super) fn replay(&mut self, record: Record, origin: Origin) {
        match record {
            Record::Offset { group, topic, partition, value: Some(value) } => {
                let offset = Logged { at: origin.offset, value };
                let Some(producer) = origin.transaction else {
                    return self.set_offset(group, topic, partition, offset);
                };
                let key = (Arc::clone(&group), Arc::clone(&topic), partition);
                self.transactions.entry(producer).or_default().insert(key);
                self.groups.entry(group).or_default().pending.insert(topic, partition, producer, offset);
            }
            Record::Offset { group, topic, partition, value: None } => {
                self.remove_offset(&group, &topic, partition);
            }
            Record::Group { group, value: Some(stored) } => {
                self.groups.entry(group).or_default().stored = Some(stored);
            }
            Record::Group { group: id, value: None } => {
                if let Some(group) = self.groups.get_mut(&id) {
                    group.stored = None;
                }
                self.forget_if_unstored(&id);
            }
            Record::Consumer { group: id, entry } => {
                let group = self.groups.entry(Arc::clone(&id)).or_default();
                let bytes = group.member_bytes();
                group.consumer.get_or_insert_default().apply(entry);
                group.consumer.take_if(|consumer| consumer.ledger.is_blank());
                self.member_bytes = self.member_bytes - bytes + group.member_bytes();
                self.forget_if_unstored(&id);
            }
        }
    }

    fn forget_if_unstored(&mut self, id: &str) {
        if self.groups.get(id).is_some_and(Group::is_unstored) {
            self.forget(id);
        }
    }

    pub(super) fn end_transaction(&mut self, producer: ProducerId, outcome: Outcome) {
        for (id, topic, partition) in self.transactions.remove(&producer).unwrap_or_default() {
            let group = self.groups.get_mut(&id);
            match group.and_then(|group| group.pending.take(&topic, partition, producer)) {
                Some(offset) if outcome == Outcome::Commit => self.set_offset(id, topic, partition, offset),
                _ => self.forget_if_blank(&id),
            }
        }
    }

    fn set_offset(&mut self, group: GroupId, topic: Arc<str>, partition: PartitionIndex, offset: Logged) {
        let readers = self.readers.entry(Arc::clone(&topic)).or_default();
        readers.topic = offset.value.topic_id.known().unwrap_or(readers.topic);
        readers.groups.insert(Arc::clone(&group));
        self.groups.entry(group).or_default().offsets.insert(topic, partition, offset);
    }

    fn remove_offset(&mut self, id: &str, topic: &str, partition: PartitionIndex) {
        let Some(group) = self.groups.get_mut(id) else { return };
        group.pending.remove(topic, partition);
        if group.offsets.remove(topic, partition)
            && let Some(readers) = self.readers.get_mut(topic)
            && readers.groups.remove(id)
            && readers.groups.is_empty()
        {
            self.readers.remove(topic);
        }
    }
}
