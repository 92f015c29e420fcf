//! The wire forms of numbers, ids, strings, bytes and collections.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{DecodeError, Decoder, Encoder, Wire};
use crate::ids::*;
use crate::{ApiKey, ErrorCode};

macro_rules! big_endian {
    ($($number:ty),*) => {$(
        impl Wire for $number {
            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                out.put(&self.to_be_bytes());
            }

            #[inline]
            fn decode(input: &mut Decoder<'_>) -> Result<Self, DecodeError> {
                input.array().map(Self::from_be_bytes)
            }
        }
    )*};
}

big_endian!(i8, i16, i32, i64, u16, u32, u64, f64);

macro_rules! transparent {
    ($($name:ty),*) => {$(
        impl Wire for $name {
            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                self.0.encode(out);
            }

            #[inline]
            fn decode(input: &mut Decoder<'_>) -> Result<Self, DecodeError> {
                Wire::decode(input).map(Self)
            }
        }
    )*};
}

transparent!(ApiKey, NodeId, BrokerEpoch, PartitionIndex, LeaderEpoch, PartitionEpoch, Offset);
transparent!(MetadataOffset, ProducerId, ProducerEpoch, Generation, Timestamp);
transparent!(TopicId, ClusterId, DiskId, IncarnationId);

impl Wire for ErrorCode {
    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        out.codes.insert(*self);
        self.0.encode(out);
    }

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        Wire::decode(input).map(Self)
    }
}

impl Wire for [u8; 16] {
    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        out.put(self);
    }

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        input.array()
    }
}

impl Wire for PartitionId {
    fn encode(&self, out: &mut Encoder<'_>) {
        self.topic.encode(out);
        self.index.encode(out);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        Ok(Self { topic: Wire::decode(input)?, index: Wire::decode(input)? })
    }
}

impl Wire for bool {
    fn encode(&self, out: &mut Encoder<'_>) {
        i8::from(*self).encode(out);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        Ok(i8::decode(input)? != 0)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn encode(&self, out: &mut Encoder<'_>) {
        T::encode_nullable(self.as_ref(), out);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        T::decode_nullable(input)
    }
}

/// The plain form of a type whose length can say "null": the nullable form, but never null.
macro_rules! never_null {
    () => {
        fn encode(&self, out: &mut Encoder<'_>) {
            Self::encode_nullable(Some(self), out);
        }

        fn decode(input: &mut Decoder<'_>) -> Result<Self, DecodeError> {
            Self::decode_nullable(input)?.ok_or(DecodeError::UnexpectedNull)
        }
    };
}

impl Wire for String {
    never_null!();

    fn encode_nullable(value: Option<&Self>, out: &mut Encoder<'_>) {
        out.string(value.map(String::as_str));
    }

    fn decode_nullable(input: &mut Decoder<'_>) -> Result<Option<Self>, DecodeError> {
        input.string()
    }
}

impl Wire for Bytes {
    never_null!();

    fn encode_nullable(value: Option<&Self>, out: &mut Encoder<'_>) {
        out.length(value.map(Bytes::len));
        out.put(value.map_or(&[], |bytes| bytes));
    }

    fn decode_nullable(input: &mut Decoder<'_>) -> Result<Option<Self>, DecodeError> {
        input.copied_bytes()
    }
}

impl<T: Wire> Wire for Vec<T> {
    never_null!();

    fn encode_nullable(value: Option<&Self>, out: &mut Encoder<'_>) {
        out.length(value.map(Vec::len));
        for item in value.map_or(&[][..], |items| items) {
            item.encode(out);
        }
    }

    fn decode_nullable(input: &mut Decoder<'_>) -> Result<Option<Self>, DecodeError> {
        let Some(count) = input.count(size_of::<T>())? else { return Ok(None) };
        let mut items = Vec::with_capacity(count);
        for _ in 0..count {
            items.push(T::decode(input)?);
        }
        Ok(Some(items))
    }
}

/// An array of keys, each followed by its value.
impl<K: Wire + Ord, V: Wire> Wire for BTreeMap<K, V> {
    never_null!();

    fn encode_nullable(value: Option<&Self>, out: &mut Encoder<'_>) {
        out.length(value.map(BTreeMap::len));
        for (key, value) in value.into_iter().flatten() {
            key.encode(out);
            value.encode(out);
        }
    }

    fn decode_nullable(input: &mut Decoder<'_>) -> Result<Option<Self>, DecodeError> {
        // A tree's nodes may be half empty.
        let Some(count) = input.count(2 * size_of::<(K, V)>())? else { return Ok(None) };
        (0..count).map(|_| Ok((K::decode(input)?, V::decode(input)?))).collect::<Result<_, _>>().map(Some)
    }
}

/// Record batches inside a message. Null reads as no batches, and is never written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Records {
    /// When decoded, a view of the frame and not a copy.
    Bytes(Bytes),
    /// This many bytes, which the sender splices into the [`Gap`](super::Gap) that the encoder leaves.
    Deferred(usize),
}

impl Records {
    /// The batches that are in memory, which is all of them in a decoded message.
    pub fn into_bytes(self) -> Bytes {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Deferred(_) => Bytes::new(),
        }
    }
}

impl Default for Records {
    fn default() -> Self {
        Self::Bytes(Bytes::new())
    }
}

impl From<Bytes> for Records {
    fn from(bytes: Bytes) -> Self {
        Self::Bytes(bytes)
    }
}

impl Wire for Records {
    fn encode(&self, out: &mut Encoder<'_>) {
        match self {
            Self::Bytes(bytes) => bytes.encode(out),
            Self::Deferred(len) => out.defer(*len),
        }
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        Ok(Self::Bytes(input.shared_bytes()?.unwrap_or_default()))
    }
}
