//! What is counted between scrapes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The upper bound of each bucket but the last.
pub(crate) const BOUNDS_MICROS: [u64; 17] = [
    100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000,
    2_500_000, 5_000_000, 10_000_000, 30_000_000,
];

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Durations from 100 µs to 30 s. An observation is two atomic adds.
#[derive(Default)]
pub struct Histogram {
    pub(crate) micros: Counter,
    pub(crate) buckets: [Counter; BOUNDS_MICROS.len() + 1],
}

impl Histogram {
    #[inline]
    pub fn observe(&self, took: Duration) {
        let micros = u64::try_from(took.as_micros()).unwrap_or(u64::MAX);
        self.buckets[BOUNDS_MICROS.partition_point(|bound| *bound < micros)].add(1);
        self.micros.add(micros);
    }

    pub fn absorb(&self, other: &Histogram) {
        self.micros.add(other.micros.get());
        self.buckets.iter().zip(&other.buckets).for_each(|(own, theirs)| own.add(theirs.get()));
    }
}
