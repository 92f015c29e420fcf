//! The loop of requests and replies with one leader.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_protocol::messages::api_versions::{ApiVersionsRequest, ApiVersionsResponse};
use klamm_protocol::messages::fetch::{
    FetchPartition, FetchRequest, FetchResponse, FetchTopic, ForgottenTopic, PartitionResponse, ReplicaState,
};
use klamm_protocol::{BrokerEpoch, ErrorCode, NodeId, PartitionId};
use klamm_replication::divergence::EpochEnd;
use klamm_replication::{Delta, FetchPosition, SessionId, Subscription};
use tokio::time::timeout;
use tracing::{debug, info, warn};

use super::Orders;
use crate::network::{Budget, Peer};
use crate::partition::{Advice, Holdings, LeaderReply, Partition, Surroundings};

const FETCH_VERSION: i16 = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// On top of the long poll's own wait.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

pub struct Fetcher {
    surroundings: Arc<Surroundings>,
    broker_epoch: BrokerEpoch,
    leader: NodeId,
    orders: Arc<Orders>,
    budget: Arc<Budget>,
    partitions: BTreeMap<PartitionId, Arc<Partition>>,
    subscription: Subscription,
}

impl Fetcher {
    pub(super) fn new(
        surroundings: Arc<Surroundings>,
        broker_epoch: BrokerEpoch,
        leader: NodeId,
        orders: Arc<Orders>,
        budget: Arc<Budget>,
    ) -> Fetcher {
        let (partitions, subscription) = Default::default();
        Fetcher { surroundings, broker_epoch, leader, orders, budget, partitions, subscription }
    }

    pub async fn run(mut self) {
        let mut reported = false;
        loop {
            self.await_work().await;
            let connecting = Peer::connect(&self.surroundings, self.leader, Arc::clone(&self.budget));
            let outcome =
                match timeout(CONNECT_TIMEOUT, connecting).await.unwrap_or_else(|late| Err(late.into())) {
                    Ok((peer, leader_process)) => {
                        reported = false;
                        self.exchange(peer, leader_process).await
                    }
                    Err(error) => Err(error),
                };
            self.subscription.restart();
            if let Err(error) = outcome {
                if !std::mem::replace(&mut reported, true) {
                    info!(leader = self.leader.0, %error, "cannot fetch from a leader; retrying");
                }
                _ = timeout(RECONNECT_PAUSE, self.orders.given.notified()).await;
            }
        }
    }

    /// Fetches until nothing more is wanted from this leader.
    async fn exchange(&mut self, mut peer: Peer, leader_process: BrokerEpoch) -> io::Result<()> {
        let patience = self.surroundings.settings.replication.fetch_max_wait + REPLY_TIMEOUT;
        loop {
            self.take_orders().await;
            if self.subscription.is_empty() {
                return Ok(());
            }
            if !self.subscription.has_work(self.now()) {
                self.change_of_work().await;
                continue;
            }
            for id in
                self.surroundings.unreported.lock().extract_if(.., |id| self.partitions.contains_key(id))
            {
                self.subscription.repeat(id);
            }
            let delta = self.subscription.next_request(self.now());
            let response = timeout(patience, self.poll(&mut peer, delta, leader_process)).await??;
            if response.error_code.is_error() {
                return Err(io::Error::other(format!("it answered {}", response.error_code)));
            }
            self.subscription.on_reply(SessionId(response.session_id));
            for topic in response.responses {
                for partition in topic.partitions {
                    self.take_reply(
                        PartitionId { topic: topic.topic_id, index: partition.partition_index },
                        partition,
                    )
                    .await;
                }
            }
        }
    }

    async fn poll(
        &self,
        peer: &mut Peer,
        delta: Delta,
        leader_process: BrokerEpoch,
    ) -> io::Result<FetchResponse> {
        peer.send(FETCH_VERSION, &self.request(delta)).await?;
        tokio::select! {
            biased;
            response = peer.receive(FETCH_VERSION) => return response,
            () = self.change_of_work() => {}
        }
        if self.surroundings.image().broker(self.leader).is_none_or(|broker| broker.epoch != leader_process) {
            return Err(io::Error::other("it has restarted"));
        }
        // Any request ends the leader's long poll, so a new partition's first write need not wait it out.
        peer.send(0, &ApiVersionsRequest::default()).await?;
        let response = peer.receive(FETCH_VERSION).await?;
        peer.receive::<ApiVersionsResponse>(0).await?;
        Ok(response)
    }

    fn request(&self, delta: Delta) -> FetchRequest {
        let settings = &self.surroundings.settings;
        let wanted = |(id, position): &(PartitionId, FetchPosition)| {
            let holdings =
                self.partitions.get(id).map_or(Holdings::UNKNOWN, |partition| partition.holdings());
            FetchPartition {
                log_start_offset: holdings.log_start,
                compacted_below: holdings.compacted_below,
                partition: id.index,
                current_leader_epoch: position.leader_epoch,
                fetch_offset: position.offset,
                last_fetched_epoch: position.last_epoch,
                partition_max_bytes: settings.replication.fetch_partition_max_bytes,
                ..FetchPartition::default()
            }
        };
        let topics = delta.fetch.chunk_by(|(a, _), (b, _)| a.topic == b.topic).map(|run| FetchTopic {
            topic_id: run[0].0.topic,
            partitions: run.iter().map(wanted).collect(),
            ..FetchTopic::default()
        });
        let forgotten = delta.forget.chunk_by(|a, b| a.topic == b.topic).map(|run| ForgottenTopic {
            topic_id: run[0].topic,
            partitions: run.iter().map(|id| id.index).collect(),
            ..ForgottenTopic::default()
        });
        FetchRequest {
            replica_state: ReplicaState { replica_id: settings.node_id, replica_epoch: self.broker_epoch },
            max_wait_ms: i32::try_from(settings.replication.fetch_max_wait.as_millis()).unwrap_or(i32::MAX),
            min_bytes: 1,
            max_bytes: settings.replication.fetch_response_max_bytes,
            session_id: delta.session.0,
            session_epoch: delta.epoch.0,
            topics: topics.collect(),
            forgotten_topics_data: forgotten.collect(),
            ..FetchRequest::default()
        }
    }

    async fn take_reply(&mut self, id: PartitionId, response: PartitionResponse) {
        let (Some(partition), Some(asked)) = (self.partitions.get(&id), self.subscription.position(id))
        else {
            return;
        };
        let outcome = match understand(asked, response) {
            Ok(reply) => partition.replicate(asked, reply).await,
            Err(code) => Err(code),
        };
        let (topic, index, leader) = (&*partition.topic, id.index.0, self.leader.0);
        match outcome {
            // A position under another leadership is not for this leader to hear.
            Ok(throttled_until) => {
                match partition.fetch_position().filter(|next| next.leader_epoch == asked.leader_epoch) {
                    Some(next) => {
                        self.subscription.set(id, next);
                        if let Some(until) = throttled_until {
                            self.subscription.pause_until(id, until);
                        }
                    }
                    None => self.subscription.remove(id),
                }
            }
            Err(error) => {
                if is_passing(error) || !self.surroundings.may_complain() {
                    debug!(topic, partition = index, leader, %error, "a fetch failed");
                } else {
                    warn!(topic, partition = index, leader, %error, "cannot replicate a partition; retrying");
                }
                self.subscription.pause(id, self.now());
            }
        }
    }

    async fn take_orders(&mut self) {
        let orders = std::mem::take(&mut *self.orders.partitions.lock());
        for (id, partition) in orders {
            match partition.and_then(|partition| Some((partition.fetch_position()?, partition))) {
                Some((position, partition)) => {
                    self.subscription.set(id, position);
                    // A kill or a change of role may have come between a write and its fsync.
                    if partition.flush_before_fetch().await.is_err() {
                        self.subscription.pause(id, self.now());
                    }
                    self.partitions.insert(id, partition);
                }
                None => {
                    self.subscription.remove(id);
                    self.partitions.remove(&id);
                }
            }
        }
    }

    async fn await_work(&mut self) {
        loop {
            self.take_orders().await;
            if self.subscription.has_work(self.now()) {
                return;
            }
            self.change_of_work().await;
        }
    }

    /// Resolves on new orders, or when a paused partition is due again.
    async fn change_of_work(&self) {
        let ordered = self.orders.given.notified();
        match self.subscription.next_resumption() {
            Some(at) => _ = tokio::time::timeout_at(at.into(), ordered).await,
            None => ordered.await,
        }
    }

    fn now(&self) -> Instant {
        self.surroundings.host.clock.now()
    }
}

fn understand(asked: FetchPosition, response: PartitionResponse) -> Result<LeaderReply, ErrorCode> {
    match (response.error_code, response.diverging_epoch.end_offset.known()) {
        (ErrorCode::NONE, Some(end)) => {
            Ok(LeaderReply::Diverged(EpochEnd { epoch: response.diverging_epoch.epoch, end }))
        }
        (ErrorCode::NONE, None) => Ok(LeaderReply::Records {
            records: response.records.into_bytes(),
            high_watermark: response.high_watermark,
            log_start: response.log_start_offset,
            advice: Advice {
                compacted_everywhere: response.compacted_everywhere,
                wanted_below: response.compaction_wanted_below,
            },
        }),
        (ErrorCode::OFFSET_OUT_OF_RANGE, _) if response.log_start_offset > asked.offset => {
            Ok(LeaderReply::StartsAt(response.log_start_offset))
        }
        (code, _) => Err(code),
    }
}

/// Whether the error only means that the two brokers have not yet seen the same metadata.
fn is_passing(error: ErrorCode) -> bool {
    [
        ErrorCode::NOT_LEADER_OR_FOLLOWER,
        ErrorCode::FENCED_LEADER_EPOCH,
        ErrorCode::UNKNOWN_LEADER_EPOCH,
        ErrorCode::UNKNOWN_TOPIC_ID,
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
    ]
    .contains(&error)
}
