//! Produce. The appends are done when the handler returns; only the wait for replicas is left.

mod reply;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm_host::Clock;
use klamm_metadata::Topic;
use klamm_metadata::decide::MAX_PARTITIONS;
use klamm_protocol::messages::produce::{PartitionResponse, ProduceRequest, TopicResponse};
use klamm_protocol::record::{BatchRules, Sender, TimestampType, ValidBatch};
use klamm_protocol::{
    DecodeError, ErrorCode, LeaderEpoch, PartitionId, PartitionIndex, Timestamp, is_internal_topic,
};
use klamm_settings::TopicSettings;

pub use self::reply::PendingReply;
use self::reply::{Accepted, Place, Refusal, with_log_start};
use super::permits::{self, Claim};
use super::{Context, Hangup};
use crate::partition::{Acks, Partition, Permit};

const FIRST_VERSION_WITH_ZSTD: i16 = 7;
const FIRST_VERSION_WITH_ABORTABLE: i16 = 11;
const FIRST_VERSION_THAT_ADDS_PARTITIONS: i16 = 12;
pub const FIRST_VERSION_WITH_TOPIC_IDS: i16 = 13;
const LONGEST_TURN: Duration = Duration::from_millis(2);

/// A valid batch for a partition that this broker leads.
struct Checked {
    partition: Arc<Partition>,
    batch: ValidBatch,
    /// The batch as it came.
    records: Bytes,
    acks: Acks,
}

/// Gives no reply for `acks=0`.
pub async fn handle(cx: &Context<'_>, request: ProduceRequest) -> Result<Option<PendingReply>, Hangup> {
    if request.topic_data.iter().map(|topic| topic.partition_data.len()).sum::<usize>() > MAX_PARTITIONS {
        return Err(DecodeError::TooManyItems(MAX_PARTITIONS).into());
    }
    let acks = match request.acks {
        0 | 1 => Ok(Acks::Leader),
        -1 => Ok(Acks::AllInSync),
        _ => Err(ErrorCode::INVALID_REQUIRED_ACKS),
    };
    let sender = Sender {
        may_use_zstd: cx.version() >= FIRST_VERSION_WITH_ZSTD,
        has_transactional_id: request.transactional_id.is_some(),
    };
    let mut reply = PendingReply::new(cx, Duration::from_millis(request.timeout_ms.try_into().unwrap_or(0)));
    let (image, mut transactional, mut turn_began) = (cx.broker.image(), Vec::new(), reply.received);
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
            let checked = topic
                .map_err(Refusal::Code)
                .and_then(|topic| check(cx, topic, index, &records, acks?, sender));
            share_the_thread(&*cx.broker.host.clock, &mut turn_began).await;
            let written = match checked {
                Ok(checked) if checked.batch.header().is_transactional() => {
                    transactional.push((place, checked));
                    partition_responses.push(PartitionResponse::default());
                    continue;
                }
                Ok(checked) => append(checked, None).await,
                Err(refusal) => Err(refusal),
            };
            let id = PartitionId { topic: topic.map(|topic| topic.id).unwrap_or_default(), index };
            let response = reply.record(place, id, written);
            partition_responses.push(with_log_start(response, cx.broker, id, &records));
        }
        reply.response().responses.push(TopicResponse {
            name: data.name,
            topic_id: data.topic_id,
            partition_responses,
        });
    }
    if let Some(id) = request.transactional_id.filter(|_| !transactional.is_empty()) {
        Box::pin(append_in_transaction(cx, &id, transactional, &mut reply)).await;
    }
    match (request.acks, reply.first_error()) {
        (0, Some(error)) => Err(Hangup::SilentWriteFailed(error)),
        (0, None) => Ok(None),
        _ => Ok(Some(reply)),
    }
}

/// A batch of 2 KB may decompress to 64 MiB, and one read may bring many.
async fn share_the_thread(clock: &dyn Clock, turn_began: &mut Instant) {
    if clock.now() - *turn_began < LONGEST_TURN {
        return tokio::task::consume_budget().await;
    }
    tokio::task::yield_now().await;
    *turn_began = clock.now();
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

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use klamm_host::Host;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn slow_batches_give_way_at_once_and_quick_ones_in_the_end() {
        let clock = Host::real().clock;
        let mut turn_began = clock.now();
        let mut goes_on = || share_the_thread(&*clock, &mut turn_began).now_or_never().is_some();
        assert!(goes_on());
        assert!(!(0..1000).all(|_| goes_on()));
        tokio::time::advance(LONGEST_TURN).await;
        assert!(!goes_on());
    }
}
