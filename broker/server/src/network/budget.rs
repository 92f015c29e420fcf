//! Bounds the memory that large requests hold while they arrive.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const FIRST_STEP: usize = 4096;

/// A frame's size is only a claim. It is granted whole while memory is plentiful, and otherwise as
/// its bytes arrive, so that connections which claim much and send little hold up nobody.
pub struct Budget {
    total: usize,
    bytes: Arc<Semaphore>,
    /// One frame at a time may exceed the budget, or half-read frames could wait on each other forever.
    overdraft: Arc<Semaphore>,
}

/// Returns its bytes to the budget when dropped.
#[derive(Default)]
pub struct Reservation {
    bytes: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl Budget {
    pub fn new(total: usize) -> Budget {
        let total = total.min(Semaphore::MAX_PERMITS);
        Budget { total, bytes: Arc::new(Semaphore::new(total)), overdraft: Arc::new(Semaphore::new(1)) }
    }

    /// Grants room for more of a frame, of which `held` bytes have arrived and `missing` have not.
    /// Safe to cancel.
    pub async fn extend(&self, reservation: &mut Reservation, held: usize, missing: usize) -> usize {
        let permits = |bytes| u32::try_from(bytes).unwrap_or(u32::MAX);
        if self.bytes.available_permits() >= missing + self.total / 2
            && let Ok(permit) = Arc::clone(&self.bytes).try_acquire_many_owned(permits(missing))
        {
            reservation.add(permit);
            return missing;
        }
        let step = missing.min(held.max(FIRST_STEP));
        if reservation.overdraft.is_none() {
            tokio::select! {
                biased;
                Ok(permit) = Arc::clone(&self.bytes).acquire_many_owned(permits(step)) => reservation.add(permit),
                permit = Arc::clone(&self.overdraft).acquire_owned() => reservation.overdraft = permit.ok(),
            }
        }
        step
    }
}

impl Reservation {
    fn add(&mut self, permit: OwnedSemaphorePermit) {
        match &mut self.bytes {
            Some(held) => held.merge(permit),
            None => self.bytes = Some(permit),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const MIB: usize = 1 << 20;

    fn grant(budget: &Budget, reservation: &mut Reservation, held: usize, missing: usize) -> Option<usize> {
        budget.extend(reservation, held, missing).now_or_never()
    }

    #[test]
    fn bare_claims_leave_room_for_real_frames() {
        let budget = Budget::new(64 * MIB);
        let mut claims: Vec<Reservation> = (0..1000).map(|_| Reservation::default()).collect();
        for (claim, size) in claims.iter_mut().zip([MIB, 100 * MIB].into_iter().cycle()) {
            assert!(grant(&budget, claim, 0, size).is_some());
        }
        assert!(budget.bytes.available_permits() > 24 * MIB);
    }

    #[test]
    fn one_frame_can_always_finish_and_the_rest_wait_for_it() {
        let budget = Budget::new(MIB);
        let [mut first, mut second, mut third] = std::array::from_fn(|_| Reservation::default());
        assert_eq!(grant(&budget, &mut first, MIB, 9 * MIB), Some(MIB));
        assert_eq!(grant(&budget, &mut second, MIB, 9 * MIB), Some(MIB));
        assert_eq!(grant(&budget, &mut second, 2 * MIB, 8 * MIB), Some(2 * MIB));
        assert_eq!(grant(&budget, &mut third, MIB, 9 * MIB), None);
        drop(second);
        assert_eq!(grant(&budget, &mut third, MIB, 9 * MIB), Some(MIB));
    }
}
