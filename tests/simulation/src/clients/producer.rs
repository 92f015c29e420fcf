//! An idempotent producer that retries until it is acknowledged, and a plain one that never retries.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::ops::Range;

use klamm_protocol::messages::init_producer_id::InitProducerIdRequest;
use klamm_protocol::messages::produce::{
    PartitionData, PartitionResponse, ProduceRequest, ProduceResponse, TopicData,
};
use klamm_protocol::record::{BatchBuilder, Codec};
use klamm_protocol::{ErrorCode, Offset, Records};
use rand::RngExt;

use super::connection::Connection;
use super::{Client, PARTITION};
use crate::checks::{Account, RecordId, Source};
use crate::machine::START_OF_TIME;

const VERSION: i16 = 11;
const ALL: i16 = -1;
const MOST_IN_FLIGHT: usize = 5;

pub(super) struct Write {
    pub request: ProduceRequest,
    source: Source,
    serials: Range<u32>,
}

impl Write {
    pub fn ids(&self) -> impl Iterator<Item = RecordId> {
        self.serials.clone().map(|serial| RecordId { source: self.source, serial })
    }

    pub fn commit(&self, account: &mut Account, base: Offset) {
        (0..).zip(self.ids()).for_each(|(index, id)| account.commit(base + index, id));
    }
}

async fn answer(connection: &mut Connection) -> Option<PartitionResponse> {
    connection.receive::<ProduceResponse>(VERSION).await?.responses.pop()?.partition_responses.pop()
}

impl Client {
    pub(super) async fn produce_idempotently(mut self) {
        let mut serial = 0;
        loop {
            self.produce_under_one_id(&mut serial).await;
            self.rest(20..200).await;
        }
    }

    /// Ends if it gets no id, or if the log has lost its place in the sequence.
    async fn produce_under_one_id(&mut self, serial: &mut u32) -> Option<Infallible> {
        let grant = self.connect_to_any().await?.call(4, &InitProducerIdRequest::default()).await?;
        let id = grant.producer_id.known()?;
        let (first, mut unacknowledged, mut connection) = (*serial, VecDeque::new(), None);
        loop {
            // A log takes any sequence number from a producer that is new to it, so the first batch goes alone.
            let is_known =
                unacknowledged.front().map_or(*serial, |write: &Write| write.serials.start) > first;
            let burst = if is_known && self.random.random_ratio(1, 4) { MOST_IN_FLIGHT - 2 } else { 1 };
            for _ in 0..burst.min(if is_known { MOST_IN_FLIGHT } else { 1 } - unacknowledged.len()) {
                let sequence = (*serial - first).cast_signed();
                let builder = BatchBuilder::new(Codec::None).producer(id, grant.producer_epoch, sequence);
                unacknowledged.push_back(self.write(builder, Source::Idempotent, ALL, serial));
            }
            match self.deliver(&mut unacknowledged, &mut connection).await {
                Some(ErrorCode::NONE) => {}
                // Within the promise, only a deposed leader says this, and the next one takes the batch.
                Some(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER) if self.account(|it| it.is_beyond_promise) => {
                    return None;
                }
                _ => connection = None,
            }
            self.rest(1..250).await;
        }
    }

    /// Sends all the writes at once, and takes off those that are acknowledged. Gives the first error.
    async fn deliver(
        &mut self,
        writes: &mut VecDeque<Write>,
        connection: &mut Option<Connection>,
    ) -> Option<ErrorCode> {
        let connection = match connection {
            Some(connection) => connection,
            None => connection.insert(self.connect_to_leader().await?),
        };
        for write in &*writes {
            connection.send(VERSION, &write.request).await?;
        }
        while let Some(write) = writes.front() {
            let answer = answer(connection).await?;
            if answer.error_code.is_error() {
                return Some(answer.error_code);
            }
            self.account(|account| {
                write.commit(account, answer.base_offset);
                account.acknowledged += 1;
            });
            writes.pop_front();
        }
        Some(ErrorCode::NONE)
    }

    /// It mostly asks for `acks=1`, and so fills the log of a leader that is cut off with doomed records.
    pub(super) async fn produce_plainly(mut self) {
        let mut serial = 0;
        loop {
            self.produce_to_one_leader(&mut serial).await;
            self.rest(20..400).await;
        }
    }

    async fn produce_to_one_leader(&mut self, serial: &mut u32) -> Option<Infallible> {
        let mut connection = self.connect_to_leader().await?;
        loop {
            let acks = if self.random.random_ratio(1, 8) { ALL } else { 1 };
            let write = self.write(BatchBuilder::new(Codec::None), Source::Plain, acks, serial);
            connection.send(VERSION, &write.request).await?;
            let answer = answer(&mut connection).await?;
            match answer.error_code {
                ErrorCode::NONE if acks == ALL => self.account(|it| write.commit(it, answer.base_offset)),
                ErrorCode::NONE | ErrorCode::REQUEST_TIMED_OUT => {}
                ErrorCode::NOT_ENOUGH_REPLICAS => self.account(|account| account.refused.extend(write.ids())),
                _ => return None,
            }
            self.rest(1..500).await;
        }
    }

    pub(super) fn write(
        &mut self,
        mut batch: BatchBuilder,
        source: Source,
        acks: i16,
        serial: &mut u32,
    ) -> Write {
        let serials = *serial..*serial + self.random.random_range(1..=3);
        *serial = serials.end;
        let mut write = Write { request: ProduceRequest::default(), source, serials };
        write.ids().for_each(|id| batch.push(START_OF_TIME, None, Some(&id.to_bytes())));
        let records = Records::Bytes(batch.finish().expect("it has records").to_bytes());
        let partition_data = vec![PartitionData { index: PARTITION, records }];
        write.request = ProduceRequest {
            acks,
            timeout_ms: self.random.random_range(200..1800),
            topic_data: vec![TopicData { name: self.topic.clone(), partition_data, ..TopicData::default() }],
            ..ProduceRequest::default()
        };
        write
    }
}
