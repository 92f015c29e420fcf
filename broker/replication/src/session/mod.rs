//! The leader's half of a fetch session: the partitions that a reader has subscribed to, and which
//! of them need a look. A fetch costs what is active, not what is subscribed.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};

use klamm_protocol::ErrorCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionId(pub i32);

impl SessionId {
    pub const NONE: SessionId = SessionId(0);
}

/// Counts a session's requests, so that both sides notice a lost one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionEpoch(pub i32);

impl SessionEpoch {
    /// A full fetch that opens a session.
    pub const OPEN: SessionEpoch = SessionEpoch(0);
    /// A full fetch without a session.
    pub const SESSIONLESS: SessionEpoch = SessionEpoch(-1);

    pub fn is_full(self) -> bool {
        self == Self::OPEN || self == Self::SESSIONLESS
    }

    pub fn next(self) -> SessionEpoch {
        SessionEpoch(self.0.checked_add(1).unwrap_or(1))
    }
}

/// A partition's place in a session. It is reused once the partition is forgotten, so a late
/// [`Session::wake`] may cause one needless look, and nothing worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotId(usize);

struct Slot<V> {
    value: Option<V>,
    queued: bool,
    visited: bool,
}

pub struct Session<K, V> {
    id: SessionId,
    next_epoch: SessionEpoch,
    places: BTreeMap<K, SlotId>,
    slots: Vec<Slot<V>>,
    vacant: Vec<SlotId>,
    /// Slots that need a look, the longest unserved first.
    queue: VecDeque<SlotId>,
    /// Slots looked at since the last reply, in the order of their first look.
    visited: Vec<SlotId>,
}

impl<K: Ord, V> Session<K, V> {
    pub fn new(id: SessionId) -> Self {
        Session {
            id,
            next_epoch: SessionEpoch::OPEN.next(),
            places: BTreeMap::new(),
            slots: Vec::new(),
            vacant: Vec::new(),
            queue: VecDeque::new(),
            visited: Vec::new(),
        }
    }

    pub fn id(&self) -> SessionId {
        self.id
    }

    pub fn partition_count(&self) -> usize {
        self.places.len()
    }

    /// Accepts the session's next incremental request.
    pub fn continue_at(&mut self, epoch: SessionEpoch) -> Result<(), ErrorCode> {
        if epoch != self.next_epoch {
            return Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH);
        }
        self.next_epoch = epoch.next();
        Ok(())
    }

    /// Adds a partition, or finds it, and queues it for a look.
    pub fn subscribe(&mut self, key: K, create: impl FnOnce(SlotId) -> V) -> &mut V {
        let id = *self.places.entry(key).or_insert_with(|| {
            self.vacant.pop().unwrap_or_else(|| {
                self.slots.push(Slot { value: None, queued: false, visited: false });
                SlotId(self.slots.len() - 1)
            })
        });
        self.wake(id);
        self.slots[id.0].value.get_or_insert_with(|| create(id))
    }

    pub fn forget(&mut self, key: &K) {
        if let Some(id) = self.places.remove(key) {
            self.slots[id.0].value = None;
            self.vacant.push(id);
        }
    }

    /// Queues a partition that has news.
    pub fn wake(&mut self, id: SlotId) {
        if let Some(slot) = self.slots.get_mut(id.0).filter(|slot| !slot.queued) {
            slot.queued = true;
            self.queue.push_back(id);
        }
    }

    /// How many calls of [`Session::visit_next`] go once through the queue.
    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Takes the next partition off the queue. Wake it again if it has more to give.
    pub fn visit_next(&mut self) -> Option<(SlotId, &mut V)> {
        let id = self.queue.pop_front()?;
        let slot = &mut self.slots[id.0];
        slot.queued = false;
        let value = slot.value.as_mut()?;
        if !std::mem::replace(&mut slot.visited, true) {
            self.visited.push(id);
        }
        Some((id, value))
    }

    /// Ends a request: hands `report` each partition that was looked at. Those for which it returns
    /// `true` were served, and go to the back of the queue so that none starves the others.
    pub fn finish(&mut self, mut report: impl FnMut(&mut V) -> bool) {
        let mut served = Vec::new();
        for id in &self.visited {
            let slot = &mut self.slots[id.0];
            if slot.value.as_mut().is_some_and(&mut report) {
                served.push(*id);
                slot.queued = false;
            }
            slot.visited = false;
        }
        self.visited.clear();
        self.queue.retain(|id| self.slots[id.0].queued);
        for id in served {
            self.wake(id);
        }
    }
}
