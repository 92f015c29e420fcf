//! Reads values from bytes that may be hostile.
//!
//! A length counts only once the input is known to hold that many bytes, and every allocation is paid
//! for, before it is made, from a budget that follows the size of the input.

use bytes::Bytes;

use super::{MAX_STRING_BYTES, Wire};

/// The most memory that one message may decode into. Records are not copied, so they do not count.
pub const MAX_DECODED_BYTES: usize = 32 << 20;
/// Each item gets an answer, which may take far more memory than it. A request that names 200,000 topics of one
/// partition has 400,000.
pub const MAX_REQUEST_ITEMS: usize = 1 << 19;
const BASE_BUDGET: usize = 16 << 10;
const BUDGET_PER_BYTE: usize = 16;
/// A stored struct of absent tagged fields is one byte, however large it is in memory.
const BUDGET_PER_STORED_BYTE: usize = 1024;
/// What an allocator spends on even one byte.
const SMALLEST_ALLOCATION: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the message ends in the middle of a field")]
    Truncated,
    #[error("a field that cannot be null is null")]
    UnexpectedNull,
    #[error("a variable-length integer has more than 32 bits")]
    VarintTooLong,
    #[error("a string of {0} bytes is longer than the {MAX_STRING_BYTES} that the protocol allows")]
    StringTooLong(usize),
    #[error("the message holds so many items that it would take more than its {0} bytes of memory")]
    OverBudget(usize),
    #[error("the request lists more than {0} items")]
    TooManyItems(usize),
    #[error("{code} is not a known kind of {of}")]
    UnknownVariant { of: &'static str, code: i16 },
    #[error("version {version} of {api} is not supported")]
    UnsupportedVersion { api: &'static str, version: i16 },
    #[error("a frame of {size} bytes is outside the allowed 0 to {limit}")]
    FrameSize { size: i32, limit: usize },
}

type ReadTag<'r, 'a> = &'r mut dyn FnMut(u32, &mut Decoder<'a>) -> Result<(), DecodeError>;

pub struct Decoder<'a> {
    rest: &'a [u8],
    /// The owner of `rest`, where records can share it.
    frame: Option<&'a Bytes>,
    version: i16,
    flexible: bool,
    budget: usize,
    spent: usize,
    /// How many more the message's arrays may hold together.
    items_left: usize,
}

impl<'a> Decoder<'a> {
    pub(crate) fn untrusted(bytes: &'a [u8], version: i16, flexible: bool) -> Self {
        let budget = bytes.len().saturating_mul(BUDGET_PER_BYTE).saturating_add(BASE_BUDGET);
        let budget = budget.min(MAX_DECODED_BYTES);
        Self { rest: bytes, frame: None, version, flexible, budget, spent: 0, items_left: usize::MAX }
    }

    pub(crate) fn sharing(frame: &'a Bytes, version: i16, flexible: bool) -> Self {
        Self { frame: Some(frame), ..Self::untrusted(frame, version, flexible) }
    }

    pub(crate) fn request(frame: &'a Bytes, version: i16, flexible: bool) -> Self {
        Self { items_left: MAX_REQUEST_ITEMS, ..Self::sharing(frame, version, flexible) }
    }

    pub(crate) fn stored(bytes: &'a [u8], version: i16, flexible: bool) -> Self {
        let budget = bytes.len().saturating_mul(BUDGET_PER_STORED_BYTE).saturating_add(BASE_BUDGET);
        Self { budget, ..Self::untrusted(bytes, version, flexible) }
    }

    #[inline]
    pub fn version(&self) -> i16 {
        self.version
    }

    #[inline]
    pub fn skip_tags(&mut self) -> Result<(), DecodeError> {
        self.tags(&mut |_, _| Ok(()))
    }

    /// Hands each tagged field to `read`, which sees that field's bytes alone and may leave them unread.
    pub fn tags(&mut self, read: ReadTag<'_, 'a>) -> Result<(), DecodeError> {
        if !self.flexible {
            return Ok(());
        }
        for _ in 0..self.varint()? {
            let tag = self.varint()?;
            let size = self.varint()?;
            let field = self.take(size as usize)?;
            let after = std::mem::replace(&mut self.rest, field);
            read(tag, self)?;
            self.rest = after;
        }
        Ok(())
    }

    pub fn nullable_if<T: Wire>(&mut self, nullable: bool) -> Result<Option<T>, DecodeError> {
        if nullable { T::decode_nullable(self) } else { T::decode(self).map(Some) }
    }

    pub(crate) fn remaining(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.rest = rest;
        Ok(*bytes)
    }

    /// The number of items in an array, once the memory for them is paid for.
    pub(crate) fn count(&mut self, item_size: usize) -> Result<Option<usize>, DecodeError> {
        let Some(count) = self.length()? else { return Ok(None) };
        if count > self.rest.len() {
            return Err(DecodeError::Truncated);
        }
        self.items_left =
            self.items_left.checked_sub(count).ok_or(DecodeError::TooManyItems(MAX_REQUEST_ITEMS))?;
        self.spend(count.saturating_mul(item_size))?;
        Ok(Some(count))
    }

    /// Like Kafka, replaces bytes that are not UTF-8, so that a client id in Latin-1 still connects.
    pub(crate) fn string(&mut self) -> Result<Option<String>, DecodeError> {
        let length = if self.flexible { self.length()? } else { usize::try_from(i16::decode(self)?).ok() };
        let Some(length) = length else { return Ok(None) };
        if length > MAX_STRING_BYTES {
            return Err(DecodeError::StringTooLong(length));
        }
        let text = String::from_utf8_lossy(self.take(length)?).into_owned();
        if text.len() > MAX_STRING_BYTES {
            return Err(DecodeError::StringTooLong(text.len()));
        }
        self.spend(text.capacity())?;
        Ok(Some(text))
    }

    /// Copies, so that a few bytes that are kept for long do not keep a whole read buffer alive.
    pub(crate) fn copied_bytes(&mut self) -> Result<Option<Bytes>, DecodeError> {
        let Some(length) = self.length()? else { return Ok(None) };
        let bytes = self.take(length)?;
        self.spend(length)?;
        Ok(Some(Bytes::copy_from_slice(bytes)))
    }

    pub(crate) fn shared_bytes(&mut self) -> Result<Option<Bytes>, DecodeError> {
        let Some(frame) = self.frame else { return self.copied_bytes() };
        let Some(length) = self.length()? else { return Ok(None) };
        Ok(Some(frame.slice_ref(self.take(length)?)))
    }

    fn length(&mut self) -> Result<Option<usize>, DecodeError> {
        Ok(if self.flexible {
            (self.varint()? as usize).checked_sub(1)
        } else {
            usize::try_from(i32::decode(self)?).ok()
        })
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], DecodeError> {
        let (bytes, rest) = self.rest.split_at_checked(length).ok_or(DecodeError::Truncated)?;
        self.rest = rest;
        Ok(bytes)
    }

    fn varint(&mut self) -> Result<u32, DecodeError> {
        let mut value = 0u64;
        for shift in [0, 7, 14, 21, 28] {
            let [byte] = self.array()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return u32::try_from(value).map_err(|_| DecodeError::VarintTooLong);
            }
        }
        Err(DecodeError::VarintTooLong)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), DecodeError> {
        if bytes > 0 {
            self.spent = self.spent.saturating_add(bytes.max(SMALLEST_ALLOCATION));
        }
        if self.spent > self.budget { Err(DecodeError::OverBudget(self.budget)) } else { Ok(()) }
    }
}
