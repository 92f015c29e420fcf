//! Transactions, as a state machine over one partition of `__transaction_state`.
//!
//! A transaction ends in two steps. Its Prepare record is the decision. Once that is committed, the
//! broker takes it from [`Command::AwaitEndings`], writes a marker to each partition, and reports
//! [`Command::Marked`], which stores the Complete record. A new coordinator hands out every Prepare
//! that it finds, so recovery is the same path.

mod command;
mod config;
mod listing;
mod record;
mod rules;
mod shard;
mod state;
#[cfg(test)]
mod tests;

pub use command::{Command, Ending, Reply, Step};
pub use config::TransactionConfig;
pub use listing::ListFilter;
pub use record::Record;
pub use shard::TransactionShard;
pub use state::{Partitions, Producer, TransactionVersion};
