//! Kafka's wire messages, error codes and record batches. Nothing here does I/O.

mod ids;
pub mod record;

pub use ids::*;
