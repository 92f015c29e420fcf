//! What the data path counts. Metrics read these when they are scraped.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use klamm_metrics::{Counter, Histogram};
use klamm_protocol::{ApiKey, EncodeError, ErrorCode, Gap, Response, encode_response_with_errors};
use parking_lot::Mutex;

use crate::api::Client;

/// Above every API key that Kafka has.
const API_KEYS: usize = 128;
/// Produce and Fetch are counted in this many places, by the client's port, so that cores seldom share one.
/// It is prime, since kernels hand out ports in steps.
const LANES: usize = 31;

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

/// The requests of one API, on cache lines of their own.
#[derive(Default)]
#[repr(align(64))]
pub struct Requests {
    pub received: Counter,
    pub durations: Histogram,
}

pub struct Counters {
    pub connections: Census,
    pub fetch_sessions: Census,
    pub sendfile_bytes: Counter,
    /// By `klamm_security::Direction`.
    pub quota_pause_ms: [Counter; 2],
    pub isr_shrinks: Counter,
    pub isr_expands: Counter,
    /// By API key, and then by lane.
    requests: Vec<Vec<Requests>>,
    /// Replies, by API and by each error in them. A reply without one never takes this lock.
    errors: Mutex<BTreeMap<(ApiKey, ErrorCode), u64>>,
}

impl Default for Counters {
    fn default() -> Counters {
        let lanes = |key| {
            let count = if matches!(ApiKey(key as i16), ApiKey::PRODUCE | ApiKey::FETCH) { LANES } else { 1 };
            (0..count).map(|_| Requests::default()).collect()
        };
        Counters {
            connections: Census::default(),
            fetch_sessions: Census::default(),
            sendfile_bytes: Counter::default(),
            quota_pause_ms: Default::default(),
            isr_shrinks: Counter::default(),
            isr_expands: Counter::default(),
            requests: (0..API_KEYS).map(lanes).collect(),
            errors: Mutex::default(),
        }
    }
}

impl Counters {
    pub fn count_request(&self, key: ApiKey, client: &Client) {
        if let Some(requests) = self.lane(key, client) {
            requests.received.add(1);
        }
    }

    pub fn time_request(&self, key: ApiKey, client: &Client, took: Duration) {
        if let Some(requests) = self.lane(key, client) {
            requests.durations.observe(took);
        }
    }

    /// As [`klamm_protocol::encode_response`], counting the errors that the response reports.
    pub fn encode_reply<R: Response>(
        &self,
        output: &mut BytesMut,
        correlation_id: i32,
        version: i16,
        response: &R,
    ) -> Result<Vec<Gap>, EncodeError> {
        let (gaps, errors) = encode_response_with_errors(output, correlation_id, version, response)?;
        if !errors.is_empty() {
            errors.iter().for_each(|error| *self.errors.lock().entry((R::KEY, error)).or_default() += 1);
        }
        Ok(gaps)
    }

    /// The sum over all lanes.
    pub fn requests(&self, key: ApiKey) -> Requests {
        let sum = Requests::default();
        for lane in self.lanes(key) {
            sum.received.add(lane.received.get());
            sum.durations.absorb(&lane.durations);
        }
        sum
    }

    pub fn errors(&self) -> BTreeMap<(ApiKey, ErrorCode), u64> {
        self.errors.lock().clone()
    }

    fn lanes(&self, key: ApiKey) -> &[Requests] {
        usize::try_from(key.0).ok().and_then(|key| self.requests.get(key)).map_or(&[], Vec::as_slice)
    }

    fn lane(&self, key: ApiKey, client: &Client) -> Option<&Requests> {
        let lanes = self.lanes(key);
        lanes.get(usize::from(client.address.port()) % LANES).or(lanes.first())
    }
}

/// The traffic on one topic, which its partitions share. A request counts once for each partition in it.
#[derive(Default)]
pub struct Traffic {
    pub bytes_in: Counter,
    pub records_in: Counter,
    pub writes: Counter,
    pub failed_writes: Counter,
    /// To consumers, like the reads.
    pub bytes_out: Counter,
    pub reads: Counter,
    pub failed_reads: Counter,
    pub bytes_to_followers: Counter,
}

/// Sending a client to another leader is routine, and no failure of the topic.
pub fn is_failure(error: ErrorCode) -> bool {
    !matches!(
        error,
        ErrorCode::NONE
            | ErrorCode::NOT_LEADER_OR_FOLLOWER
            | ErrorCode::FENCED_LEADER_EPOCH
            | ErrorCode::UNKNOWN_LEADER_EPOCH
    )
}
