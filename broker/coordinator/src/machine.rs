//! What every coordinator looks like to the driver that joins it to a replicated log.

use std::time::Instant;

use klamm_protocol::record::Outcome;
use klamm_protocol::{ErrorCode, Offset, PartitionIndex, ProducerId, Timestamp, TopicId};

use crate::Stored;

/// The rules and the state of one partition of an internal topic.
///
/// The driver applies the whole log, calls [`activate`](Self::activate), and then asks for
/// decisions. It appends and applies a decision's records before it asks for the next, and holds
/// each reply until all that the log then held is committed.
pub trait Coordinator: Send + 'static {
    type Command: Send;
    type Reply: Send;
    type Record: Stored + Send;

    /// With [`apply_marker`](Self::apply_marker), the only way in which durable state changes.
    fn apply(&mut self, record: Self::Record, origin: Origin);

    /// Ends the transaction, if any, in which that producer's records were written.
    fn apply_marker(&mut self, _producer: ProducerId, _outcome: Outcome) {}

    /// Starts sessions and timers for what the log held.
    fn activate(&mut self, now: Now);

    /// Every ticket gets exactly one reply, in these effects or in later ones.
    fn decide(&mut self, ticket: Ticket, command: Self::Command, cx: Context<'_>) -> Effects<Self>;

    /// The log did not take these records of the last decision, so whatever assumed them is undone.
    /// Returns the further tickets that must fail with that decision's own.
    fn on_refused(&mut self, records: &[Self::Record], now: Now) -> Vec<Ticket>;

    fn next_deadline(&self) -> Option<Instant>;

    /// Handles one deadline that has passed, if there is any.
    fn on_deadline(&mut self, cx: Context<'_>) -> Effects<Self>;

    /// To be called before any decision that sees other topics than the one before it.
    fn on_topics_changed(&mut self, cx: Context<'_>);
}

/// Where a record lies in the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub offset: Offset,
    /// The record counts only once this producer's marker commits it.
    pub transaction: Option<ProducerId>,
}

/// Names a request until it is answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub u64);

pub struct Effects<C: Coordinator + ?Sized> {
    pub records: Vec<C::Record>,
    /// Whether the records may go into several batches, of which only the first few may survive.
    pub divisible: bool,
    pub replies: Vec<(Ticket, Result<C::Reply, ErrorCode>)>,
}

impl<C: Coordinator + ?Sized> Default for Effects<C> {
    fn default() -> Self {
        Effects { records: Vec::new(), divisible: false, replies: Vec::new() }
    }
}

/// Each command has one kind of reply, which its sender unwraps with one of these.
macro_rules! unwrappers {
    ($($name:ident: $variant:ident($inner:ty),)*) => {
        impl Reply {$(
            pub fn $name(self) -> Result<$inner, ErrorCode> {
                if let Reply::$variant(inner) = self { Ok(inner) } else { Err(ErrorCode::UNKNOWN_SERVER_ERROR) }
            }
        )*}
    };
}
pub(crate) use unwrappers;

/// Timeouts follow the monotonic clock; what is stored follows the wall clock.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub wall: Timestamp,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub now: Now,
    pub topics: &'a dyn Topics,
}

/// The cluster's topics. One that is missing counts as deleted, so this view must be at least as
/// new as the one that any earlier coordinator of the partition had.
pub trait Topics {
    fn by_name(&self, name: &str) -> Option<Topic<'_>>;

    fn by_id(&self, id: TopicId) -> Option<Topic<'_>>;

    /// In order, from the first that sorts after `name`.
    fn names_after(&self, name: &str) -> Box<dyn Iterator<Item = &str> + '_>;

    /// Changes when a topic is created, deleted or given more partitions, and with nothing else.
    fn version(&self) -> u64;
}

#[derive(Clone, Copy, Debug)]
pub struct Topic<'a> {
    pub name: &'a str,
    pub id: TopicId,
    pub partitions: usize,
}

impl Topic<'_> {
    pub(crate) fn has(&self, partition: PartitionIndex) -> bool {
        usize::try_from(partition.0).is_ok_and(|index| index < self.partitions)
    }
}

/// The partition that owns `key`, by Kafka's formula: Java's string hash, made positive.
pub fn partition_for(key: &str, partitions: usize) -> Option<PartitionIndex> {
    let hash = key.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0).checked_rem(i32::try_from(partitions).ok()?).map(PartitionIndex)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_land_where_kafka_puts_them() {
        for (case, key, partition) in [
            ("hash 99162322", "hello", 22),
            ("hash -1906497762", "my-group", 12),
            ("the hash is the lowest int32", "polygenelubricants", 0),
            ("two UTF-16 units, hash 1772899", "😀", 49),
            ("empty", "", 0),
        ] {
            assert_eq!(partition_for(key, 50), Some(PartitionIndex(partition)), "{case}");
        }
        assert_eq!(partition_for("hello", 0), None);
    }
}
