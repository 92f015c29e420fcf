//! Tells the log of elections and of replicas that the controller takes out of an ISR: one line for each
//! cause, however many partitions a decision touches.

use std::collections::BTreeMap;

use klamm_protocol::{NodeId, PartitionIndex};
use tracing::{info, warn};

use crate::{Image, Partition, PartitionCount, Topic};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Elected,
    Offline,
    Shrank,
}

/// What one command has done so far, by the broker that it concerns and the cause.
#[derive(Default)]
pub(in crate::decide) struct Notices(BTreeMap<(Event, NodeId, &'static str), PartitionCount>);

impl Notices {
    pub fn note(&mut self, image: &Image, topic: &Topic, index: PartitionIndex, next: &Partition) {
        let Some(old) = topic.partition(index) else { return };
        let mut add =
            |event, broker, cause| self.0.entry((event, broker, cause)).or_default().add(topic, index);
        match (old.leader, next.leader) {
            (before, after) if before == after => {}
            (None, Some(new)) => {
                add(Event::Elected, new, "the broker can lead partitions that had no leader")
            }
            (Some(deposed), Some(new)) => match absence(image, deposed) {
                Some(cause) => add(Event::Elected, deposed, cause),
                None if next.replicas.contains(&deposed) => {
                    add(Event::Elected, new, "the broker is the preferred leader, and in sync")
                }
                None => add(Event::Elected, deposed, "a move has taken the broker's replica away"),
            },
            (deposed, _) => {
                let deposed = deposed.unwrap_or(NodeId::NONE);
                add(
                    Event::Offline,
                    deposed,
                    absence(image, deposed).unwrap_or("the broker holds no replica"),
                );
            }
        }
        // A leader reports the followers that it drops for lagging.
        for left in old.isr.iter().filter(|id| !next.isr.contains(id)) {
            if let Some(cause) = absence(image, *left) {
                add(Event::Shrank, *left, cause);
            }
        }
    }

    /// Writes the lines, and returns how many partitions got a new leader.
    pub fn publish(&mut self) -> u64 {
        let mut elections = 0;
        for ((event, NodeId(broker), cause), affected) in std::mem::take(&mut self.0) {
            let PartitionCount { count: partitions, example } = affected;
            match event {
                Event::Elected => {
                    elections += partitions as u64;
                    info!(partitions, example, broker, cause, "elected partition leaders");
                }
                Event::Offline => {
                    warn!(
                        partitions,
                        example, broker, cause, "partitions are offline: no other replica is complete"
                    )
                }
                Event::Shrank => info!(partitions, example, broker, cause, "the ISR shrank"),
            }
        }
        elections
    }
}

fn absence(image: &Image, id: NodeId) -> Option<&'static str> {
    match image.broker(id) {
        None => Some("the broker was unregistered"),
        Some(broker) if broker.fenced => Some("the broker has failed or restarted"),
        Some(broker) if broker.shutting_down => Some("the broker is shutting down"),
        Some(_) => None,
    }
}
