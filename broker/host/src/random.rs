use std::sync::Arc;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// A node's one source of randomness, so that a seed replays it.
#[derive(Clone)]
pub struct Random(Arc<Mutex<StdRng>>);

impl Random {
    pub fn from_entropy() -> Random {
        Random(Arc::new(Mutex::new(rand::make_rng())))
    }

    pub fn from_seed(seed: u64) -> Random {
        Random(Arc::new(Mutex::new(StdRng::seed_from_u64(seed))))
    }

    pub fn id_bytes(&self) -> [u8; 16] {
        self.0.lock().random()
    }

    pub fn number(&self) -> u64 {
        self.0.lock().random()
    }

    /// A generator for a state machine to own.
    pub fn fork(&self) -> StdRng {
        StdRng::from_rng(&mut *self.0.lock())
    }
}
