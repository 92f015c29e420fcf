//! Removes offsets that have expired or lost their topic, and then the group that they leave bare.

use std::collections::BTreeSet;

use klamm_protocol::Timestamp;

use super::TopicsInUse;
use crate::Topics;
use crate::group::{Group, Record, Turn};

/// Which offsets may expire, and from when their retention counts.
enum Expiry {
    Never,
    /// Nobody is in the group: from the commit, or from when the last member left if that is later.
    AllSince(Timestamp),
    /// From the commit.
    AllBut(BTreeSet<String>),
}

impl Group {
    pub(in crate::group) fn sweep(&mut self, topics: &dyn Topics, turn: &mut Turn<'_>) {
        let (now, config) = (turn.now, turn.config);
        let expiry = self.expiry();
        // A marker starts no timer, so a group with an open transaction is looked at again.
        let mut kept = !self.pending.is_empty();
        let mut next = kept.then_some(now.wall);
        for (name, partitions) in self.offsets.topics() {
            let topic = topics.by_name(name);
            let since = match &expiry {
                Expiry::AllSince(emptied) => Some(*emptied),
                Expiry::AllBut(subscribed) if !subscribed.contains(&**name) => Some(Timestamp::NONE),
                Expiry::AllBut(_) | Expiry::Never => None,
            };
            for (partition, offset) in partitions {
                // A tombstone would take the pending offset with it.
                if topic.is_some_and(|topic| self.pending.holds(topic, partition)) {
                    continue;
                }
                let expires = since.map(|since| {
                    let retained = since.max(offset.commit_timestamp) + config.offset_retention;
                    offset.expire_timestamp.known().unwrap_or(retained)
                });
                if topic.is_some_and(|topic| offset.belongs_to(topic))
                    && expires.is_none_or(|at| now.wall < at)
                {
                    kept = true;
                    next = next.into_iter().chain(expires).min();
                } else {
                    turn.write(Record::no_offset(turn.group, name, partition));
                }
            }
        }
        if let Expiry::AllSince(emptied) = expiry
            && !kept
            && !self.is_unstored()
        {
            // Tools can still describe a group for a while after its last member has left.
            let lingers_until = emptied + config.retention_check_interval;
            if now.wall >= lingers_until && self.classic.is_unused() {
                self.delete(turn);
            } else {
                next = Some(lingers_until);
            }
        }
        turn.effects.divisible = true;
        // The wall clock may have been far off, so no sleep outlasts the retention.
        let sleep = |at: Timestamp| at.since(now.wall).min(config.offset_retention);
        self.sweep_at =
            next.and_then(|at| now.instant.checked_add(sleep(at).max(config.retention_check_interval)));
    }

    fn expiry(&self) -> Expiry {
        match self.topics_in_use() {
            TopicsInUse::Nobody { since } => Expiry::AllSince(since),
            TopicsInUse::Topics(topics) if self.consumer.is_some() || self.classic.is_stable() => {
                Expiry::AllBut(topics)
            }
            TopicsInUse::Topics(_) | TopicsInUse::Unreadable | TopicsInUse::NotConsumers => Expiry::Never,
        }
    }
}
