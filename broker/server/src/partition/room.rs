//! Stops records while the disk still has room for Raft, indexes and consumers' commits.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use klamm_host::disk::Space;

const MIB: u64 = 1 << 20;

/// Clients' records stop with this much free. The internal topics may use nearly all of it,
/// so that commits go on in the room that the ballast file leaves.
pub fn reserve(space: Space) -> u64 {
    (space.total / 8).min(256 * MIB)
}

#[derive(Default)]
pub(super) struct Room {
    /// What may be written before the disk is measured again.
    credit: AtomicU64,
}

impl Room {
    /// Whether `bytes` may be written. A disk that cannot be measured is left to refuse them itself.
    pub fn admits(&self, bytes: u64, internal: bool, measure: impl FnOnce() -> Option<Space>) -> bool {
        if self.credit.fetch_update(Relaxed, Relaxed, |credit| credit.checked_sub(bytes)).is_ok() {
            return true;
        }
        let Some(space) = measure() else { return true };
        let left = space.free.saturating_sub(bytes);
        // Only a share is taken on credit, since others may be writing to the same disk.
        self.credit.store((left.saturating_sub(reserve(space)) / 8).min(64 * MIB), Relaxed);
        left >= if internal { (reserve(space) / 8).min(4 * MIB) } else { reserve(space) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_stop_at_the_reserve_and_resume_with_room() {
        let (room, mut space, mut measured) =
            (Room::default(), Space { total: 800 * MIB, free: 800 * MIB }, 0);
        while room.admits(MIB / 16, false, || {
            measured += 1;
            Some(space)
        }) {
            space.free -= MIB / 16;
        }
        assert_eq!(space.free, 100 * MIB);
        assert!(measured < 100, "measured {measured} times for 11,200 writes");
        assert!(room.admits(MIB, true, || Some(space)), "consumers can still commit");
        assert!(!room.admits(97 * MIB, true, || Some(space)));
        space.free += 2 * MIB;
        assert!(room.admits(MIB, false, || Some(space)));
    }
}
