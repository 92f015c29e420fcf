//! Who should read what. Members are known here by their positions in one list.

#[cfg(test)]
mod tests;
mod uniform;

use klamm_protocol::{PartitionId, PartitionIndex, TopicId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    /// Evens out the members' numbers of partitions, and moves few to get there.
    Uniform,
    /// Cuts each topic into runs, so that topics of one size and one set of readers are split alike.
    Range,
}

/// Topics that have the same subscribers.
#[derive(Debug)]
pub(super) struct Pool {
    /// Each with its number of partitions.
    pub topics: Vec<(TopicId, usize)>,
    /// In order, and never empty.
    pub members: Vec<usize>,
}

impl Assignor {
    pub const ALL: [Assignor; 2] = [Assignor::Uniform, Assignor::Range];

    pub fn name(self) -> &'static str {
        match self {
            Assignor::Uniform => "uniform",
            Assignor::Range => "range",
        }
    }

    /// Each member's partitions, in order. `previous` has an entry for each member, and may hold anything.
    pub(super) fn assign(self, pools: &[Pool], previous: &[&[PartitionId]]) -> Vec<Vec<PartitionId>> {
        let mut targets = match self {
            Assignor::Uniform => uniform::assign(pools, previous),
            Assignor::Range => range(pools, previous.len()),
        };
        targets.iter_mut().for_each(|target| target.sort_unstable());
        targets
    }
}

fn partitions(topic: TopicId, count: usize) -> impl Iterator<Item = PartitionId> {
    (0..).take(count).map(move |index| PartitionId { topic, index: PartitionIndex(index) })
}

fn range(pools: &[Pool], members: usize) -> Vec<Vec<PartitionId>> {
    let mut targets = vec![Vec::new(); members];
    for Pool { topics, members } in pools {
        for &(topic, count) in topics {
            let mut partitions = partitions(topic, count);
            for (rank, &member) in members.iter().take(count).enumerate() {
                let share = count / members.len() + usize::from(rank < count % members.len());
                targets[member].extend(partitions.by_ref().take(share));
            }
        }
    }
    targets
}
