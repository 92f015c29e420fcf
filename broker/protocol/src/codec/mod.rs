//! Kafka's way of laying values out as bytes.

mod decoder;
mod encoder;
mod values;

use bytes::{Bytes, BytesMut};

pub use decoder::{DecodeError, Decoder, MAX_DECODED_BYTES};
pub use encoder::{EncodeError, Encoder, Gap};
pub use values::Records;

/// The longest string, in bytes, that the protocol carries.
pub const MAX_STRING_BYTES: usize = i16::MAX as usize;

/// A value with a wire form. Derive it:
///
/// ```text
/// #[derive(Wire)]
/// #[wire(flexible = 4..)]
/// struct Example {
///     name: String,
///     #[wire(versions = 1..=3, default = Offset::NONE)]
///     start: Offset,
///     #[wire(nullable = 2..)]
///     parts: Option<Vec<Part>>,
///     #[wire(versions = 4.., tag = 0)]
///     rack: Option<String>,
/// }
/// ```
///
/// - `flexible` names the versions with compact lengths and tagged fields. Only the outermost value's
///   counts; what it holds follows it.
/// - `versions` are those that carry the field. In others it is not written, and reads as its default.
/// - `default` replaces the type's own. A struct that uses it gets its `Default` from this derive.
/// - `tag` makes a tagged field, which is written only when it differs from its default. Readers skip
///   tags that they do not know.
/// - An `Option` is nullable. `nullable` narrows that to some versions; in others `None` is written as empty.
/// - Each variant of an enum has a `#[wire(code = N)]`, written as an int16, and at most one unnamed value.
pub trait Wire {
    fn is_flexible(_version: i16) -> bool
    where
        Self: Sized,
    {
        false
    }

    fn encode(&self, out: &mut Encoder<'_>);

    fn decode(input: &mut Decoder<'_>) -> Result<Self, DecodeError>
    where
        Self: Sized;

    /// A marker byte comes first, unless the type has a length to say "null" with.
    fn encode_nullable(value: Option<&Self>, out: &mut Encoder<'_>)
    where
        Self: Sized,
    {
        match value {
            Some(value) => {
                1i8.encode(out);
                value.encode(out);
            }
            None => (-1i8).encode(out),
        }
    }

    fn decode_nullable(input: &mut Decoder<'_>) -> Result<Option<Self>, DecodeError>
    where
        Self: Sized,
    {
        if i8::decode(input)? < 0 { Ok(None) } else { Self::decode(input).map(Some) }
    }
}

/// Appends `value` to `buffer`, which an error leaves as it was.
pub fn encode_into<T: Wire>(buffer: &mut BytesMut, value: &T, version: i16) -> Result<(), EncodeError> {
    let mut out = Encoder::new(buffer, version, T::is_flexible(version));
    value.encode(&mut out);
    out.finish_whole()
}

pub fn to_bytes<T: Wire>(value: &T, version: i16) -> Result<Bytes, EncodeError> {
    let mut buffer = BytesMut::new();
    encode_into(&mut buffer, value, version)?;
    Ok(buffer.freeze())
}

/// Decodes bytes that came from a client, within the memory budget of a message.
pub fn from_bytes<T: Wire>(bytes: &[u8], version: i16) -> Result<T, DecodeError> {
    T::decode(&mut Decoder::untrusted(bytes, version, T::is_flexible(version)))
}

/// Decodes bytes that a broker wrote. What was stored must load again, so the budget has no ceiling.
pub fn from_stored<T: Wire>(bytes: &[u8], version: i16) -> Result<T, DecodeError> {
    T::decode(&mut Decoder::stored(bytes, version, T::is_flexible(version)))
}

/// The derive lists each struct's fields here, so that this crate's tests can fill in every message.
#[doc(hidden)]
#[macro_export]
#[cfg(not(test))]
macro_rules! wire_fields {
    ($($unused:tt)*) => {};
}

#[macro_export]
#[cfg(test)]
macro_rules! wire_fields {
    ($name:ident: $($field:ident)*) => {
        impl $crate::tests::Sample for $name {
            fn sample(source: &mut $crate::tests::Source) -> Self {
                Self { $($field: $crate::tests::Sample::sample(source)),* }
            }
        }
    };
}
