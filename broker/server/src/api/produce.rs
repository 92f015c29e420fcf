//! Produce. The appends are done when the handler returns; only the wait for replicas is left.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use futures::FutureExt;
use klamm_metadata::Topic;
use klamm_protocol::messages::produce::{
    PartitionResponse, ProduceRequest, ProduceResponse, RecordError, TopicResponse,
};
use klamm_protocol::record::{
    BatchRules, Batches, InvalidBatch, MAX_NAMED_RECORDS, Sender, TimestampType, ValidBatch,
};
use klamm_protocol::{
    ErrorCode, LeaderEpoch, Offset, PartitionId, PartitionIndex, Timestamp, is_internal_topic,
};
use klamm_settings::TopicSettings;

use super::leader_hints::LeaderHints;
use super::permits::{self, Claim};
use super::{Context, Hangup};
use crate::broker::Broker;
use crate::counters::is_failure;
use crate::partition::{Acks, Commit, Partition, Permit, Written};

const FIRST_VERSION_WITH_ZSTD: i16 = 7;
const FIRST_VERSION_WITH_ABORTABLE: i16 = 11;
const FIRST_VERSION_THAT_ADDS_PARTITIONS: i16 = 12;
const FIRST_VERSION_WITH_TOPIC_IDS: i16 = 13;

/// A reply that may still wait for replicas.
pub struct PendingReply {
    correlation_id: i32,
    version: i16,
    response: ProduceResponse,
    awaited: Vec<Awaited>,
    /// Partitions that failed, by their place in the response.
    failed: Vec<(Place, PartitionId)>,
    /// How many more refused records the answer may name, besides the first of each batch.
    nameable: usize,
    pub received: Instant,
    deadline: Instant,
}

type Place = (usize, usize);

struct Awaited {
    place: Place,
    id: PartitionId,
    commit: Commit,
}

/// A valid batch for a partition that this broker leads.
struct Checked {
    partition: Arc<Partition>,
    batch: ValidBatch,
    /// The batch as it came.
    records: Bytes,
    acks: Acks,
}

struct Accepted {
    written: Written,
    log_append_time: Timestamp,
}

enum Refusal {
    Code(ErrorCode),
    Batch(InvalidBatch),
}

impl From<ErrorCode> for Refusal {
    fn from(code: ErrorCode) -> Refusal {
        Refusal::Code(code)
    }
}

/// Gives no reply for `acks=0`.
pub async fn handle(cx: &Context<'_>, request: ProduceRequest) -> Result<Option<PendingReply>, Hangup> {
    let acks = match request.acks {
        0 | 1 => Ok(Acks::Leader),
        -1 => Ok(Acks::AllInSync),
        _ => Err(ErrorCode::INVALID_REQUIRED_ACKS),
    };
    let sender = Sender {
        may_use_zstd: cx.version() >= FIRST_VERSION_WITH_ZSTD,
        has_transactional_id: request.transactional_id.is_some(),
    };
    let timeout = Duration::from_millis(request.timeout_ms.try_into().unwrap_or(0));
    let received = cx.broker.host.clock.now();
    let mut reply = PendingReply {
        correlation_id: cx.header.correlation_id,
        version: cx.version(),
        response: ProduceResponse::default(),
        awaited: Vec::new(),
        failed: Vec::new(),
        nameable: MAX_NAMED_RECORDS,
        received,
        deadline: received + timeout,
    };
    let (image, mut transactional) = (cx.broker.image(), Vec::new());
    for (topic_place, data) in request.topic_data.into_iter().enumerate() {
        let topic = if cx.version() >= FIRST_VERSION_WITH_TOPIC_IDS {
            image.topic(data.topic_id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)
        } else {
            image.topic_named(&data.name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
        };
        let mut partition_responses = Vec::with_capacity(data.partition_data.len());
        for data in data.partition_data {
            let (index, place) = (data.index, (topic_place, partition_responses.len()));
            let records = data.records.into_bytes();
            let written = match topic
                .map_err(Refusal::Code)
                .and_then(|topic| check(cx, topic, index, &records, acks?, sender))
            {
                Ok(checked) if checked.batch.header().is_transactional() => {
                    transactional.push((place, checked));
                    partition_responses.push(PartitionResponse::default());
                    continue;
                }
                Ok(checked) => append(checked, None).await,
                Err(refusal) => Err(refusal),
            };
            let id = PartitionId { topic: topic.map(|topic| topic.id).unwrap_or_default(), index };
            partition_responses.push(with_log_start(
                reply.record(place, id, written),
                cx.broker,
                id,
                &records,
            ));
        }
        reply.response.responses.push(TopicResponse {
            name: data.name,
            topic_id: data.topic_id,
            partition_responses,
        });
    }
    if let Some(id) = request.transactional_id.filter(|_| !transactional.is_empty()) {
        Box::pin(append_in_transaction(cx, &id, transactional, &mut reply)).await;
    }
    match (request.acks, reply.failed.first()) {
        (0, Some((place, _))) => Err(Hangup::SilentWriteFailed(reply.at(*place).error_code)),
        (0, None) => Ok(None),
        _ => Ok(Some(reply)),
    }
}

fn check(
    cx: &Context<'_>,
    topic: &Arc<Topic>,
    index: PartitionIndex,
    records: &Bytes,
    acks: Acks,
    sender: Sender,
) -> Result<Checked, Refusal> {
    if is_internal_topic(&topic.name) {
        return Err(ErrorCode::INVALID_TOPIC_EXCEPTION.into());
    }
    let partition = cx.broker.replicas.find(topic, index)?;
    partition.traffic.writes.add(1);
    let rules = batch_rules(&partition.settings_for_write(acks)?);
    let batch = rules.validate(records, sender, cx.broker.host.clock.wall()).map_err(Refusal::Batch)?;
    Ok(Checked { partition, batch, records: records.clone(), acks })
}

/// A request's transactional batches wait for each other, so that the coordinator is asked once.
async fn append_in_transaction(
    cx: &Context<'_>,
    transactional_id: &str,
    batches: Vec<(Place, Checked)>,
    reply: &mut PendingReply,
) {
    let producer_of = |(_, checked): &(Place, Checked)| {
        (checked.batch.header().producer_id(), checked.batch.header().producer_epoch())
    };
    let (producer_id, producer_epoch) = producer_of(&batches[0]);
    let permits = if batches.iter().all(|batch| producer_of(batch) == (producer_id, producer_epoch)) {
        let claim = Claim {
            transactional_id,
            producer_id,
            producer_epoch,
            adds_partitions: cx.version() >= FIRST_VERSION_THAT_ADDS_PARTITIONS,
            knows_abortable: cx.version() >= FIRST_VERSION_WITH_ABORTABLE,
        };
        let writes =
            batches.iter().map(|(_, checked)| (&*checked.partition, checked.batch.header().base_sequence()));
        permits::obtain(cx.broker, claim, &Vec::from_iter(writes)).await
    } else {
        vec![Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING); batches.len()]
    };
    for ((place, checked), permit) in batches.into_iter().zip(permits) {
        let (id, records) = (checked.partition.id, checked.records.clone());
        let written = async { append(checked, Some(permit?)).await }.await;
        let response = reply.record(place, id, written);
        // The coordinator's refusal says nothing of the log.
        *reply.at(place) =
            if permit.is_ok() { with_log_start(response, cx.broker, id, &records) } else { response };
    }
}

async fn append(checked: Checked, permit: Option<Permit>) -> Result<Accepted, Refusal> {
    let Checked { partition, batch, records, acks } = checked;
    let by_broker = batch.header().timestamp_type() == TimestampType::LogAppendTime;
    let written = match permit {
        Some(permit) => partition.append_permitted(batch, acks, permit).await?,
        None => partition.append(batch, acks, LeaderEpoch::NONE).await?,
    };
    if !written.appended.duplicate {
        partition.traffic.bytes_in.add(records.len() as u64);
        partition
            .traffic
            .records_in
            .add((written.appended.next_offset - written.appended.base_offset).unsigned_abs());
    }
    Ok(Accepted {
        log_append_time: if by_broker { written.appended.timestamp } else { Timestamp::NONE },
        written,
    })
}

fn batch_rules(settings: &TopicSettings) -> BatchRules {
    BatchRules {
        max_batch_bytes: settings.max_message_bytes,
        max_decompressed_record_bytes: settings.max_decompressed_bytes,
        compression: settings.compression,
        timestamp_type: if settings.log_append_time {
            TimestampType::LogAppendTime
        } else {
            TimestampType::CreateTime
        },
        max_timestamp_before: settings.timestamp_before_max,
        max_timestamp_after: settings.timestamp_after_max,
        compacted: settings.compacted,
    }
}

/// With it, a producer can tell a lost batch from one that retention took. Kafka leaves it out for
/// anything but one whole batch.
fn with_log_start(
    mut response: PartitionResponse,
    broker: &Broker,
    id: PartitionId,
    records: &[u8],
) -> PartitionResponse {
    let concerns_the_log = matches!(
        response.error_code,
        ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
            | ErrorCode::INVALID_PRODUCER_EPOCH
            | ErrorCode::INVALID_TXN_STATE
            | ErrorCode::INVALID_RECORD
            | ErrorCode::INVALID_TIMESTAMP
            | ErrorCode::NOT_ENOUGH_REPLICAS
    );
    if concerns_the_log
        && Batches::new(records).take(2).flatten().count() == 1
        && let Some(partition) = broker.replicas.get(id)
    {
        response.log_start_offset = partition.status().log_start;
    }
    response
}

fn refused(index: PartitionIndex, error_code: ErrorCode) -> PartitionResponse {
    PartitionResponse { index, error_code, base_offset: Offset::NONE, ..PartitionResponse::default() }
}

impl PendingReply {
    pub fn response(&mut self) -> &mut ProduceResponse {
        &mut self.response
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Resolves when no write waits any more. Safe to cancel.
    pub async fn settled(&mut self) {
        while let Some(awaited) = self.awaited.last_mut() {
            let outcome = (&mut awaited.commit).await;
            self.conclude_last(outcome);
        }
    }

    /// Whether the reply can be sent now. Past the deadline it always can.
    pub fn is_settled(&mut self, now: Instant) -> bool {
        while let Some(awaited) = self.awaited.last_mut() {
            match tokio::task::unconstrained(&mut awaited.commit).now_or_never() {
                Some(outcome) => self.conclude_last(outcome),
                None if now >= self.deadline => self.conclude_last(Err(ErrorCode::REQUEST_TIMED_OUT)),
                None => return false,
            }
        }
        true
    }

    pub fn encode(mut self, broker: &Broker, listener: &str, output: &mut BytesMut) -> Result<(), Hangup> {
        if !self.failed.is_empty() {
            let (image, mut hints) = (broker.replicas.latest_image(), LeaderHints::default());
            for (place, id) in std::mem::take(&mut self.failed) {
                let response = self.at(place);
                response.current_leader = hints.for_error(&image, id, response.error_code);
                if let Some(partition) = broker.replicas.get(id).filter(|_| is_failure(response.error_code)) {
                    partition.traffic.failed_writes.add(1);
                }
            }
            self.response.node_endpoints = hints.endpoints(&image, listener);
        }
        broker.counters.encode_reply(output, self.correlation_id, self.version, &self.response)?;
        Ok(())
    }

    fn record(
        &mut self,
        place: Place,
        id: PartitionId,
        written: Result<Accepted, Refusal>,
    ) -> PartitionResponse {
        if written.is_err() {
            self.failed.push((place, id));
        }
        match written {
            Ok(Accepted { written: Written { appended, log_start, commit, .. }, log_append_time }) => {
                if !commit.is_done() {
                    self.awaited.push(Awaited { place, id, commit });
                }
                PartitionResponse {
                    index: id.index,
                    base_offset: appended.base_offset,
                    log_append_time_ms: log_append_time,
                    log_start_offset: log_start,
                    ..PartitionResponse::default()
                }
            }
            Err(Refusal::Code(code)) => refused(id.index, code),
            Err(Refusal::Batch(invalid)) => {
                let culprits = invalid.culprits().take(self.nameable.max(1));
                let record_errors: Vec<_> = culprits
                    .map(|(batch_index, fault)| RecordError {
                        batch_index,
                        batch_index_error_message: Some(fault.to_string()),
                    })
                    .collect();
                self.nameable = self.nameable.saturating_sub(record_errors.len());
                PartitionResponse {
                    record_errors,
                    error_message: Some(invalid.to_string()),
                    ..refused(id.index, invalid.code())
                }
            }
        }
    }

    fn conclude_last(&mut self, outcome: Result<(), ErrorCode>) {
        if let (Some(Awaited { place, id, .. }), Err(code)) = (self.awaited.pop(), outcome) {
            *self.at(place) = refused(id.index, code);
            self.failed.push((place, id));
        }
    }

    fn at(&mut self, (topic, partition): Place) -> &mut PartitionResponse {
        &mut self.response.responses[topic].partition_responses[partition]
    }
}
