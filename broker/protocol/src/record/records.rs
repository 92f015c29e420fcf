//! The records inside a batch.

use super::{BatchError, BatchHeader, TimestampType};
use crate::{Offset, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: Offset,
    pub timestamp: Timestamp,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// Its encoded size, headers included.
    pub size: usize,
    /// Their count, and then they.
    headers: &'a [u8],
}

/// A key and a value.
pub type Header<'a> = (&'a [u8], Option<&'a [u8]>);

impl<'a> Record<'a> {
    pub fn headers(&self) -> impl Iterator<Item = Header<'a>> + use<'a> {
        let mut fields = Fields(self.headers);
        (0..fields.int().unwrap_or(0)).map_while(move |_| Some((fields.nullable()??, fields.nullable()?)))
    }
}

/// Reads records in place, and checks that their number is the header's. Ends after an error.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    rest: Fields<'a>,
    base_offset: Offset,
    base_timestamp: Timestamp,
    append_time: Option<Timestamp>,
    count: i32,
    index: i32,
}

impl<'a> Records<'a> {
    pub(super) fn new(header: &BatchHeader, plain: &'a [u8]) -> Records<'a> {
        let by_broker = header.timestamp_type() == TimestampType::LogAppendTime;
        Records {
            rest: Fields(plain),
            base_offset: header.base_offset(),
            base_timestamp: header.base_timestamp(),
            append_time: by_broker.then(|| header.max_timestamp()),
            count: header.record_count(),
            index: 0,
        }
    }

    #[inline(always)]
    fn read(&mut self) -> Option<Record<'a>> {
        let mut fields = Fields(self.rest.nullable()??);
        let size = fields.0.len();
        let _attributes = fields.byte()?;
        let created = Timestamp(self.base_timestamp.0.wrapping_add(fields.number::<10>()?));
        let offset = self.base_offset + i64::from(fields.int()?);
        let (key, value) = (fields.nullable()?, fields.nullable()?);
        let headers = fields.0;
        for _header in 0..u32::try_from(fields.int()?).ok()? {
            let _key = fields.nullable()??;
            let _value = fields.nullable()?;
        }
        let timestamp = self.append_time.unwrap_or(created);
        fields.0.is_empty().then_some(Record { offset, timestamp, key, value, size, headers })
    }

    /// Also gives the record's bytes after its timestamp.
    pub(super) fn next_with_remainder(&mut self) -> Option<Result<(Record<'a>, &'a [u8]), BatchError>> {
        let mut from = self.rest.clone();
        Some(self.next()?.map(|record| {
            let (_length, _attributes, _timestamp) = (from.int(), from.byte(), from.number::<10>());
            (record, &from.0[..from.0.len() - self.rest.0.len()])
        }))
    }

    #[cold]
    fn fail(&mut self, error: BatchError) -> BatchError {
        (self.rest, self.index) = (Fields(&[]), self.count);
        error
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, BatchError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        match (self.index >= self.count, self.rest.0.is_empty()) {
            (true, true) => None,
            (false, false) => {
                let index = self.index;
                self.index += 1;
                Some(self.read().ok_or_else(|| self.fail(BatchError::MalformedRecord(index))))
            }
            _ => Some(Err(self.fail(BatchError::RecordCount(self.count)))),
        }
    }
}

/// Each read gives `None` if the bytes are malformed.
#[derive(Clone, Debug)]
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// A zigzag varint of at most `BYTES` bytes.
    #[inline(always)]
    fn number<const BYTES: u32>(&mut self) -> Option<i64> {
        let mut zigzag = 0;
        for index in 0..BYTES {
            let byte = self.byte()?;
            zigzag |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
            }
        }
        None
    }

    #[inline(always)]
    fn int(&mut self) -> Option<i32> {
        self.number::<5>()?.try_into().ok()
    }

    #[inline(always)]
    fn nullable(&mut self) -> Option<Option<&'a [u8]>> {
        match self.int()? {
            -1 => Some(None),
            length => self.0.split_off(..usize::try_from(length).ok()?).map(Some),
        }
    }
}
