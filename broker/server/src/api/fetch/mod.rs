//! Fetch, for consumers and followers: sessions and the long poll.

mod reply;
mod slot;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::decide::MAX_PARTITIONS;
use klamm_protocol::messages::fetch::FetchRequest;
use klamm_protocol::{BrokerEpoch, ErrorCode, MAX_TOPIC_NAME_LENGTH, NodeId, PartitionIndex};
use klamm_replication::{Session, SessionEpoch, SessionId};
use tokio::time::sleep;

pub use reply::FetchReply;
use slot::{Slot, TopicKey};

use super::Context;
use crate::access::Permissions;
use crate::counters::Presence;
use crate::partition::{Content, Inbox, Isolation, Reader};

const FIRST_VERSION_FROM_FOLLOWERS: i16 = 11;
const FIRST_VERSION_WITH_TOPIC_IDS: i16 = 13;
/// How many more partitions a session may hold than the cluster has. Past that it is dropped after its answer,
/// and its client starts over.
const SPARE_SLOTS: usize = 1000;

/// A session belongs to its connection and ends with it, so there is no cache to evict from.
/// Clients answer a lost session with a full fetch.
pub struct OpenSession {
    slots: Session<(TopicKey, PartitionIndex), Slot>,
    inbox: Arc<Inbox>,
    reader: Reader,
    by_topic_id: bool,
    /// Absent for a fetch that has no session, and uses this for one request only.
    _counted: Option<Presence>,
}

/// What one pass over the session found.
#[derive(Default)]
struct Harvest {
    bytes: usize,
    /// Waiting would not help: an error, a divergence or a backlog.
    pressing: bool,
}

pub fn follower_of(request: &FetchRequest) -> Option<(NodeId, BrokerEpoch)> {
    let state = &request.replica_state;
    Some((request.replica_id.known().or(state.replica_id.known())?, state.replica_epoch))
}

/// The long poll ends early when `interruption` resolves.
pub async fn handle(
    cx: &Context<'_>,
    mut request: FetchRequest,
    kept: &mut Option<OpenSession>,
    interruption: impl Future<Output = ()>,
) -> FetchReply {
    // A session keeps the names of unknown topics too, so their length must be bounded like their number.
    let names = request.topics.iter().map(|topic| &topic.topic);
    if names.map(String::len).any(|length| length > MAX_TOPIC_NAME_LENGTH) {
        return FetchReply::refusal(ErrorCode::INVALID_TOPIC_EXCEPTION);
    }
    let mut session = match resume(cx, &request, kept) {
        Ok(session) => session,
        Err(error) => return FetchReply::refusal(error),
    };
    if request.topics.iter().map(|topic| topic.partitions.len()).sum::<usize>() > MAX_PARTITIONS {
        return FetchReply::refusal(ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
    }
    session.take_changes(&request);
    let size = |bytes: i32| usize::try_from(bytes).unwrap_or(0);
    let max_bytes = size(request.max_bytes).min(cx.broker.settings.fetch.max_bytes);
    let min_bytes = size(request.min_bytes).min(max_bytes.max(1));
    let max_wait =
        Duration::from_millis(size(request.max_wait_ms) as u64).min(cx.broker.settings.network.max_idle);
    let by_consumer = matches!(session.reader, Reader::Consumer { .. });
    let rack = if by_consumer { std::mem::take(&mut request.rack_id) } else { String::new() };
    drop(request);

    let mut may_wait = !max_wait.is_zero() && session.slots.partition_count() > 0;
    let (mut expiry, mut interruption) = (pin!(sleep(max_wait)), pin!(interruption));
    loop {
        let harvest = session.harvest(cx, &rack, max_bytes).await;
        if !may_wait || harvest.pressing || harvest.bytes >= min_bytes {
            break;
        }
        tokio::select! {
            biased;
            () = &mut expiry => may_wait = false,
            () = &mut interruption => may_wait = false,
            () = session.inbox.urgent() => {}
        }
    }
    let reply = FetchReply::gather(cx, &mut session);
    if session.is_worth_keeping(cx) {
        *kept = Some(session);
    }
    reply
}

/// Takes the session that the request continues out of `kept`, or makes a new one.
fn resume(
    cx: &Context<'_>,
    request: &FetchRequest,
    kept: &mut Option<OpenSession>,
) -> Result<OpenSession, ErrorCode> {
    let (id, epoch) = (SessionId(request.session_id), SessionEpoch(request.session_epoch));
    let by_topic_id = cx.version() >= FIRST_VERSION_WITH_TOPIC_IDS;
    let reader = match follower_of(request) {
        Some((node, broker_epoch)) => Reader::Follower(node, broker_epoch),
        None => Reader::Consumer {
            may_use_follower: cx.version() >= FIRST_VERSION_FROM_FOLLOWERS,
            isolation: Isolation::of_level(request.isolation_level),
        },
    };
    if !epoch.is_full() {
        let session = kept.as_mut().filter(|session| session.slots.id() == id && session.is_for(reader));
        let session = session.ok_or(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)?;
        if session.by_topic_id != by_topic_id {
            return Err(ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR);
        }
        session.slots.continue_at(epoch)?;
        session.reader = reader;
        return kept.take().ok_or(ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
    }
    kept.take_if(|session| session.slots.id() == id || epoch == SessionEpoch::OPEN);
    let sessions = &cx.broker.counters.fetch_sessions;
    let has_room = matches!(reader, Reader::Follower(..))
        || sessions.get() < cx.broker.settings.fetch.session_slots as u64;
    let counted = (epoch == SessionEpoch::OPEN && has_room).then(|| sessions.enter());
    let id = match counted {
        Some(_) => SessionId((cx.broker.host.random.number() as i32 & i32::MAX).max(1)),
        None => SessionId::NONE,
    };
    Ok(OpenSession { slots: Session::new(id), inbox: Arc::default(), reader, by_topic_id, _counted: counted })
}

impl OpenSession {
    fn is_worth_keeping(&self, cx: &Context<'_>) -> bool {
        let beyond_spare = self.slots.partition_count().saturating_sub(SPARE_SLOTS);
        self.slots.id() != SessionId::NONE
            && (beyond_spare == 0 || beyond_spare <= cx.broker.replicas.latest_image().partition_count())
    }

    fn is_for(&self, reader: Reader) -> bool {
        matches!((self.reader, reader), (Reader::Consumer { .. }, Reader::Consumer { .. }))
            || self.reader == reader
    }

    fn take_changes(&mut self, request: &FetchRequest) {
        let key =
            |name: &str, id| if self.by_topic_id { TopicKey::Id(id) } else { TopicKey::Name(name.into()) };
        for topic in &request.topics {
            let key = key(&topic.topic, topic.topic_id);
            for wanted in &topic.partitions {
                let create = |_| Slot::new(key.clone(), wanted);
                self.slots.subscribe((key.clone(), wanted.partition), create).want(wanted, self.reader);
            }
        }
        for topic in &request.forgotten_topics_data {
            let key = key(&topic.topic, topic.topic_id);
            topic.partitions.iter().for_each(|index| self.slots.forget(&(key.clone(), *index)));
        }
    }

    /// Plans a read of each partition that may have something. Those that do are planned anew by the next pass.
    async fn harvest(&mut self, cx: &Context<'_>, rack: &str, max_bytes: usize) -> Harvest {
        self.inbox.drain(|slot| self.slots.wake(slot));
        let mut harvest = Harvest::default();
        let passes_watermark_on =
            cx.broker.settings.fetch.rack_aware && matches!(self.reader, Reader::Follower(..));
        let permissions = Permissions::of(cx);
        for _ in 0..self.slots.queued() {
            let Some((id, slot)) = self.slots.visit_next() else { continue };
            if permissions.as_ref().is_some_and(|may| slot.is_denied(may, self.reader)) {
                harvest.pressing = true;
                self.slots.wake(id);
                continue;
            }
            let room = max_bytes.saturating_sub(harvest.bytes);
            match slot
                .visit(cx.broker, (&self.inbox, id), (self.reader, rack), room, harvest.bytes == 0)
                .await
            {
                Some(Content::CaughtUp) => {
                    harvest.pressing |=
                        slot.lags_in_deleting() || passes_watermark_on && slot.has_new_watermark();
                    continue;
                }
                Some(Content::Throttled) => {}
                Some(Content::Records(slice)) => {
                    harvest.bytes += slice.len;
                    harvest.pressing |= slice.more;
                }
                _ => harvest.pressing = true,
            }
            self.slots.wake(id);
        }
        harvest
    }
}
