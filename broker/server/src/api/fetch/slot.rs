//! One partition of a fetch session.

use std::sync::Arc;

use klamm_protocol::messages::fetch::FetchPartition;
use klamm_protocol::{ErrorCode, Offset, PartitionIndex, TopicId};
use klamm_replication::{FetchPosition, SlotId};

use crate::access::Permissions;
use crate::broker::Broker;
use crate::partition::{Advice, Content, FetchAsk, Fetched, Holdings, Inbox, Partition, Reader, Watch};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum TopicKey {
    Name(Arc<str>),
    Id(TopicId),
}

pub struct Slot {
    pub topic: TopicKey,
    pub index: PartitionIndex,
    position: FetchPosition,
    holdings: Holdings,
    max_bytes: usize,
    /// Looked up again after any error, since the topic may have been made anew.
    pub bound: Option<(Arc<Partition>, Arc<Watch>)>,
    /// What the latest visit found, until it is reported.
    pub outcome: Option<Result<Fetched, ErrorCode>>,
    /// The high watermark, log start and advice that the reader last heard.
    pub told: Option<(Offset, Offset, Advice)>,
}

fn position_of(wanted: &FetchPartition) -> FetchPosition {
    FetchPosition {
        leader_epoch: wanted.current_leader_epoch,
        offset: wanted.fetch_offset,
        last_epoch: wanted.last_fetched_epoch,
    }
}

impl Slot {
    pub fn new(topic: TopicKey, wanted: &FetchPartition) -> Slot {
        let position = position_of(wanted);
        Slot {
            topic,
            index: wanted.partition,
            position,
            holdings: Holdings::UNKNOWN,
            max_bytes: 0,
            bound: None,
            outcome: None,
            told: None,
        }
    }

    pub fn want(&mut self, wanted: &FetchPartition, reader: Reader) {
        if matches!(reader, Reader::Follower(..)) {
            self.holdings =
                Holdings { log_start: wanted.log_start_offset, compacted_below: wanted.compacted_below };
            // A follower drops the reply that a change of leadership overtakes.
            self.told.take_if(|_| self.position.leader_epoch != wanted.current_leader_epoch);
        }
        self.position = position_of(wanted);
        self.max_bytes = usize::try_from(wanted.partition_max_bytes).unwrap_or(0);
    }

    /// If so, that is the outcome of this visit.
    pub fn is_denied(&mut self, may: &Permissions<'_>, reader: Reader) -> bool {
        let (name, id) = match &self.topic {
            TopicKey::Name(name) => (&**name, None),
            TopicKey::Id(id) => ("", Some(*id)),
        };
        let Err(denial) = may.check_fetch(matches!(reader, Reader::Follower(..)), name, id) else {
            return false;
        };
        (self.bound, self.outcome) = (None, Some(Err(denial)));
        true
    }

    /// Plans a read of at most `room` bytes. `None` stands for an error.
    pub async fn visit(
        &mut self,
        broker: &Broker,
        (inbox, id): (&Arc<Inbox>, SlotId),
        (reader, rack): (Reader, &str),
        room: usize,
        first_batch_whole: bool,
    ) -> Option<&Content> {
        let ask = FetchAsk {
            reader,
            position: self.position,
            holdings: self.holdings,
            max_bytes: self.max_bytes.min(room),
            first_batch_whole,
        };
        let bound = match self.bound.take() {
            Some(bound) => Ok(bound),
            // Watching comes before reading, so that no write falls between the two.
            None => self
                .find(broker)
                .map(|partition| (Arc::clone(&partition), partition.watch(inbox, id, reader))),
        };
        let outcome = async {
            let bound = bound?;
            let fetched = match bound.0.follower_in_rack(rack, ask.position.offset) {
                Some(follower) => {
                    let checked =
                        bound.0.fetch(FetchAsk { max_bytes: 0, first_batch_whole: false, ..ask }).await?;
                    let on_course = matches!(checked.content, Content::CaughtUp | Content::Withheld);
                    if on_course {
                        Fetched { content: Content::Elsewhere(follower), ..checked }
                    } else {
                        checked
                    }
                }
                None => bound.0.fetch(ask).await?,
            };
            self.bound = Some(bound);
            Ok(fetched)
        };
        let outcome = outcome.await;
        self.outcome.insert(outcome).as_ref().ok().map(|fetched| &fetched.content)
    }

    /// Whether the latest visit found a high watermark that the reader has not heard.
    pub fn has_new_watermark(&self) -> bool {
        matches!((&self.outcome, self.told), (Some(Ok(fetched)), Some((told, ..))) if fetched.high_watermark != told)
    }

    /// Whether the reader is a follower that still holds records which the leader has deleted.
    pub fn lags_in_deleting(&self) -> bool {
        matches!(&self.outcome, Some(Ok(fetched)) if self.holdings.starts_before(fetched.log_start))
    }

    fn find(&self, broker: &Broker) -> Result<Arc<Partition>, ErrorCode> {
        match &self.topic {
            TopicKey::Name(name) => broker.partition_named(name, self.index),
            TopicKey::Id(id) => broker
                .replicas
                .find(broker.image().topic(*id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?, self.index),
        }
    }
}
