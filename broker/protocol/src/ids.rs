//! Ids, offsets and epochs, each with a type of its own so that they cannot be mixed up.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $inner);

        impl $name {
            /// How the wire says "absent" or "unknown".
            pub const NONE: Self = Self(-1);

            /// This value, unless it is negative and so stands for none.
            pub fn known(self) -> Option<Self> {
                (self.0 >= 0).then_some(self)
            }

            pub fn next(self) -> Self {
                Self(self.0.saturating_add(1))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

numbers! {
    /// A broker or a controller.
    NodeId(i32);
    /// One registration of a broker's process.
    BrokerEpoch(i64);
    /// A partition's number within its topic.
    PartitionIndex(i32);
    /// Rises when a partition's leader changes.
    LeaderEpoch(i32);
    /// Rises with every change to a partition's metadata.
    PartitionEpoch(i32);
    /// A record's place in a partition.
    Offset(i64);
    /// A place in the metadata log.
    MetadataOffset(i64);
    ProducerId(i64);
    ProducerEpoch(i16);
    /// Rises with each rebalance of a group: a classic group's generation, or a consumer group's epoch.
    Generation(i32);
    /// Milliseconds since the Unix epoch.
    Timestamp(i64);
}

impl Add<i64> for Offset {
    type Output = Offset;

    fn add(self, records: i64) -> Offset {
        Offset(self.0.saturating_add(records))
    }
}

impl Sub for Offset {
    type Output = i64;

    fn sub(self, earlier: Offset) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Timestamp {
    /// The time since `earlier`, or zero if that lies ahead.
    pub fn since(self, earlier: Timestamp) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

impl Add<Duration> for Timestamp {
    type Output = Timestamp;

    fn add(self, span: Duration) -> Timestamp {
        Timestamp(self.0.saturating_add(i64::try_from(span.as_millis()).unwrap_or(i64::MAX)))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not an id: expected 22 characters of URL-safe base64")]
pub struct MalformedId(pub String);

macro_rules! uuids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; 16]);

        impl $name {
            /// How the wire says "absent".
            pub const ZERO: Self = Self([0; 16]);

            /// Makes an id from random bytes. It is never one of Kafka's reserved ids, and its text
            /// never starts with a dash, which command lines would take for a flag.
            pub fn from_random(mut bytes: [u8; 16]) -> Self {
                bytes[0] &= 0x7f;
                bytes[6] = bytes[6] & 0x0f | 0x40;
                Self(bytes)
            }

            pub fn known(self) -> Option<Self> {
                (self != Self::ZERO).then_some(self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&URL_SAFE_NO_PAD.encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({self})", stringify!($name))
            }
        }

        impl FromStr for $name {
            type Err = MalformedId;

            fn from_str(text: &str) -> Result<Self, MalformedId> {
                let bytes = URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
                bytes.map(Self).ok_or_else(|| MalformedId(text.to_owned()))
            }
        }
    )*};
}

uuids! {
    /// One life of a topic: re-creating its name gives a new id.
    TopicId;
    ClusterId;
    /// One life of a data folder: wiping it gives a new id.
    DiskId;
    /// One run of a node's process.
    IncarnationId;
}

/// Names a partition across the cluster, whatever happens to its topic's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionId {
    pub topic: TopicId,
    pub index: PartitionIndex,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_print_and_parse_as_kafka_writes_them() {
        let id: ClusterId = "MkU3OEVBNTcwNTJENDM2Qg".parse().unwrap();
        assert_eq!(&id.0, b"2E78EA57052D436B");
        assert_eq!(id.to_string(), "MkU3OEVBNTcwNTJENDM2Qg");
        assert!("MkU3".parse::<ClusterId>().is_err());
    }

    #[test]
    fn a_random_id_is_usable_whatever_the_bytes() {
        assert!(TopicId::from_random([0; 16]).known().is_some());
        assert!(!TopicId::from_random([0xf8; 16]).to_string().starts_with('-'));
    }
}
