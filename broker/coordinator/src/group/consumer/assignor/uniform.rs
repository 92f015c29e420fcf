//! The uniform assignor. Within a pool one partition is as good as another, so it first settles how many
//! of each pool every member gets, and only then which.
//!
//! In the end no partition could go to a subscriber that has two fewer than its owner.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use klamm_protocol::PartitionId;

use super::{Pool, partitions};

/// Long chains of overlapping subscriptions even out slowly. Past this many steps, the rest is left
/// to the next assignment.
const MAX_STEPS: usize = 2_000_000;

/// One member's part of one pool.
struct Share {
    member: usize,
    /// What it had before and may keep.
    had: Vec<PartitionId>,
    quota: usize,
}

struct Split {
    shares: Vec<Share>,
    free: Vec<PartitionId>,
}

pub(super) fn assign(pools: &[Pool], previous: &[&[PartitionId]]) -> Vec<Vec<PartitionId>> {
    let mut splits = carry_over(pools, previous);
    let mut loads = vec![0; previous.len()];
    splits.iter().flat_map(|split| &split.shares).for_each(|share| loads[share.member] += share.quota);
    // Partitions with few possible owners go first, and the others fill the gaps.
    splits.sort_by_key(|split| split.shares.len());
    splits.iter_mut().for_each(|split| split.fill(&mut loads));

    // Moving what nobody had costs nothing, so that is tried before anything is taken away.
    let floors: [fn(&Share) -> usize; 2] = [|share| share.had.len(), |_| 0];
    for floor in floors {
        let mut steps = 0;
        while steps < MAX_STEPS {
            let moves: usize = splits.iter_mut().map(|split| split.level(&mut loads, floor)).sum();
            if moves == 0 {
                break;
            }
            steps += moves + splits.iter().map(|split| split.shares.len()).sum::<usize>();
        }
    }
    let mut targets = vec![Vec::new(); previous.len()];
    splits.into_iter().for_each(|split| split.deal(&mut targets));
    targets
}

fn carry_over(pools: &[Pool], previous: &[&[PartitionId]]) -> Vec<Split> {
    let mut splits = Vec::new();
    let mut topics = BTreeMap::new();
    for (position, pool) in pools.iter().enumerate() {
        topics.extend(pool.topics.iter().map(|&(topic, count)| (topic, (position, vec![false; count]))));
        let shares = pool.members.iter().map(|&member| Share { member, had: Vec::new(), quota: 0 });
        splits.push(Split { shares: shares.collect(), free: Vec::new() });
    }
    for (member, partition) in
        previous.iter().enumerate().flat_map(|(member, had)| had.iter().map(move |it| (member, it)))
    {
        if let Some((pool, taken)) = topics.get_mut(&partition.topic)
            && let Ok(seat) = pools[*pool].members.binary_search(&member)
            && let Some(taken @ false) =
                usize::try_from(partition.index.0).ok().and_then(|at| taken.get_mut(at))
        {
            *taken = true;
            let share = &mut splits[*pool].shares[seat];
            share.had.push(*partition);
            share.quota += 1;
        }
    }
    for (topic, (pool, taken)) in topics {
        let free = partitions(topic, taken.len()).zip(taken).filter(|(_, taken)| !taken);
        splits[pool].free.extend(free.map(|(partition, _)| partition));
    }
    splits
}

impl Split {
    fn by_load(&self, loads: &[usize], test: impl Fn(&Share) -> bool) -> BTreeSet<(usize, usize)> {
        let seats = self.shares.iter().enumerate().filter(|(_, share)| test(share));
        seats.map(|(seat, share)| (loads[share.member], seat)).collect()
    }

    /// Counts each free partition to whoever has least.
    fn fill(&mut self, loads: &mut [usize]) {
        let mut takers = self.by_load(loads, |_| !self.free.is_empty());
        for _ in 0..self.free.len() {
            let Some((load, seat)) = takers.pop_first() else { return };
            self.shares[seat].quota += 1;
            loads[self.shares[seat].member] += 1;
            takers.insert((load + 1, seat));
        }
    }

    /// Shifts quota from those who have most to those who have least, and returns how much.
    fn level(&mut self, loads: &mut [usize], floor: fn(&Share) -> usize) -> usize {
        let can_give = |share: &Share| share.quota > floor(share);
        let least = self.shares.iter().map(|share| loads[share.member]).min().unwrap_or_default();
        let mut givers = self.by_load(loads, |share| can_give(share) && loads[share.member] > least + 1);
        let mut takers = self.by_load(loads, |_| !givers.is_empty());
        let mut moves = 0;
        while let Some(((most, giver), (least, taker))) = givers.pop_last().zip(takers.pop_first())
            && most > least + 1
        {
            takers.remove(&(most, giver));
            givers.remove(&(least, taker));
            for (seat, step) in [(giver, -1), (taker, 1)] {
                let share = &mut self.shares[seat];
                share.quota = share.quota.saturating_add_signed(step);
                loads[share.member] = loads[share.member].saturating_add_signed(step);
                takers.insert((loads[share.member], seat));
            }
            givers.extend(can_give(&self.shares[giver]).then_some((most - 1, giver)));
            moves += 1;
        }
        moves
    }

    /// Takes and gives across topics, so that each topic too is spread over the members.
    fn deal(mut self, targets: &mut [Vec<PartitionId>]) {
        let mut wanting = VecDeque::new();
        for Share { member, mut had, quota } in self.shares {
            if had.len() > quota {
                had.sort_unstable_by_key(|partition| (partition.index, partition.topic));
                self.free.extend(had.drain(quota..));
            } else if had.len() < quota {
                wanting.push_back((member, quota - had.len()));
            }
            targets[member].extend(had);
        }
        self.free.sort_unstable();
        for partition in self.free {
            let Some((member, wanted)) = wanting.pop_front() else { return };
            targets[member].push(partition);
            wanting.extend((wanted > 1).then_some((member, wanted - 1)));
        }
    }
}
