//! How the records of both internal topics are framed.

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::{DecodeError, EncodeError, Wire, encode_into, from_stored};

/// A record of an internal topic. A missing value deletes its key.
pub trait Stored: Sized {
    fn encode(&self) -> Result<(Bytes, Option<Bytes>), RecordError>;

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self, RecordError>;
}

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("record type {0} is unknown to this version of Klamm")]
    UnknownType(i16),
    #[error("version {version} of record type {kind} is unknown to this version of Klamm")]
    UnknownVersion { kind: i16, version: i16 },
    #[error("state {0} of a transaction is unknown to this version of Klamm")]
    UnknownState(i8),
    #[error("malformed record: {0}")]
    Malformed(#[from] DecodeError),
    #[error("cannot store the record: {0}")]
    Unwritable(#[from] EncodeError),
}

/// A key starts with its type, and a value with its version. Keys are the same in every version.
pub(crate) fn write(number: i16, body: &impl Wire) -> Result<Bytes, RecordError> {
    let mut buffer = BytesMut::with_capacity(128);
    buffer.put_i16(number);
    encode_into(&mut buffer, body, number)?;
    Ok(buffer.freeze())
}

pub(crate) fn split(bytes: &[u8]) -> Result<(i16, &[u8]), RecordError> {
    Ok((from_stored(bytes, 0)?, bytes.get(size_of::<i16>()..).unwrap_or_default()))
}

pub(crate) fn read<T: Wire>(kind: i16, value: &[u8], last_version: i16) -> Result<T, RecordError> {
    let (version, body) = split(value)?;
    if !(0..=last_version).contains(&version) {
        return Err(RecordError::UnknownVersion { kind, version });
    }
    Ok(from_stored(body, version)?)
}
