//! One replica on this broker: its log and its role, under one lock.

mod backlog;
mod commit;
mod compaction;
mod fetch;
mod follow;
mod holdings;
mod lookup;
mod retention;
mod role;
mod room;
mod surroundings;
mod transactions;
mod upkeep;
mod watch;
mod write;

use std::sync::Arc;
use std::time::Instant;

use klamm_log::{Log, LogError};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, PartitionId, is_internal_topic};
use klamm_replication::{Leader, check_leader_epoch};
use parking_lot::Mutex;
use tracing::warn;

pub use backlog::Backlog;
pub use commit::Commit;
use commit::CommitQueue;
pub use fetch::{Content, FetchAsk, Fetched, Isolation, Reader};
pub use follow::LeaderReply;
pub use holdings::{Advice, Holdings};
pub use lookup::Lookup;
pub use role::{Duty, Terms, log_config};
pub use room::reserve;
pub use surroundings::Surroundings;
pub use transactions::{Ending, Permit};
pub use watch::{Inbox, Watch};
use watch::{News, Watchers};
pub use write::{Acks, Written};

use crate::counters::Traffic;

pub struct Partition {
    pub id: PartitionId,
    pub topic: Arc<str>,
    pub traffic: Arc<Traffic>,
    surroundings: Arc<Surroundings>,
    state: Mutex<State>,
    /// Writers queue here for an fsync, and most find that the one before covered them.
    flushing: tokio::sync::Mutex<()>,
    /// Says that a follower's log starts later than it did.
    start_reported: tokio::sync::Notify,
    /// The share of `segment.jitter.ms` by which this replica rolls early.
    jitter: f64,
}

struct State {
    log: Log,
    terms: Terms,
    in_sync: bool,
    under_replicated: bool,
    role: Role,
    high_watermark: Offset,
    commits: CommitQueue,
    watchers: Watchers,
    upkeep: upkeep::Timers,
    peers: holdings::Peers,
}

enum Role {
    Leader(Leader),
    Follower(LeaderEpoch),
    /// The partition has no leader, or this broker has yet to learn of one.
    Waiting,
    /// Deleted, moved away, failed or shut down. Nothing follows this.
    Retired,
}

/// A moment's view of a replica, for metrics and for describing it.
pub struct Status {
    pub leads: bool,
    pub under_replicated: bool,
    pub under_minimum: bool,
    pub log_start: Offset,
    pub high_watermark: Offset,
    pub last_stable_offset: Offset,
    pub open_transactions: usize,
    pub bytes: u64,
}

impl Partition {
    pub fn new(
        id: PartitionId,
        topic: Arc<str>,
        traffic: Arc<Traffic>,
        surroundings: Arc<Surroundings>,
        log: Log,
        high_watermark: Offset,
    ) -> Partition {
        let state = State {
            high_watermark: high_watermark.min(log.end_offset()).max(log.start_offset()),
            log,
            terms: Terms::default(),
            in_sync: false,
            under_replicated: false,
            role: Role::Waiting,
            commits: CommitQueue::default(),
            watchers: Watchers::default(),
            upkeep: upkeep::Timers::default(),
            peers: holdings::Peers::default(),
        };
        let jitter = (surroundings.host.random.number() % 1024) as f64 / 1024.0;
        let (flushing, start_reported) = Default::default();
        Partition {
            id,
            topic,
            traffic,
            surroundings,
            state: Mutex::new(state),
            flushing,
            start_reported,
            jitter,
        }
    }

    pub fn status(&self) -> Status {
        let state = self.state.lock();
        let leader = state.leader(LeaderEpoch::NONE).ok();
        Status {
            leads: leader.is_some(),
            under_replicated: leader.is_some() && state.under_replicated,
            under_minimum: leader.is_some_and(|leader| !leader.has_enough_in_sync()),
            log_start: state.log.start_offset(),
            high_watermark: state.high_watermark,
            last_stable_offset: state.visible_end(Isolation::Committed),
            open_transactions: state.log.open_transactions(),
            bytes: state.log.size(),
        }
    }

    fn now(&self) -> Instant {
        self.surroundings.host.clock.now()
    }

    /// Runs `job` on the disk pool.
    async fn on_disk<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Arc<Self>) -> T + Send + 'static,
    ) -> T {
        let partition = Arc::clone(self);
        self.surroundings.host.pool.run(move || job(&partition)).await
    }

    /// Acts on a change to the log, the followers or the in-sync set of a partition that this broker leads.
    fn settle(self: &Arc<Self>, state: &mut State, now: Instant) {
        let own_end = if state.needs_flush() { state.flushed_end() } else { state.log.end_offset() };
        let Role::Leader(leader) = &mut state.role else { return };
        if leader.propose(&*self.surroundings, now).is_some() {
            self.surroundings.queue_isr_change(self);
        }
        if leader.advance(own_end, &*self.surroundings, now) {
            state.high_watermark = leader.high_watermark();
            state.log.note_committed(state.high_watermark);
            state.commits.commit_below(state.high_watermark);
            let followers_serve_reads = self.surroundings.settings.fetch.rack_aware;
            state.watchers.tell(if followers_serve_reads { News::CommittedForAll } else { News::Committed });
        }
    }

    /// Markers may use the reserve, since nothing can be compacted or read past an open transaction.
    fn claim_room(&self, bytes: usize, is_marker: bool) -> Result<(), ErrorCode> {
        let Surroundings { host, settings, room, .. } = &*self.surroundings;
        if room.admits(bytes as u64, is_marker || is_internal_topic(&self.topic), || {
            host.disk.space(&settings.log_dir).ok()
        }) {
            return Ok(());
        }
        if self.surroundings.may_complain() {
            warn!(topic = &*self.topic, "refusing records: the disk is nearly full");
        }
        Err(ErrorCode::KAFKA_STORAGE_ERROR)
    }

    /// What a client is told of a log's failure. The disk's own faults are logged, too.
    fn code_for(&self, error: LogError) -> ErrorCode {
        let code = error.code();
        if matches!(error, LogError::SyncFailed { .. }) {
            self.surroundings.report_log_failure(error);
        } else if code == ErrorCode::KAFKA_STORAGE_ERROR && self.surroundings.may_complain() {
            warn!(topic = &*self.topic, partition = self.id.index.0, %error, "the log cannot be read or written");
        }
        code
    }
}

impl State {
    /// Consumers see the records below this.
    fn visible_end(&self, isolation: Isolation) -> Offset {
        match isolation {
            Isolation::Uncommitted => self.high_watermark,
            Isolation::Committed => self.log.last_stable_offset(self.high_watermark),
        }
    }

    /// This broker's leadership, if it is the one that a request names.
    fn leader(&self, claimed: LeaderEpoch) -> Result<&Leader, ErrorCode> {
        match &self.role {
            Role::Leader(leader) => check_leader_epoch(claimed, leader.epoch()).map(|()| leader),
            Role::Follower(epoch) => {
                check_leader_epoch(claimed, *epoch).and(Err(ErrorCode::NOT_LEADER_OR_FOLLOWER))
            }
            Role::Waiting | Role::Retired => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
        }
    }
}
