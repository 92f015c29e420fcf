//! The group coordinator: who is in each group, and the offsets that it has committed.

mod admin;
mod classic;
mod command;
mod commit;
mod config;
mod offsets;
mod record;
mod shard;
mod sweep;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use klamm_protocol::ErrorCode;

use crate::{Effects, Now, Ticket};
use classic::Classic;
pub use command::{Client, Command, Reply};
pub use config::GroupConfig;
use offsets::Offsets;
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
    /// Runs ahead of `stored` during a rebalance, and falls back to it on failover.
    classic: Classic,
    /// When to look for offsets that have expired or lost their topic.
    sweep_at: Option<Instant>,
    /// This group's entry in the shard's timers.
    timer: Option<Instant>,
}

impl Group {
    fn next_deadline(&self) -> Option<Instant> {
        self.sweep_at.into_iter().chain(self.classic.next_deadline()).min()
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
