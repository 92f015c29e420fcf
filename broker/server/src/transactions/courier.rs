//! Writes the markers of one shard's transactions, for one leadership.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use klamm_coordinator::transaction::{Command, Ending, Partitions, Reply, TransactionVersion};
use klamm_metadata::Image;
use klamm_protocol::messages::write_txn_markers::{
    MarkerRequest, MarkerResponse, TopicRequest, WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};
use klamm_protocol::record::Outcome;
use klamm_protocol::{ErrorCode, LeaderEpoch, NodeId, Offset, PartitionIndex};
use tokio::time::sleep;
use tracing::warn;

use super::lanes::Errand;
use crate::api::transactions::write_txn_markers;
use crate::broker::Broker;

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Some fifteen seconds, which no election takes.
const FAILURES_BEFORE_WARNING: u32 = 36;

pub(super) struct Courier {
    pub broker: Arc<Broker>,
    pub shard: PartitionIndex,
    pub epoch: LeaderEpoch,
}

/// One transaction's markers for one broker.
pub(super) struct Delivery {
    marker: MarkerRequest,
    bytes: usize,
}

impl Errand for Delivery {
    type Request = WriteTxnMarkersRequest;
    type Answer = MarkerResponse;
    const VERSION: i16 = 2;

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn request(deliveries: Vec<Delivery>) -> WriteTxnMarkersRequest {
        WriteTxnMarkersRequest { markers: deliveries.into_iter().map(|it| it.marker).collect() }
    }

    fn answers(response: WriteTxnMarkersResponse) -> Vec<MarkerResponse> {
        response.markers
    }
}

/// Partitions of one transaction that have the same leader, or none.
struct Leg {
    leader: Option<NodeId>,
    partitions: Partitions,
    failures: u32,
}

impl Courier {
    /// It carries at most one ending for each transactional id, so the shard's limits are its own.
    pub async fn run(self) {
        let mut under_way = FuturesUnordered::new();
        let mut from = Offset(0);
        loop {
            let mut news = std::pin::pin!(self.ask_until_answered(move || Command::AwaitEndings(from)));
            let reply = loop {
                tokio::select! {
                    biased;
                    reply = &mut news => break reply,
                    Some(()) = under_way.next() => {}
                }
            };
            for ending in reply.endings().unwrap_or_default() {
                from = ending.offset.next();
                under_way.push(self.finish(ending));
            }
        }
    }

    /// A shard refuses while it loads or lacks replicas. The end of the leadership drops this task.
    async fn ask_until_answered(&self, command: impl Fn() -> Command) -> Reply {
        let mut failures = 0;
        loop {
            match self.broker.transactions.shards.ask_at(self.shard, command()).await {
                Ok(reply) => return reply,
                Err(_) => sleep(pause(failures)).await,
            }
            failures = failures.saturating_add(1);
        }
    }

    async fn finish(&self, ending: Ending) {
        let start = |leg| self.run_leg(&ending, leg);
        let mut legs: FuturesUnordered<_> = self.split(&ending.partitions, 0).map(start).collect();
        while let Some(left) = legs.next().await {
            legs.extend(self.split(&left.partitions, left.failures).map(start));
        }
        self.ask_until_answered(|| Command::Marked(ending.offset)).await;
    }

    /// Leaves out the partitions that no longer exist.
    fn split(&self, partitions: &Partitions, failures: u32) -> impl Iterator<Item = Leg> + use<> {
        let image = self.broker.transactions.images.borrow();
        let mut by_leader = BTreeMap::<_, Partitions>::new();
        for (topic, index) in partitions.iter() {
            if let Some(leader) = leader_of(&image, topic, index) {
                by_leader.entry(leader).or_default().insert(topic, index);
            }
        }
        by_leader.into_iter().map(move |(leader, partitions)| Leg { leader, partitions, failures })
    }

    /// Returns what is left, when it is time to try that again.
    async fn run_leg(&self, ending: &Ending, mut leg: Leg) -> Leg {
        let response = tokio::select! {
            biased;
            response = self.deliver(ending, &leg) => response,
            () = self.moved(&leg) => return leg,
        };
        let (mut written, mut refusal) = (Partitions::default(), ErrorCode::NETWORK_EXCEPTION);
        for topic in response.iter().flat_map(|response| &response.topics) {
            for partition in &topic.partitions {
                match partition.error_code {
                    // A partition that has seen a later transaction has nothing open from this one.
                    ErrorCode::NONE | ErrorCode::INVALID_PRODUCER_EPOCH => {
                        written.insert(&topic.name, partition.partition_index);
                    }
                    error => refusal = error,
                }
            }
        }
        leg.partitions =
            leg.partitions.iter().filter(|(topic, index)| !written.contains(topic, *index)).collect();
        let Some((topic, index)) = leg.partitions.iter().next() else { return leg };
        if leg.failures == FAILURES_BEFORE_WARNING {
            let (producer, partition) = (ending.producer.id.0, index.0);
            warn!(producer, topic, partition, error = %refusal, "cannot end a transaction yet; retrying");
        }
        _ = tokio::time::timeout(pause(leg.failures), self.moved(&leg)).await;
        Leg { failures: leg.failures.saturating_add(1), ..leg }
    }

    async fn deliver(&self, ending: &Ending, leg: &Leg) -> Option<MarkerResponse> {
        let Some(leader) = leg.leader else { return std::future::pending().await };
        let marker = MarkerRequest {
            producer_id: ending.producer.id,
            producer_epoch: ending.producer.epoch,
            transaction_result: ending.outcome == Outcome::Commit,
            topics: leg
                .partitions
                .by_topic()
                .map(|(name, indexes)| self.address(ending, name, indexes))
                .collect(),
            coordinator_epoch: self.epoch,
            transaction_version: ending.version.level(),
            decision: ending.offset,
        };
        let (broker, delivery) = (&self.broker, Delivery { marker, bytes: leg.partitions.bytes() });
        if leader == broker.settings.node_id {
            return write_txn_markers::write(broker, Delivery::request(vec![delivery])).await.markers.pop();
        }
        broker.transactions.markers.send(&broker.replicas.surroundings, leader, delivery).await
    }

    /// A request that is given up may still arrive, during the producer's next transaction. If that has the
    /// same epoch, only a leader that has written the marker can tell, so no other leadership may take it.
    fn address(&self, ending: &Ending, name: String, partition_indexes: Vec<PartitionIndex>) -> TopicRequest {
        let image = self.broker.transactions.images.borrow();
        let topic = image.topic_named(&name).filter(|_| ending.version == TransactionVersion::SharedEpoch);
        let epoch = |index: &PartitionIndex| Some(topic?.partition(*index)?.leader_epoch);
        let leader_epochs = partition_indexes.iter().map_while(epoch).collect();
        TopicRequest { name, partition_indexes, leader_epochs }
    }

    /// Resolves once one of the leg's partitions has another leader, or is gone.
    async fn moved(&self, leg: &Leg) {
        let has_moved = |image: &Arc<Image>| {
            leg.partitions.iter().any(|(topic, index)| leader_of(image, topic, index) != Some(leg.leader))
        };
        _ = self.broker.transactions.images.subscribe().wait_for(has_moved).await;
    }
}

/// `None` for a partition that does not exist.
fn leader_of(image: &Image, topic: &str, index: PartitionIndex) -> Option<Option<NodeId>> {
    Some(image.topic_named(topic)?.partition(index)?.leader)
}

fn pause(failures: u32) -> Duration {
    FIRST_PAUSE.saturating_mul(2u32.saturating_pow(failures)).min(LONGEST_PAUSE)
}
