//! Going on from an image whose successors are lost, though brokers and clients may have acted on them.

use klamm_protocol::{LeaderEpoch, MetadataOffset, PartitionEpoch, ProducerId};

use super::{Broker, Changes, Image, Partition};
use crate::record::PartitionRecord;
use crate::{MetadataError, Record};

/// Far more offsets, and so broker epochs, or producer ids than a lost end of the log can have used.
const JUMP: i64 = 1 << 32;
/// A rebuild takes each partition's epochs to the start of the era after the next.
const ERA: i32 = 1 << 20;

impl Image {
    /// No number is given out twice, and no ISR is trusted: each partition elects by its replicas' logs.
    pub fn rebuilt(&self) -> Result<Image, MetadataError> {
        let brokers = self.brokers().map(|broker| Record::from(Broker { fenced: true, ..broker.clone() }));
        let partitions = self.partitions().map(|(id, partition)| {
            let partition = Partition {
                isr: Vec::new(),
                elr: Vec::new(),
                last_known_elr: Vec::new(),
                leader: None,
                leader_epoch: LeaderEpoch(skip_an_era(partition.leader_epoch.0)),
                partition_epoch: PartitionEpoch(skip_an_era(partition.partition_epoch.0)),
                ..partition.clone()
            };
            Record::Partition(PartitionRecord { id, state: partition.into() })
        });
        let producer_ids = Record::NextProducerId(ProducerId(self.next_producer_id.0.saturating_add(JUMP)));
        let mut image = Image { offset: MetadataOffset(self.offset.0.saturating_add(JUMP)), ..self.clone() };
        for record in brokers.chain(partitions).chain([producer_ids]) {
            image.apply_record(record, &mut Changes::default())?;
        }
        Ok(image)
    }
}

impl Partition {
    /// Whether the quorum has been rebuilt since a batch was written in `epoch`.
    pub fn was_rebuilt_since(&self, epoch: LeaderEpoch) -> bool {
        epoch.0 / ERA < self.leader_epoch.0 / ERA
    }
}

fn skip_an_era(epoch: i32) -> i32 {
    (epoch / ERA + 2).saturating_mul(ERA)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn epochs_that_the_lost_log_may_have_used_count_as_before_the_rebuild() {
        for known in [0, ERA - 1, 2 * ERA + 5] {
            let leader_epoch = LeaderEpoch(skip_an_era(known));
            let partition = Partition { leader_epoch, ..Partition::default() };
            assert!(partition.was_rebuilt_since(LeaderEpoch(known + ERA)));
            assert!(!partition.was_rebuilt_since(leader_epoch));
        }
    }
}
