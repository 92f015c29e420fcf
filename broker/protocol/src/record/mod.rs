//! Record batches, as they travel on the wire and lie in a log.

mod batch;
mod builder;
mod codec;
mod header;
mod lz4;
mod marker;
mod records;
mod retain;
mod snappy;
#[cfg(test)]
mod tests;
mod validate;

pub use batch::{Batch, BatchError, Batches, ValidBatch};
pub use builder::BatchBuilder;
pub use codec::{Codec, InflateBuffer};
pub use header::{BatchHeader, HEADER_LEN, TimestampType, sequence_after};
pub use marker::{Marker, Outcome};
pub use records::{Header, Record, Records};
pub use validate::{BatchRules, InvalidBatch, MAX_NAMED_RECORDS, Sender};
