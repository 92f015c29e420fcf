//! The meters of the clients that have a quota. They outlive connections, so reconnecting forgives nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_security::{Direction, Meter, QuotaEntity};
use parking_lot::Mutex;

/// Past this, newcomers share one meter.
const MAX_METERS: usize = 50_000;
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

pub type SharedMeter = Arc<Mutex<Meter>>;

pub struct Meters(Mutex<State>);

struct State {
    meters: BTreeMap<(Direction, QuotaEntity), SharedMeter>,
    swept: Instant,
}

impl Meters {
    pub fn new(now: Instant) -> Meters {
        Meters(Mutex::new(State { meters: BTreeMap::new(), swept: now }))
    }

    pub fn of(&self, direction: Direction, entity: QuotaEntity, now: Instant) -> SharedMeter {
        let State { meters, swept } = &mut *self.0.lock();
        if now >= *swept + SWEEP_INTERVAL {
            meters.retain(|_, meter| Arc::strong_count(meter) > 1 || !meter.lock().is_paid(now));
            *swept = now;
        }
        let mut key = (direction, entity);
        if meters.len() >= MAX_METERS && !meters.contains_key(&key) {
            key.1 = QuotaEntity::default();
        }
        Arc::clone(meters.entry(key).or_insert_with(|| Arc::new(Mutex::new(Meter::new(now)))))
    }
}
