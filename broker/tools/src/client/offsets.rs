//! Offsets: those at which partitions start and end, and those that groups have committed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use klamm_protocol::messages::list_offsets::{self, ListOffsetsRequest};
use klamm_protocol::messages::offset_commit::{self, OffsetCommitRequest};
use klamm_protocol::messages::offset_fetch::{self, OffsetFetchRequest};
use klamm_protocol::{ErrorCode, Generation, NodeId, Offset, PartitionIndex, Timestamp};

use super::{BROKER_TIMEOUT_MS, Client, TopicPartition, leader_of};
use crate::failure::check;

pub const LATEST: Timestamp = Timestamp(-1);
pub const EARLIEST: Timestamp = Timestamp(-2);

pub type Offsets = BTreeMap<TopicPartition, Offset>;

/// Whether the records of open and aborted transactions are hidden.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Isolation {
    #[default]
    ReadUncommitted = 0,
    ReadCommitted = 1,
}

/// In whose name offsets are committed.
#[derive(Clone, Copy)]
pub struct Committer<'a> {
    pub group: &'a str,
    pub member: &'a str,
    pub epoch: Generation,
}

impl Client {
    /// The first offset at or after `time` in each partition, or its end if there is none.
    pub async fn offsets_at(
        &self,
        partitions: &[TopicPartition],
        time: Timestamp,
        isolation: Isolation,
    ) -> Result<Offsets> {
        let look_up = async |partitions: &[TopicPartition], time| -> Result<Offsets> {
            let found = self.try_offsets_at(partitions, time, isolation).await?.into_iter();
            found.map(|(partition, offset)| Ok((partition, offset?))).collect()
        };
        // The ends come first, or a record that arrives in between would be skipped.
        let mut offsets = Offsets::new();
        if time.known().is_some() {
            offsets = self.retrying(async || look_up(partitions, LATEST).await).await?;
        }
        let found = self.retrying(async || look_up(partitions, time).await).await?;
        offsets.extend(found.into_iter().filter(|(_, offset)| offset.known().is_some()));
        Ok(offsets)
    }

    /// Asks each leader once, and gives an outcome for every partition.
    pub async fn try_offsets_at(
        &self,
        partitions: &[TopicPartition],
        timestamp: Timestamp,
        isolation: Isolation,
    ) -> Result<BTreeMap<TopicPartition, Result<Offset>>> {
        let names = Vec::from_iter(BTreeSet::from_iter(partitions.iter().map(|partition| &*partition.topic)));
        let metadata = self.metadata(Some(&names), false).await?;
        let missing = |partition: &TopicPartition| {
            let refused = check(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION).map(|()| Offset::NONE);
            (partition.clone(), refused.with_context(|| format!("cannot find {partition}")))
        };
        let mut outcomes: BTreeMap<_, _> = partitions.iter().map(missing).collect();
        let mut by_leader = BTreeMap::<NodeId, Vec<TopicPartition>>::new();
        for topic in &metadata.topics {
            for state in &topic.partitions {
                let partition =
                    TopicPartition::new(topic.name.as_deref().unwrap_or_default(), state.partition_index);
                match (outcomes.get_mut(&partition), leader_of(state)) {
                    (None, _) => {}
                    (Some(outcome), Err(error)) => *outcome = Err(error),
                    (Some(_), Ok(leader)) => by_leader.entry(leader).or_default().push(partition),
                }
            }
        }
        for (leader, led) in by_leader {
            let topics = led.chunk_by(|a, b| a.topic == b.topic).map(|run| {
                let ask = |it: &TopicPartition| list_offsets::PartitionRequest {
                    partition_index: it.index,
                    timestamp,
                    ..Default::default()
                };
                list_offsets::TopicRequest {
                    name: run[0].topic.clone(),
                    partitions: run.iter().map(ask).collect(),
                }
            });
            let (replica_id, isolation_level, timeout_ms) =
                (NodeId::NONE, isolation as i8, BROKER_TIMEOUT_MS);
            let request =
                ListOffsetsRequest { replica_id, isolation_level, topics: topics.collect(), timeout_ms };
            for topic in self.call(leader, &request).await?.topics {
                for answer in topic.partitions {
                    let partition = TopicPartition::new(&topic.name, answer.partition_index);
                    let outcome =
                        check(answer.error_code).with_context(|| format!("cannot look into {partition}"));
                    outcomes.insert(partition, outcome.map(|()| answer.offset));
                }
            }
        }
        Ok(outcomes)
    }

    pub async fn committed(&self, group: &str) -> Result<Offsets> {
        self.fetch_offsets(OffsetFetchRequest { group_id: group.to_owned(), ..Default::default() }).await
    }

    /// Where a new owner starts. It waits for transactions that may yet move these offsets.
    pub async fn settled(&self, group: &str, topic: &str, indexes: &[PartitionIndex]) -> Result<Offsets> {
        let topic = offset_fetch::TopicRequest {
            name: topic.to_owned(),
            partition_indexes: indexes.to_vec(),
            ..Default::default()
        };
        let request = OffsetFetchRequest {
            group_id: group.to_owned(),
            topics: Some(vec![topic]),
            require_stable: true,
            ..Default::default()
        };
        self.fetch_offsets(request).await
    }

    async fn fetch_offsets(&self, request: OffsetFetchRequest) -> Result<Offsets> {
        self.retrying(async || {
            let response = self.call(self.coordinator(&request.group_id).await?, &request).await?;
            check(response.error_code)?;
            let mut offsets = Offsets::new();
            for topic in response.topics {
                for answer in &topic.partitions {
                    let partition = TopicPartition::new(&topic.name, answer.partition_index);
                    check(answer.error_code)
                        .with_context(|| format!("cannot get the offset of {partition}"))?;
                    offsets.extend(answer.committed_offset.known().map(|offset| (partition, offset)));
                }
            }
            Ok(offsets)
        })
        .await
    }

    pub async fn commit(&self, by: Committer<'_>, offsets: &Offsets) -> Result<()> {
        let offsets = Vec::from_iter(offsets);
        let topics = offsets.chunk_by(|a, b| a.0.topic == b.0.topic).map(|run| {
            let partitions = run.iter().map(|(partition, offset)| offset_commit::PartitionRequest {
                partition_index: partition.index,
                committed_offset: **offset,
                ..Default::default()
            });
            offset_commit::TopicRequest {
                name: run[0].0.topic.clone(),
                partitions: partitions.collect(),
                ..Default::default()
            }
        });
        let request = OffsetCommitRequest {
            group_id: by.group.to_owned(),
            member_id: by.member.to_owned(),
            generation_id_or_member_epoch: by.epoch,
            topics: topics.collect(),
            ..Default::default()
        };
        self.retrying(async || {
            let response = self.call(self.coordinator(by.group).await?, &request).await?;
            response.topics.iter().flat_map(|topic| &topic.partitions).try_for_each(|it| check(it.error_code))
        })
        .await
    }
}
