//! The group coordinator: who is in each group, and the offsets that it has committed.

mod admin;
mod census;
mod classic;
mod command;
mod config;
mod consumer;
mod offsets;
mod protocols;
mod record;
mod replay;
mod shard;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use klamm_protocol::ErrorCode;

use crate::{Effects, Now, Ticket};
pub use census::GroupCensus;
use classic::Classic;
pub use command::{Client, Command, Reply};
pub use config::{ConsumerConfig, GroupConfig};
use consumer::Consumer;
pub use consumer::{Assignor, Beat, Timing, Visible, classic_assignment};
use offsets::{Offsets, Pending, TopicsInUse};
pub use record::Record;
use record::StoredGroup;
pub use shard::GroupShard;

/// Shared, since every record and timer of a group names it.
type GroupId = Arc<str>;

#[derive(Default)]
struct Group {
    /// Durable: the last generation that was settled.
    stored: Option<StoredGroup>,
    /// Durable.
    offsets: Offsets,
    /// Durable.
    pending: Pending,
    /// Runs ahead of `stored` during a rebalance, and falls back to it on failover.
    classic: Classic,
    /// Makes this a consumer group, whose `classic` stays empty.
    consumer: Option<Box<Consumer>>,
    /// When to look for offsets that have expired or lost their topic.
    sweep_at: Option<Instant>,
    /// This group's entry in the shard's timers.
    timer: Option<Instant>,
}

impl Group {
    /// Whether the log holds nothing of this group.
    fn is_unstored(&self) -> bool {
        self.stored.is_none() && self.consumer.is_none() && self.offsets.is_empty() && self.pending.is_empty()
    }

    fn next_deadline(&self) -> Option<Instant> {
        let consumer = self.consumer.as_ref().and_then(|consumer| consumer.next_deadline());
        self.sweep_at.into_iter().chain(self.classic.next_deadline()).chain(consumer).min()
    }

    fn state(&self) -> &'static str {
        self.consumer.as_ref().map_or(self.classic.state(), |consumer| consumer.ledger.state())
    }

    fn member_count(&self) -> usize {
        self.consumer.as_ref().map_or(self.classic.member_count(), |consumer| consumer.ledger.len())
    }

    fn member_bytes(&self) -> usize {
        self.classic.bytes() + self.consumer.as_ref().map_or(0, |consumer| consumer.ledger.bytes())
    }

    fn topics_in_use(&self) -> TopicsInUse {
        self.consumer.as_ref().map_or_else(|| self.classic.topics_in_use(), |it| it.ledger.topics_in_use())
    }

    /// A static member that came back during a rebalance gets its new id into the stored generation
    /// too. A failover before the next one is stored would otherwise fence it, which clients treat as fatal.
    fn store_new_id(&self, instance: &str, turn: &mut Turn<'_>) {
        if let Some((stored, id)) = self.stored.as_ref().zip(self.classic.id_of(instance))
            && let Some(renamed) = stored.renamed(instance, id)
        {
            turn.write(Record::Group { group: turn.group.clone(), value: Some(renamed) });
        }
    }

    fn sweep_by(&mut self, deadline: Instant) {
        self.sweep_at = Some(self.sweep_at.map_or(deadline, |planned| planned.min(deadline)));
    }
}

/// One decision about one group, in the making.
struct Turn<'a> {
    group: &'a GroupId,
    config: &'a GroupConfig,
    now: Now,
    /// Of the whole shard, before this decision.
    member_bytes: usize,
    effects: &'a mut Effects<GroupShard>,
}

impl Turn<'_> {
    fn reply(&mut self, ticket: Ticket, reply: Reply) {
        self.effects.replies.push((ticket, Ok(reply)));
    }

    fn refuse(&mut self, ticket: Ticket, error: ErrorCode) {
        self.effects.replies.push((ticket, Err(error)));
    }

    fn write(&mut self, record: Record) {
        self.effects.records.push(record);
    }
}
