//! Planning a read for a consumer or a follower.

use std::sync::Arc;

use klamm_log::{FileSlice, LogError, Read, ReadRange};
use klamm_protocol::{BrokerEpoch, ErrorCode, LeaderEpoch, NodeId, Offset};
use klamm_replication::divergence::{EpochEnd, has_diverged};
use klamm_replication::{BytesPerSecond, FetchPosition, FollowerFetch, SlotId, check_leader_epoch};

use super::{Advice, Holdings, Inbox, Partition, Role, State, Watch};

/// Whether a consumer may see the records of transactions that are open or aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    Uncommitted,
    Committed,
}

impl Isolation {
    pub fn of_level(isolation_level: i8) -> Isolation {
        if isolation_level == 1 { Isolation::Committed } else { Isolation::Uncommitted }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// Sees nothing past the high watermark. Newer clients may read from a follower.
    Consumer {
        may_use_follower: bool,
        isolation: Isolation,
    },
    Follower(NodeId, BrokerEpoch),
    /// This broker's own coordinator, replaying the log to its end.
    Coordinator,
}

impl Reader {
    pub fn reads_committed(self) -> bool {
        matches!(self, Reader::Consumer { isolation: Isolation::Committed, .. })
    }
}

#[derive(Clone, Copy)]
pub struct FetchAsk {
    pub reader: Reader,
    pub position: FetchPosition,
    pub holdings: Holdings,
    pub max_bytes: usize,
    /// Lets a reader past a batch that is larger than its limit.
    pub first_batch_whole: bool,
}

pub struct Fetched {
    pub high_watermark: Offset,
    pub last_stable_offset: Offset,
    pub log_start: Offset,
    pub advice: Advice,
    pub content: Content,
}

pub enum Content {
    /// The reader has all that it may see.
    CaughtUp,
    Records(FileSlice),
    /// There are records, but the next batch is over the limit.
    Withheld,
    /// There are records, but this follower must wait its turn.
    Throttled,
    /// The consumer should read from this replica, which is in its rack.
    Elsewhere(NodeId),
    Diverged(EpochEnd),
    /// A follower needs records that the log no longer has.
    BeforeStart,
}

struct Plan {
    fetched: Fetched,
    read: Option<Read>,
    /// What the read counts against, if it is throttled.
    rate: Option<BytesPerSecond>,
}

impl Partition {
    pub fn watch(&self, inbox: &Arc<Inbox>, slot: SlotId, reader: Reader) -> Arc<Watch> {
        self.state.lock().watchers.add(inbox, slot, matches!(reader, Reader::Follower(..)))
    }

    pub async fn fetch(self: &Arc<Self>, ask: FetchAsk) -> Result<Fetched, ErrorCode> {
        let (mut fetched, slice, rate) = loop {
            let Plan { fetched, read, rate } = self.plan(ask)?;
            let slice = match read {
                None => return Ok(fetched),
                Some(Read::Nothing) => None,
                Some(Read::Slice(slice)) => Some(slice),
                Some(Read::Search(search)) => match self.on_disk(move |_| search.run()).await {
                    Err(LogError::Superseded) => continue,
                    found => found.map_err(|error| self.code_for(error))?,
                },
            };
            break (fetched, slice, rate);
        };
        if let Some((slice, rate)) = slice.as_ref().zip(rate) {
            self.surroundings.sending.lock().charge(slice.len, rate, self.now());
        }
        fetched.content = slice.map_or(Content::Withheld, Content::Records);
        Ok(fetched)
    }

    /// A follower in `rack` that can serve a consumer from `offset`, unless this broker is in it too.
    pub fn follower_in_rack(&self, rack: &str, offset: Offset) -> Option<NodeId> {
        let settings = &self.surroundings.settings;
        if !settings.fetch.rack_aware || rack.is_empty() {
            return None;
        }
        let image = self.surroundings.image();
        let is_there = |node: &NodeId| image.broker(*node).is_some_and(|broker| broker.rack() == Some(rack));
        if is_there(&settings.node_id) {
            return None;
        }
        let state = self.state.lock();
        let mut followers = state.leader(LeaderEpoch::NONE).ok()?.followers_holding(offset);
        followers.find(is_there)
    }

    /// Checks the reader, and plans a read if there are records for it.
    fn plan(self: &Arc<Self>, ask: FetchAsk) -> Result<Plan, ErrorCode> {
        let FetchAsk { reader, position, holdings, max_bytes, first_batch_whole } = ask;
        let mut state = self.state.lock();
        let unread = |state: &State, content| Plan {
            fetched: Fetched {
                high_watermark: state.high_watermark,
                last_stable_offset: state.visible_end(Isolation::Committed),
                log_start: state.log.start_offset(),
                advice: if matches!(reader, Reader::Follower(..)) {
                    state.peers.advice
                } else {
                    Advice::default()
                },
                content,
            },
            read: None,
            rate: None,
        };
        let (mut rate, mut throttled) = (None, false);
        if let Some(misplaced) = state.check(reader, position)? {
            return Ok(unread(&state, misplaced));
        }
        if let Reader::Follower(node, _) = reader {
            if state.peers.holdings.insert(node, holdings) != Some(holdings) {
                self.start_reported.notify_waiters();
            }
            // It must not join the in-sync replicas, and perhaps lead, while it shows deleted records.
            let is_outside = !state.leader(LeaderEpoch::NONE)?.may_be_in_sync(node);
            if is_outside && holdings.starts_before(state.log.start_offset()) {
                return Ok(unread(&state, Content::CaughtUp));
            }
        }
        let send_rate = state.terms.send_rate;
        if let (Reader::Follower(node, broker_epoch), Role::Leader(leader)) = (reader, &mut state.role) {
            let now = self.now();
            leader.on_fetch(FollowerFetch { node, broker_epoch, offset: position.offset }, now);
            rate = send_rate.filter(|_| !leader.awaits(node, &*self.surroundings, now));
            if let Some(rate) = rate {
                let mut throttle = self.surroundings.sending.lock();
                throttle.set_rate(rate, now);
                throttled = throttle.closed_until(now).is_some();
            }
            self.settle(&mut state, now);
        }
        let bound = match reader {
            Reader::Consumer { isolation, .. } => state.visible_end(isolation),
            Reader::Follower(..) | Reader::Coordinator => state.log.end_offset(),
        };
        if position.offset >= bound {
            return Ok(unread(&state, Content::CaughtUp));
        }
        if throttled {
            return Ok(unread(&state, Content::Throttled));
        }
        let range = ReadRange {
            from: position.offset,
            bound,
            max_bytes,
            first_batch_whole,
            with_aborted: reader.reads_committed(),
        };
        let read = state.log.read(range).map_err(|error| self.code_for(error))?;
        Ok(Plan { read: Some(read), rate, ..unread(&state, Content::Withheld) })
    }
}

impl State {
    /// Refuses a reader, or tells it that its position is not on this log.
    fn check(&self, reader: Reader, position: FetchPosition) -> Result<Option<Content>, ErrorCode> {
        let (start, end) = (self.log.start_offset(), self.log.end_offset());
        if let (Reader::Consumer { may_use_follower: true, .. }, Role::Follower(epoch)) = (reader, &self.role)
        {
            check_leader_epoch(position.leader_epoch, *epoch)?;
            // Only the leader may say that an offset is wrong: a consumer resets its position on hearing it.
            let is_here = self.in_sync && (start..=end).contains(&position.offset);
            return if is_here { Ok(None) } else { Err(ErrorCode::NOT_LEADER_OR_FOLLOWER) };
        }
        let leader = self.leader(position.leader_epoch)?;
        let by_follower = matches!(reader, Reader::Follower(..));
        if let Reader::Follower(node, broker_epoch) = reader {
            let names_epoch = position.leader_epoch != LeaderEpoch::NONE;
            let admitted = leader.admit(FollowerFetch { node, broker_epoch, offset: position.offset });
            admitted.map_err(|code| if names_epoch { code } else { ErrorCode::NOT_LEADER_OR_FOLLOWER })?;
        }
        if position.offset < start {
            return if by_follower {
                Ok(Some(Content::BeforeStart))
            } else {
                Err(ErrorCode::OFFSET_OUT_OF_RANGE)
            };
        }
        if let Some(last_epoch) = position.last_epoch.known() {
            let own = self.end_of_epoch(last_epoch).ok_or(ErrorCode::OFFSET_OUT_OF_RANGE)?;
            if has_diverged(position, own) {
                return Ok(Some(Content::Diverged(own)));
            }
        }
        match (position.offset > end, by_follower) {
            (false, _) => Ok(None),
            (true, false) => Err(ErrorCode::OFFSET_OUT_OF_RANGE),
            // Its log is empty, and starts beyond the end of this one.
            (true, true) => Ok(Some(Content::Diverged(EpochEnd { epoch: leader.epoch(), end }))),
        }
    }

    pub(super) fn end_of_epoch(&self, epoch: LeaderEpoch) -> Option<EpochEnd> {
        self.log.end_of_epoch(epoch).map(|(epoch, end)| EpochEnd { epoch, end })
    }
}
