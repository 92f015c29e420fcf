//! Fills every field of a message, each with a value of its own.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::*;

pub(crate) struct Source {
    last: u8,
    nulls: bool,
}

impl Source {
    pub fn full() -> Self {
        Self { last: 0, nulls: false }
    }

    /// Leaves null all that can be, and flips the booleans of [`Source::full`].
    pub fn with_nulls() -> Self {
        Self { last: 1, nulls: true }
    }

    fn next(&mut self) -> u8 {
        self.last = self.last % 126 + 1;
        self.last
    }
}

pub(crate) trait Sample {
    fn sample(source: &mut Source) -> Self;
}

macro_rules! samples {
    ($source:ident: $($type:ty),* => $value:expr) => {$(
        impl Sample for $type {
            fn sample($source: &mut Source) -> Self {
                $value
            }
        }
    )*};
}

samples!(source: i8 => source.next().cast_signed());
samples!(source: i16, i32, i64, u16, f64 => source.next().into());
samples!(source: bool => source.next().is_multiple_of(2));
samples!(source: [u8; 16] => [source.next(); 16]);
samples!(source: String => format!("é{}", source.next()));
samples!(source: Bytes => source.next().to_string().into());
samples!(source: Records => Bytes::sample(source).into());
samples!(source: ApiKey, ErrorCode, NodeId, BrokerEpoch, PartitionIndex, LeaderEpoch, Offset, MetadataOffset,
    ProducerId, ProducerEpoch, Generation, Timestamp, TopicId, DiskId, IncarnationId => Self(Sample::sample(source)));

impl<T: Sample> Sample for Option<T> {
    fn sample(source: &mut Source) -> Self {
        (!source.nulls).then(|| T::sample(source))
    }
}

impl<T: Sample> Sample for Vec<T> {
    fn sample(source: &mut Source) -> Self {
        vec![T::sample(source), T::sample(source)]
    }
}

impl<K: Sample + Ord, V: Sample> Sample for BTreeMap<K, V> {
    fn sample(source: &mut Source) -> Self {
        Self::from([(K::sample(source), V::sample(source))])
    }
}
