//! Making topics, and asking a cluster about its partitions.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use klamm_protocol::messages::{create_topics, metadata};
use klamm_protocol::{ErrorCode, NodeId, Offset};

use super::Cluster;
use crate::raw::{Acks, Connection, LATEST, Partition, Resource, StoredBatch, succeeded};

impl Cluster {
    /// Creates a topic, and waits until its partitions are served.
    #[track_caller]
    pub fn create(&self, topic: create_topics::TopicRequest) -> Vec<Partition> {
        let created = self.connect().create_topic(topic).expect("an answer to CreateTopics");
        assert_eq!(created.error_code, ErrorCode::NONE, "{:?}", created.error_message);
        let partitions = Partition::all_of(&created);
        partitions.iter().for_each(|partition| _ = self.leader(partition));
        partitions
    }

    /// Like [`Self::create`], for a topic of one partition.
    #[track_caller]
    pub fn create_one(&self, topic: create_topics::TopicRequest) -> Partition {
        let [partition] = self.create(topic).try_into().expect("a topic of one partition");
        partition
    }

    /// Changes a setting of the partition's topic.
    #[track_caller]
    pub fn configure(&self, partition: &Partition, key: &str, value: impl ToString) {
        let settings = [(key, &*value.to_string())];
        self.connect().configure(Resource::Topic, &partition.topic, &settings).expect("a valid setting");
    }

    /// A partition's metadata, if all live brokers agree on it.
    pub fn state(&self, partition: &Partition) -> Result<metadata::PartitionResponse> {
        let mut agreed = None;
        for node in self.live_brokers() {
            let topic = node.try_connect()?.describe(&partition.topic)?;
            ensure!(topic.topic_id == partition.topic_id, "node {} knows another {partition}", node.id);
            let state = topic.partitions.into_iter().find(|state| state.partition_index == partition.index);
            let state = state.with_context(|| format!("node {} does not know {partition}", node.id))?;
            let first = agreed.get_or_insert_with(|| state.clone());
            ensure!(*first == state, "brokers disagree: {first:?} and {state:?}");
        }
        agreed.context("no broker is live")
    }

    /// Waits until the partition has a live leader that serves it.
    #[track_caller]
    pub fn leader(&self, partition: &Partition) -> NodeId {
        self.leader_and_end(partition).0
    }

    /// The high watermark, from a live leader.
    #[track_caller]
    pub fn end(&self, partition: &Partition) -> Offset {
        self.leader_and_end(partition).1
    }

    #[track_caller]
    fn leader_and_end(&self, partition: &Partition) -> (NodeId, Offset) {
        self.eventually(&format!("{partition} has a leader"), || {
            let state = self.state(partition)?;
            let leader = self.live_brokers().find(|node| node.id == state.leader_id);
            let leader = leader.with_context(|| format!("{state:?}"))?;
            let latest = leader.try_connect()?.list_offset(partition, LATEST)?;
            succeeded(latest.error_code)?;
            Ok((leader.id, latest.offset))
        })
    }

    #[track_caller]
    pub fn connect_to_leader(&self, partition: &Partition) -> Connection {
        self.node(self.leader(partition)).connect()
    }

    #[track_caller]
    pub fn wait_for_isr(&self, partition: &Partition, members: &[NodeId]) -> metadata::PartitionResponse {
        self.eventually(&format!("the ISR of {partition} is {members:?}"), || {
            let state = self.state(partition)?;
            ensure!(BTreeSet::from_iter(&state.isr_nodes) == BTreeSet::from_iter(members), "{state:?}");
            Ok(state)
        })
    }

    /// Waits until every replica of every topic is in sync, so that any broker may be killed next.
    #[track_caller]
    pub fn wait_until_whole(&self) {
        self.eventually("all replicas are in sync", || {
            let everything = metadata::MetadataRequest { topics: None, ..Default::default() };
            for node in self.live_brokers() {
                for topic in node.try_connect()?.call(13, &everything)?.topics {
                    let lacking = topic.partitions.iter().find(|p| p.isr_nodes.len() < p.replica_nodes.len());
                    ensure!(lacking.is_none(), "{:?} has {lacking:?}", topic.name);
                }
            }
            Ok(())
        });
    }

    /// Waits until all replicas are in sync, and their segments hold the same bytes.
    #[track_caller]
    pub fn wait_for_equal_replicas(&self, partition: &Partition) {
        self.eventually(&format!("the replicas of {partition} are equal"), || {
            let state = self.state(partition)?;
            ensure!(state.isr_nodes.len() == state.replica_nodes.len(), "{state:?}");
            let leaders = self.node(state.leader_id.known().context("no leader")?).stored(partition)?;
            for &id in &state.replica_nodes {
                let theirs = self.node(id).stored(partition)?;
                ensure!(
                    theirs == leaders,
                    "the {} bytes of node {id} differ from the leader's {}",
                    theirs.len(),
                    leaders.len()
                );
            }
            Ok(())
        });
    }

    /// Sends a batch to the leader once, with `acks=all`. Returns its first offset, or the refusal.
    #[track_caller]
    pub fn append(&self, partition: &Partition, batch: Bytes) -> Result<Offset, ErrorCode> {
        let answer = self.connect_to_leader(partition).produce(partition, Acks::All, batch);
        let answer = answer.expect("an answer to Produce");
        if answer.error_code.is_error() { Err(answer.error_code) } else { Ok(answer.base_offset) }
    }

    /// Every value that a consumer can see in a partition of uncompressed text.
    #[track_caller]
    pub fn values(&self, partition: &Partition) -> Vec<String> {
        let (leader, end) = self.leader_and_end(partition);
        let mut connection = self.node(leader).connect();
        let mut values = Vec::new();
        loop {
            let next = Offset(values.len() as i64);
            if next >= end {
                return values;
            }
            let fetched = connection.fetch(partition, next).expect("an answer to Fetch");
            assert_eq!(fetched.error_code, ErrorCode::NONE);
            let batches = StoredBatch::split(&fetched.records.into_bytes());
            assert!(!batches.is_empty(), "{partition} has nothing at {next}, but ends at {end}");
            for batch in batches {
                assert_eq!(batch.base_offset, Offset(values.len() as i64), "offsets must have no gaps");
                values.extend(batch.values());
            }
        }
    }
}
