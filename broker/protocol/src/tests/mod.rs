//! Tests that run over every message and version.

mod fixtures;
mod hostile;
mod reference;
mod sample;
mod stored;

use std::ops::RangeInclusive;

use bytes::Bytes;
use kafka_protocol::protocol::{Decodable, Encodable, Message};

pub(crate) use sample::{Sample, Source};

use crate::{DecodeError, Wire, from_bytes, to_bytes};

/// What a codec made of some bytes: the value as text, and the value encoded again.
type Echo = (String, Bytes);

/// One request or response, with its types erased.
pub(crate) struct Subject {
    name: &'static str,
    versions: RangeInclusive<i16>,
    sample: fn(&mut Source, i16) -> Bytes,
    decode: fn(&[u8], i16) -> Result<(), DecodeError>,
    echo: fn(&[u8], i16) -> Echo,
    reference_versions: RangeInclusive<i16>,
    reference_echo: fn(Bytes, i16) -> Result<Echo, String>,
}

impl Subject {
    pub(crate) fn new<Ours, Theirs>(name: &'static str, versions: RangeInclusive<i16>) -> Self
    where
        Ours: Wire + Sample + std::fmt::Debug,
        Theirs: Message + Decodable + Encodable + std::fmt::Debug,
    {
        Self {
            name,
            versions,
            sample: |source, version| to_bytes(&Ours::sample(source), version).unwrap(),
            decode: |bytes, version| from_bytes::<Ours>(bytes, version).map(drop),
            echo: |bytes, version| {
                let value: Ours = from_bytes(bytes, version).unwrap();
                (format!("{value:?}"), to_bytes(&value, version).unwrap())
            },
            reference_versions: Theirs::VERSIONS.min..=Theirs::VERSIONS.max,
            reference_echo: |mut bytes, version| {
                let value = Theirs::decode(&mut bytes, version).map_err(|error| error.to_string())?;
                let mut again = Vec::new();
                value.encode(&mut again, version).map_err(|error| error.to_string())?;
                Ok((format!("{value:?}"), again.into()))
            },
        }
    }
}
