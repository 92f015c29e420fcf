//! Membership of a group, by the consumer protocol (KIP-848).

use std::time::Duration;

use anyhow::{Context, Result};
use klamm_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};
use klamm_protocol::{ErrorCode, Generation, IncarnationId, PartitionIndex, TopicId};
use tokio::time::Instant;

use crate::client::{Client, Committer, Offsets};
use crate::failure::{check_told, code_of};
use crate::output::remark;

const JOINING: Generation = Generation(0);
const LEAVING: Generation = Generation(-1);
const REBALANCE_TIMEOUT_MS: i32 = 60_000;
/// A member with nothing to read asks more often.
const IDLE_INTERVAL: Duration = Duration::from_millis(500);

pub struct Member<'a> {
    client: &'a Client,
    group: &'a str,
    topic: &'a str,
    topic_id: TopicId,
    id: String,
    epoch: Generation,
    owned: Vec<PartitionIndex>,
    committed: Offsets,
    /// When to call [`Member::beat`].
    pub due: Instant,
}

impl<'a> Member<'a> {
    pub fn new(client: &'a Client, group: &'a str, topic: &'a str, topic_id: TopicId) -> Member<'a> {
        let id = IncarnationId::from_random(client.host.random.id_bytes()).to_string();
        let (owned, committed) = Default::default();
        Member { client, group, topic, topic_id, id, epoch: JOINING, owned, committed, due: Instant::now() }
    }

    /// Commits `positions`, and gives the partitions to read if they have changed.
    pub async fn beat(&mut self, positions: &Offsets) -> Result<Option<Vec<PartitionIndex>>> {
        let beaten = async {
            let answer = self.send(self.epoch).await?;
            self.epoch = answer.member_epoch;
            self.commit(positions).await.map(|()| answer)
        };
        let answer = match beaten.await {
            Err(error) if is_expulsion(&error) && self.epoch != JOINING => {
                remark("The group went on without this consumer, which joins it again.");
                (self.epoch, self.owned) = (JOINING, Vec::new());
                return Ok(Some(Vec::new()));
            }
            answer => answer.with_context(|| format!("cannot take part in the group {:?}", self.group))?,
        };
        let assigned = answer.assignment.map(|assignment| {
            let ours =
                assignment.topic_partitions.into_iter().filter(|topic| topic.topic_id == self.topic_id);
            let mut indexes: Vec<_> = ours.flat_map(|topic| topic.partitions).collect();
            indexes.sort();
            indexes
        });
        let changed = assigned.filter(|assigned| *assigned != self.owned);
        let interval = Duration::from_millis(answer.heartbeat_interval_ms.unsigned_abs().into());
        match &changed {
            // The next beat, at once, says that it has let go.
            Some(assigned) => self.owned = assigned.clone(),
            None if self.owned.is_empty() => self.due = Instant::now() + interval.min(IDLE_INTERVAL),
            None => self.due = Instant::now() + interval,
        }
        Ok(changed)
    }

    pub async fn leave(mut self, positions: &Offsets) -> Result<()> {
        if self.epoch == JOINING {
            return Ok(());
        }
        self.commit(positions)
            .await
            .with_context(|| format!("cannot commit for the group {:?}", self.group))?;
        // A retry finds the member gone, if only the first answer was lost.
        self.send(LEAVING)
            .await
            .map(drop)
            .or_else(|error| if is_expulsion(&error) { Ok(()) } else { Err(error) })
    }

    async fn commit(&mut self, positions: &Offsets) -> Result<()> {
        if *positions != self.committed && !positions.is_empty() {
            self.client
                .commit(Committer { group: self.group, member: &self.id, epoch: self.epoch }, positions)
                .await?;
            self.committed = positions.clone();
        }
        Ok(())
    }

    async fn send(&self, member_epoch: Generation) -> Result<ConsumerGroupHeartbeatResponse> {
        let owned = TopicPartitions { topic_id: self.topic_id, partitions: self.owned.clone() };
        let request = ConsumerGroupHeartbeatRequest {
            group_id: self.group.to_owned(),
            member_id: self.id.clone(),
            member_epoch,
            rebalance_timeout_ms: REBALANCE_TIMEOUT_MS,
            subscribed_topic_names: Some(vec![self.topic.to_owned()]),
            topic_partitions: Some(Vec::from_iter((!self.owned.is_empty()).then_some(owned))),
            ..Default::default()
        };
        let sending = self.client.retrying(async || {
            let mut answer = self.client.call(self.client.coordinator(self.group).await?, &request).await?;
            check_told(answer.error_code, answer.error_message.take()).map(|()| answer)
        });
        sending.await
    }
}

/// A group that has lost this member may since have been deleted, or gone back to the classic protocol.
fn is_expulsion(error: &anyhow::Error) -> bool {
    matches!(
        code_of(error),
        Some(
            ErrorCode::UNKNOWN_MEMBER_ID
                | ErrorCode::FENCED_MEMBER_EPOCH
                | ErrorCode::STALE_MEMBER_EPOCH
                | ErrorCode::GROUP_ID_NOT_FOUND
        )
    )
}
