//! Turns what a session found into a response.

use klamm_log::FileSlice;
use klamm_protocol::messages::fetch::{
    AbortedTransaction, DivergingEpoch, FetchResponse, PartitionResponse, TopicResponse,
};
use klamm_protocol::{ErrorCode, Offset, PartitionId, Records};

use super::OpenSession;
use super::slot::{Slot, TopicKey};
use crate::api::Context;
use crate::api::leader_hints::LeaderHints;
use crate::counters::is_failure;
use crate::partition::{Content, Reader};

/// The response holds a gap for each slice, in the same order.
#[derive(Default)]
pub struct FetchReply {
    pub response: FetchResponse,
    pub slices: Vec<FileSlice>,
}

impl FetchReply {
    pub fn refusal(error_code: ErrorCode) -> FetchReply {
        FetchReply { response: FetchResponse { error_code, ..FetchResponse::default() }, slices: Vec::new() }
    }

    /// Reports each partition that has records, or anything that its reader has not yet heard.
    pub(super) fn gather(cx: &Context<'_>, session: &mut OpenSession) -> FetchReply {
        let image = cx.broker.replicas.latest_image();
        let (mut reply, mut hints, mut current_topic) = (FetchReply::default(), LeaderHints::default(), None);
        let by_consumer = matches!(session.reader, Reader::Consumer { .. });
        let reads_committed = session.reader.reads_committed();
        reply.response.session_id = session.slots.id().0;
        session.slots.finish(|slot| {
            let Some((mut response, slice)) = news_of(slot) else { return false };
            if response.error_code.is_error() {
                let topic = match &slot.topic {
                    TopicKey::Name(name) => image.topic_named(name).map(|topic| topic.id).unwrap_or_default(),
                    TopicKey::Id(id) => *id,
                };
                let id = PartitionId { topic, index: slot.index };
                response.current_leader = hints.for_error(&image, id, response.error_code);
                if let Some(partition) = cx.broker.replicas.get(id).filter(|_| by_consumer) {
                    partition.traffic.reads.add(1);
                    partition.traffic.failed_reads.add(is_failure(response.error_code).into());
                }
                if [
                    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
                    ErrorCode::UNKNOWN_TOPIC_ID,
                    ErrorCode::TOPIC_AUTHORIZATION_FAILED,
                ]
                .contains(&response.error_code)
                {
                    response.aborted_transactions = Some(Vec::new());
                }
            } else if reads_committed {
                let aborted = slice.iter().flat_map(|slice| &slice.aborted).map(|abort| AbortedTransaction {
                    producer_id: abort.producer,
                    first_offset: abort.first_offset,
                });
                response.aborted_transactions = Some(aborted.collect());
            }
            if current_topic.replace(slot.topic.clone()).as_ref() != Some(&slot.topic) {
                reply.response.responses.push(match &slot.topic {
                    TopicKey::Name(name) => {
                        TopicResponse { topic: name.to_string(), ..TopicResponse::default() }
                    }
                    TopicKey::Id(id) => TopicResponse { topic_id: *id, ..TopicResponse::default() },
                });
            }
            if let Some(topic) = reply.response.responses.last_mut() {
                topic.partitions.push(response);
            }
            let Some(slice) = slice else { return false };
            match slot.bound.as_ref().map(|(partition, _)| &partition.traffic) {
                Some(traffic) if by_consumer => {
                    traffic.reads.add(1);
                    traffic.bytes_out.add(slice.len as u64);
                }
                Some(traffic) => traffic.bytes_to_followers.add(slice.len as u64),
                None => {}
            }
            reply.slices.push(slice);
            true
        });
        reply.response.node_endpoints = hints.endpoints(&image, &cx.client.listener);
        reply
    }
}

fn news_of(slot: &mut Slot) -> Option<(PartitionResponse, Option<FileSlice>)> {
    let blank =
        PartitionResponse { partition_index: slot.index, high_watermark: Offset::NONE, ..Default::default() };
    let lags = slot.lags_in_deleting();
    let fetched = match slot.outcome.take()? {
        Ok(fetched) => fetched,
        Err(error_code) => {
            slot.told = None;
            return Some((PartitionResponse { error_code, ..blank }, None));
        }
    };
    let bounds = (fetched.high_watermark, fetched.log_start, fetched.advice);
    let bounds_moved = slot.told.replace(bounds) != Some(bounds) || lags;
    let mut response = PartitionResponse {
        high_watermark: fetched.high_watermark,
        last_stable_offset: fetched.last_stable_offset,
        log_start_offset: fetched.log_start,
        compacted_everywhere: fetched.advice.compacted_everywhere,
        compaction_wanted_below: fetched.advice.wanted_below,
        ..blank
    };
    match fetched.content {
        Content::CaughtUp | Content::Withheld | Content::Throttled => {
            return bounds_moved.then_some((response, None));
        }
        Content::Records(slice) => {
            response.records = Records::Deferred(slice.len);
            return Some((response, Some(slice)));
        }
        Content::Diverged(at) => {
            response.diverging_epoch = DivergingEpoch { epoch: at.epoch, end_offset: at.end }
        }
        Content::Elsewhere(replica) => response.preferred_read_replica = replica,
        Content::BeforeStart => response.error_code = ErrorCode::OFFSET_OUT_OF_RANGE,
    }
    Some((response, None))
}
