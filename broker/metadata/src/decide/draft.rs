//! The rules that tie a partition's leader, ISR and eligible replicas together.

use klamm_protocol::NodeId;

use crate::Partition;

/// What is known of the data of a replica that leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Data {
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
pub(super) struct Draft<'a> {
    old: &'a Partition,
    next: Partition,
    min_isr: usize,
    touched: bool,
    lossy: bool,
}

impl<'a> Draft<'a> {
    pub fn new(old: &'a Partition, min_isr: usize) -> Self {
        Draft { old, next: old.clone(), min_isr, touched: false, lossy: false }
    }

    pub fn next(&self) -> &Partition {
        &self.next
    }

    pub fn may_lose_records(&self) -> bool {
        self.lossy
    }

    /// Below the minimum the high watermark stands still, so a replica that leaves then stays eligible.
    pub fn set_isr(&mut self, isr: Vec<NodeId>) {
        let next = &mut self.next;
        if isr.len() >= self.min_isr {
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

    /// The partition's next state, if it has one.
    pub fn finish(mut self) -> Option<Partition> {
        if self.next == *self.old && !self.touched {
            return None;
        }
        self.next.partition_epoch = self.old.partition_epoch.next();
        if self.next.leader != self.old.leader || self.lossy {
            self.next.leader_epoch = self.old.leader_epoch.next();
        }
        Some(self.next)
    }
}
