//! Kafka's wire messages, error codes and record batches. Nothing here does I/O.

// The derive names this crate the same way inside it and outside.
extern crate self as klamm_protocol;

mod codec;
mod error_code;
mod frame;
mod ids;
pub mod messages;
pub mod record;
#[cfg(test)]
mod tests;
mod topic_name;

pub use codec::*;
pub use error_code::{ErrorCode, ErrorSet};
pub use frame::*;
pub use ids::*;
pub use klamm_protocol_derive::Wire;
pub use messages::ApiKey;
pub use topic_name::*;
