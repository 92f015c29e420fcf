//! Keeps a long poll open at each leader, and the position in each partition.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use klamm_protocol::messages::fetch::{
    FetchPartition, FetchRequest, FetchResponse, FetchTopic, PartitionResponse,
};
use klamm_protocol::record::{Batches, InflateBuffer, Marker, Outcome};
use klamm_protocol::{ErrorCode, NodeId, Offset, PartitionIndex};
use tokio::time::{Instant, sleep};

use super::printer::Printer;
use crate::client::{Client, EARLIEST, Isolation, LATEST, Offsets, RETRY_PAUSE, TopicPartition, leader_of};
use crate::failure::{check, is_passing};
use crate::output::remark;

const MAX_WAIT_MS: i32 = 500;
const PARTITION_BYTES: i32 = 1 << 20;
const FETCH_BYTES: i32 = 16 << 20;

pub struct Fetcher<'a> {
    client: &'a Client,
    topic: &'a str,
    isolation: Isolation,
    positions: Offsets,
    /// Empty, unless reading stops there.
    ends: Offsets,
    leaders: BTreeMap<PartitionIndex, NodeId>,
    /// The partitions that a poll in flight asks for.
    asked: BTreeSet<PartitionIndex>,
    polls: FuturesUnordered<LocalBoxFuture<'a, Arrival>>,
    is_seeking_leaders: bool,
    /// Since when each partition that cannot be read has been so.
    failing: BTreeMap<PartitionIndex, Instant>,
}

pub enum Arrival {
    Records(Vec<PartitionIndex>, Result<FetchResponse>),
    /// Time to look for the leaders that are not known.
    Pause,
}

impl<'a> Fetcher<'a> {
    pub fn new(client: &'a Client, topic: &'a str, isolation: Isolation) -> Fetcher<'a> {
        let (positions, ends, leaders, asked, polls, is_seeking_leaders, failing) = Default::default();
        Fetcher {
            client,
            topic,
            isolation,
            positions,
            ends,
            leaders,
            asked,
            polls,
            is_seeking_leaders,
            failing,
        }
    }

    pub fn assign(&mut self, positions: Offsets, ends: Offsets) {
        *self = Fetcher { positions, ends, ..Fetcher::new(self.client, self.topic, self.isolation) };
    }

    /// Past all that has been printed.
    pub fn positions(&self) -> &Offsets {
        &self.positions
    }

    pub fn has_reached_the_ends(&self) -> bool {
        !self.ends.is_empty() && self.unfinished().next().is_none()
    }

    fn unfinished(&self) -> impl Iterator<Item = (&TopicPartition, &Offset)> {
        self.positions.iter().filter(|(partition, at)| self.ends.get(partition).is_none_or(|end| *at < end))
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Arrival {
        let mut by_leader = BTreeMap::<Option<NodeId>, Vec<FetchPartition>>::new();
        for (partition, offset) in
            self.unfinished().filter(|(partition, _)| !self.asked.contains(&partition.index))
        {
            let wanted = FetchPartition {
                partition: partition.index,
                fetch_offset: *offset,
                partition_max_bytes: PARTITION_BYTES,
                ..Default::default()
            };
            by_leader.entry(self.leaders.get(&partition.index).copied()).or_default().push(wanted);
        }
        for (leader, mut partitions) in by_leader {
            match leader {
                Some(leader) => {
                    // A reply that is full leaves the last partitions out, so they take turns.
                    let turn = self.client.host.random.number() as usize % partitions.len();
                    partitions.rotate_left(turn);
                    self.poll(leader, partitions);
                }
                None if std::mem::replace(&mut self.is_seeking_leaders, true) => {}
                None if self.failing.is_empty() => self.polls.push(async { Arrival::Pause }.boxed_local()),
                None => self.polls.push(sleep(RETRY_PAUSE).map(|()| Arrival::Pause).boxed_local()),
            }
        }
        match self.polls.next().await {
            Some(arrival) => arrival,
            None => std::future::pending().await,
        }
    }

    fn poll(&mut self, leader: NodeId, partitions: Vec<FetchPartition>) {
        let indexes: Vec<_> = partitions.iter().map(|wanted| wanted.partition).collect();
        self.asked.extend(&indexes);
        let request = FetchRequest {
            max_wait_ms: MAX_WAIT_MS,
            min_bytes: 1,
            max_bytes: FETCH_BYTES,
            isolation_level: self.isolation as i8,
            topics: vec![FetchTopic { topic: self.topic.to_owned(), partitions, ..Default::default() }],
            ..Default::default()
        };
        let client = self.client;
        self.polls.push(
            async move { Arrival::Records(indexes, client.call(leader, &request).await) }.boxed_local(),
        );
    }

    /// If it is cancelled, the positions are still just past what has been printed.
    pub async fn take(&mut self, arrival: Arrival, printer: &mut Printer) -> Result<()> {
        let Arrival::Records(indexes, response) = arrival else { return self.seek_leaders().await };
        self.asked.retain(|index| !indexes.contains(index));
        let response = match response.and_then(|response| check(response.error_code).map(|()| response)) {
            Ok(response) => response,
            Err(error) => return self.fail(&indexes, error),
        };
        for answer in response.responses.into_iter().flat_map(|topic| topic.partitions) {
            let partition = TopicPartition::new(self.topic, answer.partition_index);
            let Some(position) = self.positions.get(&partition).copied() else { continue };
            let next = match check(answer.error_code) {
                Ok(()) => {
                    let end = self.ends.get(&partition).copied().unwrap_or(Offset(i64::MAX));
                    print(answer, &partition, position..end, printer)
                        .with_context(|| format!("in {partition}"))?
                }
                Err(_) if answer.error_code == ErrorCode::OFFSET_OUT_OF_RANGE => {
                    self.skip_deleted(&partition, position).await?
                }
                Err(error) => {
                    self.fail(&[partition.index], error)?;
                    continue;
                }
            };
            self.failing.remove(&partition.index);
            self.positions.insert(partition, next);
        }
        Ok(())
    }

    async fn seek_leaders(&mut self) -> Result<()> {
        self.is_seeking_leaders = false;
        let lost = self
            .unfinished()
            .map(|(partition, _)| partition.index)
            .filter(|index| !self.leaders.contains_key(index));
        let lost: Vec<_> = lost.collect();
        let topic = match self.client.topic(self.topic).await {
            Ok(topic) => topic,
            Err(error) => return self.fail(&lost, error),
        };
        for index in lost {
            let state = topic.partitions.get(index.0 as usize).context("the topic has been made anew");
            match state.and_then(leader_of) {
                Ok(leader) => drop(self.leaders.insert(index, leader)),
                Err(error) => self.fail(&[index], error)?,
            }
        }
        Ok(())
    }

    /// Gives the error back once it is not worth waiting out.
    fn fail(&mut self, indexes: &[PartitionIndex], error: anyhow::Error) -> Result<()> {
        self.leaders.retain(|index, _| !indexes.contains(index));
        let since =
            indexes.iter().map(|index| *self.failing.entry(*index).or_insert_with(Instant::now)).min();
        let is_hopeful =
            is_passing(&error) && since.is_none_or(|since| since.elapsed() < self.client.patience);
        if is_hopeful { Ok(()) } else { Err(error) }
    }

    async fn skip_deleted(&self, partition: &TopicPartition, position: Offset) -> Result<Offset> {
        let find = async |time| -> Result<Offset> {
            let found = self
                .client
                .offsets_at(std::slice::from_ref(partition), time, Isolation::ReadUncommitted)
                .await?;
            found.into_values().next().context("the partition has no offsets")
        };
        let (start, end) = (find(EARLIEST).await?, find(LATEST).await?);
        if position > end {
            bail!("offset {position} is past the end of {partition}, which is {end}");
        }
        if position < start {
            remark(&format!(
                "The records of {partition} from offset {position} are deleted; going on at {start}."
            ));
        }
        Ok(start.max(position))
    }
}

/// Gives the offset to go on from.
fn print(
    answer: PartitionResponse,
    partition: &TopicPartition,
    wanted: std::ops::Range<Offset>,
    printer: &mut Printer,
) -> Result<Offset> {
    let (mut ahead, mut aborting) = (answer.aborted_transactions.unwrap_or_default(), BTreeSet::new());
    let (bytes, mut buffer, mut next) = (answer.records.into_bytes(), InflateBuffer::default(), wanted.start);
    'batches: for batch in Batches::new(&bytes) {
        let batch = batch?;
        batch.verify_crc()?;
        let header = batch.header();
        aborting.extend(
            ahead.extract_if(.., |it| it.first_offset <= header.last_offset()).map(|it| it.producer_id),
        );
        if Marker::read(header, batch.body()).is_some_and(|marker| marker.outcome == Outcome::Abort) {
            aborting.remove(&header.producer_id());
        }
        if !(header.is_control() || header.is_transactional() && aborting.contains(&header.producer_id())) {
            for record in batch.records(&mut buffer)? {
                let record = record?;
                if printer.is_done() {
                    next = next.max(record.offset);
                    break 'batches;
                }
                if wanted.contains(&record.offset) {
                    printer.print(partition, &record)?;
                }
            }
        }
        next = next.max(header.next_offset());
    }
    printer.flush().map(|()| next.min(wanted.end))
}
