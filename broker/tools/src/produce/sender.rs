//! Records into batches, and batches to their leaders.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::future::join_all;
use klamm_protocol::messages::init_producer_id::InitProducerIdRequest;
use klamm_protocol::messages::metadata::TopicResponse;
use klamm_protocol::messages::produce::{PartitionData, PartitionResponse, ProduceRequest, TopicData};
use klamm_protocol::record::{BatchBuilder, Codec, Header, sequence_after};
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, ProducerEpoch, ProducerId};
use tokio::time::{Instant, sleep};

use super::input::Line;
use crate::client::{BROKER_TIMEOUT_MS, Client, RETRY_PAUSE, leader_of, only};
use crate::failure::{check, check_told, is_passing};

/// A topic that is created on first use looks like a missing one for a moment.
const CREATION_PATIENCE: Duration = Duration::from_secs(3);
/// The most that a record's lengths and deltas take.
const RECORD_OVERHEAD: usize = 24;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Acks {
    #[default]
    #[value(alias = "-1")]
    All = -1,
    #[value(name = "1")]
    Leader = 1,
    #[value(name = "0")]
    None = 0,
}

pub struct Terms<'a> {
    pub topic: &'a str,
    pub partition: Option<PartitionIndex>,
    pub headers: Vec<Header<'a>>,
    pub codec: Codec,
    pub acks: Acks,
    pub batch_bytes: usize,
}

pub struct Sender<'a> {
    client: &'a Client,
    terms: Terms<'a>,
    producer: (ProducerId, ProducerEpoch),
    /// `None` after a failure, until it has been fetched again.
    layout: Option<TopicResponse>,
    lanes: Vec<Lane>,
    /// The lane that takes records without a key.
    sticky: usize,
    waiting_bytes: usize,
}

/// One partition's records. One batch at a time is in flight, which keeps them in order.
#[derive(Default)]
struct Lane {
    open: Option<BatchBuilder>,
    sealed: VecDeque<Bytes>,
    next_sequence: i32,
}

impl Lane {
    fn seal(&mut self) {
        self.sealed.extend(self.open.take().and_then(BatchBuilder::finish).map(|batch| batch.to_bytes()));
    }
}

impl<'a> Sender<'a> {
    pub async fn start(client: &'a Client, terms: Terms<'a>) -> Result<Sender<'a>> {
        let layout = client.retrying(async || find_or_create(client, terms.topic).await).await?;
        let count = layout.partitions.len();
        let highest = terms.partition.map_or(0, |index| index.0 as usize);
        ensure!(highest < count, "it has {count} partitions, numbered from 0");
        let mut producer = (ProducerId::NONE, ProducerEpoch::NONE);
        if terms.acks == Acks::All {
            let granting = client.retrying(async || {
                let granted = client.call_any(&InitProducerIdRequest::default()).await?;
                check(granted.error_code).map(|()| (granted.producer_id, granted.producer_epoch))
            });
            producer = granting.await?;
        }
        let (lanes, sticky) =
            ((0..count).map(|_| Lane::default()).collect(), client.host.random.number() as usize % count);
        Ok(Sender { client, terms, producer, layout: Some(layout), lanes, sticky, waiting_bytes: 0 })
    }

    pub fn waiting_bytes(&self) -> usize {
        self.waiting_bytes
    }

    pub fn push(&mut self, Line { key, value }: &Line) {
        let header_parts = self.terms.headers.iter().flat_map(|(key, value)| [Some(*key), *value]);
        let parts = [key.as_deref(), value.as_deref()].into_iter().chain(header_parts);
        let size = RECORD_OVERHEAD + parts.flatten().map(<[u8]>::len).sum::<usize>();
        let by_key = key.as_ref().map(|key| partition_of(key, self.lanes.len()));
        let chosen = self.terms.partition.map(|index| index.0 as usize).or(by_key);
        // The next lane may be full too, of records that have keys.
        while let lane = &mut self.lanes[chosen.unwrap_or(self.sticky)]
            && lane.open.as_ref().is_some_and(|batch| batch.size() + size > self.terms.batch_bytes)
        {
            lane.seal();
            self.sticky = (self.sticky + usize::from(chosen.is_none())) % self.lanes.len();
        }
        let (lane, (id, epoch)) = (&mut self.lanes[chosen.unwrap_or(self.sticky)], self.producer);
        let first_sequence = if id == ProducerId::NONE { -1 } else { lane.next_sequence };
        let batch = lane
            .open
            .get_or_insert_with(|| BatchBuilder::new(self.terms.codec).producer(id, epoch, first_sequence));
        batch.push_with_headers(
            self.client.host.clock.wall(),
            key.as_deref(),
            value.as_deref(),
            &self.terms.headers,
        );
        lane.next_sequence = sequence_after(lane.next_sequence, 1);
        self.waiting_bytes += size;
    }

    /// Returns once every record so far is acknowledged.
    pub async fn flush(&mut self) -> Result<()> {
        self.lanes.iter_mut().for_each(Lane::seal);
        let client = self.client;
        while self.lanes.iter().any(|lane| !lane.sealed.is_empty()) {
            client.retrying(async || self.send_round().await).await?;
        }
        (self.waiting_bytes, self.sticky) = (0, (self.sticky + 1) % self.lanes.len());
        Ok(())
    }

    /// Sends each partition's oldest batch.
    async fn send_round(&mut self) -> Result<()> {
        let layout = match self.layout.take() {
            Some(layout) => layout,
            None => self.client.topic(self.terms.topic).await?,
        };
        let (mut by_leader, mut failures) = (BTreeMap::<NodeId, Vec<PartitionData>>::new(), Vec::new());
        for (lane, state) in self.lanes.iter().zip(&layout.partitions) {
            let Some(batch) = lane.sealed.front() else { continue };
            let data = PartitionData { index: state.partition_index, records: batch.clone().into() };
            match leader_of(state) {
                Ok(leader) => by_leader.entry(leader).or_default().push(data),
                Err(error) => failures.push(error),
            }
        }
        ensure!(
            layout.partitions.len() >= self.lanes.len(),
            "the topic has been made anew, with fewer partitions"
        );
        for answers in join_all(by_leader.into_iter().map(|(leader, data)| self.send(leader, data))).await {
            for answer in answers.map_err(|error| failures.push(error)).unwrap_or_default() {
                match check_told(answer.error_code, answer.error_message) {
                    Ok(()) => drop(
                        self.lanes.get_mut(answer.index.0 as usize).and_then(|lane| lane.sealed.pop_front()),
                    ),
                    Err(error) => failures.push(error),
                }
            }
        }
        self.layout = failures.is_empty().then_some(layout);
        failures.into_iter().min_by_key(is_passing).map_or(Ok(()), Err)
    }

    async fn send(
        &self,
        leader: NodeId,
        partition_data: Vec<PartitionData>,
    ) -> Result<Vec<PartitionResponse>> {
        let assumed = partition_data
            .iter()
            .map(|data| PartitionResponse { index: data.index, ..Default::default() })
            .collect();
        let topic_data =
            vec![TopicData { name: self.terms.topic.to_owned(), partition_data, ..Default::default() }];
        let request = ProduceRequest {
            transactional_id: None,
            acks: self.terms.acks as i16,
            timeout_ms: BROKER_TIMEOUT_MS,
            topic_data,
        };
        match self.terms.acks {
            Acks::None => self.client.tell(leader, &request).await.map(|()| assumed),
            _ => Ok(only(self.client.call(leader, &request).await?.responses)?.partition_responses),
        }
    }
}

async fn find_or_create(client: &Client, name: &str) -> Result<TopicResponse> {
    let deadline = Instant::now() + CREATION_PATIENCE;
    loop {
        let topic = only(client.metadata(Some(&[name]), true).await?.topics)?;
        if topic.error_code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION || Instant::now() >= deadline {
            return check(topic.error_code).map(|()| topic);
        }
        sleep(RETRY_PAUSE).await;
    }
}

/// Where Java's producer puts a key.
fn partition_of(key: &[u8], partitions: usize) -> usize {
    (murmur2::murmur2(key, murmur2::KAFKA_SEED) & i32::MAX.unsigned_abs()) as usize % partitions
}
