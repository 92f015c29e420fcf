//! The fixed part at the front of a batch.

use std::fmt;

use super::{BatchError, Codec};
use crate::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, Timestamp};

pub const HEADER_LEN: usize = 61;

const BASE_OFFSET: usize = 0;
const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
const MAGIC: usize = 16;
const CRC: usize = 17;
const ATTRIBUTES: usize = 21;
const LAST_OFFSET_DELTA: usize = 23;
const BASE_TIMESTAMP: usize = 27;
const MAX_TIMESTAMP: usize = 35;
const PRODUCER_ID: usize = 43;
const PRODUCER_EPOCH: usize = 51;
const BASE_SEQUENCE: usize = 53;
const RECORD_COUNT: usize = 57;

const CODEC_BITS: u16 = 0b111;
const LOG_APPEND_TIME: u16 = 1 << 3;
const TRANSACTIONAL: u16 = 1 << 4;
const CONTROL: u16 = 1 << 5;
const DELETE_HORIZON: u16 = 1 << 6;

/// Whose clock a batch's timestamps come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimestampType {
    #[default]
    CreateTime,
    LogAppendTime,
}

/// The sequence number `records` after `sequence`. They wrap from `i32::MAX` to 0.
pub fn sequence_after(sequence: i32, records: i32) -> i32 {
    sequence.wrapping_add(records) & i32::MAX
}

/// A header whose magic and length make sense. Its other fields are as they were read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BatchHeader([u8; HEADER_LEN]);

impl BatchHeader {
    /// Reads the header at the front of `bytes`, which need not hold the rest of the batch.
    pub fn parse(bytes: &[u8]) -> Result<BatchHeader, BatchError> {
        // The older formats keep their magic in the same place, and can be shorter than this header.
        match bytes.get(MAGIC) {
            Some(&magic) if magic != 2 => return Err(BatchError::Magic(magic.cast_signed())),
            _ => {}
        }
        let header = BatchHeader(*bytes.first_chunk().ok_or(BatchError::Incomplete)?);
        let length = i32::from_be_bytes(header.get(LENGTH));
        if !((HEADER_LEN - LEADER_EPOCH) as i32..=i32::MAX - LEADER_EPOCH as i32).contains(&length) {
            return Err(BatchError::Length(length));
        }
        Ok(header)
    }

    /// A header that still needs [`BatchHeader::seal`].
    pub(super) fn blank() -> BatchHeader {
        let mut header = BatchHeader([0; HEADER_LEN]);
        header.0[MAGIC] = 2;
        header.stamp(Offset(0), LeaderEpoch::NONE);
        header.set_producer(ProducerId::NONE, ProducerEpoch::NONE, -1);
        header
    }

    pub fn as_bytes(&self) -> &[u8; HEADER_LEN] {
        &self.0
    }

    /// The size of the whole batch.
    pub fn size(&self) -> usize {
        u32::from_be_bytes(self.get(LENGTH)) as usize + LEADER_EPOCH
    }

    pub fn base_offset(&self) -> Offset {
        Offset(i64::from_be_bytes(self.get(BASE_OFFSET)))
    }

    pub fn last_offset_delta(&self) -> i32 {
        i32::from_be_bytes(self.get(LAST_OFFSET_DELTA))
    }

    pub fn last_offset(&self) -> Offset {
        self.base_offset() + i64::from(self.last_offset_delta())
    }

    pub fn next_offset(&self) -> Offset {
        self.last_offset().next()
    }

    pub fn leader_epoch(&self) -> LeaderEpoch {
        LeaderEpoch(i32::from_be_bytes(self.get(LEADER_EPOCH)))
    }

    pub fn crc(&self) -> u32 {
        u32::from_be_bytes(self.get(CRC))
    }

    /// The CRC-32C of the header's share. Continued over the body, it must give [`BatchHeader::crc`].
    pub fn crc_so_far(&self) -> u32 {
        crc32c::crc32c(&self.0[ATTRIBUTES..])
    }

    pub fn codec(&self) -> Result<Codec, BatchError> {
        Codec::from_id(self.attributes() & CODEC_BITS)
    }

    pub fn timestamp_type(&self) -> TimestampType {
        match self.attributes() & LOG_APPEND_TIME {
            0 => TimestampType::CreateTime,
            _ => TimestampType::LogAppendTime,
        }
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes() & TRANSACTIONAL != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes() & CONTROL != 0
    }

    pub fn base_timestamp(&self) -> Timestamp {
        Timestamp(i64::from_be_bytes(self.get(BASE_TIMESTAMP)))
    }

    /// When compaction may remove the batch's tombstones. It takes the base timestamp's place.
    pub fn delete_horizon(&self) -> Option<Timestamp> {
        (self.attributes() & DELETE_HORIZON != 0).then(|| self.base_timestamp())
    }

    pub fn max_timestamp(&self) -> Timestamp {
        Timestamp(i64::from_be_bytes(self.get(MAX_TIMESTAMP)))
    }

    pub fn producer_id(&self) -> ProducerId {
        ProducerId(i64::from_be_bytes(self.get(PRODUCER_ID)))
    }

    pub fn producer_epoch(&self) -> ProducerEpoch {
        ProducerEpoch(i16::from_be_bytes(self.get(PRODUCER_EPOCH)))
    }

    pub fn base_sequence(&self) -> i32 {
        i32::from_be_bytes(self.get(BASE_SEQUENCE))
    }

    pub fn last_sequence(&self) -> i32 {
        sequence_after(self.base_sequence(), self.last_offset_delta())
    }

    pub fn record_count(&self) -> i32 {
        i32::from_be_bytes(self.get(RECORD_COUNT))
    }

    /// Gives the batch its place in a log. The CRC does not cover these two fields.
    pub fn stamp(&mut self, base_offset: Offset, epoch: LeaderEpoch) {
        self.set(BASE_OFFSET, base_offset.0.to_be_bytes());
        self.set(LEADER_EPOCH, epoch.0.to_be_bytes());
    }

    /// Also clears every flag that is not a producer's to set.
    pub(super) fn set_attributes(&mut self, codec: Codec, timestamps: TimestampType) {
        let clock = if timestamps == TimestampType::LogAppendTime { LOG_APPEND_TIME } else { 0 };
        self.set(ATTRIBUTES, (self.attributes() & TRANSACTIONAL | clock | codec as u16).to_be_bytes());
    }

    pub(super) fn set_base_timestamp(&mut self, timestamp: Timestamp) {
        self.set(BASE_TIMESTAMP, timestamp.0.to_be_bytes());
    }

    pub(super) fn set_max_timestamp(&mut self, timestamp: Timestamp) {
        self.set(MAX_TIMESTAMP, timestamp.0.to_be_bytes());
    }

    pub(super) fn set_producer(&mut self, id: ProducerId, epoch: ProducerEpoch, base_sequence: i32) {
        self.set(PRODUCER_ID, id.0.to_be_bytes());
        self.set(PRODUCER_EPOCH, epoch.0.to_be_bytes());
        self.set(BASE_SEQUENCE, base_sequence.to_be_bytes());
    }

    pub(super) fn set_record_count(&mut self, count: i32) {
        self.set(LAST_OFFSET_DELTA, (count - 1).to_be_bytes());
        self.set(RECORD_COUNT, count.to_be_bytes());
    }

    /// Leaves the batch's range of offsets as it is.
    pub(super) fn set_remaining_count(&mut self, count: i32) {
        self.set(RECORD_COUNT, count.to_be_bytes());
    }

    pub(super) fn set_transactional(&mut self, transactional: bool) {
        let flag = if transactional { TRANSACTIONAL } else { 0 };
        self.set(ATTRIBUTES, (self.attributes() & !TRANSACTIONAL | flag).to_be_bytes());
    }

    pub(super) fn mark_control(&mut self) {
        self.set(ATTRIBUTES, (self.attributes() | CONTROL).to_be_bytes());
    }

    pub(super) fn mark_delete_horizon(&mut self) {
        self.set(ATTRIBUTES, (self.attributes() | DELETE_HORIZON).to_be_bytes());
    }

    /// Sets the length and the CRC to match `body`.
    pub(super) fn seal(&mut self, body: &[u8]) {
        let length = i32::try_from(HEADER_LEN - LEADER_EPOCH + body.len()).expect("a batch is under 2 GiB");
        self.set(LENGTH, length.to_be_bytes());
        self.set(CRC, crc32c::crc32c_append(self.crc_so_far(), body).to_be_bytes());
    }

    /// The part of a whole batch that its CRC covers.
    pub(super) fn checksummed(batch: &[u8]) -> &[u8] {
        &batch[ATTRIBUTES..]
    }

    fn attributes(&self) -> u16 {
        u16::from_be_bytes(self.get(ATTRIBUTES))
    }

    #[inline]
    fn get<const N: usize>(&self, at: usize) -> [u8; N] {
        let mut field = [0; N];
        field.copy_from_slice(&self.0[at..at + N]);
        field
    }

    fn set<const N: usize>(&mut self, at: usize, field: [u8; N]) {
        self.0[at..at + N].copy_from_slice(&field);
    }
}

impl fmt::Debug for BatchHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchHeader")
            .field("offsets", &(self.base_offset().0..=self.last_offset().0))
            .field("leader_epoch", &self.leader_epoch().0)
            .field("size", &self.size())
            .finish_non_exhaustive()
    }
}
