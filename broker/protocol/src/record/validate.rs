//! Deciding whether a producer's batch may enter a log.

use std::cell::RefCell;
use std::time::Duration;

use bytes::Bytes;

use super::codec::inflate_limit;
use super::{
    Batch, BatchError, BatchHeader, Codec, HEADER_LEN, InflateBuffer, Records, TimestampType, ValidBatch,
};
use crate::{ErrorCode, Offset, Timestamp};

/// How many refused records one answer names. It is as many as librdkafka puts in a batch.
pub const MAX_NAMED_RECORDS: usize = 10_000;

thread_local! {
    static BUFFER: RefCell<InflateBuffer> = RefCell::default();
}

/// A topic's settings for what it accepts. The defaults are Kafka's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BatchRules {
    /// `max.message.bytes`
    pub max_batch_bytes: usize,
    /// `max.decompressed.message.bytes`
    pub max_decompressed_record_bytes: usize,
    /// `compression.type`, where `None` is `producer`.
    pub compression: Option<Codec>,
    /// `message.timestamp.type`
    pub timestamp_type: TimestampType,
    /// `message.timestamp.before.max.ms`
    pub max_timestamp_before: Duration,
    /// `message.timestamp.after.max.ms`
    pub max_timestamp_after: Duration,
    /// Whether `cleanup.policy` includes `compact`.
    pub compacted: bool,
}

impl Default for BatchRules {
    fn default() -> BatchRules {
        BatchRules {
            max_batch_bytes: 1_048_588,
            max_decompressed_record_bytes: i32::MAX as usize,
            compression: None,
            timestamp_type: TimestampType::CreateTime,
            max_timestamp_before: Duration::MAX,
            max_timestamp_after: Duration::from_secs(3600),
            compacted: false,
        }
    }
}

/// What the Produce request around a batch allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sender {
    /// True from version 7.
    pub may_use_zstd: bool,
    pub has_transactional_id: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidBatch {
    #[error(transparent)]
    Unreadable(#[from] BatchError),
    #[error("{0}")]
    Shape(&'static str),
    #[error("the batch has {size} bytes, and max.message.bytes is {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("the batch's records decompress to more than {0} bytes; send smaller batches")]
    InflatesTooFar(usize),
    #[error("zstd needs version 7 of Produce or later")]
    ZstdNotAllowed,
    #[error("the batch is transactional, and the request has no transactional id")]
    NoTransactionalId,
    #[error("a producer may not mark its batch as LogAppendTime")]
    ClaimsAppendTime,
    #[error("record {index} has the offset delta {delta}")]
    OffsetDelta { index: i32, delta: i64 },
    #[error("record {index} has no key, which a compacted topic requires")]
    NullKey { index: i32 },
    #[error("record {index} decompresses to more than {limit} bytes")]
    RecordTooLarge { index: i32, limit: usize },
    #[error("record {index} has the timestamp {timestamp}, outside the allowed {earliest} to {latest}")]
    Timestamp { index: i32, timestamp: Timestamp, earliest: Timestamp, latest: Timestamp },
    /// Clients tell the sender of each record whether that one was at fault, or another in its batch.
    #[error("{first}; later records are refused too")]
    Several { first: Box<InvalidBatch>, later: Vec<InvalidBatch> },
}

impl InvalidBatch {
    pub fn code(&self) -> ErrorCode {
        use InvalidBatch::*;
        match self {
            Unreadable(BatchError::Crc | BatchError::Length(_) | BatchError::Magic(..0 | 3..)) => {
                ErrorCode::CORRUPT_MESSAGE
            }
            // The Java producer answers this code by splitting the batch.
            TooLarge { .. } | InflatesTooFar(_) => ErrorCode::MESSAGE_TOO_LARGE,
            ZstdNotAllowed => ErrorCode::UNSUPPORTED_COMPRESSION_TYPE,
            NoTransactionalId => ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            ClaimsAppendTime | Timestamp { .. } => ErrorCode::INVALID_TIMESTAMP,
            Several { later, .. } if later.iter().any(|fault| matches!(fault, Timestamp { .. })) => {
                ErrorCode::INVALID_TIMESTAMP
            }
            Several { first, .. } => first.code(),
            Unreadable(_) | Shape(_) | OffsetDelta { .. } | NullKey { .. } | RecordTooLarge { .. } => {
                ErrorCode::INVALID_RECORD
            }
        }
    }

    /// The records at fault, if any are: each one's index, and what is wrong with it.
    pub fn culprits(&self) -> impl Iterator<Item = (i32, &InvalidBatch)> {
        let (first, later) = match self {
            InvalidBatch::Several { first, later } => (&**first, &later[..]),
            only => (only, &[][..]),
        };
        std::iter::once(first).chain(later).filter_map(|fault| Some((fault.record_index()?, fault)))
    }

    fn record_index(&self) -> Option<i32> {
        use InvalidBatch::*;
        match *self {
            Unreadable(BatchError::MalformedRecord(index))
            | OffsetDelta { index, .. }
            | NullKey { index }
            | RecordTooLarge { index, .. }
            | Timestamp { index, .. } => Some(index),
            _ => None,
        }
    }
}

impl BatchRules {
    /// Checks one partition's part of a Produce request. Copies nothing unless the codec must change.
    pub fn validate(
        &self,
        bytes: &Bytes,
        sender: Sender,
        now: Timestamp,
    ) -> Result<ValidBatch, InvalidBatch> {
        let batch = Batch::parse(bytes)?;
        let sent = *batch.header();
        if Batch::parse(&bytes[sent.size()..]).is_ok() {
            return Err(InvalidBatch::Shape("a request may hold only one batch for each partition"));
        }
        self.check_size(sent.size())?;
        batch.verify_crc()?;
        self.check_header(&sent, sender)?;

        let codec = sent.codec()?;
        let stored_codec = self.compression.unwrap_or(codec);
        let mut header = sent;
        header.set_attributes(stored_codec, self.timestamp_type);
        let mut body = bytes.slice(HEADER_LEN..sent.size());
        let recompressed = with_buffer(|buffer| {
            let plain = codec.inflate(&body, buffer).map_err(|error| match error {
                BatchError::InflatesPast(limit) => too_far(&sent, limit),
                error => error.into(),
            })?;
            header.set_max_timestamp(self.check_records(Records::new(&header, plain), codec, now)?);
            if stored_codec == codec {
                return Ok(None);
            }
            let recompressed = stored_codec.compress(plain.into());
            self.check_size(HEADER_LEN + recompressed.len())?;
            match inflate_limit(recompressed.len()) {
                limit if plain.len() > limit => Err(too_far(&sent, limit)),
                _ => Ok(Some(recompressed)),
            }
        })?;
        if let Some(recompressed) = recompressed {
            body = recompressed.into();
        }
        if header != sent {
            header.seal(&body);
        }
        Ok(ValidBatch { header, body })
    }

    fn check_size(&self, size: usize) -> Result<(), InvalidBatch> {
        let limit = self.max_batch_bytes;
        if size > limit { Err(InvalidBatch::TooLarge { size, limit }) } else { Ok(()) }
    }

    fn check_header(&self, header: &BatchHeader, sender: Sender) -> Result<(), InvalidBatch> {
        let has_producer = header.producer_id().known().is_some();
        let by_broker = [self.timestamp_type, header.timestamp_type()] == [TimestampType::LogAppendTime; 2];
        Err(if header.base_offset() != Offset(0) {
            InvalidBatch::Shape("a producer's batch must have the base offset 0")
        } else if header.record_count() < 1 {
            InvalidBatch::Shape("a batch must hold at least one record")
        } else if header.last_offset_delta() != header.record_count() - 1 {
            InvalidBatch::Shape("the batch's last offset delta does not match its record count")
        } else if header.is_control() {
            InvalidBatch::Shape("a producer may not write control batches")
        } else if has_producer && (header.base_sequence() < 0 || header.producer_epoch().known().is_none()) {
            InvalidBatch::Shape("a batch with a producer id needs an epoch and a sequence number")
        } else if header.is_transactional() && !sender.has_transactional_id {
            InvalidBatch::NoTransactionalId
        } else if header.is_transactional() && !has_producer {
            InvalidBatch::Shape("a transactional batch needs a producer id")
        } else if header.codec()? == Codec::Zstd && !sender.may_use_zstd {
            InvalidBatch::ZstdNotAllowed
        } else if by_broker {
            InvalidBatch::ClaimsAppendTime
        } else {
            return Ok(());
        })
    }

    /// Gives the batch's true largest timestamp.
    fn check_records(
        &self,
        records: Records,
        codec: Codec,
        now: Timestamp,
    ) -> Result<Timestamp, InvalidBatch> {
        let by_producer = self.timestamp_type == TimestampType::CreateTime;
        let before = i64::try_from(self.max_timestamp_before.as_millis()).unwrap_or(i64::MAX);
        let (earliest, latest) = (Timestamp(now.0.saturating_sub(before)), now + self.max_timestamp_after);
        let limit = if codec == Codec::None { usize::MAX } else { self.max_decompressed_record_bytes };
        let mut largest = Timestamp::NONE;
        let mut faults = Vec::new();
        for (index, record) in (0..).zip(records) {
            let record = record?;
            let timestamp = record.timestamp;
            if record.offset.0 != i64::from(index) {
                return Err(InvalidBatch::OffsetDelta { index, delta: record.offset.0 });
            }
            let untimely = (timestamp < earliest || timestamp > latest) && timestamp != Timestamp::NONE;
            let fault = if self.compacted && record.key.is_none() {
                InvalidBatch::NullKey { index }
            } else if record.size > limit {
                InvalidBatch::RecordTooLarge { index, limit }
            } else if untimely && by_producer {
                InvalidBatch::Timestamp { index, timestamp, earliest, latest }
            } else {
                largest = largest.max(timestamp);
                continue;
            };
            faults.push(fault);
            if faults.len() == MAX_NAMED_RECORDS {
                break;
            }
        }
        match faults.len() {
            0 => Ok(if by_producer { largest } else { now }),
            1 => Err(faults.remove(0)),
            _ => Err(InvalidBatch::Several { first: Box::new(faults.remove(0)), later: faults }),
        }
    }
}

fn too_far(header: &BatchHeader, limit: usize) -> InvalidBatch {
    match header.record_count() {
        1 => InvalidBatch::RecordTooLarge { index: 0, limit },
        _ => InvalidBatch::InflatesTooFar(limit),
    }
}

fn with_buffer<T>(work: impl FnOnce(&mut InflateBuffer) -> T) -> T {
    BUFFER.with_borrow_mut(|buffer| {
        let outcome = work(buffer);
        buffer.trim();
        outcome
    })
}
