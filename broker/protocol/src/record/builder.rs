//! Making batches.

use bytes::Bytes;

use super::{BatchHeader, Codec, HEADER_LEN, Header, TimestampType, ValidBatch};
use crate::{ProducerEpoch, ProducerId, Timestamp};

#[derive(Debug)]
pub struct BatchBuilder {
    header: BatchHeader,
    codec: Codec,
    count: i32,
    plain: Vec<u8>,
}

impl BatchBuilder {
    pub fn new(codec: Codec) -> BatchBuilder {
        let mut header = BatchHeader::blank();
        header.set_attributes(codec, TimestampType::CreateTime);
        header.set_max_timestamp(Timestamp::NONE);
        BatchBuilder { header, codec, count: 0, plain: Vec::new() }
    }

    /// Makes the batch an idempotent producer's.
    pub fn producer(mut self, id: ProducerId, epoch: ProducerEpoch, base_sequence: i32) -> BatchBuilder {
        self.header.set_producer(id, epoch, base_sequence);
        self
    }

    /// Puts a producer's batch into its transaction.
    pub fn transactional(mut self) -> BatchBuilder {
        self.header.set_transactional(true);
        self
    }

    pub(super) fn control(mut self) -> BatchBuilder {
        self.header.mark_control();
        self
    }

    pub fn push(&mut self, timestamp: Timestamp, key: Option<&[u8]>, value: Option<&[u8]>) {
        self.push_with_headers(timestamp, key, value, &[]);
    }

    pub fn push_with_headers(
        &mut self,
        timestamp: Timestamp,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &[Header],
    ) {
        if self.count == 0 {
            self.header.set_base_timestamp(timestamp);
        }
        self.header.set_max_timestamp(self.header.max_timestamp().max(timestamp));
        let deltas = [timestamp.0.wrapping_sub(self.header.base_timestamp().0), self.count.into()];
        let header_fields = headers.iter().flat_map(|(key, value)| [Some(*key), *value]);
        let fields: usize = [key, value].into_iter().chain(header_fields.clone()).map(field_size).sum();
        let (attributes, header_count) = (0, headers.len() as i64);
        let numbers: usize = [deltas[0], deltas[1], header_count].map(number_size).iter().sum();

        put_number(&mut self.plain, (1 + numbers + fields) as i64);
        self.plain.push(attributes);
        deltas.into_iter().for_each(|delta| put_number(&mut self.plain, delta));
        [key, value].into_iter().for_each(|field| put_field(&mut self.plain, field));
        put_number(&mut self.plain, header_count);
        header_fields.for_each(|field| put_field(&mut self.plain, field));
        self.count += 1;
    }

    /// The batch's size so far, before compression.
    pub fn size(&self) -> usize {
        HEADER_LEN + self.plain.len()
    }

    /// `None` if nothing was pushed: a batch holds at least one record.
    pub fn finish(self) -> Option<ValidBatch> {
        let BatchBuilder { mut header, codec, count, plain } = self;
        (count > 0).then(|| {
            let body = Bytes::from(codec.compress(plain.into()));
            header.set_record_count(count);
            header.seal(&body);
            ValidBatch { header, body }
        })
    }
}

fn put_field(plain: &mut Vec<u8>, field: Option<&[u8]>) {
    put_number(plain, field.map_or(-1, |bytes| bytes.len() as i64));
    plain.extend_from_slice(field.unwrap_or_default());
}

fn field_size(field: Option<&[u8]>) -> usize {
    field.map_or(number_size(-1), |bytes| number_size(bytes.len() as i64) + bytes.len())
}

pub(super) fn put_number(plain: &mut Vec<u8>, number: i64) {
    let mut rest = zigzag(number);
    while rest >= 0x80 {
        plain.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    plain.push(rest as u8);
}

fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)).cast_unsigned()
}

pub(super) fn number_size(number: i64) -> usize {
    (zigzag(number) | 1).ilog2() as usize / 7 + 1
}
