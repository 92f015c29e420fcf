//! Writes values to the end of a buffer.

use bytes::{BufMut, BytesMut};

use super::{MAX_STRING_BYTES, Wire};
use crate::ErrorSet;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    #[error("a string of {0} bytes is longer than the {MAX_STRING_BYTES} that the protocol allows")]
    StringTooLong(usize),
    #[error("a length of {0} is more than the protocol's 32 bits can hold")]
    TooLong(usize),
    #[error("tagged field {tag} is set, but version {version} is not flexible")]
    TagInFixedVersion { tag: u32, version: i16 },
    #[error("records can be deferred only in an untagged field of a response")]
    MisplacedDeferral,
}

/// A place where the sender must splice in the bytes of a `Records::Deferred`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    /// The bytes belong before this index of the buffer.
    pub position: usize,
    pub len: usize,
}

/// Remembers its first error until the end, so that writing a field has no result to check.
pub struct Encoder<'a> {
    buffer: &'a mut BytesMut,
    start: usize,
    version: i16,
    flexible: bool,
    gaps: Vec<Gap>,
    error: Option<EncodeError>,
    /// The error codes written so far.
    pub(crate) codes: ErrorSet,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(buffer: &'a mut BytesMut, version: i16, flexible: bool) -> Self {
        let codes = ErrorSet::default();
        Self { start: buffer.len(), buffer, version, flexible, gaps: Vec::new(), error: None, codes }
    }

    #[inline]
    pub fn version(&self) -> i16 {
        self.version
    }

    #[inline]
    pub fn no_tags(&mut self) {
        if self.flexible {
            self.put(&[0]);
        }
    }

    /// Writes those of a struct's tagged fields that have a value.
    pub fn tags(&mut self, fields: &[(u32, Option<&dyn Wire>)]) {
        let mut present = fields.iter().filter_map(|(tag, value)| Some((*tag, (*value)?)));
        if !self.flexible {
            if let Some((tag, _)) = present.next() {
                self.fail(EncodeError::TagInFixedVersion { tag, version: self.version });
            }
            return;
        }
        self.varint(present.clone().count() as u64);
        for (tag, value) in present {
            self.varint(tag.into());
            let (start, gaps) = (self.buffer.len(), self.gaps.len());
            value.encode(self);
            // The size goes first but is known last.
            let size = self.buffer.len() - start;
            self.varint(size as u64);
            self.buffer[start..].rotate_left(size);
            if self.gaps.len() > gaps {
                self.fail(EncodeError::MisplacedDeferral);
            }
        }
    }

    pub fn nullable_if<T: Wire + Default>(&mut self, nullable: bool, value: &Option<T>) {
        match value {
            _ if nullable => value.encode(self),
            Some(value) => value.encode(self),
            None => T::default().encode(self),
        }
    }

    #[inline]
    pub(crate) fn put(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The length of an array or of bytes.
    pub(crate) fn length(&mut self, length: Option<usize>) {
        let signed = match length.map(|length| i32::try_from(length).map_err(|_| length)) {
            None => -1,
            Some(Ok(length)) => length,
            Some(Err(length)) => return self.fail(EncodeError::TooLong(length)),
        };
        if self.flexible {
            self.varint((i64::from(signed) + 1).unsigned_abs());
        } else {
            signed.encode(self);
        }
    }

    pub(crate) fn string(&mut self, text: Option<&str>) {
        let bytes = text.unwrap_or_default().as_bytes();
        let Ok(length) = i16::try_from(bytes.len()) else {
            return self.fail(EncodeError::StringTooLong(bytes.len()));
        };
        if self.flexible {
            self.length(text.map(str::len));
        } else {
            text.map_or(-1, |_| length).encode(self);
        }
        self.put(bytes);
    }

    pub(crate) fn defer(&mut self, len: usize) {
        self.length(Some(len));
        self.gaps.push(Gap { position: self.buffer.len(), len });
    }

    pub(crate) fn set_flexible(&mut self, flexible: bool) {
        self.flexible = flexible;
    }

    /// Fills the first four bytes written with the size of all that follows them, gaps included.
    pub(crate) fn set_frame_size(&mut self) {
        let (prefix, frame) = self.buffer[self.start..].split_at_mut(4);
        let size = self.gaps.iter().fold(frame.len(), |size, gap| size.saturating_add(gap.len));
        match i32::try_from(size) {
            Ok(size) => prefix.copy_from_slice(&size.to_be_bytes()),
            Err(_) => self.fail(EncodeError::TooLong(size)),
        }
    }

    /// After an error, takes back all that was written.
    pub(crate) fn finish(self) -> Result<Vec<Gap>, EncodeError> {
        let Some(error) = self.error else { return Ok(self.gaps) };
        self.buffer.truncate(self.start);
        Err(error)
    }

    pub(crate) fn finish_whole(mut self) -> Result<(), EncodeError> {
        if !self.gaps.is_empty() {
            self.fail(EncodeError::MisplacedDeferral);
        }
        self.finish().map(drop)
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.buffer.put_u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.buffer.put_u8(value as u8);
    }

    #[cold]
    fn fail(&mut self, error: EncodeError) {
        self.error.get_or_insert(error);
    }
}
