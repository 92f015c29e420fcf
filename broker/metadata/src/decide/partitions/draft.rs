//! The rules that tie a partition's leader, ISR and eligible replicas together.

use klamm_protocol::NodeId;

use crate::image::min_isr_of;
use crate::{Move, Partition};

/// What is known of the data of a replica that leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::decide) enum Data {
    /// As far as anyone knows, it still has all that it had.
    Intact,
    /// It stopped without flushing, so the end of its log may be gone.
    Unflushed,
    /// It came back with another disk.
    Wiped,
    /// It will not come back, and nothing should wait for it.
    Abandoned,
}

/// A change to one partition, in the making.
pub(in crate::decide) struct Draft<'a> {
    old: &'a Partition,
    next: Partition,
    /// As the settings have it. A partition with fewer replicas needs only those.
    wanted_min_isr: usize,
    touched: bool,
    lossy: bool,
}

impl<'a> Draft<'a> {
    pub fn new(old: &'a Partition, wanted_min_isr: usize) -> Self {
        Draft { old, next: old.clone(), wanted_min_isr, touched: false, lossy: false }
    }

    pub fn next(&self) -> &Partition {
        &self.next
    }

    pub fn may_lose_records(&self) -> bool {
        self.lossy
    }

    /// Below the minimum the high watermark stands still, so a replica that leaves then stays eligible.
    pub fn set_isr(&mut self, isr: Vec<NodeId>) {
        let minimum = self.min_isr_of(self.next.original());
        let next = &mut self.next;
        if isr.len() >= minimum {
            next.elr.clear();
            next.last_known_elr.clear();
        } else {
            next.elr.append(&mut next.isr);
        }
        for outside in [&mut next.elr, &mut next.last_known_elr, &mut next.wiped] {
            outside.retain(|id| !isr.contains(id));
        }
        next.isr = isr;
    }

    pub fn remove(&mut self, replica: NodeId, data: Data) {
        self.set_isr(self.next.isr.iter().copied().filter(|id| *id != replica).collect());
        if data == Data::Intact {
            return;
        }
        let next = &mut self.next;
        let was_eligible = next.elr.contains(&replica);
        next.elr.retain(|id| *id != replica);
        if data != Data::Unflushed {
            next.last_known_elr.retain(|id| *id != replica);
        } else if was_eligible {
            next.last_known_elr.push(replica);
        }
        if data == Data::Wiped && !next.wiped.contains(&replica) {
            next.wiped.push(replica);
        }
    }

    /// For when the minimum ISR has changed. The new partition epoch keeps a leader that still goes by the old
    /// minimum from shrinking the ISR.
    pub fn adopt_minimum(&mut self) {
        self.set_isr(self.next.isr.clone());
        self.touched = true;
    }

    pub fn prefer_first_replica(&mut self) {
        if let Some(first) = self.next.replicas.first().filter(|first| self.next.isr.contains(first)) {
            self.next.leader = Some(*first);
        }
    }

    /// Keeps a leader that is in sync, or else finds one that is sure to hold every committed record.
    pub fn elect(&mut self, is_active: impl Fn(NodeId) -> bool) {
        let next = &self.next;
        if next.leader.is_some_and(|leader| next.isr.contains(&leader)) {
            return;
        }
        let from_elr = next.isr.is_empty();
        let complete = if from_elr { &next.elr } else { &next.isr };
        let leader = next.replicas.iter().copied().find(|id| complete.contains(id) && is_active(*id));
        self.next.leader = leader;
        if let Some(leader) = leader.filter(|_| from_elr) {
            self.set_isr(vec![leader]);
        }
    }

    /// Makes `leader`'s log the truth, although it may lack committed records.
    pub fn elect_uncleanly(&mut self, leader: NodeId) {
        self.next.leader = Some(leader);
        self.set_isr(vec![leader]);
        self.lossy = true;
    }

    /// For an election that passes these replicas over: their logs may soon contradict the leader's.
    pub fn forget_eligible(&mut self) {
        self.next.elr.clear();
        self.next.last_known_elr.clear();
    }

    /// Nothing leaves until the move ends, not even the replicas of a move that this one replaces.
    pub fn begin_move(&mut self, target: Vec<NodeId>, planned: bool) {
        let next = &mut self.next;
        let original = next.original().to_vec();
        let leaving = next.replicas.iter().filter(|id| !target.contains(id));
        next.replicas = target.iter().chain(leaving).copied().collect();
        next.moving = Some(Box::new(Move { original, target, planned }));
    }

    /// A cancel is a move back, which ends at once unless committed records depend on the new replicas.
    pub fn turn_back(&mut self) {
        self.begin_move(self.next.original().to_vec(), false);
    }

    /// Goes back whatever the new replicas hold.
    pub fn abandon_move(&mut self) {
        self.turn_back();
        self.end_move();
        self.forget_eligible();
    }

    pub fn move_is_complete(&self) -> bool {
        let next = &self.next;
        let Some(Move { original, target, .. }) = next.moving.as_deref() else { return false };
        let in_sync = |id: &NodeId| next.isr.contains(id);
        let is_return = target.len() == original.len() && next.adding().next().is_none();
        if is_return && !next.removing().any(|id| may_hold_all(next, id)) {
            return true;
        }
        // Committed records must stay on as many replicas as a write needs, or one crash could lose them.
        let complete = target.iter().filter(|id| in_sync(id) || next.elr.contains(id)).count();
        complete >= self.min_isr_of(target)
            && target.iter().any(in_sync)
            && next.adding().all(|id| in_sync(&id))
            && (target.len() >= original.len() || target.iter().all(in_sync))
    }

    /// Drops the replicas that are not in the target. If the leader is one of them, an election must follow.
    pub fn end_move(&mut self) {
        let next = &mut self.next;
        let Some(moving) = next.moving.take() else { return };
        for set in [&mut next.isr, &mut next.elr, &mut next.last_known_elr, &mut next.wiped] {
            set.retain(|id| moving.target.contains(id));
        }
        next.replicas = moving.target;
        // With the number of replicas, the minimum may have changed.
        self.set_isr(self.next.isr.clone());
        if moving.planned && moving.original.first() != self.next.replicas.first() {
            self.prefer_first_replica();
        }
    }

    fn min_isr_of(&self, replicas: &[NodeId]) -> usize {
        min_isr_of(replicas, self.wanted_min_isr)
    }

    /// The partition's next state, if it has one.
    pub fn finish(mut self) -> Option<Partition> {
        if self.next == *self.old && !self.touched {
            return None;
        }
        self.next.partition_epoch = self.old.partition_epoch.next();
        // A replica that comes back must not pass for in sync by what it fetched before it deleted its log.
        let one_left = self.old.replicas.iter().any(|id| !self.next.replicas.contains(id));
        if self.next.leader != self.old.leader || self.lossy || one_left {
            self.next.leader_epoch = self.old.leader_epoch.next();
        }
        Some(self.next)
    }
}

fn may_hold_all(partition: &Partition, replica: NodeId) -> bool {
    [&partition.isr, &partition.elr, &partition.last_known_elr].iter().any(|set| set.contains(&replica))
}

/// Whether a move has brought the only replicas that may hold every committed record.
pub(super) fn is_only_on_new_replicas(partition: &Partition) -> bool {
    let holds = |id: &NodeId| may_hold_all(partition, *id);
    partition.replicas.iter().any(holds) && !partition.original().iter().any(holds)
}
