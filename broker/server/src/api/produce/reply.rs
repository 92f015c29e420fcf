//! The answer to a Produce, while it waits for replicas.

use std::time::{Duration, Instant};

use bytes::BytesMut;
use futures::FutureExt;
use klamm_protocol::messages::produce::{PartitionResponse, ProduceResponse, RecordError};
use klamm_protocol::record::{Batches, InvalidBatch, MAX_NAMED_RECORDS};
use klamm_protocol::{ErrorCode, Offset, PartitionId, PartitionIndex, Timestamp};

use crate::api::leader_hints::LeaderHints;
use crate::api::{Context, Hangup};
use crate::broker::Broker;
use crate::counters::is_failure;
use crate::partition::{Commit, Written};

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

pub(super) type Place = (usize, usize);

struct Awaited {
    place: Place,
    id: PartitionId,
    commit: Commit,
}

pub(super) struct Accepted {
    pub written: Written,
    pub log_append_time: Timestamp,
}

pub(super) enum Refusal {
    Code(ErrorCode),
    Batch(InvalidBatch),
}

impl From<ErrorCode> for Refusal {
    fn from(code: ErrorCode) -> Refusal {
        Refusal::Code(code)
    }
}

/// With it, a producer can tell a lost batch from one that retention took. Kafka leaves it out for
/// anything but one whole batch.
pub(super) fn with_log_start(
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
    pub(super) fn new(cx: &Context<'_>, timeout: Duration) -> PendingReply {
        let received = cx.broker.host.clock.now();
        PendingReply {
            correlation_id: cx.header.correlation_id,
            version: cx.version(),
            response: ProduceResponse::default(),
            awaited: Vec::new(),
            failed: Vec::new(),
            nameable: MAX_NAMED_RECORDS,
            received,
            deadline: received + timeout,
        }
    }

    pub(super) fn first_error(&mut self) -> Option<ErrorCode> {
        let (place, _) = *self.failed.first()?;
        Some(self.at(place).error_code)
    }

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

    pub(super) fn record(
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

    pub(super) fn at(&mut self, (topic, partition): Place) -> &mut PartitionResponse {
        &mut self.response.responses[topic].partition_responses[partition]
    }
}
