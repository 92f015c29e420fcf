//! Runs a coordinator on each partition of an internal topic that this broker leads. It knows
//! loading, appending and waiting for commits, and nothing of the coordinator's rules.

mod batch;
mod driver;
mod load;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::{Coordinator, Topic, Topics, partition_for};
use klamm_host::Host;
use klamm_metadata::{Changes, Image};
use klamm_protocol::{
    ErrorCode, LeaderEpoch, NodeId, PartitionId, PartitionIndex, ProducerEpoch, ProducerId, TopicId,
};
use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use crate::partition::{Commit, Ending, Partition, Permit};

/// Further requests wait in their connections.
const QUEUE_LENGTH: usize = 256;
const DEPOSED: ErrorCode = ErrorCode::NOT_COORDINATOR;

pub struct Blueprint<C> {
    pub topic: &'static str,
    pub node: NodeId,
    pub host: Host,
    pub commit_timeout: Duration,
    pub load_chunk_bytes: usize,
    pub blank: Box<dyn Fn() -> C + Send + Sync>,
}

pub struct Shards<C: Coordinator> {
    blueprint: Arc<Blueprint<C>>,
    view: watch::Sender<View>,
    led: RwLock<BTreeMap<PartitionIndex, Shard<C>>>,
}

/// Dropping it ends its task, and with that every request that is queued or parked there.
struct Shard<C: Coordinator> {
    leadership: (TopicId, LeaderEpoch),
    requests: mpsc::Sender<Request<C>>,
    task: AbortHandle,
}

impl<C: Coordinator> Drop for Shard<C> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A producer's transaction, in which a decision's records are written.
#[derive(Clone, Copy)]
pub struct Transaction {
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub permit: Permit,
}

enum Request<C: Coordinator> {
    Decide { command: C::Command, transaction: Option<Transaction>, caller: Caller<C> },
    End { ending: Ending, caller: oneshot::Sender<Result<Commit, ErrorCode>> },
}

/// Gets the reply with the commit that must come before it, and waits for that by itself.
type Caller<C> = oneshot::Sender<(Result<<C as Coordinator>::Reply, ErrorCode>, Option<Commit>)>;

#[derive(Clone, Default)]
struct View {
    image: Arc<Image>,
    /// Rises with each image that deletes a topic. No other image wakes a shard.
    deletions: u64,
}

impl<C: Coordinator> Shards<C> {
    pub fn new(blueprint: Blueprint<C>) -> Shards<C> {
        Shards { blueprint: Arc::new(blueprint), view: watch::Sender::default(), led: RwLock::default() }
    }

    /// Follows the leaderships in `image`. The partitions must have taken their roles from it already:
    /// then no shard can write what it decided on an image that its successor may not have seen.
    pub fn on_metadata(
        &self,
        image: &Arc<Image>,
        changes: &Changes,
        replica: impl Fn(PartitionId) -> Option<Arc<Partition>>,
    ) {
        self.view.send_if_modified(|view| {
            let deletes = !changes.deleted_topics.is_empty();
            *view = View { image: Arc::clone(image), deletions: view.deletions + u64::from(deletes) };
            deletes
        });
        let mut led = self.led.write();
        let mut before = std::mem::take(&mut *led);
        let Some(topic) = image.topic_named(self.blueprint.topic) else { return };
        for (index, state) in
            topic.partitions().filter(|(_, state)| state.leader == Some(self.blueprint.node))
        {
            let leadership = (topic.id, state.leader_epoch);
            let running = before.remove(&index).filter(|shard| shard.leadership == leadership);
            let start =
                || Some(self.start(replica(PartitionId { topic: topic.id, index })?, state.leader_epoch));
            led.extend(running.or_else(start).map(|shard| (index, shard)));
        }
    }

    fn start(&self, partition: Arc<Partition>, epoch: LeaderEpoch) -> Shard<C> {
        let (requests, queue) = mpsc::channel(QUEUE_LENGTH);
        let leadership = (partition.id.topic, epoch);
        let post = driver::Post { blueprint: Arc::clone(&self.blueprint), partition, epoch };
        let task = tokio::spawn(driver::run(post, queue, self.view.subscribe()));
        Shard { leadership, requests, task: task.abort_handle() }
    }

    pub fn stop(&self) {
        self.led.write().clear();
    }

    /// The partitions that this broker should be coordinating, whether or not it can.
    pub fn partitions(&self) -> Vec<PartitionIndex> {
        let view = self.view.borrow();
        let all =
            view.image.topic_named(self.blueprint.topic).into_iter().flat_map(|topic| topic.partitions());
        all.filter(|(_, state)| state.leader == Some(self.blueprint.node)).map(|(index, _)| index).collect()
    }

    pub fn partition_of(&self, key: &str) -> Result<PartitionIndex, ErrorCode> {
        let count =
            self.view.borrow().image.topic_named(self.blueprint.topic).map(|topic| topic.partition_count());
        count.and_then(|count| partition_for(key, count)).ok_or(DEPOSED)
    }

    /// Asks the shard that owns `key`.
    pub async fn ask(&self, key: &str, command: C::Command) -> Result<C::Reply, ErrorCode> {
        self.ask_at(self.partition_of(key)?, command).await
    }

    /// Besides the coordinator's own errors: `NOT_COORDINATOR`, `COORDINATOR_LOAD_IN_PROGRESS`,
    /// `COORDINATOR_NOT_AVAILABLE`, and `MESSAGE_TOO_LARGE` for records that fit no batch.
    pub async fn ask_at(&self, index: PartitionIndex, command: C::Command) -> Result<C::Reply, ErrorCode> {
        self.ask_within(index, command, None).await
    }

    pub async fn ask_within(
        &self,
        index: PartitionIndex,
        command: C::Command,
        transaction: Option<Transaction>,
    ) -> Result<C::Reply, ErrorCode> {
        let (reply, commit) =
            self.call(index, |caller| Request::Decide { command, transaction, caller }).await?;
        if let Some(commit) = commit {
            let committed = timeout(self.blueprint.commit_timeout, commit).await;
            committed.map_err(|_| ErrorCode::COORDINATOR_NOT_AVAILABLE)?.map_err(|_| DEPOSED)?;
        }
        reply
    }

    /// Appends a marker and applies it, so that the transaction's records count once it is committed.
    /// The errors are a partition's.
    pub async fn end_transaction(&self, index: PartitionIndex, ending: Ending) -> Result<Commit, ErrorCode> {
        let answer = self.call(index, |caller| Request::End { ending, caller }).await;
        answer.unwrap_or(Err(ErrorCode::NOT_LEADER_OR_FOLLOWER))
    }

    async fn call<T>(
        &self,
        index: PartitionIndex,
        request: impl FnOnce(oneshot::Sender<T>) -> Request<C>,
    ) -> Result<T, ErrorCode> {
        let requests = self.led.read().get(&index).map(|shard| shard.requests.clone()).ok_or(DEPOSED)?;
        let (caller, answer) = oneshot::channel();
        requests.send(request(caller)).await.map_err(|_| DEPOSED)?;
        answer.await.map_err(|_| DEPOSED)
    }
}

impl Topics for View {
    fn by_name(&self, name: &str) -> Option<Topic<'_>> {
        self.image.topic_named(name).map(|topic| summary(topic))
    }

    fn by_id(&self, id: TopicId) -> Option<Topic<'_>> {
        self.image.topic(id).map(|topic| summary(topic))
    }

    fn names_after(&self, name: &str) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.image.topic_names_after(name))
    }

    /// Between two deletions, the number of partitions only rises.
    fn version(&self) -> u64 {
        self.deletions << u32::BITS | self.image.partition_count() as u64
    }
}

fn summary(topic: &klamm_metadata::Topic) -> Topic<'_> {
    Topic { name: &topic.name, id: topic.id, partitions: topic.partition_count() }
}
