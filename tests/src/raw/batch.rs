//! Record batches, written and read here so that the broker's own code is not its own judge.

use std::time::SystemTime;

use bytes::{Buf, BufMut, Bytes};
use klamm_protocol::record::Outcome;
use klamm_protocol::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, Timestamp};

/// The base offset and the length, which the length does not count.
const PREFIX_BYTES: usize = 12;
const TRANSACTIONAL: i16 = 0x10;
const CONTROL: i16 = 0x20;

/// An uncompressed batch of text values without keys.
#[must_use]
pub struct Batch {
    records: Vec<(Timestamp, String)>,
    producer: (ProducerId, ProducerEpoch, i32),
    attributes: i16,
}

impl Batch {
    /// The records carry the present time.
    pub fn of(values: &[impl AsRef<str>]) -> Self {
        let now = Timestamp(0) + SystemTime::UNIX_EPOCH.elapsed().expect("a clock past 1970");
        let records = values.iter().map(|value| (now, value.as_ref().to_owned())).collect();
        Self { records, producer: (ProducerId::NONE, ProducerEpoch::NONE, -1), attributes: 0 }
    }

    /// Gives each record its own time.
    pub fn at(mut self, times: &[i64]) -> Self {
        assert_eq!(times.len(), self.records.len());
        self.records.iter_mut().zip(times).for_each(|(record, &time)| record.0 = Timestamp(time));
        self
    }

    pub fn by(mut self, producer: ProducerId, epoch: i16, first_sequence: i32) -> Self {
        self.producer = (producer, ProducerEpoch(epoch), first_sequence);
        self
    }

    pub fn transactional(mut self) -> Self {
        self.attributes |= TRANSACTIONAL;
        self
    }

    pub fn bytes(&self) -> Bytes {
        let times = || self.records.iter().map(|(time, _)| time.0);
        let first_time = times().next().expect("a batch with a record");
        let (producer, epoch, sequence) = self.producer;
        let mut checked = Vec::new();
        checked.put_i16(self.attributes);
        checked.put_i32(self.records.len() as i32 - 1);
        checked.put_i64(first_time);
        checked.put_i64(times().fold(first_time, i64::max));
        checked.put_i64(producer.0);
        checked.put_i16(epoch.0);
        checked.put_i32(sequence);
        checked.put_i32(self.records.len() as i32);
        for (delta, (time, value)) in (0..).zip(&self.records) {
            let mut record = vec![0]; // attributes
            for number in [time.0 - first_time, delta, -1, value.len() as i64] {
                put_varint(&mut record, number);
            }
            record.put_slice(value.as_bytes());
            put_varint(&mut record, 0); // headers
            put_varint(&mut checked, record.len() as i64);
            checked.put_slice(&record);
        }

        let mut batch = Vec::new();
        batch.put_i64(0); // base offset
        batch.put_i32(checked.len() as i32 + 9);
        batch.put_i32(LeaderEpoch::NONE.0);
        batch.put_i8(2); // magic
        batch.put_u32(crc32c::crc32c(&checked));
        batch.put_slice(&checked);
        batch.into()
    }
}

/// A batch from a segment or from a fetch.
#[derive(Debug)]
pub struct StoredBatch {
    pub base_offset: Offset,
    pub next_offset: Offset,
    pub leader_epoch: LeaderEpoch,
    /// None, gzip, snappy, lz4 and zstd count from 0.
    pub codec: i16,
    pub max_timestamp: Timestamp,
    pub producer: ProducerId,
    pub producer_epoch: ProducerEpoch,
    pub is_transactional: bool,
    pub is_control: bool,
    pub count: i32,
    records: Vec<u8>,
}

impl StoredBatch {
    /// Panics on a wrong checksum. Ignores a last batch that is cut short, as consumers do.
    pub fn split(mut bytes: &[u8]) -> Vec<Self> {
        let mut batches = Vec::new();
        while bytes.len() >= PREFIX_BYTES {
            let base_offset = Offset(bytes.get_i64());
            let length = bytes.get_u32() as usize;
            let Some((mut batch, rest)) = bytes.split_at_checked(length) else { break };
            bytes = rest;
            let leader_epoch = LeaderEpoch(batch.get_i32());
            assert_eq!(batch.get_i8(), 2, "the magic of the batch at {base_offset}");
            assert_eq!(batch.get_u32(), crc32c::crc32c(batch), "the checksum of the batch at {base_offset}");
            let attributes = batch.get_i16();
            let next_offset = base_offset + i64::from(batch.get_i32()) + 1;
            batch.advance(8); // base timestamp
            let max_timestamp = Timestamp(batch.get_i64());
            let (producer, producer_epoch) = (ProducerId(batch.get_i64()), ProducerEpoch(batch.get_i16()));
            batch.advance(4); // sequence
            let count = batch.get_i32();
            batches.push(Self {
                base_offset,
                leader_epoch,
                next_offset,
                codec: attributes & 0b111,
                producer,
                producer_epoch,
                is_transactional: attributes & TRANSACTIONAL != 0,
                is_control: attributes & CONTROL != 0,
                max_timestamp,
                count,
                records: batch.to_vec(),
            });
        }
        batches
    }

    /// `None` for data, and for a marker that compaction has emptied.
    pub fn marker(&self) -> Option<Outcome> {
        let mut record = (self.is_control && self.count > 0).then(|| take_sized(&mut &self.records[..]))?;
        record.advance(1); // attributes
        take_varint(&mut record); // timestamp delta
        take_varint(&mut record); // offset delta
        match take_sized(&mut record) {
            [0, 0, 0, 0] => Some(Outcome::Abort),
            [0, 0, 0, 1] => Some(Outcome::Commit),
            key => panic!("the control batch at {} has the key {key:?}", self.base_offset),
        }
    }

    /// The values of an uncompressed batch, as text.
    pub fn values(&self) -> Vec<String> {
        assert_eq!(self.codec, 0, "a compressed batch needs a real client");
        let mut records = &self.records[..];
        let next_value = |_| {
            let mut record = take_sized(&mut records);
            record.advance(1); // attributes
            take_varint(&mut record); // timestamp delta
            take_varint(&mut record); // offset delta
            take_sized(&mut record); // key
            String::from_utf8_lossy(take_sized(&mut record)).into_owned()
        };
        (0..self.count).map(next_value).collect()
    }
}

fn put_varint(out: &mut Vec<u8>, number: i64) {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

fn take_varint(input: &mut &[u8]) -> i64 {
    let mut zigzag = 0;
    for shift in (0..64).step_by(7) {
        let byte = input.get_u8();
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}

/// Null comes back empty.
fn take_sized<'a>(input: &mut &'a [u8]) -> &'a [u8] {
    let length = take_varint(input).max(0) as usize;
    let (taken, rest) = input.split_at(length);
    *input = rest;
    taken
}
