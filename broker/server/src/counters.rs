//! What the data path counts. Metrics read these when they are scraped.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use klamm_protocol::ApiKey;

/// Above every API key that Kafka has.
const API_KEYS: usize = 128;

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Counts the holders of its [`Presence`]s.
#[derive(Default)]
pub struct Census(Arc<()>);

pub struct Presence {
    _counted: Arc<()>,
}

impl Census {
    pub fn enter(&self) -> Presence {
        Presence { _counted: Arc::clone(&self.0) }
    }

    pub fn get(&self) -> u64 {
        Arc::strong_count(&self.0) as u64 - 1
    }
}

pub struct Counters {
    pub connections: Census,
    pub fetch_sessions: Census,
    pub sendfile_bytes: Counter,
    pub isr_shrinks: Counter,
    pub isr_expands: Counter,
    requests: [Counter; API_KEYS],
}

impl Default for Counters {
    fn default() -> Counters {
        Counters {
            connections: Census::default(),
            fetch_sessions: Census::default(),
            sendfile_bytes: Counter::default(),
            isr_shrinks: Counter::default(),
            isr_expands: Counter::default(),
            requests: std::array::from_fn(|_| Counter::default()),
        }
    }
}

impl Counters {
    pub fn count_request(&self, key: ApiKey) {
        if let Some(counter) = self.requests_of(key) {
            counter.add(1);
        }
    }

    pub fn requests(&self, key: ApiKey) -> u64 {
        self.requests_of(key).map_or(0, Counter::get)
    }

    fn requests_of(&self, key: ApiKey) -> Option<&Counter> {
        self.requests.get(usize::try_from(key.0).ok()?)
    }
}

/// Clients' traffic on one topic. Replication is not counted.
#[derive(Default)]
pub struct Traffic {
    pub bytes_in: Counter,
    pub records_in: Counter,
    pub bytes_out: Counter,
}
